//! Trying the starting system before anything is spent on it.

use rsilab_ctx::Role;
use rsilab_record::{ArmSpec, CodeSpec, Cost, History, RunId, Seed};
use rsilab_scenario::Package;
use serde::Serialize;
use serde_json::Value;

use crate::calls::ReplySource;
use crate::error::Error;
use crate::executor::Executor;
use crate::resources::Resources;
use crate::workers::{CaseBatch, FinishedCase};

const MAX_FEEDBACK_CHARS: usize = 600;

/// What one evaluator makes of the starting program.
#[derive(Serialize)]
pub struct StartResult {
    pub case: String,
    pub score: Option<f64>,
    pub error: Option<String>,
    pub feedback: Option<Value>,
    /// Both ends of what the evaluator printed.
    pub printed: String,
}

/// What is wrong with the starting code, found without running a case.
pub fn check_start(package: &Package, resources: &Resources) -> Result<Vec<String>, Error> {
    let plan = &package.plan;
    // Each with the arm whose own code it is.
    let mut starts: Vec<(Role, &CodeSpec, Option<&ArmSpec>)> =
        vec![(Role::Program, &plan.start.program, None), (Role::Improver, &plan.start.improver, None)];
    for arm in plan.arms.iter().filter(|arm| !arm.role.has_standard_code()) {
        let mut parts = vec![(Role::Program, &arm.start.program), (Role::Improver, &arm.start.improver)];
        parts.extend(arm.tuning.iter().map(|tuning| (Role::Improver, &tuning.optimizer)));
        for (role, spec) in parts {
            if !starts.iter().any(|known| (known.0, known.1) == (role, spec)) {
                starts.push((role, spec, Some(arm)));
            }
        }
    }
    let mut faults = Vec::new();
    for of_one_arm in starts.chunk_by(|a, b| a.2.map(|arm| arm.name) == b.2.map(|arm| arm.name)) {
        let arm = of_one_arm[0].2;
        let mut workers = resources.workers(plan, arm, package.development.only(&|_| false));
        for (role, spec, _) in of_one_arm {
            if let Some(fault) = workers.check(&spec.runtime, *role, &package.code(spec.code))? {
                faults.push(arm.map_or(String::new(), |arm| format!("in the arm {}, ", arm.name)) + &fault);
            }
        }
    }
    Ok(faults)
}

/// Has the user's evaluators score the starting program, on development cases and without a model. An evaluator that
/// cannot find its own data often gives a plain 0, and only its words tell that from a weak start.
pub fn try_start(package: &Package, resources: &Resources, executor: &Executor<'_>) -> Result<Vec<StartResult>, Error> {
    let positions = package.development.cases_to_try();
    if positions.is_empty() {
        return Ok(Vec::new());
    }
    let plan = &package.plan;
    let cases = package.development.cases();
    let dataset = package.development.clone();
    let mut workers = resources.workers(plan, None, dataset);
    let program = package.code(plan.start.program.code);
    let entries: Vec<_> = serde_json::from_slice(&package.artifacts[&plan.start.history].bytes)?;
    let history = History::default().extended(entries);
    let mut results = Vec::new();
    executor.progress.begin("trying the start", positions.len());
    for position in positions {
        let batch = CaseBatch {
            program: &program,
            runtime: &plan.start.program.runtime,
            history: &history,
            cases: &[(position, plan.limits.seconds_per_case)],
            seed: Seed::new(plan.seed).named("start"),
            trace: false,
            allowance: Cost::UNLIMITED,
            max_consecutive_timeouts: None,
            key: RunId::of_scoring(0).call(program.id, 0),
            attempt: None,
            replies: &ReplySource::empty(plan),
        };
        let finished = match workers.run_cases(&batch) {
            // The program asked a model, and no model is called before the study starts.
            Err(Error::NotAsRecorded(_)) => Vec::new(),
            other => other?,
        };
        let printed: String = workers.evaluator_output.drain(..).map(|output| output.text).collect();
        executor.progress.advance(1.0);
        for FinishedCase { result, .. } in finished {
            results.push(StartResult {
                case: cases[position].id.clone(),
                score: result.outcome.as_ref().ok().copied(),
                error: result.outcome.err().map(|failure| failure.message),
                feedback: result.feedback,
                printed: printed.clone(),
            });
        }
    }
    executor.progress.end();
    Ok(results)
}

impl StartResult {
    /// A heading, and the evaluator's own words below it.
    pub fn lines(&self) -> Vec<String> {
        let heading = match (self.score, &self.error) {
            (Some(score), _) => format!("The starting program scores {score} on {:?}.", self.case),
            (_, error) => {
                format!("The starting program fails on {:?}: {}", self.case, error.as_deref().unwrap_or_default())
            }
        };
        let feedback = self.feedback.iter().map(|feedback| {
            let text = feedback.to_string();
            let kept: String = text.chars().take(MAX_FEEDBACK_CHARS).collect();
            format!("  Its evaluator's feedback: {kept}{}", if kept.len() < text.len() { "…" } else { "" })
        });
        let introduction = (!self.printed.is_empty()).then(|| "  Its evaluator printed:".to_owned());
        let printed = self.printed.lines().map(|line| format!("  | {line}"));
        [heading].into_iter().chain(feedback).chain(introduction).chain(printed).collect()
    }
}
