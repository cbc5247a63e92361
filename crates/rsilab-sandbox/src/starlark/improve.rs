//! An improver's `ctx`: one attempt.

use std::collections::HashMap;
use std::sync::LazyLock;

use rsilab_record::{Cost, Failure, Files, History, Limits};
use serde_json::value::to_raw_value;
use starlark::environment::{Globals, GlobalsBuilder, Module};
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::dict::{AllocDict, DictRef};
use starlark::values::list::AllocList;
use starlark::values::structs::AllocStruct;
use starlark::values::{Heap, Value};

use super::coverage::Coverage;
use super::data::Data;
use super::host::{Host, World, common_calls, error, with_state};
use super::load::Loaded;
use super::syntax::syntax_calls;
use super::values::{float, integer, items, to_files, to_json, to_names, wrong};
use super::workspace::workspace_calls;
use crate::{Allowance, Answer, AttemptInput, Broker, Evaluate, Remembered, Request, Run, TrialRequest};

/// Above any history's size limit, which the broker enforces.
const MAX_ENTRY_SIZE: usize = 1 << 28;

static CALLS: LazyLock<Globals> = LazyLock::new(|| {
    let mut builder = GlobalsBuilder::new().with(common_calls).with(workspace_calls).with(attempt_calls);
    builder.namespace("syntax", syntax_calls);
    builder.build()
});

pub fn run(
    loaded: &Loaded,
    limits: &Limits,
    data: &mut Data,
    input: &AttemptInput,
    history: &History,
    broker: &mut dyn Broker,
) -> Run<Answer> {
    let (task, history) = (data.task, data.history(history));
    let coverage = input.coverage.then(Coverage::default);
    let host = Host::new(World::Attempt { broker, remaining: input.remaining }, input.seed.stream(), true, input.steps);
    let run = host.call(
        loaded,
        limits,
        |eval| {
            if let Some(coverage) = &coverage {
                coverage.watch(eval);
            }
            eval.module().set_extra_value(history.to_value());
            let heap = eval.heap();
            let fields = [
                ("attempt", heap.alloc(input.attempt)),
                ("version", heap.alloc(input.version.to_string())),
                ("program", from_files(heap, &input.program.files)),
                ("improver", from_files(heap, &input.improver.files)),
                ("initial", from_files(heap, &input.initial.files)),
                ("cases", heap.alloc(AllocList(input.cases.iter().map(String::as_str)))),
                ("editable", heap.alloc(AllocList(input.editable.iter().map(ToString::to_string)))),
                ("task", task.to_value()),
                ("history", history.to_value()),
            ];
            heap.alloc(AllocStruct(fields.into_iter().chain(CALLS.iter().map(|(name, call)| (name, call.to_value())))))
        },
        to_answer,
    );
    Run { ran: coverage.map(|coverage| coverage.lines(&input.acting.files)).unwrap_or_default(), ..run }
}

fn from_files<'v>(heap: Heap<'v>, files: &Files) -> Value<'v> {
    heap.alloc(AllocDict(files.iter().map(|(path, text)| (path.as_str(), text.as_str()))))
}

fn to_answer<'v>(value: Value<'v>, module: &Module<'v>) -> Result<Answer, Failure> {
    let mut answer = Answer::default();
    if value.is_none() {
        return Ok(answer);
    }
    let dict = DictRef::from_value(value).ok_or_else(|| wrong("what `improve` returns", "a dict or None", value))?;
    for (key, value) in dict.iter().filter(|(_, value)| !value.is_none()) {
        match key.unpack_str().ok_or_else(|| wrong("a key of the answer", "a string", key))? {
            "program" => answer.program = Some(to_files("`program`", value)?),
            "improver" => answer.improver = Some(to_files("`improver`", value)?),
            "history" => answer.history = Some(to_entries("`history`", value, module)?),
            "remember" => answer.remember = to_entries("`remember`", value, module)?,
            "parent" => answer.parent = Some(value.to_str()),
            "hypothesis" => answer.hypothesis = Some(value.to_str()),
            "failure" => answer.failure = Some(value.to_str()),
            other => answer.unknown.push(other.to_owned()),
        }
    }
    Ok(answer)
}

fn to_entries<'v>(what: &str, value: Value<'v>, module: &Module<'v>) -> Result<Vec<Remembered>, Failure> {
    let held = module.extra_value().and_then(items).unwrap_or_default();
    let entries = items(value).ok_or_else(|| wrong(what, "a list of entries", value))?;
    let mut positions = None;
    let convert = |&entry: &Value<'v>| {
        // Only a frozen value can be one of `ctx.history`, and indexing those costs a pass over all of them.
        if entry.unpack_frozen().is_some() && (DictRef::from_value(entry).is_some() || items(entry).is_some()) {
            let index = || held.iter().enumerate().map(|(at, entry)| (entry.identity(), at)).collect::<HashMap<_, _>>();
            if let Some(&position) = positions.get_or_insert_with(index).get(&entry.identity()) {
                return Ok(Remembered::Held(position));
            }
        }
        let text = to_raw_value(&to_json(entry, MAX_ENTRY_SIZE)?).map_err(|cause| error(cause.to_string()))?;
        Ok(Remembered::New(text.into()))
    };
    entries.iter().map(convert).collect()
}

fn to_allowance(value: Value<'_>) -> Result<Allowance, Failure> {
    let amount = |value: Value<'_>| {
        let number = integer(value).map(|whole| whole as f64).or_else(|| float(value)).filter(|number| *number >= 0.0);
        let number = number.ok_or_else(|| error(format!("a budget's amounts are numbers from 0 up, not {value}")))?;
        Ok::<_, Failure>(Some((number as u64).min(Cost::MAX)))
    };
    let Some(dict) = DictRef::from_value(value) else {
        return Ok(Allowance { queries: amount(value)?, ..Allowance::default() });
    };
    let mut allowance = Allowance::default();
    for (key, value) in dict.iter() {
        match key.unpack_str() {
            Some("queries") => allowance.queries = amount(value)?,
            Some("steps") => allowance.steps = amount(value)?,
            Some("tokens") => allowance.tokens = amount(value)?,
            Some("attempts") => allowance.attempts = amount(value)?,
            _ => return Err(error(format!("a budget has queries, steps, tokens and attempts, not {key}"))),
        }
    }
    Ok(allowance)
}

fn given<'v, T>(
    value: Option<Value<'v>>,
    convert: impl FnOnce(Value<'v>) -> Result<T, Failure>,
) -> Result<Option<T>, Failure> {
    value.filter(|value| !value.is_none()).map(convert).transpose()
}

fn ask<'v>(
    eval: &Evaluator<'v, '_, '_>,
    request: impl FnOnce() -> Result<Request, Failure>,
) -> anyhow::Result<Value<'v>> {
    with_state(eval, |state| {
        let World::Attempt { broker, remaining } = &mut state.world else {
            return Err(error("only an improver can ask the broker"));
        };
        let reply = broker.ask(request()?)?;
        *remaining = reply.remaining;
        Ok(eval.heap().alloc(&reply.value))
    })
}

#[starlark_module]
fn attempt_calls(builder: &mut GlobalsBuilder) {
    fn case_info<'v>(id: &str, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        ask(eval, || Ok(Request::CaseInfo(id.to_owned())))
    }

    fn evaluate<'v>(
        program: Value<'v>,
        cases: Option<Value<'v>>,
        #[starlark(default = 0)] seed: i64,
        history: Option<Value<'v>>,
        #[starlark(default = false)] trace: bool,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        ask(eval, || {
            Ok(Request::Evaluate(Evaluate {
                program: to_files("`program`", program)?,
                cases: given(cases, |cases| to_names("`cases`", cases))?,
                seed,
                history: given(history, |history| to_entries("`history`", history, eval.module()))?,
                trace,
            }))
        })
    }

    #[allow(clippy::too_many_arguments, reason = "the signature is the documented interface")]
    fn trial<'v>(
        improver: Value<'v>,
        budget: Value<'v>,
        program: Option<Value<'v>>,
        history: Option<Value<'v>>,
        cases: Option<Value<'v>>,
        score_cases: Option<Value<'v>>,
        #[starlark(default = 0)] seed: i64,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        ask(eval, || {
            Ok(Request::Trial(TrialRequest {
                improver: to_files("`improver`", improver)?,
                budget: to_allowance(budget)?,
                program: given(program, |program| to_files("`program`", program))?,
                history: given(history, |history| to_entries("`history`", history, eval.module()))?,
                cases: given(cases, |cases| to_names("`cases`", cases))?,
                score_cases: given(score_cases, |cases| to_names("`score_cases`", cases))?,
                seed,
            }))
        })
    }
}
