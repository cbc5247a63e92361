//! What running a program and running an improver have in common: limits, failures, `ctx.random` and `ctx.log`.
#![allow(unsafe_code, reason = "only for the impl that the interpreter derives for its `extra` slot")]

use std::cell::RefCell;

use rsilab_record::{Cost, Failure, FailureKind, Limits, Random};
use starlark::any::ProvidesStaticType;
use starlark::environment::{GlobalsBuilder, Module};
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::Value;
use starlark::values::dict::AllocDict;
use starlark::values::none::{NoneOr, NoneType};

use super::load::Loaded;
use super::values::to_json;
use crate::{Broker, MAX_LOG_ENTRIES, ModelRequest, Oracle, Request, Run};

const MAX_CALL_DEPTH: usize = 200;
const MAX_PROMPT_SIZE: usize = 32 << 20;
const MAX_LOG_VALUES: usize = 10_000;

/// The state behind one run's `ctx`.
#[derive(ProvidesStaticType)]
pub struct Host<'a> {
    state: RefCell<State<'a>>,
}

pub struct State<'a> {
    pub world: World<'a>,
    random: Random,
    log: Option<Vec<serde_json::Value>>,
    steps: u64,
    /// Starlark has no way to catch an error, so the first failure of a `ctx` call is also the run's.
    failure: Option<Failure>,
}

pub enum World<'a> {
    Case(&'a mut dyn Oracle),
    Attempt { broker: &'a mut dyn Broker, remaining: Cost },
}

impl<'a> Host<'a> {
    pub fn new(world: World<'a>, random: Random, keep_log: bool, steps: u64) -> Self {
        Self { state: RefCell::new(State { world, random, log: keep_log.then(Vec::new), steps, failure: None }) }
    }

    /// Calls the entry point with the `ctx` that `prepare` builds, and reads its answer.
    pub fn call<T>(
        &'a self,
        loaded: &Loaded,
        limits: &Limits,
        prepare: impl for<'v> FnOnce(&mut Evaluator<'v, '_, 'a>) -> Value<'v>,
        read: impl for<'v> FnOnce(Value<'v>, &Module<'v>) -> Result<T, Failure>,
    ) -> Run<T> {
        let allowed = self.state.borrow().steps;
        let mut steps = loaded.steps + 1;
        let result = Module::with_temp_heap(|module| {
            let function = module.heap().access_owned_frozen_value(loaded.result.as_ref().map_err(Failure::clone)?);
            let left = allowed.saturating_sub(steps);
            self.state.borrow_mut().steps = left;
            let mut eval = evaluator(&module, limits, left)?;
            eval.extra = Some(self);
            let ctx = prepare(&mut eval);
            let answer = eval.eval_function(function, &[ctx], &[]);
            steps += eval.get_total_tick_count();
            if steps > allowed {
                return Err(Failure::new(FailureKind::Limit, format!("passed the limit of {allowed} steps")));
            }
            let answer = answer.map_err(|cause| {
                let located = failure_of(&cause);
                Failure {
                    kind: self.state.borrow().failure.as_ref().map_or(located.kind, |first| first.kind),
                    ..located
                }
            })?;
            read(answer, &module)
        });
        Run { log: self.state.borrow_mut().log.take().unwrap_or_default(), ..Run::new(result, steps.min(allowed)) }
    }
}

/// Runs the body of a `ctx` call.
pub fn with_state<T>(
    eval: &Evaluator<'_, '_, '_>,
    body: impl FnOnce(&mut State<'_>) -> Result<T, Failure>,
) -> anyhow::Result<T> {
    let Some(host) = eval.extra.and_then(|extra| extra.downcast_ref::<Host<'_>>()) else {
        anyhow::bail!("this can only be called while the entry point runs, not while a file loads");
    };
    let mut state = host.state.borrow_mut();
    body(&mut state).map_err(|failure| {
        let message = anyhow::anyhow!(failure.message.clone());
        state.failure = Some(failure);
        message
    })
}

pub fn evaluator<'v, 'a, 'e>(
    module: &'a Module<'v>,
    limits: &Limits,
    steps: u64,
) -> Result<Evaluator<'v, 'a, 'e>, Failure> {
    let mut eval = Evaluator::new(module);
    // Half of the process's memory, so that steady growth ends in an error that names its line.
    let heap = (limits.memory_megabytes.max(1) << 19) as usize;
    eval.set_max_tick_count(steps.max(1))
        .and_then(|()| eval.set_max_heap_size(heap))
        .and_then(|()| eval.set_max_callstack_size(MAX_CALL_DEPTH))
        .map_err(|cause| error(cause.to_string()))?;
    Ok(eval)
}

pub fn error(message: impl AsRef<str>) -> Failure {
    Failure::new(FailureKind::Error, message)
}

/// One line: the place and the cause, without the traceback.
pub fn failure_of(cause: &starlark::Error) -> Failure {
    let message = cause.without_diagnostic().to_string();
    match cause.span() {
        Some(span) => error(format!("{}:{}: {message}", span.filename(), span.resolve_span().begin.line + 1)),
        None => error(message),
    }
}

pub fn write_log(eval: &Evaluator<'_, '_, '_>, value: Value<'_>) -> anyhow::Result<NoneType> {
    with_state(eval, |state| {
        if let Some(log) = state.log.as_mut().filter(|log| log.len() < MAX_LOG_ENTRIES) {
            // Whether anyone reads the log must not decide whether the run fails.
            log.push(to_json(value, MAX_LOG_VALUES).unwrap_or_else(|failure| format!("({})", failure.message).into()));
        }
        Ok(NoneType)
    })
}

#[starlark_module]
pub fn common_calls(builder: &mut GlobalsBuilder) {
    fn random(eval: &mut Evaluator) -> anyhow::Result<f64> {
        with_state(eval, |state| Ok(state.random.unit()))
    }

    fn log<'v>(value: Value<'v>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<NoneType> {
        write_log(eval, value)
    }

    fn remaining<'v>(eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Value<'v>> {
        let left = with_state(eval, |state| {
            Ok(match &state.world {
                World::Case(oracle) => {
                    let steps = state.steps.saturating_sub(eval.get_total_tick_count());
                    Cost { steps, ..oracle.remaining() }
                }
                // The improver's own steps are charged when it returns. If they showed here, adding idle code would
                // change what it does, and a probe would take a cost for a change of mechanism.
                World::Attempt { remaining, .. } => *remaining,
            })
        })?;
        let Cost { queries, steps, tokens, attempts } = left;
        Ok(eval.heap().alloc(AllocDict([
            ("queries", queries),
            ("steps", steps),
            ("tokens", tokens),
            ("attempts", attempts),
        ])))
    }

    fn model<'v>(
        messages: Value<'v>,
        #[starlark(default = NoneOr::None)] model: NoneOr<String>,
        #[starlark(kwargs)] parameters: Value<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        with_state(eval, |state| {
            let parameters = to_json(parameters, MAX_PROMPT_SIZE)?.as_object().cloned().unwrap_or_default();
            let messages = to_json(messages, MAX_PROMPT_SIZE)?;
            let request = ModelRequest { messages, model: model.into_option(), parameters };
            let value = match &mut state.world {
                World::Case(oracle) => oracle.model(request)?,
                World::Attempt { broker, remaining } => {
                    let reply = broker.ask(Request::Model(request))?;
                    *remaining = reply.remaining;
                    reply.value
                }
            };
            Ok(eval.heap().alloc(&value))
        })
    }
}
