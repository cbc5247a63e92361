//! Items with one right answer. The checkers belong to the platform: a submission supplies data, never code.

use rsilab_ctx::{Choice, RunnerLink, Runtime};
use rsilab_record::{CaseResult, Failure, Outcome};
use serde_json::Value;

use super::quantity::read_in;
use super::{AnswerItem, Checker};
use crate::judge::{CaseJob, CaseSession, Judge, Score};
use crate::meter::run_program;

pub struct AnswerJudge<'d>(pub &'d [AnswerItem]);

impl Judge for AnswerJudge<'_> {
    fn run_case(&mut self, job: &CaseJob<'_>, runtime: &mut dyn Runtime, runner: &mut dyn RunnerLink) -> CaseResult {
        let mut session = AnswerSession { checker: &self.0[job.position].checker, asked: Vec::new() };
        run_program(&mut session, &[], job, runtime, runner)
    }
}

struct AnswerSession<'a> {
    checker: &'a Checker,
    asked: Vec<Choice>,
}

/// 1 if right and 0 if wrong. An answer in the wrong form is just wrong, since an error would hint at the right one.
fn score_answer(checker: &Checker, answer: &Choice) -> Outcome<f64> {
    let text = match answer {
        Choice::Text(text) => text.trim().to_owned(),
        Choice::Integer(number) => number.to_string(),
        Choice::Number(number) => number.to_string(),
        Choice::Other(Value::Number(number)) => number.to_string(),
        Choice::Signs(_) | Choice::Other(_) => return Err(Failure::error("an answer is a string or a number")),
    };
    let right = match checker {
        Checker::Exact { answer: expected } => is_exactly(answer, &text, expected.trim()),
        Checker::Numeric { value, absolute_tolerance, relative_tolerance, unit } => {
            // A few units in the last place keep 0.3 within 0.1 of 0.4, and 1100 mg equal to 1.1 g.
            let tolerance = absolute_tolerance.max(relative_tolerance * value.abs());
            let rounding = 4.0 * f64::EPSILON * (value.abs() + tolerance);
            read_in(&text, unit.as_deref().unwrap_or("")).is_some_and(|got| (got - value).abs() <= tolerance + rounding)
        }
    };
    Ok(f64::from(u8::from(right)))
}

/// Text has a spelling, and a number only a value.
fn is_exactly(answer: &Choice, text: &str, expected: &str) -> bool {
    // Tables and JSON write whole numbers as `22.0` once one entry of their column has a fraction.
    let whole = expected.split_once('.').filter(|(whole, fraction)| is_integer(whole) && is_zeros(fraction));
    let is_same_text = text == expected || whole.is_some_and(|(whole, _)| text == whole);
    // Past 2^53 a float stands for many whole numbers, so one that is written out in digits must match them.
    let value =
        Some(expected).filter(|expected| !is_integer(expected)).and_then(|expected| expected.parse::<f64>().ok());
    match answer {
        Choice::Number(number) => is_same_text || value == Some(*number) || (*number == 0.0 && expected == "0"),
        Choice::Integer(number) if number.unsigned_abs() < 1 << 53 => is_same_text || value == Some(*number as f64),
        _ => is_same_text,
    }
}

fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit())
}

fn is_zeros(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|digit| digit == b'0')
}

impl CaseSession for AnswerSession<'_> {
    fn query(&mut self, choice: &Choice) -> Outcome<Option<f64>> {
        self.asked.push(choice.clone());
        score_answer(self.checker, choice).map(Some)
    }

    fn score(&mut self, recommendation: &Choice) -> Outcome<Score> {
        Ok(Score { outcome: score_answer(self.checker, recommendation)?, queried: self.asked.contains(recommendation) })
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
    fn a_number_is_compared_by_its_value() {
        for (expected, given, is_right) in [
            ("22.0", "22.0", true),
            ("22.0", "22", true),
            ("22", "22.0", true),
            ("0.50", "0.5", true),
            ("1e-07", "0.0000001", true),
            ("1e+22", "1e22", true),
            ("0", "-0.0", true),
            ("12345678901234567890123", "12345678901234567890123", true),
            ("22.0", "22.5", false),
            ("007", "7", false),
            ("10000000000000000000000", "10000000000000000000001", false),
            ("9007199254740992.0", "9007199254740993", false),
        ] {
            let answer = Choice::from_json(serde_json::from_str(given).unwrap()).unwrap();
            let checker = Checker::Exact { answer: expected.into() };
            assert_eq!(score_answer(&checker, &answer), Ok(f64::from(is_right)), "{given} for {expected}");
        }
    }

    #[test]
    fn the_checkers_agree_with_their_fixtures() {
        let fixtures: Vec<Fixture> = serde_json::from_str(include_str!("checkers.json")).unwrap();
        for Fixture { checker, right, wrong } in fixtures {
            for (answers, expected) in [(right, 1.0), (wrong, 0.0)] {
                for answer in answers {
                    assert_eq!(
                        score_answer(&checker, &Choice::Text(answer.clone())),
                        Ok(expected),
                        "{answer:?} {checker:?}"
                    );
                }
            }
        }
    }
}
