//! Items with one right answer. The checkers belong to the platform: a submission supplies data, never code.

use rsilab_record::{Checker, Choice, Failure};

use crate::quantity::read_in;
use crate::{Score, Sitting, refusal};

pub struct AnswerSitting<'a> {
    checker: &'a Checker,
    asked: Vec<Choice>,
}

impl<'a> AnswerSitting<'a> {
    pub fn new(checker: &'a Checker) -> Self {
        Self { checker, asked: Vec::new() }
    }
}

/// 1 if right and 0 if wrong. An answer in the wrong form is just wrong, since an error would hint at the right one.
fn mark(checker: &Checker, answer: &Choice) -> Result<f64, Failure> {
    let text = match answer {
        Choice::Text(text) => text.trim().to_owned(),
        Choice::Integer(number) => number.to_string(),
        Choice::Number(number) => number.to_string(),
        Choice::Signs(_) | Choice::Other(_) => return Err(refusal("an answer is a string or a number")),
    };
    let right = match checker {
        Checker::Exact { answer } => text == answer.trim(),
        Checker::Numeric { value, absolute_tolerance, relative_tolerance, unit } => {
            // A few units in the last place keep 0.3 within 0.1 of 0.4, and 1100 mg equal to 1.1 g.
            let tolerance = absolute_tolerance.max(relative_tolerance * value.abs());
            let rounding = 4.0 * f64::EPSILON * (value.abs() + tolerance);
            read_in(&text, unit.as_deref().unwrap_or("")).is_some_and(|got| (got - value).abs() <= tolerance + rounding)
        }
    };
    Ok(f64::from(u8::from(right)))
}

impl Sitting for AnswerSitting<'_> {
    fn query(&mut self, choice: &Choice) -> Result<Option<f64>, Failure> {
        self.asked.push(choice.clone());
        mark(self.checker, choice).map(Some)
    }

    fn score(&mut self, recommendation: &Choice) -> Result<Score, Failure> {
        Ok(Score { outcome: mark(self.checker, recommendation)?, queried: self.asked.contains(recommendation) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize)]
    struct Fixture {
        checker: Checker,
        right: Vec<String>,
        wrong: Vec<String>,
    }

    #[test]
    fn the_checkers_agree_with_their_fixtures() {
        let fixtures: Vec<Fixture> = serde_json::from_str(include_str!("../fixtures/checkers.json")).unwrap();
        for Fixture { checker, right, wrong } in fixtures {
            for (answers, expected) in [(right, 1.0), (wrong, 0.0)] {
                for answer in answers {
                    assert_eq!(mark(&checker, &Choice::Text(answer.clone())), Ok(expected), "{answer:?} {checker:?}");
                }
            }
        }
    }
}
