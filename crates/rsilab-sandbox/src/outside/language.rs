//! Python, and anything that a command can run, as a [`Language`]. Neither has a count of steps, so a run costs one.

use std::collections::BTreeMap;
use std::rc::Rc;

use rsilab_record::{Choice, Code, Comparison, Cost, Failure, Features, Files, History, Launch, Lines};
use serde_json::{Value, json};

use super::wire::{self, Message, error};
use super::{Dialogue, Jail, Job, Launcher, Start};
use crate::compare::{Sources, compare};
use crate::source::entry_file;
use crate::tree::{FlatNode, Node};
use crate::{Answer, AttemptInput, Broker, CaseInput, Language, MAX_LOG_ENTRIES, Oracle, Role, Run, Setting};

const TREES: &[(&str, &str)] = &[("rsilab_tree", include_str!("../../python/rsilab_tree.py"))];

pub struct Outside {
    setting: Setting,
    /// One for each role, so that neither can find the other's files in the memory that it inherits.
    jails: [Jail; 2],
}

impl Outside {
    pub fn new(setting: Setting, launcher: &Rc<Launcher>) -> Self {
        Self { setting, jails: [Jail::new(launcher.clone(), &[]), Jail::new(launcher.clone(), TREES)] }
    }

    /// `None` for Python.
    fn launch(&self, role: Role, files: &Files) -> Option<Launch> {
        let outside = self.setting.outside.as_ref()?;
        let launch = if role == Role::Program { &outside.program } else { &outside.improver };
        launch.clone().filter(|_| !files.contains_key(&format!("{}.py", role.part())))
    }

    /// Runs the code until it answers. `serve` replies to its calls.
    fn run(
        &mut self,
        (role, code, function): (Role, &Code, &str),
        mut given: Value,
        seconds: f64,
        mut serve: impl FnMut(Message) -> Result<Value, Failure>,
    ) -> Run<Value> {
        let (launch, mut log, mut ran) = (self.launch(role, &code.files), Vec::new(), Lines::new());
        let (build, start) = match &launch {
            // All that can be checked of a command without running it is that it builds.
            Some(Launch { build, .. }) if function == "check" => {
                (build.as_deref().map(Start::Shell), Start::Shell(r#"echo '{"answer": true}'"#))
            }
            Some(Launch { build, run }) => (build.as_deref().map(Start::Shell), Start::Shell(run)),
            None => {
                match entry_file(role, &code.files, "py") {
                    Ok(path) => given["entry"] = json!([path, role.entry_point()]),
                    Err(failure) => return Run::new(Err(failure), 1),
                }
                (
                    (role == Role::Improver).then_some(Start::Python("rsilab_run", "build")),
                    Start::Python("rsilab_run", function),
                )
            }
        };
        let (files, preload) = (|| Job::text_files(&code.files), Job::preloads(code.files.values()));
        let job = Job { build, preload: &preload, ..Job::new(code.id, &files, start, seconds) };
        let result = self.jails[usize::from(role == Role::Improver)].run(job, |dialogue: &mut Dialogue| {
            dialogue.say(&given)?;
            while let Some(message) = dialogue.hear()? {
                match message {
                    Message::Answer(answer) => return Ok(Some(answer)),
                    Message::Error(message) => return Err(error(message)),
                    Message::Log(value) => log.extend((log.len() < MAX_LOG_ENTRIES).then_some(value)),
                    Message::Ran(lines) => ran = lines,
                    Message::Tagged(tag, call) => {
                        let mut reply = serve(*call)?;
                        reply["tag"] = tag;
                        dialogue.say(&reply)?;
                    }
                    call => dialogue.say(&serve(call)?)?,
                }
            }
            Ok(None)
        });
        Run { log, ran, ..Run::new(result, 1) }
    }

    /// For code that an evaluator loads, and that has no entry point.
    pub fn check_syntax(&mut self, code: &Code, seconds: f64) -> Result<(), Failure> {
        let (files, start) = (|| Job::text_files(&code.files), Start::Python("rsilab_run", "parse"));
        let job = Job::new(code.id, &files, start, seconds);
        match self.jails[0].run(job, |dialogue| dialogue.say(&json!({})).and_then(|()| dialogue.hear()))? {
            Message::Error(message) => Err(error(message)),
            _ => Ok(()),
        }
    }

    fn sources<'f>(&mut self, code: &'f Code) -> Result<Sources<'f>, Failure> {
        if self.launch(Role::Improver, &code.files).is_some() {
            return Err(error("only Starlark and Python can be compared"));
        }
        let seconds = self.setting.limits.seconds_per_attempt.max(60.0);
        let start = Start::Python("rsilab_tree", "trees");
        let job = Job::new(rsilab_record::ContentId::of(b""), &BTreeMap::new, start, seconds);
        let answer = self.jails[1].run(job, |dialogue| {
            dialogue.say(&json!({ "files": code.files }))?;
            dialogue.hear::<BTreeMap<String, BTreeMap<String, Option<Vec<FlatNode>>>>>()
        })?;
        let trees = answer
            .into_values()
            .flatten()
            .filter_map(|(path, rows)| Some((path, Node::from_rows(&mut rows?.into_iter(), 0)?)));
        Ok(Sources {
            files: &code.files,
            entry: entry_file(Role::Improver, &code.files, "py")?,
            trees: trees.collect(),
            code_suffix: ".py",
        })
    }
}

fn reply(value: Value, remaining: Cost) -> Value {
    let mut reply = json!({ "remaining": remaining });
    reply["value"] = value;
    reply
}

fn read<T>(run: Run<Value>, convert: impl FnOnce(Value) -> Result<T, Failure>) -> Run<T> {
    Run { result: run.result.and_then(convert), steps: run.steps, log: run.log, ran: run.ran }
}

impl Language for Outside {
    fn check(&mut self, role: Role, code: &Code, seconds: f64) -> Result<(), Failure> {
        self.run((role, code, "check"), json!({}), seconds, |_| Err(error("nothing can be asked while a file loads")))
            .result
            .map(drop)
    }

    fn solve(&mut self, program: &Code, mut input: CaseInput<'_>, oracle: &mut dyn Oracle) -> Run<Choice> {
        let candidates: Vec<&Features> =
            oracle.offered().iter().filter_map(|&at| oracle.catalogue().get(at as usize)).collect();
        let steps = self.setting.limits.steps_per_case;
        let given = json!({
            "role": "program",
            "task": self.setting.visible_task(),
            "history": input.history.entries(),
            "seed": input.random.bits() >> 11,
            "remaining": Cost { steps, ..oracle.remaining() },
            "case": { "id": input.case.id, "features": input.case.features },
            "candidates": candidates,
        });
        let run = self.run((Role::Program, program, "solve"), given, input.seconds, |call| {
            let value = match call {
                Message::Query(choice) => json!(oracle.query(&wire::choice(choice)?)?),
                Message::Neighbours(choice) => json!(oracle.neighbours(&wire::choice(choice)?)?),
                Message::Model(request) => oracle.model(request)?,
                Message::Workspace(chore) => oracle.chore(chore)?,
                _ => return Err(error("only an improver can ask the broker")),
            };
            Ok(reply(value, Cost { steps, ..oracle.remaining() }))
        });
        read(run, wire::choice)
    }

    fn improve(&mut self, input: &AttemptInput, history: &History, broker: &mut dyn Broker) -> Run<Answer> {
        let given = json!({
            "role": "improver",
            "task": self.setting.visible_task(),
            "history": history.entries(),
            "seed": input.seed.stream().bits() >> 11,
            "remaining": input.remaining,
            "attempt": input.attempt,
            "version": input.version,
            "program": input.program.files,
            "improver": input.improver.files,
            "initial": input.initial.files,
            "cases": input.cases,
            "editable": input.editable,
            "coverage": input.coverage,
        });
        let run = self.run((Role::Improver, &input.acting, "improve"), given, input.seconds, |call| {
            broker.ask(call.request()?).map(|answer| reply(answer.value, answer.remaining))
        });
        read(run, wire::answer)
    }

    fn compare(&mut self, old: &Code, new: &Code) -> Result<Comparison, Failure> {
        compare(&self.sources(old)?, &self.sources(new)?)
    }
}
