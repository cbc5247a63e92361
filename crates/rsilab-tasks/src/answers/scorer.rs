//! Runs the user's own scorer, in an evaluator's sandbox.

use std::rc::Rc;

use rsilab_ctx::Choice;
use rsilab_record::{ContentId, File, Outcome};
use rsilab_sandbox::{EntryPoint, Job, Launcher, Preload};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{AnswerItem, Scorer, ScorerEntry};
use crate::command::{EvaluatorResult, Evaluators};
use crate::judge::{CaseJob, EvaluatorOutput};

const LIBRARY: &[(&str, &str)] = &[("rsilab_scorer", include_str!("rsilab_scorer.py"))];

pub struct OwnScorer<'d> {
    scorer: &'d Scorer,
    preload: Preload,
    evaluators: Evaluators,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FunctionReply {
    Scored(EvaluatorResult),
    Raised(String),
    /// No answer could be scored.
    Unusable(String),
}

impl<'d> OwnScorer<'d> {
    pub fn new(scorer: &'d Scorer, launcher: &Rc<Launcher>) -> Self {
        let preload = Preload::for_texts(scorer.files.values().filter_map(File::text));
        Self { scorer, preload, evaluators: Evaluators::with_library(launcher, LIBRARY) }
    }

    pub fn take_output(&mut self) -> Option<EvaluatorOutput> {
        self.evaluators.take_output()
    }

    /// `matches` is the word of the item's checker.
    pub fn ask(
        &mut self,
        item: &AnswerItem,
        matches: bool,
        answer: &Choice,
        job: &CaseJob<'_>,
    ) -> Outcome<EvaluatorResult> {
        let mut fields: Map<String, Value> =
            item.columns.clone().into_iter().chain(item.case.features.clone()).collect();
        let own = [("id", json!(item.case.id)), ("expected", item.checker.expected()), ("matches", json!(matches))];
        fields.extend(own.map(|(name, value)| (name.to_owned(), value)));
        let mut given = json!({ "item": fields, "answer": answer.to_json(), "seed": job.judge_random().bits() >> 32 });

        let files = || self.scorer.files.clone();
        let start = EntryPoint::Python(LIBRARY[0].0, "score");
        let job = Job::new(ContentId::of(b"scorer"), &files, start, job.seconds);
        let (file, name) = match &self.scorer.entry {
            ScorerEntry::Command(command) => return self.evaluators.run_command(item, job, command, &given),
            ScorerEntry::Function { file, name } => (file, name),
        };
        given["entry"] = json!([file, name]);
        match self.evaluators.exchange(item, Job { preload: &self.preload, ..job }, &given)? {
            FunctionReply::Scored(result) => Ok(result),
            FunctionReply::Raised(cause) => Err(self.evaluators.conceal(item, rsilab_record::Failure::error(cause))),
            FunctionReply::Unusable(cause) => Err(self.evaluators.launcher.task_fault(format!("the scorer {cause}"))),
        }
    }
}
