//! The kinds of task, one folder each: what a case is, how it is judged, and the field's reference method.

mod answers;
mod builtin;
mod command;
mod judge;
mod labs;
mod meter;
mod pool;

use std::rc::Rc;

use rsilab_record::{CommandCase, Dataset, Driver, Features, JudgeKind};
use rsilab_sandbox::Launcher;

pub use crate::builtin::{BuiltinRuntime, ReferenceMethod};
pub use crate::judge::{CaseJob, EvaluatorOutput, Judge, no_workspace};

/// Of the cases that share an evaluator, one is tried.
const MAX_TRIED_EVALUATORS: usize = 12;

/// Names this build's search for leaks. A replay holds a record to the search only if the record names the same one.
pub fn leak_check_id() -> rsilab_record::ContentId {
    rsilab_record::ContentId::of(env!("RSILAB_TASKS_SOURCE").as_bytes())
}

/// `None` if the judge needs a sandbox and there is none.
pub fn judge<'d>(dataset: &'d Dataset, launcher: Option<&Rc<Launcher>>) -> Option<Box<dyn Judge + 'd>> {
    Some(match dataset {
        Dataset::Pool(pool) => Box::new(pool::judge::PoolJudge(pool)),
        Dataset::Labs(lengths) => Box::new(labs::judge::LabsJudge(lengths)),
        Dataset::Answers(items) => Box::new(answers::judge::AnswerJudge(items)),
        Dataset::Command(tasks) => Box::new(command::judge::CommandJudge::new(tasks, launcher?)),
    })
}

pub fn reference_method(kind: JudgeKind) -> Option<Box<dyn ReferenceMethod>> {
    match kind {
        JudgeKind::Pool => Some(Box::new(pool::reference::BayesianOptimisation::default())),
        JudgeKind::Labs => Some(Box::new(labs::reference::SelfAvoidingWalk)),
        JudgeKind::Answers | JudgeKind::Command => None,
    }
}

/// Whether the judge is a pure function of the dataset, the case and its random stream. If not, its results are recorded.
pub fn is_pure(dataset: &Dataset) -> bool {
    match dataset {
        Dataset::Pool(_) | Dataset::Labs(_) | Dataset::Answers(_) => true,
        Dataset::Command(_) => false,
    }
}

/// The most memory that the judge takes in a worker, which must not count against the program's limit.
pub fn memory_bytes(dataset: &Dataset) -> u64 {
    match dataset {
        Dataset::Pool(pool) => {
            let cells: usize = pool.groups.iter().map(|group| group.cells.len()).sum();
            (128 * cells + 2048 * pool.candidates.len()) as u64
        }
        Dataset::Command(_) => 512 << 20,
        Dataset::Labs(_) | Dataset::Answers(_) => 0,
    }
}

/// One case's candidates in the dataset's own order.
pub fn candidates(dataset: &Dataset, position: usize) -> Vec<&Features> {
    let Dataset::Pool(pool) = dataset else { return Vec::new() };
    let cells = pool.groups.get(position).into_iter().flat_map(|group| &group.cells);
    cells.filter_map(|cell| pool.candidates.get(cell.0 as usize)).collect()
}

/// The positions of cases on which to try the starting program before a study: one for each of the user's evaluators.
pub fn cases_to_try(dataset: &Dataset) -> Vec<usize> {
    let Dataset::Command(tasks) = dataset else { return Vec::new() };
    let mut positions: Vec<usize> = Vec::new();
    for (position, task) in tasks.iter().enumerate().filter(|(_, task)| !matches!(task.driver, Driver::Terminal(_))) {
        let is_same = |earlier: &usize| tasks[*earlier].driver == task.driver && tasks[*earlier].files == task.files;
        if positions.len() < MAX_TRIED_EVALUATORS && !positions.iter().any(is_same) {
            positions.push(position);
        }
    }
    positions
}

/// Names something in which a dataset differs from the one that was locked. It never gives a value away.
pub fn describe_change(locked: &Dataset, now: &Dataset) -> Option<String> {
    let (Dataset::Command(locked), Dataset::Command(now)) = (locked, now) else { return None };
    let changed_file = |task: &CommandCase| {
        let old = locked.iter().find(|old| old.case.id == task.case.id)?;
        let mut paths = old.files.keys().chain(task.files.keys());
        let path = paths.find(|path| old.files.get(*path) != task.files.get(*path))?;
        Some(format!("{path}, of the evaluator of {},", task.case.id))
    };
    now.iter().find_map(changed_file)
}
