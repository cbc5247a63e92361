//! What stays the same for one chain, whatever the attempt.

use std::collections::HashMap;

use rsilab_record::{Code, Plan, Seed, Start};
use rsilab_tasks::Dataset;

use crate::calls::ReplySource;
use crate::time_limits::TimeLimits;

pub struct LineageContext<'a> {
    pub plan: &'a Plan,
    /// The arm's. It says how programs and improvers are run.
    pub start: &'a Start,
    pub seed: Seed,
    /// In a branch, those of its lineage before the checkpoint. `ctx.attempt` counts on from them.
    pub earlier_attempts: u64,
    /// The starting program, whose evolve blocks bound every later one.
    pub initial: Code,
    /// The cases that an improver may use.
    pub cases: Vec<String>,
    /// Where each of those is in the dataset.
    pub positions: HashMap<String, usize>,
    pub time_limits: &'a TimeLimits,
    pub replies: &'a ReplySource<'a>,
}

/// The ids of the cases that are open to an improver, each with its position in the dataset.
pub fn open_cases(plan: &Plan, dataset: &Dataset) -> Vec<(String, usize)> {
    let all = dataset.cases().into_iter().map(|case| case.id.clone()).zip(0..);
    all.filter(|(id, _)| !plan.development.is_reserved(id)).collect()
}
