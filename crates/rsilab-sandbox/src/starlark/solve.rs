//! A program's `ctx`: one case.

use std::sync::LazyLock;

use rsilab_record::{Choice, Failure, Limits};
use starlark::environment::{Globals, GlobalsBuilder};
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::Value;
use starlark::values::dict::AllocDict;
use starlark::values::list::AllocList;
use starlark::values::structs::AllocStruct;

use super::data::Data;
use super::host::{Host, State, World, common_calls, error, with_state};
use super::load::Loaded;
use super::values::to_choice;
use super::workspace::workspace_calls;
use crate::{CaseInput, Oracle, Run};

static CALLS: LazyLock<Globals> =
    LazyLock::new(|| GlobalsBuilder::new().with(common_calls).with(workspace_calls).with(case_calls).build());

pub fn run(
    loaded: &Loaded,
    limits: &Limits,
    data: &mut Data,
    input: CaseInput<'_>,
    oracle: &mut dyn Oracle,
) -> Run<Choice> {
    let (task, history) = (data.task, data.history(input.history));
    let catalogue = data.candidates(oracle.catalogue());
    let candidates: Vec<_> =
        oracle.offered().iter().filter_map(|&index| catalogue.get(index as usize).copied()).collect();
    let host = Host::new(World::Case(oracle), input.random, input.trace, limits.steps_per_case);
    host.call(
        loaded,
        limits,
        |eval| {
            let heap = eval.heap();
            let features = AllocDict(input.case.features.iter().map(|(column, value)| (column.as_str(), value)));
            let case = AllocDict([("id", heap.alloc(input.case.id.as_str())), ("features", heap.alloc(features))]);
            let fields = [
                ("case", heap.alloc(case)),
                ("candidates", heap.alloc(AllocList(candidates))),
                ("task", task.to_value()),
                ("history", history.to_value()),
            ];
            heap.alloc(AllocStruct(fields.into_iter().chain(CALLS.iter().map(|(name, call)| (name, call.to_value())))))
        },
        |answer, _| to_choice(answer),
    )
}

fn oracle<'s>(state: &'s mut State<'_>) -> Result<&'s mut dyn Oracle, Failure> {
    match &mut state.world {
        World::Case(oracle) => Ok(&mut **oracle),
        World::Attempt { .. } => Err(error("only a program can query the judge")),
    }
}

#[starlark_module]
fn case_calls(builder: &mut GlobalsBuilder) {
    fn query<'v>(choice: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        with_state(eval, |state| {
            let choice = to_choice(choice)?;
            Ok(match (oracle(state)?.query(&choice)?, choice) {
                (None, _) => Value::new_none(),
                // An energy is a whole number, as those from `neighbours` are.
                (Some(energy), Choice::Signs(_)) => eval.heap().alloc(energy as u64),
                (Some(outcome), _) => eval.heap().alloc(outcome),
            })
        })
    }

    fn neighbours<'v>(sequence: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        with_state(eval, |state| {
            let energies = oracle(state)?.neighbours(&to_choice(sequence)?)?;
            Ok(eval.heap().alloc(AllocList(energies.iter().copied())))
        })
    }
}
