//! One run of an improver: the attempt itself, or one inside a trial.

use rsilab_ctx::{AttemptInput, RunSettings};
use rsilab_record::{Code, Cost, RunId, RuntimeSpec, Seed};
use serde_json::{Value, json};

use crate::context::LineageContext;
use crate::install::Rules;
use crate::state::LoadedSystem;

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub run: RunId,
    pub acting: &'a Code,
    pub runtime: &'a RuntimeSpec,
    pub system: &'a LoadedSystem,
    pub rules: Rules<'a>,
    pub cases: &'a [String],
    /// Of the attempt, in its lineage or its trial.
    pub number: u64,
    pub seed: Seed,
    /// How many trials enclose it.
    pub depth: u32,
    /// The upper bound on `Broker::spent` during this run.
    pub ceiling: Cost,
    /// This one included.
    pub attempts_left: u64,
}

impl Frame<'_> {
    pub fn input(&self, context: &LineageContext<'_>, spent: Cost, seconds: f64) -> AttemptInput {
        let remaining = self.remaining(spent);
        AttemptInput {
            acting: self.acting.clone(),
            program: self.system.program.clone(),
            improver: self.system.improver.clone(),
            initial: context.initial.clone(),
            attempt: self.number + if self.depth == 0 { context.earlier_attempts } else { 0 },
            version: self.system.ids().version(),
            cases: self.cases.into(),
            editable: self.rules.editable.into(),
            remaining,
            seed: self.seed,
            steps: context.plan.limits.steps_per_attempt.min(remaining.steps),
            seconds,
            coverage: false,
            is_stateless: rsilab_systems::is_stateless(self.acting),
        }
    }

    /// What `task` gives over HTTP.
    pub fn task(&self, context: &LineageContext<'_>, settings: &RunSettings, remaining: Cost) -> Value {
        let mut given = json!({ "task": settings.visible_task(), "history": self.system.history.entries(), "remaining": remaining.visible() });
        for (name, value) in self.input(context, Cost::default(), 0.0).visible_fields() {
            given[name] = value;
        }
        given
    }

    pub fn remaining(&self, spent: Cost) -> Cost {
        Cost { attempts: self.attempts_left, ..self.ceiling.less(spent) }
    }
}
