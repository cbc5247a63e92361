//! One run of an entry point: its limits, its failures, and the state behind its `ctx`.
#![allow(unsafe_code, reason = "only for the impl that the interpreter derives for its `extra` slot")]

use std::cell::RefCell;

use rsilab_ctx::{Host, MAX_LOG_ENTRIES, Role, Run};
use rsilab_record::{Cost, Failure, FailureKind, Limits, Outcome, Random};
use starlark::any::ProvidesStaticType;
use starlark::environment::Module;
use starlark::eval::Evaluator;
use starlark::values::none::NoneType;
use starlark::values::{OwnedFrozenValue, Value};

use super::formulas::Formulas;
use super::held::HeldEntry;
use super::values::to_json;

const MAX_CALL_DEPTH: usize = 200;
const MAX_LOG_VALUES: usize = 10_000;

/// The interpreter hands this to each function of `ctx`.
#[derive(ProvidesStaticType)]
pub struct RunState<'a> {
    state: RefCell<State<'a>>,
}

pub struct State<'a> {
    role: Role,
    pub host: &'a mut dyn Host,
    pub random: Random,
    /// Of a program.
    pub formulas: Option<&'a Formulas>,
    /// Of an improver.
    pub held: &'a [HeldEntry],
    log: Option<Vec<serde_json::Value>>,
    /// How many the entry point may take.
    steps: u64,
    /// Of the call that failed. Starlark has no way to catch an error, so that is also the run's.
    failure_kind: Option<FailureKind>,
}

impl State<'_> {
    pub fn remaining(&self, steps_taken: u64) -> Cost {
        match self.role {
            Role::Program => Cost { steps: self.steps.saturating_sub(steps_taken), ..self.host.remaining() },
            // The improver's own steps are charged when it returns. If they showed here, adding idle code would change
            // what it does, and a probe would take a cost for a change of mechanism.
            Role::Improver => self.host.remaining(),
        }
    }
}

impl<'a> RunState<'a> {
    pub fn new(role: Role, host: &'a mut dyn Host, random: Random, keep_log: bool, steps: u64) -> Self {
        let log = keep_log.then(Vec::new);
        Self {
            state: RefCell::new(State {
                role,
                host,
                random,
                formulas: None,
                held: &[],
                log,
                steps,
                failure_kind: None,
            }),
        }
    }

    pub fn with_formulas(mut self, formulas: Option<&'a Formulas>) -> Self {
        self.state.get_mut().formulas = formulas;
        self
    }

    pub fn with_history(mut self, held: &'a [HeldEntry]) -> Self {
        self.state.get_mut().held = held;
        self
    }

    /// Calls the function with the `ctx` that `prepare` builds, and reads what it returns.
    pub fn call_entry_point<T>(
        &'a self,
        function: &Outcome<OwnedFrozenValue>,
        loading_steps: u64,
        limits: &Limits,
        prepare: impl for<'v> FnOnce(&mut Evaluator<'v, '_, 'a>) -> Value<'v>,
        read: impl for<'v> FnOnce(Value<'v>) -> Outcome<T>,
    ) -> Run<T> {
        let allowed = self.state.borrow().steps;
        let mut steps = loading_steps + 1;
        let result = Module::with_temp_heap(|module| {
            let function = module.heap().access_owned_frozen_value(function.as_ref().map_err(Failure::clone)?);
            let left = allowed.saturating_sub(steps);
            self.state.borrow_mut().steps = left;
            let mut eval = evaluator(&module, limits, left)?;
            eval.extra = Some(self);
            let ctx = prepare(&mut eval);
            let returned = eval.eval_function(function, &[ctx], &[]);
            steps += eval.get_total_tick_count();
            if steps > allowed {
                return Err(Failure::limit(format!("passed the limit of {allowed} steps")));
            }
            let returned = returned.map_err(|cause| {
                let located = failure_of(&cause);
                Failure { kind: self.state.borrow().failure_kind.unwrap_or(located.kind), ..located }
            })?;
            read(returned)
        });
        Run { log: self.state.borrow_mut().log.take().unwrap_or_default(), ..Run::new(result, steps.min(allowed)) }
    }
}

/// Runs the body of a `ctx` call.
pub fn with_state<T>(
    eval: &Evaluator<'_, '_, '_>,
    body: impl FnOnce(&mut State<'_>) -> Outcome<T>,
) -> anyhow::Result<T> {
    let Some(run) = eval.extra.and_then(|extra| extra.downcast_ref::<RunState<'_>>()) else {
        anyhow::bail!("this can only be called while the entry point runs, not while a file loads");
    };
    let mut state = run.state.borrow_mut();
    body(&mut state).map_err(|failure| {
        state.failure_kind = Some(failure.kind);
        anyhow::anyhow!(failure.message)
    })
}

pub fn evaluator<'v, 'a, 'e>(module: &'a Module<'v>, limits: &Limits, steps: u64) -> Outcome<Evaluator<'v, 'a, 'e>> {
    let mut eval = Evaluator::new(module);
    // Half of the process's memory, so that steady growth ends in an error that names its line.
    let heap = (limits.memory_megabytes.max(1) << 19) as usize;
    eval.set_max_tick_count(steps.max(1))
        .and_then(|()| eval.set_max_heap_size(heap))
        .and_then(|()| eval.set_max_callstack_size(MAX_CALL_DEPTH))
        .map_err(|cause| Failure::error(cause.to_string()))?;
    Ok(eval)
}

/// One line: the place and the cause, without the traceback.
pub fn failure_of(cause: &starlark::Error) -> Failure {
    let message = cause.without_diagnostic().to_string();
    match cause.span() {
        Some(span) => Failure::error(format!("{}:{}: {message}", span.filename(), span.resolve_span().begin.line + 1)),
        None => Failure::error(message),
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
