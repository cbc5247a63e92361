//! Python, and anything that a command can run, in the sandbox. Neither has a count of steps, so a run costs one.

mod history_text;
mod message;

use std::collections::BTreeMap;
use std::rc::Rc;

use rsilab_ctx::{Answer, AttemptInput, CaseInput, Choice, Host, Role, Run, RunSettings, Runtime, entry_file};
use rsilab_record::{
    Code, CodeKind, Comparison, ContentId, Cost, Entry, Failure, Features, History, Outcome, RuntimeSpec, Tree,
};
use rsilab_sandbox::{EntryPoint, Installation, Job, Launcher, Preload, Sandbox};
use serde::Serialize;
use serde_json::{Value, json};

use self::history_text::HistoryText;
use self::message::serve;
use crate::compare::{Sources, compare};
use crate::syntax_tree::{FlatNode, Node};

const SYNTAX_LIBRARY: &[(&str, &str)] = &[("rsilab_tree", include_str!("rsilab_tree.py"))];
/// The module of the sandbox's library that loads Python code and calls it.
const PYTHON_DRIVER: &str = "rsilab_run";

pub struct ProcessRuntime {
    spec: RuntimeSpec,
    settings: RunSettings,
    /// One for each role, so that neither can find the other's files in the memory that it inherits.
    programs: Sandbox,
    improvers: Sandbox,
    history_text: HistoryText,
    /// Of the code that ran last.
    preload: Option<(ContentId, Preload)>,
}

#[derive(Serialize)]
struct FirstLine<'a> {
    #[serde(flatten)]
    fields: &'a Value,
    history: &'a [Entry],
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Check,
    Run,
    /// An attempt, in the process that made the last one.
    RunAgain,
}

/// For code that is only being loaded.
struct NoCalls;

impl Host for NoCalls {
    fn call(&mut self, _: rsilab_ctx::Request) -> Outcome<Value> {
        Err(Failure::error("nothing can be asked while a file loads"))
    }

    fn remaining(&self) -> Cost {
        Cost::default()
    }
}

impl ProcessRuntime {
    /// `python` gives the interpreter of a role that has its own.
    pub fn new(
        spec: RuntimeSpec,
        settings: RunSettings,
        launcher: &Rc<Launcher>,
        python: impl Fn(Role) -> Option<Installation>,
    ) -> Self {
        let sandbox = |role, library| {
            let mut sandbox = Sandbox::new(launcher.clone(), library);
            let kind = if role == Role::Program { CodeKind::Program } else { CodeKind::Improver };
            sandbox.python = python(role).or_else(|| launcher.image_for(kind));
            sandbox
        };
        let (programs, improvers) = (sandbox(Role::Program, &[]), sandbox(Role::Improver, SYNTAX_LIBRARY));
        Self { spec, settings, programs, improvers, history_text: HistoryText::default(), preload: None }
    }

    /// Sends the code its first line, and serves its calls until it answers.
    fn run(
        &mut self,
        role: Role,
        purpose: Purpose,
        code: &Code,
        (mut first_line, history): (Value, Option<&History>),
        seconds: f64,
        host: &mut dyn Host,
    ) -> Run<Value> {
        let script;
        let (build, start) = match (&self.spec, purpose) {
            (RuntimeSpec::OwnLoop(command), Purpose::Run) => match python_arguments(command) {
                Some(argv) if first_line["coverage"] == true || first_line["stands_in"] == true => {
                    first_line["argv"] = json!(argv);
                    (None, EntryPoint::Python(PYTHON_DRIVER, "script"))
                }
                _ => {
                    // It speaks over HTTP alone, and ends with no answer of its own.
                    script = format!("({command}\n) </dev/null >&2 && echo '{{\"answer\": null}}'");
                    first_line = Value::Null;
                    (None, EntryPoint::Shell(&script))
                }
            },
            (RuntimeSpec::OwnLoop(command), Purpose::Check) => match python_arguments(command) {
                Some(argv) if code.text(argv[0]).is_none() => {
                    let cause = format!("there is no {}, which `{command}` runs. Give all the files", argv[0]);
                    return Run::new(Err(Failure::error(cause)), 1);
                }
                Some(argv) => {
                    first_line["files"] = json!(argv[..1]);
                    (None, EntryPoint::Python(PYTHON_DRIVER, "parse"))
                }
                None => {
                    let is_name = |word: &&str| word.chars().all(|letter| letter.is_ascii_alphanumeric());
                    let Some(program) = command.split_whitespace().next().filter(is_name) else {
                        return Run::new(Ok(Value::Null), 1);
                    };
                    script = format!("command -V {program} >&2 && echo '{{\"answer\": true}}'");
                    (None, EntryPoint::Shell(&script))
                }
            },
            // All that can be checked of a command without running it is that it builds.
            (RuntimeSpec::Command(launch), Purpose::Check) => {
                (launch.build.as_deref().map(EntryPoint::Shell), EntryPoint::Shell(r#"echo '{"answer": true}'"#))
            }
            (RuntimeSpec::Command(launch), Purpose::Run) => {
                (launch.build.as_deref().map(EntryPoint::Shell), EntryPoint::Shell(&launch.run))
            }
            // It has no entry point, so only its syntax can be checked.
            (RuntimeSpec::Evaluator, Purpose::Check) => (None, EntryPoint::Python(PYTHON_DRIVER, "parse")),
            _ => {
                match entry_file(role, code, "py") {
                    Ok(path) => first_line["entry"] = json!([path, role.entry_point()]),
                    Err(failure) => return Run::new(Err(failure), 1),
                }
                let function = match purpose {
                    Purpose::Check => "check",
                    Purpose::Run => role.entry_point(),
                    Purpose::RunAgain => "improve_repeatedly",
                };
                (None, EntryPoint::Python(PYTHON_DRIVER, function))
            }
        };
        let files = || Tree::clone(&code.files);
        self.preload.take_if(|(id, _)| *id != code.id);
        let is_called = self.spec == RuntimeSpec::Python;
        let texts = code.texts().map(|(_, text)| text).filter(|_| is_called);
        let (_, preload) = self.preload.get_or_insert_with(|| (code.id, Preload::for_texts(texts)));
        let stays_alive = purpose == Purpose::RunAgain;
        let job = Job { build, preload, stays_alive, ..Job::new(code.id, &files, start, seconds) };
        let sandbox = if role == Role::Program { &mut self.programs } else { &mut self.improvers };
        let mut run = Run::new(Ok(Value::Null), 1);
        run.result = sandbox.run(job, |connection| {
            match history.filter(|_| first_line.is_object()) {
                Some(history) => {
                    let history = &self.history_text.entries(history).map_err(Failure::error)?;
                    connection.send(&FirstLine { fields: &first_line, history })?;
                }
                None => connection.send(&first_line)?,
            }
            serve(connection, host, &mut run.log, &mut run.ran)
        });
        // Its author has no other way to see why it stopped.
        if self.spec.has_own_loop() && run.result.is_err() {
            run.log.extend(sandbox.output().lines().map(Value::from));
        }
        run
    }

    /// What both roles find on their first line, beside the history.
    fn first_line(&self, role: Role, seed: u64, host: &dyn Host) -> Value {
        json!({
            "role": role.part(),
            "task": self.settings.visible_task(),
            // Any language's JSON reader holds 53 bits exactly.
            "seed": seed >> 11,
            "remaining": host.remaining().visible(),
        })
    }

    /// Python's own parser reads the files, in the sandbox.
    fn sources(&mut self, code: &Code) -> Outcome<Sources> {
        type Trees = BTreeMap<String, Option<Vec<FlatNode>>>;
        let unreadable = || Failure::error("only Starlark and Python can be compared");
        let entry = match &self.spec {
            RuntimeSpec::Python => entry_file(Role::Improver, code, "py")?,
            RuntimeSpec::OwnLoop(command) => python_arguments(command).ok_or_else(unreadable)?[0],
            _ => return Err(unreadable()),
        };
        let seconds = self.settings.limits.seconds_per_attempt.max(60.0);
        let job = Job::new(ContentId::of(b""), &Tree::new, EntryPoint::Python("rsilab_tree", "trees"), seconds);
        let answer = self.improvers.run(job, |connection| {
            connection.send(&json!({ "files": code.texts().collect::<Value>(), "entry": entry }))?;
            connection.receive::<BTreeMap<String, Trees>>()
        })?;
        let tree =
            |(path, rows): (String, Option<Vec<FlatNode>>)| Some((path, Node::from_rows(&mut rows?.into_iter(), 0)?));
        let trees = answer.into_values().flatten().filter_map(tree).collect();
        Ok(Sources {
            files: code.to_texts(),
            entry: entry.to_owned(),
            is_script: self.spec.has_own_loop(),
            trees,
            code_suffix: ".py",
        })
    }
}

impl Runtime for ProcessRuntime {
    fn check(&mut self, role: Role, code: &Code, seconds: f64) -> Outcome<()> {
        self.run(role, Purpose::Check, code, (json!({}), None), seconds, &mut NoCalls).result.map(drop)
    }

    fn solve(&mut self, program: &Code, mut input: CaseInput<'_>, host: &mut dyn Host) -> Run<Choice> {
        let candidates: Vec<&Features> =
            input.offered.iter().filter_map(|&index| input.catalogue.get(index as usize)).collect();
        let mut first_line = self.first_line(Role::Program, input.random.bits(), host);
        first_line["case"] = input.visible_case();
        first_line["candidates"] = json!(candidates);
        self.run(Role::Program, Purpose::Run, program, (first_line, Some(input.history)), input.seconds, host)
            .and_then(Choice::from_json)
    }

    fn improve(&mut self, input: &AttemptInput, history: &History, host: &mut dyn Host) -> Run<Answer> {
        let mut first_line = self.first_line(Role::Improver, input.seed.stream().bits(), host);
        for (name, value) in input.visible_fields() {
            first_line[name] = value;
        }
        first_line["coverage"] = input.coverage.into();
        let stands_in = input.acting.id != input.improver.id;
        first_line["stands_in"] = stands_in.into();
        let may_stay = self.spec == RuntimeSpec::Python && input.is_stateless && !input.coverage && !stands_in;
        let purpose = if may_stay { Purpose::RunAgain } else { Purpose::Run };
        self.run(Role::Improver, purpose, &input.acting, (first_line, Some(history)), input.seconds, host)
            .and_then(Answer::decode)
    }

    fn compare(&mut self, old: &Code, new: &Code) -> Outcome<Comparison> {
        compare(&self.sources(old)?, &self.sources(new)?)
    }
}

/// The words after `python`, if the command is no more than Python on a file in its folder.
fn python_arguments(command: &str) -> Option<Vec<&str>> {
    let is_plain = command.trim().chars().all(|letter| letter.is_alphanumeric() || " -_./=,:".contains(letter));
    let mut words = command.split_whitespace().filter(|word| *word != "-u");
    words.next().filter(|program| is_plain && matches!(*program, "python" | "python3"))?;
    let file = words.next()?.trim_start_matches("./");
    (file.ends_with(".py") && !file.starts_with(['/', '-'])).then(|| [file].into_iter().chain(words).collect())
}
