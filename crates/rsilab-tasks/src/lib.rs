//! The sources of truth that score a program.
//!
//! Invariant: every judge but the command judge is a pure function of its material, the case and the random stream,
//! and its refusals never mention an outcome. A judge knows nothing of budgets: the broker counts what is asked of it.

mod answers;
mod command;
mod labs;
mod pool;

use rsilab_record::{Choice, Dataset, Failure, FailureKind, Features, Random};

pub use crate::command::evaluator::Evaluation;
pub use crate::command::shell::{EvaluatorOutput, Evaluators, Mark};
pub use crate::command::terminal::TerminalSitting;

const MAX_MAGNITUDE: f64 = 1e100;

/// One case, open for one run of a program. An `Err` says what was wrong with the program's choice.
pub trait Sitting {
    /// The candidates in the order shown, as indices into [`catalogue`].
    fn offered(&self) -> &[u32] {
        &[]
    }

    fn query(&mut self, choice: &Choice) -> Result<Option<f64>, Failure>;

    /// The outcome of every neighbour, which costs a query each.
    fn neighbours(&mut self, _choice: &Choice) -> Result<&[u64], Failure> {
        Err(refusal("only LABS has `ctx.neighbours`"))
    }

    fn score(&mut self, recommendation: &Choice) -> Result<Score, Failure>;

    /// What the judge said of the last thing that it scored, for the improver to read.
    fn feedback(&mut self) -> Option<serde_json::Value> {
        None
    }
}

#[derive(Debug, PartialEq)]
pub struct Score {
    pub outcome: f64,
    /// Whether the program had already paid to learn about what it recommends.
    pub queried: bool,
}

/// The command judge needs `evaluators`, with the seconds that each call may take. `None` if there is no such case.
pub fn open<'a>(
    dataset: &'a Dataset,
    case: usize,
    random: Random,
    evaluators: Option<(&'a mut Evaluators, f64)>,
) -> Option<Box<dyn Sitting + 'a>> {
    Some(match dataset {
        Dataset::Pool(pool) => Box::new(pool::judge::PoolSitting::new(pool.groups.get(case)?, random)),
        Dataset::Labs(lengths) => Box::new(labs::judge::LabsSitting::new(lengths.get(case)?.length as usize)),
        Dataset::Answers(items) => Box::new(answers::judge::AnswerSitting::new(&items.get(case)?.checker)),
        Dataset::Command(tasks) => Box::new(command::shell::CommandSitting::new(tasks.get(case)?, random, evaluators?)),
    })
}

fn refusal(message: impl AsRef<str>) -> Failure {
    Failure::new(FailureKind::Error, message)
}

/// Every candidate that some case offers.
pub fn catalogue(dataset: &Dataset) -> &[Features] {
    match dataset {
        Dataset::Pool(pool) => &pool.candidates,
        _ => &[],
    }
}

/// One case's candidates in the material's own order.
pub fn candidates(dataset: &Dataset, case: usize) -> Vec<&Features> {
    let Dataset::Pool(pool) = dataset else { return Vec::new() };
    let cells = pool.groups.get(case).into_iter().flat_map(|group| &group.cells);
    cells.filter_map(|cell| pool.candidates.get(cell.0 as usize)).collect()
}
