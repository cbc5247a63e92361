//! Whether learning helps: several independent training runs, each scored on the same held-out tasks.
//!
//! Invariant: the held-out tasks follow from the suite and the split alone, not from a seed or a result, and no
//! trainer or proposer sees an energy of theirs. Every arm gets the same budget and the same seeds.

mod runs;
mod scoring;

use std::collections::{BTreeMap, HashSet};

use rsilab_record::Seed;
use rsilab_stats::Contrast;
use serde::Serialize;

use self::scoring::Method;
use crate::error::require;
use crate::node::load;
use crate::proposal::Budget;
use crate::search::{Policy, Trainer};
use crate::task::{Split, Suite, Task};
use crate::wire::Int;
use crate::{Id, Node, Result};

/// What a result may be taken to mean. It goes with every report.
pub const SCOPE: &str = "This is a learning loop with a fixed trainer, not recursive self-improvement: the models \
                         choose search programs, and nothing changes how models are trained.";

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Plan {
    pub suite: Suite,
    /// Tune on `validation`, and look at `test` once.
    pub split: Split,
    pub budget: Budget,
    pub held_out_tasks: Int<30, 1000>,
    /// Programs that each arm draws for each held-out task in each run.
    pub draws: Int<1, 64>,
    pub runs: Int<2, 64>,
    /// In each of the two rounds.
    pub training_tasks: Int<1, 256>,
    pub programs_per_task: Int<2, 256>,
    pub seed: u32,
}

impl Plan {
    pub fn new(suite: Suite) -> Self {
        Self {
            suite,
            split: Split::Test,
            budget: Int::clamped(256),
            held_out_tasks: Int::clamped(32),
            draws: Int::clamped(8),
            runs: Int::clamped(8),
            training_tasks: Int::clamped(24),
            programs_per_task: Int::clamped(32),
            seed: 0,
        }
    }

    pub fn held_out(&self) -> Result<Vec<Task>> {
        require!(self.split != Split::Train, "held-out tasks come from the validation or the test split");
        self.suite.draw(Seed::new(0).named("held out"), self.split, *self.held_out_tasks as usize)
    }

    fn seed_of(&self, run: usize) -> Seed {
        Seed::new(self.seed.into()).numbered("run", run as u64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Arm {
    /// Trained on programs drawn evenly.
    M1,
    /// M1's evidence, and as much again from M1's own programs.
    M2,
    /// As much evidence as M2 on the same tasks, all of it drawn evenly: did M1's proposing help?
    MoreEvidence,
    /// Policies that a node holds.
    Stored,
    /// Draws from the search language evenly.
    NoLearning,
    /// A fixed first-improvement descent.
    Descent,
    /// Proofwild's model, trained on as many evaluations as M1. It runs on partitions only.
    Reference,
}

impl std::fmt::Display for Arm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Serialize)]
pub struct Report {
    format: &'static str,
    pub scope: &'static str,
    pub plan: Plan,
    /// Empty unless stored policies stand in for the plan's training runs.
    pub model_ids: Vec<Id>,
    pub held_out_task_ids: Vec<Id>,
    pub measure: &'static str,
    pub means: BTreeMap<Arm, f64>,
    pub contrasts: Vec<ArmContrast>,
}

#[derive(Debug, Serialize)]
pub struct ArmContrast {
    pub a: Arm,
    pub b: Arm,
    /// Positive where `a` is better. Each stands alone, with no correction for the others.
    #[serde(flatten)]
    pub contrast: Contrast,
    /// Runs × held-out tasks.
    pub differences: Vec<Vec<f64>>,
}

/// Trains M1 and M2 afresh in each run, in memory.
pub fn run(plan: &Plan, trainer: &dyn Trainer) -> Result<Report> {
    let held_out = plan.held_out()?;
    let runs = (0..*plan.runs as usize).map(|run| runs::train_arms(plan, plan.seed_of(run), trainer));
    scoring::score(plan, held_out, runs.collect::<Result<_>>()?)
}

/// Takes each stored policy as one run. With one policy there are estimates but no intervals.
pub fn assess(plan: &Plan, node: &dyn Node, model_ids: &[Id]) -> Result<Report> {
    let held_out = plan.held_out()?;
    let problems: HashSet<Id> = held_out.iter().map(Task::problem).collect::<Result<_>>()?;
    let mut runs = Vec::new();
    let mut used = HashSet::new();
    for &id in model_ids {
        let policy: Policy = load(node, id)?;
        let evidence = policy.evidence(node)?;
        for task_id in evidence.iter().map(|each| each.task_id).collect::<HashSet<Id>>() {
            let leaked = problems.contains(&load::<Task>(node, task_id)?.problem()?);
            require!(!leaked, "the policy {id} was trained on the held-out problem of the task {task_id}");
        }
        for each in evidence {
            let is_new = used.insert((each.task_id, each.program));
            require!(is_new, "the policy {id} shares evidence with another, so they are not independent runs");
        }
        runs.push(BTreeMap::from([(Arm::Stored, Method::Search(Box::new(policy.preferences)))]));
    }
    require!(!runs.is_empty(), "name at least one policy");
    Ok(Report { model_ids: model_ids.to_vec(), ..scoring::score(plan, held_out, runs)? })
}
