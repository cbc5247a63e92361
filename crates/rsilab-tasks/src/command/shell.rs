//! The user's own evaluator, locked by hash and run in a sandbox apart from the candidate's.
//!
//! Invariant: what an evaluator declares may reach the improver. What it prints, or says as it crashes, may quote the
//! answer, and goes to the user alone.

use std::collections::BTreeMap;
use std::rc::Rc;

use rsilab_record::{Choice, CommandCase, ContentId, Driver, Failure, FailureKind, Random};
use rsilab_sandbox::outside::{Jail, Job, Launcher, Start};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::evaluator::{CANDIDATE_LIBRARY, EVALUATOR_LIBRARY};
use crate::{MAX_MAGNITUDE, Score, Sitting, refusal};

pub struct Evaluators {
    pub(crate) launcher: Rc<Launcher>,
    pub(crate) judge: Jail,
    pub(crate) candidate: Jail,
    output: Option<EvaluatorOutput>,
}

/// An evaluator's word on one candidate.
#[derive(Deserialize)]
pub struct Mark {
    pub score: Option<f64>,
    pub error: Option<String>,
    pub feedback: Option<Value>,
}

/// What an evaluator printed, for the user.
#[derive(Serialize, Deserialize)]
pub struct EvaluatorOutput {
    pub case: String,
    pub crashed: bool,
    pub text: String,
}

impl Mark {
    /// A failure is a status and never a number, whatever score comes with it.
    pub fn outcome(&self) -> Result<f64, Failure> {
        match (&self.error, self.score) {
            (Some(error), _) => Err(refusal(error)),
            (None, Some(score)) if score.abs() <= MAX_MAGNITUDE => Ok(score),
            _ => Err(refusal("the evaluator gave no finite score")),
        }
    }
}

impl Evaluators {
    pub fn new(launcher: &Rc<Launcher>) -> Self {
        Self {
            launcher: launcher.clone(),
            judge: Jail::new(launcher.clone(), EVALUATOR_LIBRARY),
            candidate: Jail::new(launcher.clone(), CANDIDATE_LIBRARY),
            output: None,
        }
    }

    /// Of the last evaluator that ran since this was asked, if it printed anything.
    pub fn take_output(&mut self) -> Option<EvaluatorOutput> {
        self.output.take().filter(|output| !output.text.is_empty())
    }

    pub(crate) fn keep_output(&mut self, task: &CommandCase, crashed: bool) {
        let text = self.judge.output().trim().to_owned();
        self.output = Some(EvaluatorOutput { case: task.case.id.clone(), crashed, text });
    }

    /// Puts an evaluator's failure into words of our own. Those of a limit already are.
    pub(crate) fn conceal(&mut self, task: &CommandCase, failure: Failure) -> Failure {
        let has_crashed = failure.kind == FailureKind::Error;
        self.keep_output(task, has_crashed);
        let Some(output) = self.output.as_mut().filter(|_| has_crashed) else { return failure };
        if output.text.is_empty() {
            output.text = failure.message;
        }
        refusal("the evaluator failed before it gave a score")
    }

    fn mark(&mut self, task: &CommandCase, answer: &Choice, seed: u64, seconds: f64) -> Result<Mark, Failure> {
        let Driver::Command(command) = &task.driver else {
            return Err(refusal("this case's evaluator takes no queries"));
        };
        // An evaluator prints freely. Its last line is its verdict, and the few before it join its errors.
        let script = format!(
            "printed=$({command}\n) || exit\nprintf '%s\\n' \"$printed\" | tail -n 6 >&2\n\
             printf '%s\\n' \"$printed\" | tail -n 1"
        );
        let files = || BTreeMap::clone(&task.files);
        let job = Job::new(key(task), &files, Start::Shell(&script), seconds);
        let case = json!({ "id": task.case.id, "features": task.case.features });
        let marked = self.judge.run(job, |dialogue| {
            dialogue.say(&json!({ "case": case, "answer": answer.to_json(), "seed": seed }))?;
            dialogue.finish_saying();
            dialogue.hear()
        });
        let mark = marked.map_err(|failure| self.conceal(task, failure))?;
        self.keep_output(task, false);
        Ok(mark)
    }
}

/// One process holds one material, in which a case's id names its files.
pub(crate) fn key(task: &CommandCase) -> ContentId {
    ContentId::of(task.case.id.as_bytes())
}

pub struct CommandSitting<'a> {
    task: &'a CommandCase,
    evaluators: &'a mut Evaluators,
    seconds: f64,
    random: Random,
    /// Drawn first, so that the score does not depend on how many queries came before it.
    scoring_seed: u64,
    asked: Vec<Choice>,
    feedback: Option<Value>,
}

impl<'a> CommandSitting<'a> {
    pub fn new(task: &'a CommandCase, mut random: Random, (evaluators, seconds): (&'a mut Evaluators, f64)) -> Self {
        Self { task, evaluators, seconds, scoring_seed: random.bits() >> 32, random, asked: Vec::new(), feedback: None }
    }
}

impl Sitting for CommandSitting<'_> {
    /// `None` for an answer that the evaluator rejects.
    fn query(&mut self, choice: &Choice) -> Result<Option<f64>, Failure> {
        self.asked.push(choice.clone());
        Ok(self.evaluators.mark(self.task, choice, self.random.bits() >> 32, self.seconds)?.outcome().ok())
    }

    /// Asked afresh, so that a lucky query of a noisy simulator is not rewarded.
    fn score(&mut self, recommendation: &Choice) -> Result<Score, Failure> {
        let mut mark = self.evaluators.mark(self.task, recommendation, self.scoring_seed, self.seconds)?;
        self.feedback = mark.feedback.take();
        Ok(Score { outcome: mark.outcome()?, queried: self.asked.contains(recommendation) })
    }

    fn feedback(&mut self) -> Option<Value> {
        self.feedback.take()
    }
}
