//! Starlark, the embedded language: deterministic, with no I/O, and metered in steps.

mod argument;
mod calls;
mod coverage;
mod data;
mod formulas;
mod globals;
mod held;
mod load;
mod lower;
mod run;
mod syntax;
mod values;

use rsilab_ctx::{Answer, AttemptInput, CaseInput, Choice, Host, Role, Run, RunSettings, Runtime, entry_file};
use rsilab_record::{Code, Comparison, Failure, History, Limits, Outcome};
use starlark::values::list::AllocList;

use self::argument::StarlarkArgument;
use self::calls::{IMPROVER_CALLS, PROGRAM_CALLS, context};
use self::coverage::Coverage;
use self::data::Data;
use self::load::Modules;
use self::run::RunState;
use self::values::to_choice;
use crate::compare::{Sources, compare};

pub struct StarlarkRuntime {
    limits: Limits,
    modules: Modules,
    data: Data,
}

impl StarlarkRuntime {
    pub fn new(settings: &RunSettings) -> Self {
        Self { limits: settings.limits, modules: Modules::new(settings.limits), data: Data::new(settings) }
    }
}

impl Runtime for StarlarkRuntime {
    fn check(&mut self, role: Role, code: &Code, _seconds: f64) -> Outcome<()> {
        self.modules.get(role, code).result.as_ref().map(drop).map_err(Failure::clone)
    }

    fn solve(&mut self, program: &Code, input: CaseInput<'_>, host: &mut dyn Host) -> Run<Choice> {
        let loaded = self.modules.get(Role::Program, program);
        let task = self.data.task;
        let history = self.data.history(input.history);
        let catalogue = self.data.candidates(input.catalogue);
        let candidates: Vec<_> =
            input.offered.iter().filter_map(|&index| catalogue.get(index as usize).copied()).collect();
        let case = input.visible_case();
        let state = RunState::new(Role::Program, host, input.random, input.trace, self.limits.steps_per_case);
        let state = state.with_formulas(loaded.formulas.as_ref());
        state.call_entry_point(
            &loaded.result,
            loaded.steps,
            &self.limits,
            |eval| {
                let heap = eval.heap();
                let fields = [
                    ("case", heap.alloc(&case)),
                    ("candidates", heap.alloc(AllocList(candidates))),
                    ("task", task.to_value()),
                    ("history", history.to_value()),
                ];
                context(heap, fields, &PROGRAM_CALLS)
            },
            to_choice,
        )
    }

    fn improve(&mut self, input: &AttemptInput, history: &History, host: &mut dyn Host) -> Run<Answer> {
        let loaded = self.modules.get(Role::Improver, &input.acting);
        let task = self.data.task;
        let history = self.data.history(history);
        let held = self.data.held();
        let coverage = input.coverage.then(Coverage::default);
        let state = RunState::new(Role::Improver, host, input.seed.stream(), true, input.steps).with_history(held);
        let run = state.call_entry_point(
            &loaded.result,
            loaded.steps,
            &self.limits,
            |eval| {
                if let Some(coverage) = &coverage {
                    coverage.watch(eval);
                }
                let heap = eval.heap();
                let own = input.visible_fields().map(|(name, value)| (name, heap.alloc(&value)));
                let shared = [("task", task.to_value()), ("history", history.to_value())];
                context(heap, own.into_iter().chain(shared), &IMPROVER_CALLS)
            },
            |value| Answer::decode(StarlarkArgument { value, held }),
        );
        Run { ran: coverage.map(|coverage| coverage.lines(&input.acting.to_texts())).unwrap_or_default(), ..run }
    }

    fn compare(&mut self, old: &Code, new: &Code) -> Outcome<Comparison> {
        compare(&sources(old)?, &sources(new)?)
    }
}

pub(crate) fn sources(code: &Code) -> Outcome<Sources> {
    let trees = code.texts().filter_map(|(path, text)| Some((path.to_owned(), load::parse(path, text).ok()?)));
    Ok(Sources {
        is_script: false,
        files: code.to_texts(),
        entry: entry_file(Role::Improver, code, "star")?.to_owned(),
        trees: trees.collect(),
        code_suffix: ".star",
    })
}
