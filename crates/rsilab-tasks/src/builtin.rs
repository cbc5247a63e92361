//! A task kind's reference method: a strong method of its field, written in Rust and metered like any other system.
//!
//! Its code is one file that names the method and its version. Stored studies replay against that name, so a method
//! that changes takes a new version.

use rsilab_ctx::{Answer, AttemptInput, CaseInput, Choice, Host, Role, Run, RunSettings, Runtime};
use rsilab_record::{Code, Comparison, Failure, Files, History, Outcome};

pub trait ReferenceMethod {
    /// The names of the program and of the improver that it starts from.
    fn names(&self) -> (&'static str, &'static str);
    fn solve(
        &mut self,
        name: &str,
        input: CaseInput<'_>,
        settings: &RunSettings,
        host: &mut dyn Host,
    ) -> Outcome<Choice>;
    fn improve(
        &mut self,
        input: &AttemptInput,
        history: &History,
        settings: &RunSettings,
        host: &mut dyn Host,
    ) -> Outcome<Answer>;

    /// The program and the improver that it starts from.
    fn code(&self) -> (Code, Code) {
        let (program, improver) = self.names();
        (Code::from_texts(files(Role::Program, program)), Code::from_texts(files(Role::Improver, improver)))
    }
}

pub(crate) fn files(role: Role, name: &str) -> Files {
    Files::from([(format!("{}.reference", role.part()), name.to_owned())])
}

pub(crate) fn unknown_method(name: &str) -> Failure {
    Failure::error(format!("this rsilab has no method {name:?}"))
}

pub struct BuiltinRuntime {
    pub method: Box<dyn ReferenceMethod>,
    pub settings: RunSettings,
}

impl Runtime for BuiltinRuntime {
    fn check(&mut self, _: Role, _: &Code, _: f64) -> Outcome<()> {
        Ok(())
    }

    fn solve(&mut self, program: &Code, input: CaseInput<'_>, host: &mut dyn Host) -> Run<Choice> {
        let name = program.texts().next().map_or("", |(_, name)| name);
        Run::new(self.method.solve(name, input, &self.settings, host), 1)
    }

    fn improve(&mut self, input: &AttemptInput, history: &History, host: &mut dyn Host) -> Run<Answer> {
        Run::new(self.method.improve(input, history, &self.settings, host), 1)
    }

    fn compare(&mut self, _: &Code, _: &Code) -> Outcome<Comparison> {
        Err(Failure::error("a reference method is never revised"))
    }
}
