//! The user's own evaluator, locked by hash and run in a sandbox apart from the candidate's.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use rsilab_record::{Choice, Code, CommandCase, Content, ContentId, Driver, Evaluator, Failure, Random};
use rsilab_sandbox::outside::{Dialogue, Jail, Job, Launcher, Start};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{MAX_MAGNITUDE, Score, Sitting, refusal};

const BRIDGE: (&str, &str) = ("rsilab_bridge", include_str!("../python/rsilab_bridge.py"));
const CANDIDATE: (&str, &str) = ("rsilab_candidate", include_str!("../python/rsilab_candidate.py"));
const HARNESS: (&str, &str) = ("rsilab_harness", include_str!("../python/rsilab_harness.py"));
const SHIMS: (&str, &str) = ("rsilab_shims", include_str!("../python/rsilab_shims.py"));
const WATCH: (&str, &str) = ("rsilab_watch", include_str!("../python/rsilab_watch.py"));

pub struct Evaluators {
    launcher: Rc<Launcher>,
    judge: Jail,
    candidate: Jail,
}

/// An evaluator's word on one candidate.
#[derive(Deserialize)]
pub struct Mark {
    pub score: Option<f64>,
    pub error: Option<String>,
    pub feedback: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Said {
    Answer { mark: Mark, read_stand_in: bool },
    Error(String),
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

fn texts(task: &CommandCase) -> impl Iterator<Item = &String> + Clone {
    task.files.values().filter_map(|content| if let Content::Text(text) = content { Some(text) } else { None })
}

impl Evaluators {
    pub fn new(launcher: &Rc<Launcher>) -> Self {
        Self {
            launcher: launcher.clone(),
            judge: Jail::new(launcher.clone(), &[BRIDGE, SHIMS, WATCH, HARNESS]),
            candidate: Jail::new(launcher.clone(), &[BRIDGE, CANDIDATE]),
        }
    }

    /// Has another tool's evaluator score a program. It is handed a stand-in, whose names and calls cross to the
    /// program's own sandbox.
    pub fn evaluate(
        &mut self,
        task: &CommandCase,
        evaluator: &Evaluator,
        program: &Code,
        seed: u64,
        seconds: f64,
    ) -> Result<Mark, Failure> {
        let path = &evaluator.program;
        let text = program.files.get(path).ok_or_else(|| refusal(format!("the program has no file {path}")))?;
        let given = json!({ "seed": seed, "driver": task.driver, "candidate": evaluator.together.then_some(text) });
        let (ours, theirs) = UnixStream::pair().map_err(|cause| refusal(cause.to_string()))?;
        let (ours, theirs) = (Cell::new(Some(ours)), Cell::new(Some(theirs)));

        // A process that the evaluator starts finds the bridge on disk.
        let files = || {
            let mut files = task.files.clone();
            files.insert(format!(".rsilab/{}.py", BRIDGE.0), Content::Text(BRIDGE.1.to_owned()));
            files
        };
        let (preload, start) = (Job::preloads(texts(task).chain([text])), Start::Python(HARNESS.0, "evaluate"));
        let job = Job {
            key: key(task),
            files: &files,
            build: None,
            start,
            preload: &preload,
            counterpart: Some(&ours),
            seconds,
        };
        let mut judge = || self.judge.run(job, |dialogue| dialogue.say(&given).and_then(|()| dialogue.hear::<Said>()));
        let said = if evaluator.together {
            judge()?
        } else {
            let (files, preload) = (|| Job::text_files(&program.files), Job::preloads(program.files.values()));
            let start = Start::Python(CANDIDATE.0, "serve");
            let job =
                Job { key: program.id, files: &files, start, preload: &preload, counterpart: Some(&theirs), ..job };
            self.candidate.run(job, |dialogue: &mut Dialogue| {
                dialogue.say(&json!({ "seed": seed, "path": path }))?;
                judge().map(Some)
            })?
        };
        match said {
            Said::Answer { read_stand_in: true, .. } => Err(self.launcher.broken(format!(
                "the evaluator of {:?} reads the candidate's text, and would score a stand-in's. It must load the \
                 candidate with importlib or runpy, or be imported with --together",
                task.case.id
            ))),
            Said::Answer { mark, .. } => Ok(mark),
            Said::Error(message) => Err(refusal(message)),
        }
    }

    fn mark(&mut self, task: &CommandCase, answer: &Choice, seed: u64, seconds: f64) -> Result<Mark, Failure> {
        let Driver::Command(command) = &task.driver else {
            return Err(refusal("this case's evaluator takes no queries"));
        };
        // An evaluator prints freely; its last line is its verdict.
        let script = format!("verdict=$({command}\n) && printf '%s\\n' \"$verdict\" | tail -n 1");
        let files = || BTreeMap::clone(&task.files);
        let job = Job {
            key: key(task),
            files: &files,
            build: None,
            start: Start::Shell(&script),
            preload: &[],
            counterpart: None,
            seconds,
        };
        self.judge.run(job, |dialogue| {
            dialogue.say(&json!({ "case": { "id": task.case.id, "features": task.case.features }, "answer": answer.to_json(), "seed": seed }))?;
            dialogue.finish_saying();
            dialogue.hear()
        })
    }
}

/// One process holds one material, in which a case's id names its files.
fn key(task: &CommandCase) -> ContentId {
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
