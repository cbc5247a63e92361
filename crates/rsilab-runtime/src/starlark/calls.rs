//! The functions of `ctx`. Each only names its arguments; [`Request::decode`] reads them.

use std::sync::LazyLock;

use rsilab_ctx::{Choice, Request};
use rsilab_record::{Cost, Failure};
use starlark::environment::{Globals, GlobalsBuilder};
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::dict::AllocDict;
use starlark::values::list::AllocList;
use starlark::values::none::NoneType;
use starlark::values::structs::AllocStruct;
use starlark::values::{Heap, Value};

use super::argument::StarlarkArgument;
use super::run::{with_state, write_log};
use super::syntax::syntax_calls;
use super::values::to_choice;

pub static PROGRAM_CALLS: LazyLock<Globals> =
    LazyLock::new(|| GlobalsBuilder::new().with(common_calls).with(workspace_calls).with(program_calls).build());

pub static IMPROVER_CALLS: LazyLock<Globals> = LazyLock::new(|| {
    let mut builder = GlobalsBuilder::new().with(common_calls).with(workspace_calls).with(improver_calls);
    builder.namespace("syntax", syntax_calls);
    builder.build()
});

/// `ctx` itself.
pub fn context<'v>(
    heap: Heap<'v>,
    fields: impl IntoIterator<Item = (&'static str, Value<'v>)>,
    calls: &'static Globals,
) -> Value<'v> {
    let calls = calls.iter().map(|(name, call)| (name, call.to_value()));
    heap.alloc(AllocStruct(fields.into_iter().chain(calls)))
}

fn call_host<'v>(eval: &Evaluator<'v, '_, '_>, call: &str, value: Value<'v>) -> anyhow::Result<Value<'v>> {
    with_state(eval, |state| {
        let request = Request::decode(call, StarlarkArgument { value, held: state.held })?;
        Ok(eval.heap().alloc(&state.host.call(request)?))
    })
}

/// A dict of the arguments that were given.
fn named<'v, const N: usize>(eval: &Evaluator<'v, '_, '_>, arguments: [(&str, Option<Value<'v>>); N]) -> Value<'v> {
    eval.heap().alloc(AllocDict(arguments.into_iter().filter_map(|(name, value)| Some((name, value?)))))
}

fn call_workspace<'v>(eval: &Evaluator<'v, '_, '_>, operation: &str, value: Value<'v>) -> anyhow::Result<Value<'v>> {
    call_host(eval, "workspace", named(eval, [(operation, Some(value))]))
}

#[starlark_module]
fn common_calls(builder: &mut GlobalsBuilder) {
    fn random(eval: &mut Evaluator) -> anyhow::Result<f64> {
        with_state(eval, |state| Ok(state.random.unit()))
    }

    fn log<'v>(value: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<NoneType> {
        write_log(eval, value)
    }

    fn remaining<'v>(eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        let left = with_state(eval, |state| Ok(state.remaining(eval.get_total_tick_count())))?;
        let Cost { queries, steps, tokens, attempts, money } = left;
        let amounts = [("queries", queries), ("steps", steps), ("tokens", tokens), ("attempts", attempts)];
        let heap = eval.heap();
        let money = (money > 0).then(|| ("money", heap.alloc(money as f64 / Cost::MONEY_SCALE)));
        let amounts = amounts.into_iter().map(|(name, amount)| (name, heap.alloc(amount))).chain(money);
        Ok(heap.alloc(AllocDict(amounts)))
    }

    fn model<'v>(
        messages: Value<'v>,
        model: Option<Value<'v>>,
        #[starlark(kwargs)] parameters: Value<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let arguments = [("messages", Some(messages)), ("model", model), ("parameters", Some(parameters))];
        call_host(eval, "model", named(eval, arguments))
    }
}

#[starlark_module]
fn workspace_calls(builder: &mut GlobalsBuilder) {
    fn run<'v>(
        argv: Value<'v>,
        timeout: Option<Value<'v>>,
        input: Option<Value<'v>>,
        keep: Option<Value<'v>>,
        machine: Option<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let arguments =
            [("argv", Some(argv)), ("timeout", timeout), ("input", input), ("keep", keep), ("machine", machine)];
        call_workspace(eval, "run", named(eval, arguments))
    }

    fn run_all<'v>(commands: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        call_workspace(eval, "run_all", commands)
    }

    fn snapshot<'v>(
        machine: Option<Value<'v>>,
        will_restore: Option<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        call_workspace(eval, "snapshot", named(eval, [("machine", machine), ("will_restore", will_restore)]))
    }

    fn restore<'v>(snapshot: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        call_workspace(eval, "restore", snapshot)
    }

    fn reset<'v>(
        files: Option<Value<'v>>,
        machine: Option<Value<'v>>,
        case: Option<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        call_workspace(eval, "reset", named(eval, [("files", files), ("machine", machine), ("case", case)]))
    }
}

#[starlark_module]
fn program_calls(builder: &mut GlobalsBuilder) {
    fn formula<'v>(function: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        with_state(eval, |state| {
            let text = state.formulas.and_then(|formulas| formulas.text_of(function, eval.heap()));
            let cause = "ctx.formula takes a public function at the top of a file, which only returns an expression";
            Ok(eval.heap().alloc(text.ok_or_else(|| Failure::error(cause))?))
        })
    }

    fn ask<'v>(question: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        call_workspace(eval, "ask", question)
    }

    fn query<'v>(choice: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        with_state(eval, |state| {
            let choice = to_choice(choice)?;
            Ok(match (state.host.query(&choice)?, choice) {
                (None, _) => Value::new_none(),
                // An energy is a whole number, as those from `neighbours` are.
                (Some(energy), Choice::Signs(_)) => eval.heap().alloc(energy as u64),
                (Some(outcome), _) => eval.heap().alloc(outcome),
            })
        })
    }

    fn neighbours<'v>(sequence: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        with_state(eval, |state| {
            let energies = state.host.neighbours(&to_choice(sequence)?)?;
            Ok(eval.heap().alloc(AllocList(energies.iter().copied())))
        })
    }
}

#[starlark_module]
fn improver_calls(builder: &mut GlobalsBuilder) {
    fn case_info<'v>(id: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        call_host(eval, "case_info", id)
    }

    fn evaluate<'v>(
        program: Value<'v>,
        cases: Option<Value<'v>>,
        seed: Option<Value<'v>>,
        history: Option<Value<'v>>,
        trace: Option<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let arguments =
            [("program", Some(program)), ("cases", cases), ("seed", seed), ("history", history), ("trace", trace)];
        call_host(eval, "evaluate", named(eval, arguments))
    }

    #[allow(clippy::too_many_arguments, reason = "the signature is the documented interface")]
    fn trial<'v>(
        improver: Value<'v>,
        budget: Value<'v>,
        program: Option<Value<'v>>,
        history: Option<Value<'v>>,
        cases: Option<Value<'v>>,
        score_cases: Option<Value<'v>>,
        seed: Option<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let arguments = [
            ("improver", Some(improver)),
            ("budget", Some(budget)),
            ("program", program),
            ("history", history),
            ("cases", cases),
            ("score_cases", score_cases),
            ("seed", seed),
        ];
        call_host(eval, "trial", named(eval, arguments))
    }
}
