//! What a run is given: the fields of `ctx`.

use std::collections::BTreeMap;

use rsilab_record::{Case, Code, ContentId, Cost, Features, History, Limits, Part, Plan, Random, Seed, Task};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What stays the same for all the runs in one worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSettings {
    pub task: Task,
    pub limits: Limits,
    pub model_names: Vec<String>,
    /// 0 without a model.
    pub tokens_per_case: u64,
    /// The arm's own, for the environment of its program and its improver.
    pub variables: BTreeMap<String, String>,
}

impl RunSettings {
    pub fn of(plan: &Plan) -> Self {
        let models = plan.models.iter().flat_map(|models| &models.choices);
        Self {
            task: plan.task.clone(),
            limits: plan.limits,
            model_names: models.map(|model| model.name.clone()).collect(),
            tokens_per_case: plan.models.as_ref().map_or(0, |models| models.tokens_per_case),
            variables: BTreeMap::new(),
        }
    }

    /// `ctx.task`. It leaves out the limits on time and memory, on which no result may depend.
    pub fn visible_task(&self) -> Value {
        json!({
            "description": self.task.description,
            "outcome": self.task.outcome,
            "unit": self.task.unit,
            "direction": self.task.direction,
            "failure_score": self.task.failure_score,
            "judge": self.task.judge,
            "settings": self.task.settings,
            "models": self.model_names,
            "limits": {
                "queries": self.limits.queries_per_case,
                "steps": self.limits.steps_per_case,
                "history_bytes": self.limits.history_bytes,
            },
        })
    }
}

pub struct CaseInput<'a> {
    pub case: &'a Case,
    /// The candidates of all cases together. It is the same in every run, so a runtime may convert it once.
    pub catalogue: &'a [Features],
    /// `ctx.candidates`, as indices into the catalogue.
    pub offered: &'a [u32],
    pub history: &'a History,
    pub random: Random,
    /// Whether anyone will read the log.
    pub trace: bool,
    pub seconds: f64,
}

impl CaseInput<'_> {
    /// `ctx.case`. The family stays hidden from a program.
    pub fn visible_case(&self) -> Value {
        json!({ "id": self.case.id, "features": self.case.features })
    }
}

/// `C` is [`Code`], or a patch while it travels to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptInput<C = Code> {
    /// The code that runs. It differs from `improver` in a probe, and when an arm's fixed optimiser acts.
    pub acting: C,
    pub program: C,
    pub improver: C,
    pub initial: C,
    pub attempt: u64,
    pub version: ContentId,
    pub cases: Vec<String>,
    pub editable: Vec<Part>,
    pub remaining: Cost,
    pub seed: Seed,
    pub steps: u64,
    pub seconds: f64,
    /// Whether to record which statements run.
    pub coverage: bool,
    /// Whether the acting code is known to keep nothing between attempts, so that it needs no fresh process.
    pub is_stateless: bool,
}

impl AttemptInput {
    /// The fields that only an improver's `ctx` has.
    pub fn visible_fields(&self) -> [(&'static str, Value); 7] {
        let texts = |code: &Code| code.texts().collect::<Value>();
        [
            ("attempt", json!(self.attempt)),
            ("version", json!(self.version)),
            ("program", texts(&self.program)),
            ("improver", texts(&self.improver)),
            ("initial", texts(&self.initial)),
            ("cases", json!(self.cases)),
            ("editable", json!(self.editable)),
        ]
    }
}

impl<C> AttemptInput<C> {
    /// Converts its four pieces of code, each with a number from 0 to 3 that is always the same for that field.
    pub fn map_code<D>(self, mut convert: impl FnMut(usize, C) -> D) -> AttemptInput<D> {
        AttemptInput {
            acting: convert(0, self.acting),
            program: convert(1, self.program),
            improver: convert(2, self.improver),
            initial: convert(3, self.initial),
            attempt: self.attempt,
            version: self.version,
            cases: self.cases,
            editable: self.editable,
            remaining: self.remaining,
            seed: self.seed,
            steps: self.steps,
            seconds: self.seconds,
            coverage: self.coverage,
            is_stateless: self.is_stateless,
        }
    }
}
