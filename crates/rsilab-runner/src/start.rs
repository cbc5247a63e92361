//! Trying the starting system before anything is spent on it.

use std::sync::Arc;

use rsilab_record::{
    Arm, Code, CommandCase, ContentId, Dataset, Driver, Failure, FailureKind, History, JudgeKind, Seed,
};
use rsilab_sandbox::Role;
use rsilab_scenario::Package;
use serde::Serialize;
use serde_json::Value;

use crate::crew::{Batch, Crew};
use crate::means::Means;
use crate::{Error, Executor};

/// Of the cases that share an evaluator, one is tried.
const MAX_EVALUATORS: usize = 12;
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
pub fn check_start(package: &Package, means: &Means) -> Result<Vec<String>, Error> {
    let plan = &package.plan;
    let dataset = package.development.only(|_| plan.task.judge == JudgeKind::Command);
    let mut crew = Crew::new(means, plan, Arc::new(dataset));
    let mut faults = Vec::new();
    let mut starts = vec![
        (Role::Program, plan.start.program),
        (Role::Improver, plan.start.improver),
        (Role::Improver, plan.tuning.optimizer),
    ];
    starts.dedup();
    for (role, id) in starts {
        let fault = crew.check(role, &code(package, id)?, 5.0 * plan.limits.seconds_per_case)?.err();
        faults.extend(fault.map(|failure| format!("the {} does not load: {}", role.part(), failure.message)));
    }
    if !matches!(plan.task.judge, JudgeKind::Pool | JudgeKind::Labs) && plan.arms.contains(&Arm::Reference) {
        faults.push(crate::arms::no_reference().to_string());
    }
    if let Some(arm) = plan.arms.iter().find(|arm| Arm::EXPLORING.contains(arm) && plan.practice.is_none()) {
        faults.push(format!("the arm {arm} is for terminal tasks, as `rsilab explore init` writes them"));
    }
    Ok(faults)
}

/// Has the user's evaluators score the starting program, on development cases and without a model. An evaluator that
/// cannot find its own data often gives a plain 0, and only its words tell that from a weak start.
pub fn try_start(package: &Package, means: &Means, executor: &Executor<'_>) -> Result<Vec<StartResult>, Error> {
    let Dataset::Command(tasks) = &package.development else { return Ok(Vec::new()) };
    let positions = distinct_evaluators(tasks);
    if positions.is_empty() {
        return Ok(Vec::new());
    }
    let plan = &package.plan;
    let mut crew = Crew::new(means, plan, Arc::new(package.development.clone()));
    let program = code(package, plan.start.program)?;
    let history =
        History::default().extended(serde_json::from_slice::<Vec<_>>(&packaged(package, plan.start.history)?)?);
    let mut results = Vec::new();
    executor.progress.begin("trying the start", positions.len());
    for position in positions {
        let batch = Batch {
            program: &program,
            history: &history,
            cases: &[(position, plan.limits.seconds_per_case)],
            seed: Seed::new(plan.seed).named("start"),
            trace: false,
            allowance: Batch::UNLIMITED,
            patience: usize::MAX,
        };
        let mut needs_model = false;
        let runs = crew.solve(batch, &mut |_| {
            needs_model = true;
            Ok(Err(Failure::new(FailureKind::Error, "no model is called before the study starts")))
        })?;
        let printed: String = crew.evaluator_output.drain(..).map(|output| output.text).collect();
        executor.progress.advance(1.0);
        for run in runs.into_iter().filter(|_| !needs_model) {
            results.push(StartResult {
                case: tasks[position].case.id.clone(),
                score: run.outcome.as_ref().ok().copied(),
                error: run.outcome.err().map(|failure| failure.message),
                feedback: run.feedback,
                printed: printed.clone(),
            });
        }
    }
    executor.progress.end();
    Ok(results)
}

fn distinct_evaluators(tasks: &[CommandCase]) -> Vec<usize> {
    let mut positions: Vec<usize> = Vec::new();
    for (position, task) in tasks.iter().enumerate().filter(|(_, task)| !matches!(task.driver, Driver::Terminal(_))) {
        let is_same = |earlier: &usize| tasks[*earlier].driver == task.driver && tasks[*earlier].files == task.files;
        if positions.len() < MAX_EVALUATORS && !positions.iter().any(is_same) {
            positions.push(position);
        }
    }
    positions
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

fn code(package: &Package, id: ContentId) -> Result<Code, Error> {
    Ok(Code { id, files: serde_json::from_slice(&packaged(package, id)?)? })
}

pub(crate) fn packaged(package: &Package, id: ContentId) -> Result<Vec<u8>, Error> {
    let artifact = package.artifacts.iter().find(|artifact| artifact.id == id);
    Ok(artifact.ok_or(rsilab_store::Error::Missing(id))?.bytes.clone())
}
