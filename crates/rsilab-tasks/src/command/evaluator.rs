//! Another tool's evaluator, which loads the candidate itself. It is handed a stand-in, whose names and calls cross to
//! the candidate's own sandbox.
//!
//! Invariant: no score describes the stand-in. It has the candidate's size, and an evaluator that reads it stops the
//! study.

use std::cell::Cell;
use std::os::unix::net::UnixStream;

use rsilab_record::{Code, Failure, File, Outcome, Tree};
use rsilab_sandbox::{CLIENT, Connection, EntryPoint, Job, Preload, Target};
use serde::Deserialize;
use serde_json::json;

use super::shell::{EvaluatorResult, Evaluators, key};
use super::{CommandCase, Evaluator};

type Module = (&'static str, &'static str);

const BRIDGE: Module = ("rsilab_bridge", include_str!("python/rsilab_bridge.py"));
const CANDIDATE: Module = ("rsilab_candidate", include_str!("python/rsilab_candidate.py"));
const CHANGES: Module = ("rsilab_changes", include_str!("python/rsilab_changes.py"));
const CRASH: Module = ("rsilab_crash", include_str!("python/rsilab_crash.py"));
const HARNESS: Module = ("rsilab_harness", include_str!("python/rsilab_harness.py"));
const SHIMS: Module = ("rsilab_shims", include_str!("python/rsilab_shims.py"));
const WATCH: Module = ("rsilab_watch", include_str!("python/rsilab_watch.py"));

pub(crate) const EVALUATOR_LIBRARY: &[Module] = &[CHANGES, BRIDGE, CRASH, SHIMS, WATCH, HARNESS];
pub(crate) const CANDIDATE_LIBRARY: &[Module] = &[CHANGES, BRIDGE, CANDIDATE];
/// A process that the evaluator starts finds these on disk.
const ON_DISK: [Module; 4] = [CLIENT, CHANGES, BRIDGE, WATCH];

/// It runs the harness's `LOADER`, and is padded to the candidate's size.
const STAND_IN: &str = r#"exec((_f:=open("/tmp/.s")).read())"#;
const LONG_STAND_IN_BYTES: usize = 100_000;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum HarnessReply {
    Answer(HarnessReport),
    Error(String),
}

#[derive(Deserialize)]
struct HarnessReport {
    #[serde(rename = "mark")]
    result: EvaluatorResult,
    crashed: bool,
    /// Whether the evaluator got as far as loading the candidate.
    loaded: bool,
    read_stand_in: bool,
    /// Why the watch on the stand-in did not work.
    fault: Option<String>,
}

/// One program before one evaluator.
#[derive(Clone, Copy)]
pub struct Evaluation<'a> {
    pub task: &'a CommandCase,
    pub evaluator: &'a Evaluator,
    pub program: &'a Code,
    pub seed: u64,
    pub seconds: f64,
}

impl Evaluators {
    pub fn evaluate(&mut self, evaluation: Evaluation<'_>) -> Outcome<EvaluatorResult> {
        let path = &evaluation.evaluator.program;
        let text = evaluation.program.text(path);
        let text = text.ok_or_else(|| Failure::error(format!("the program has no file {path}")))?;
        if evaluation.evaluator.together {
            return self.evaluate_file(evaluation, text);
        }
        let result = self.evaluate_file(evaluation, &stand_in(text.len()))?;
        if text.len() < STAND_IN.len() && self.depends_on_size(evaluation, &result)? {
            return Err(self.stop(evaluation, "measures a candidate that is shorter than any stand-in", TOGETHER));
        }
        Ok(result)
    }

    /// Only the evaluator's own Python is told so short a candidate's true size. A score that moves with the stand-in's
    /// size, and moves back, comes from some other measure of it.
    fn depends_on_size(&mut self, evaluation: Evaluation<'_>, result: &EvaluatorResult) -> Outcome<bool> {
        let long = self.evaluate_file(evaluation, &stand_in(LONG_STAND_IN_BYTES))?;
        Ok(long.score != result.score && self.evaluate_file(evaluation, STAND_IN)?.score == result.score)
    }

    /// `text` is what the evaluator finds in the file that it is given.
    fn evaluate_file(&mut self, evaluation: Evaluation<'_>, text: &str) -> Outcome<EvaluatorResult> {
        let report = match self.run(evaluation, text) {
            Ok(HarnessReply::Answer(report)) => report,
            Ok(HarnessReply::Error(message)) => return Err(self.conceal(evaluation.task, Failure::error(message))),
            Err(failure) => return Err(self.conceal(evaluation.task, failure)),
        };
        self.keep_output(evaluation.task, report.crashed);
        if let Some(fault) = &report.fault {
            return Err(self.stop(evaluation, "starts a program", fault));
        }
        if report.read_stand_in {
            return Err(self.stop(evaluation, "reads the candidate's text, and would score a stand-in's", TOGETHER));
        }
        if report.crashed && !report.loaded {
            let message = self.judge.output().trim_end().lines().last().unwrap_or_default().to_owned();
            return Err(self.stop(evaluation, "fails before it has loaded the candidate", &message));
        }
        Ok(report.result)
    }

    fn run(&mut self, evaluation: Evaluation<'_>, text: &str) -> Outcome<HarnessReply> {
        let Evaluation { task, evaluator, program, seed, seconds } = evaluation;
        let (ours, theirs) = UnixStream::pair().map_err(|cause| self.launcher.task_fault(cause))?;
        let ours = Cell::new(Some(ours));
        let theirs = Cell::new(Some(theirs));

        let files = || {
            let mut files = task.files.clone();
            files.extend(ON_DISK.map(|(name, code)| (format!(".rsilab/{name}.py"), File::new(code))));
            files
        };
        let source = program.text(&evaluator.program);
        let preload = Preload::for_texts(texts(task).chain(source));
        let start = EntryPoint::Python(HARNESS.0, "evaluate");
        let job = Job { preload: &preload, counterpart: Some(&ours), ..Job::new(key(task), &files, start, seconds) };
        let size = source.map(str::len);
        let given = json!({ "seed": seed, "driver": task.driver, "text": text, "size": size });
        let mut judge = |partner: Option<Target>| {
            self.judge
                .run(Job { partner, ..job }, |connection| connection.send(&given).and_then(|()| connection.receive()))
        };
        if evaluator.together {
            return judge(None);
        }
        let files = || Tree::clone(&program.files);
        let preload = Preload::for_texts(program.texts().map(|(_, text)| text));
        let start = EntryPoint::Python(CANDIDATE.0, "serve");
        let job = Job { key: program.id, files: &files, start, preload: &preload, counterpart: Some(&theirs), ..job };
        self.candidate.run(job, |connection: &mut Connection| {
            connection.send(&json!({ "seed": seed, "path": evaluator.program }))?;
            judge(Some(connection.sandbox())).map(Some)
        })
    }

    fn stop(&self, evaluation: Evaluation<'_>, what: &str, detail: &str) -> Failure {
        self.launcher.task_fault(format!("the evaluator of {:?} {what}: {detail}", evaluation.task.case.id))
    }
}

const TOGETHER: &str = "it must only load the candidate, with importlib, runpy or Python itself, or else be imported \
    with --together";

fn stand_in(bytes: usize) -> String {
    STAND_IN.to_owned() + &" ".repeat(bytes.saturating_sub(STAND_IN.len()))
}

fn texts(task: &CommandCase) -> impl Iterator<Item = &str> + Clone {
    task.files.values().filter_map(File::text)
}
