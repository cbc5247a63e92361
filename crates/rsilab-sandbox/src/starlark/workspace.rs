//! The calls of `ctx` that act in a terminal task's workspace.

use rsilab_record::Failure;
use starlark::environment::GlobalsBuilder;
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::Value;
use starlark::values::float::UnpackFloat;
use starlark::values::list_or_tuple::UnpackListOrTuple;

use super::host::{World, with_state};
use super::values::to_files;
use crate::Request;
use crate::workspace::Chore;

fn ask<'v>(eval: &Evaluator<'v, '_, '_>, chore: Result<Chore, Failure>) -> anyhow::Result<Value<'v>> {
    with_state(eval, |state| {
        Ok(eval.heap().alloc(match &mut state.world {
            World::Case(oracle) => oracle.chore(chore?)?,
            World::Attempt { broker, .. } => broker.ask(Request::Chore(chore?))?.value,
        }))
    })
}

#[starlark_module]
pub fn workspace_calls(builder: &mut GlobalsBuilder) {
    fn run<'v>(
        argv: UnpackListOrTuple<String>,
        timeout: Option<UnpackFloat>,
        input: Option<String>,
        keep: Option<usize>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        ask(eval, Ok(Chore::Run { argv: argv.items, timeout: timeout.map(|seconds| seconds.0), input, keep }))
    }

    fn snapshot<'v>(eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        ask(eval, Ok(Chore::Snapshot {}))
    }

    fn restore<'v>(snapshot: usize, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        ask(eval, Ok(Chore::Restore(snapshot)))
    }

    fn reset<'v>(files: Option<Value<'v>>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        let files = files.filter(|files| !files.is_none()).map(|files| to_files("`files`", files)).transpose();
        ask(eval, files.map(|files| Chore::Reset { files }))
    }
}
