//! Scores a program's answer to one item, and says what the improver may learn from it.

use std::rc::Rc;

use rsilab_ctx::{Choice, RunnerLink, Runtime};
use rsilab_record::{CaseResult, Failure, Outcome};
use rsilab_sandbox::Launcher;
use serde_json::{Map, Value, json};

use super::lenient::{Asked, Marker, Reading};
use super::scorer::OwnScorer;
use super::strict::{Numeric, is_exactly};
use super::{AnswerItem, Answers, Checker};
use crate::judge::{CaseJob, CaseSession, EvaluatorOutput, Judge, Score};
use crate::meter::run_program;

pub struct AnswerJudge<'d> {
    items: &'d [AnswerItem],
    marker: Marker<'d>,
    scorer: Option<OwnScorer<'d>>,
}

impl<'d> AnswerJudge<'d> {
    /// `None` if it has a scorer, and no sandbox to run that in.
    pub fn new(answers: &'d Answers, launcher: Option<&Rc<Launcher>>) -> Option<Self> {
        let scorer = match &answers.scorer {
            Some(scorer) => Some(OwnScorer::new(scorer, launcher?)),
            None => None,
        };
        Some(Self { items: &answers.items, marker: Marker::default(), scorer })
    }
}

impl Judge for AnswerJudge<'_> {
    fn run_case(&mut self, job: &CaseJob<'_>, runtime: &mut dyn Runtime, runner: &mut dyn RunnerLink) -> CaseResult {
        let (item, marker) = (&self.items[job.position], &mut self.marker);
        let mut session =
            AnswerSession { item, job, marker, scorer: self.scorer.as_mut(), asked: Vec::new(), said: Map::new() };
        run_program(&mut session, &[], job, runtime, runner)
    }

    fn take_output(&mut self) -> Option<EvaluatorOutput> {
        self.scorer.as_mut()?.take_output()
    }
}

struct AnswerSession<'a, 'd> {
    item: &'d AnswerItem,
    job: &'a CaseJob<'a>,
    marker: &'a mut Marker<'d>,
    scorer: Option<&'a mut OwnScorer<'d>>,
    asked: Vec<Choice>,
    /// Of the answer that was scored last.
    said: Map<String, Value>,
}

impl AnswerSession<'_, '_> {
    fn mark(&mut self, answer: &Choice) -> Outcome<f64> {
        self.said = Map::from_iter([("given".into(), answer.to_json())]);
        let reading = check(self.item, answer, self.marker);
        if let Some(scorer) = &mut self.scorer {
            let matches = reading.is_ok_and(|reading| reading.is_right);
            let mut result = scorer.ask(self.item, matches, answer, self.job)?;
            self.said.extend(result.feedback.take().map(|feedback| ("scorer".into(), feedback)));
            return result.outcome();
        }
        let Reading { answer, is_right } = reading?;
        self.said.insert("read_as".into(), json!(answer));
        Ok(f64::from(u8::from(is_right)))
    }
}

/// An answer in the wrong form is just wrong, since an error would hint at the right one.
fn check<'d>(item: &'d AnswerItem, answer: &Choice, marker: &mut Marker<'d>) -> Outcome<Reading> {
    let text = match answer {
        Choice::Text(text) => text.trim().to_owned(),
        Choice::Number(number) => number.to_string(),
        Choice::Integer(_) | Choice::Other(Value::Number(_)) => answer.to_json().to_string(),
        Choice::Signs(_) | Choice::Other(_) if matches!(item.checker, Checker::Lenient { .. }) => {
            answer.to_json().to_string()
        }
        Choice::Signs(_) | Choice::Other(_) => return Err(Failure::error("an answer is a string or a number")),
    };
    let is_right = match &item.checker {
        Checker::Lenient { accepted } => {
            let asked = Asked { question: item.question(), choices: &item.choices() };
            return Ok(marker.check(&item.case.id, accepted, asked, &text));
        }
        Checker::Exact { answer: expected } => is_exactly(answer, &text, expected.trim()),
        Checker::Numeric { value, absolute_tolerance, relative_tolerance, unit, digits } => {
            let tolerance = absolute_tolerance.max(relative_tolerance * value.abs());
            let unit = unit.as_deref().unwrap_or_default();
            Numeric { value: *value, digits: digits.as_deref(), tolerance, unit }.accepts(&text)
        }
    };
    Ok(Reading { answer: Some(text), is_right })
}

impl CaseSession for AnswerSession<'_, '_> {
    fn query(&mut self, choice: &Choice) -> Outcome<Option<f64>> {
        self.asked.push(choice.clone());
        let score = self.mark(choice);
        self.said.clear();
        score.map(Some)
    }

    fn score(&mut self, recommendation: &Choice) -> Outcome<Score> {
        Ok(Score { outcome: self.mark(recommendation)?, queried: self.asked.contains(recommendation) })
    }

    fn feedback(&mut self) -> Option<Value> {
        let mut feedback = Map::from_iter(self.item.columns.clone());
        feedback.extend([("given".into(), Value::Null), ("expected".into(), self.item.checker.expected())]);
        feedback.append(&mut self.said);
        Some(feedback.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_right(checker: &Checker, answer: &Choice) -> bool {
        let case = rsilab_record::Case { id: "q".into(), family: "q".into(), features: Default::default() };
        let item = AnswerItem { case, checker: checker.clone(), columns: Default::default() };
        check(&item, answer, &mut Marker::default()).unwrap().is_right
    }

    #[derive(serde::Deserialize)]
    struct Fixture {
        checker: Checker,
        right: Vec<String>,
        wrong: Vec<String>,
    }

    #[test]
    fn a_number_is_compared_by_its_value() {
        for (expected, given, verdict) in [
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
            ("12345678901234567890.0", "1.2345678901234567e19", false),
            ("9007199254740992.0", "9007199254740993", false),
        ] {
            let answer = Choice::from_json(serde_json::from_str(given).unwrap()).unwrap();
            let checker = Checker::Exact { answer: expected.into() };
            assert_eq!(is_right(&checker, &answer), verdict, "{given} for {expected}");
        }
    }

    #[test]
    fn the_checkers_agree_with_their_fixtures() {
        let fixtures: Vec<Fixture> = serde_json::from_str(include_str!("strict_checkers.json")).unwrap();
        for Fixture { checker, right, wrong } in fixtures {
            for (answers, expected) in [(right, true), (wrong, false)] {
                for answer in answers {
                    assert_eq!(is_right(&checker, &Choice::Text(answer.clone())), expected, "{answer:?} {checker:?}");
                }
            }
        }
    }
}
