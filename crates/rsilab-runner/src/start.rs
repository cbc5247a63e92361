//! Trying the starting system before anything is spent on it.

use rsilab_ctx::Role;
use rsilab_record::{ArmSpec, Code, CodeSpec, Cost, History, RunId, RuntimeSpec, Seed};
use rsilab_scenario::Package;
use serde::Serialize;
use serde_json::Value;

use crate::calls::{Question, ReplySource};
use crate::error::Error;
use crate::executor::Executor;
use crate::resources::Resources;
use crate::workers::{CaseBatch, FinishedCase, WorkerSet};

const MAX_FEEDBACK_CHARS: usize = 600;

/// What one evaluator makes of the starting program.
#[derive(Serialize)]
pub struct StartResult {
    pub case: String,
    /// It was given the right answer, and not the program's.
    pub is_known_answer: bool,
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
    let cases = package.development.cases();
    let mut workers = resources.workers(&package.plan, None, package.development.clone());
    let start = &package.plan.start.program;
    let program = package.code(start.code);
    let mut results = Vec::new();
    executor.progress.begin("trying the start", positions.len());
    for position in positions {
        let known = package.development.known_answer(position).map(|answer| program_that_says(&answer));
        let (program, runtime) = known.as_ref().map_or((&program, &start.runtime), |it| (it, &RuntimeSpec::Starlark));
        let finished = run_once(package, program, runtime, position, &mut workers)?;
        let printed: String = workers.evaluator_output.drain(..).map(|output| output.text).collect();
        executor.progress.advance(1.0);
        for FinishedCase { result, .. } in finished {
            results.push(StartResult {
                case: cases[position].id.clone(),
                is_known_answer: known.is_some(),
                score: result.outcome.as_ref().ok().copied(),
                error: result.outcome.err().map(|failure| failure.message),
                feedback: result.feedback.filter(|_| known.is_none()),
                printed: printed.clone(),
            });
        }
    }
    executor.progress.end();
    Ok(results)
}

/// Whether the starting program asks for a model that the study does not have. Every case would then fail.
pub fn lacks_model(package: &Package, resources: &Resources) -> Result<bool, Error> {
    let plan = &package.plan;
    let start = &plan.start.program;
    let may_ask = || package.code(start.code).texts().any(|(_, text)| text.contains("model"));
    if plan.models.is_some() || plan.task.has_workspace || start.runtime != RuntimeSpec::Python || !may_ask() {
        return Ok(false);
    }
    let mut workers = resources.workers(plan, None, package.development.clone());
    let finished = run_once(package, &package.code(start.code), &start.runtime, 0, &mut workers)?;
    Ok(finished
        .iter()
        .any(|case| case.result.outcome.as_ref().is_err_and(|it| it.message.contains(Question::NO_MODEL))))
}

/// It gives no result if a model is asked, since none is called before the study starts.
fn run_once(
    package: &Package,
    program: &Code,
    runtime: &RuntimeSpec,
    position: usize,
    workers: &mut WorkerSet,
) -> Result<Vec<FinishedCase>, Error> {
    let plan = &package.plan;
    let entries: Vec<_> = serde_json::from_slice(&package.artifacts[&plan.start.history].bytes)?;
    let batch = CaseBatch {
        program,
        runtime,
        history: &History::default().extended(entries),
        cases: &[(position, plan.limits.seconds_per_case)],
        seed: Seed::new(plan.seed).named("start"),
        trace: false,
        allowance: Cost::UNLIMITED,
        max_consecutive_timeouts: None,
        key: RunId::of_scoring(0).call(program.id, 0),
        attempt: None,
        replies: &ReplySource::empty(plan),
    };
    match workers.run_cases(&batch) {
        Err(Error::NotAsRecorded(_)) => Ok(Vec::new()),
        other => other,
    }
}

fn program_that_says(answer: &str) -> Code {
    Code::from_texts(
        [("program.star".to_owned(), format!("def solve(ctx):\n    return {}\n", Value::from(answer)))].into(),
    )
}

impl StartResult {
    /// A heading, and the evaluator's own words below it.
    pub fn lines(&self) -> Vec<String> {
        let subject = if self.is_known_answer { "The expected answer" } else { "The starting program" };
        let heading = match (self.score, &self.error) {
            (Some(score), _) => format!("{subject} scores {score} on {:?}.", self.case),
            (_, error) => format!("{subject} fails on {:?}: {}", self.case, error.as_deref().unwrap_or_default()),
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
