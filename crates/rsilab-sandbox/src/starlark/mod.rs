//! Starlark, the embedded language: deterministic, with no I/O, and metered in steps.

mod coverage;
mod data;
mod globals;
mod host;
mod improve;
mod load;
mod lower;
mod solve;
mod syntax;
mod values;
mod workspace;

use rsilab_record::{Choice, Code, Comparison, Failure, Files, History};

use self::data::Data;
use self::load::Modules;
use crate::compare::{Sources, compare};
use crate::source::entry_file;
use crate::{Answer, AttemptInput, Broker, CaseInput, Language, Oracle, Role, Run, Setting};

pub struct Starlark {
    setting: Setting,
    modules: Modules,
    data: Data,
}

impl Starlark {
    pub fn new(setting: Setting) -> Self {
        Self { modules: Modules::new(setting.limits), data: Data::new(&setting), setting }
    }
}

impl Language for Starlark {
    fn check(&mut self, role: Role, code: &Code, _seconds: f64) -> Result<(), Failure> {
        self.modules.get(role, code).result.as_ref().map(drop).map_err(Failure::clone)
    }

    fn solve(&mut self, program: &Code, input: CaseInput<'_>, oracle: &mut dyn Oracle) -> Run<Choice> {
        let module = self.modules.get(Role::Program, program);
        solve::run(module, &self.setting.limits, &mut self.data, input, oracle)
    }

    fn improve(&mut self, input: &AttemptInput, history: &History, broker: &mut dyn Broker) -> Run<Answer> {
        let module = self.modules.get(Role::Improver, &input.acting);
        improve::run(module, &self.setting.limits, &mut self.data, input, history, broker)
    }

    fn compare(&mut self, old: &Code, new: &Code) -> Result<Comparison, Failure> {
        compare(&sources(&old.files)?, &sources(&new.files)?)
    }
}

pub(crate) fn sources(files: &Files) -> Result<Sources<'_>, Failure> {
    let trees = files.iter().filter_map(|(path, text)| Some((path.clone(), load::parse(path, text).ok()?)));
    Ok(Sources {
        files,
        entry: entry_file(Role::Improver, files, "star")?,
        trees: trees.collect(),
        code_suffix: ".star",
    })
}
