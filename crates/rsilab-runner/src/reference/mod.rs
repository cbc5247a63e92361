//! The `reference` arm: strong methods of each field, written in Rust and metered like any other system.
//!
//! A method's file holds its name and version. Stored studies replay against that name, so a method that changes takes
//! a new version and the old one stays.

mod bayes;
mod pool;
mod walk;

use rsilab_record::{Choice, Code, Comparison, ContentId, Failure, FailureKind, Files, History, JudgeKind};
use rsilab_sandbox::{Answer, AttemptInput, Broker, CaseInput, Language, Oracle, Role, Run, Setting};

pub const SUFFIX: &str = ".reference";

const WALK: &str = "self-avoiding walk, version 1\n";
const BAYES: &str = "Bayesian optimisation with a fitted prior, version 1\n";
const SURVEY: &str = "survey of the pool, version 1\n";
const FIT: &str = "fit a prior on the development families, version 1\n";
const IDLE: &str = "nothing to fit\n";

pub struct Reference {
    setting: Setting,
    /// The model for the history that was used last.
    model: Option<(ContentId, pool::Model)>,
}

fn code(role: Role, method: &str) -> serde_json::Result<Code> {
    Code::new(files(role, method))
}

fn files(role: Role, method: &str) -> Files {
    Files::from([(format!("{}{SUFFIX}", role.part()), method.to_owned())])
}

fn method(code: &Code) -> &str {
    code.files.values().next().map_or("", String::as_str)
}

fn error(message: impl ToString) -> Failure {
    Failure::new(FailureKind::Error, message.to_string())
}

impl Reference {
    pub fn new(setting: Setting) -> Self {
        Self { setting, model: None }
    }

    /// The program and the improver.
    pub fn code(judge: JudgeKind) -> serde_json::Result<(Code, Code)> {
        let (program, improver) = if judge == JudgeKind::Labs { (WALK, IDLE) } else { (BAYES, FIT) };
        Ok((code(Role::Program, program)?, code(Role::Improver, improver)?))
    }

    pub fn owns(code: &Code) -> bool {
        code.files.keys().any(|path| path.ends_with(SUFFIX))
    }
}

impl Language for Reference {
    fn check(&mut self, _: Role, _: &Code, _: f64) -> Result<(), Failure> {
        Err(error(format!("file names that end in {SUFFIX} are reserved")))
    }

    fn solve(&mut self, program: &Code, input: CaseInput<'_>, oracle: &mut dyn Oracle) -> Run<Choice> {
        let result = match method(program) {
            WALK => walk::solve(input, oracle),
            SURVEY => pool::survey_case(input.history, oracle),
            BAYES => {
                let kept = self.model.take().filter(|(history, _)| *history == input.history.id());
                let model =
                    kept.map_or_else(|| pool::Model::read(input.history, oracle.catalogue()), |(_, model)| Ok(model));
                model.and_then(|model| {
                    self.model.insert((input.history.id(), model)).1.solve(self.setting.task.direction, oracle)
                })
            }
            other => Err(error(format!("this rsilab has no method {other:?}"))),
        };
        Run::new(result, 1)
    }

    fn improve(&mut self, input: &AttemptInput, history: &History, broker: &mut dyn Broker) -> Run<Answer> {
        let unfitted = method(&input.acting) == FIT && history.length() == 0;
        Run::new(if unfitted { pool::fit(&self.setting, input, broker) } else { Ok(Answer::default()) }, 1)
    }

    fn compare(&mut self, _: &Code, _: &Code) -> Result<Comparison, Failure> {
        Err(error("a reference method is never revised"))
    }
}
