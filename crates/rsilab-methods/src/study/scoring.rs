//! Scores every arm of every run on the held-out tasks, and contrasts them.

use std::collections::BTreeMap;

use rsilab_stats::mean;

use super::{Arm, ArmContrast, Plan, Report, SCOPE};
use crate::search::{Landscape, Proposer, SearchProgram, Uniform, run};
use crate::task::{Suite, Task};
use crate::traversal::TraversalModel;
use crate::wire::id_of;
use crate::{Error, Id, Result};

const ALPHA: f64 = 0.05;
/// Fixed in advance; each is reported whenever both of its arms ran. The first is the primary one.
const CONTRASTS: [(Arm, Arm); 8] = [
    (Arm::M1, Arm::NoLearning),
    (Arm::M1, Arm::Reference),
    (Arm::M1, Arm::Descent),
    (Arm::M2, Arm::M1),
    (Arm::M2, Arm::MoreEvidence),
    (Arm::M2, Arm::Descent),
    (Arm::Stored, Arm::NoLearning),
    (Arm::Stored, Arm::Descent),
];

pub(super) enum Method {
    Search(Box<dyn Proposer>),
    Traversal(Id, TraversalModel),
}

struct Descent;

impl Proposer for Descent {
    fn propose(&self, _: Id, seed: u32) -> SearchProgram {
        SearchProgram::descent(seed)
    }
}

pub(super) fn score(plan: &Plan, held_out: Vec<Task>, mut runs: Vec<BTreeMap<Arm, Method>>) -> Result<Report> {
    for arms in &mut runs {
        arms.insert(Arm::NoLearning, Method::Search(Box::new(Uniform::default())));
        arms.insert(Arm::Descent, Method::Search(Box::new(Descent)));
    }
    let held_out_task_ids = held_out.iter().map(id_of).collect::<Result<_>>()?;
    let mut tables: BTreeMap<Arm, Vec<Vec<f64>>> = BTreeMap::new();
    for (number, task) in held_out.into_iter().enumerate() {
        let length = task.length();
        let mut landscape = Landscape::new(task)?;
        let minimum = if let Landscape::Partition(partition) = &landscape { Some(partition.minimum()) } else { None };
        let measure = |&energy: &u64| match minimum {
            Some(minimum) => 100.0 * (energy - minimum) as f64 / minimum as f64,
            None => rsilab_labs::merit_factor(length, energy),
        };
        for (run, arms) in runs.iter().enumerate() {
            let mut random = plan.seed_of(run).numbered("held out", number as u64).stream();
            let seeds: Vec<u32> = (0..*plan.draws).map(|_| random.bits() as u32).collect();
            for (&arm, method) in arms {
                let energies = method.energies(plan, &mut landscape, &seeds)?;
                let table = tables.entry(arm).or_insert_with(|| vec![Vec::new(); runs.len()]);
                table[run].push(mean(energies.iter().map(measure)).unwrap_or(f64::NAN));
            }
        }
    }
    let (measure, sign) = match plan.suite {
        Suite::Partition => ("regret: % above the partition's minimum (lower is better)", -1.0),
        Suite::Open => ("merit factor (higher is better)", 1.0),
    };
    let contrast = |(a, b): (Arm, Arm)| {
        let row = |(a, b): (&Vec<f64>, &Vec<f64>)| a.iter().zip(b).map(|(a, b)| sign * (a - b)).collect();
        let differences: Vec<Vec<f64>> = tables.get(&a)?.iter().zip(tables.get(&b)?).map(row).collect();
        Some(ArmContrast { a, b, contrast: rsilab_stats::contrast(&differences, None, ALPHA)?, differences })
    };
    Ok(Report {
        format: "rsilab-labs-held-out-study/1",
        scope: SCOPE,
        plan: *plan,
        model_ids: Vec::new(),
        held_out_task_ids,
        measure,
        means: tables.iter().map(|(&arm, table)| (arm, mean(table.iter().flatten()).unwrap_or(f64::NAN))).collect(),
        contrasts: CONTRASTS.into_iter().filter_map(contrast).collect(),
    })
}

impl Method {
    fn energies(&self, plan: &Plan, landscape: &mut Landscape, seeds: &[u32]) -> Result<Vec<u64>> {
        let task_id = landscape.task_id();
        match (self, landscape) {
            (Self::Search(proposer), landscape) => {
                let energy = |&seed: &u32| {
                    let program = proposer.propose(task_id, seed);
                    program.check().map(|()| run(&program, landscape, plan.budget).energy)
                };
                seeds.iter().map(energy).collect()
            }
            (Self::Traversal(id, model), Landscape::Partition(partition)) => {
                Ok(vec![model.program(*id, task_id)?.best(partition, plan.budget).0])
            }
            (Self::Traversal(..), _) => Err(Error::Invalid("a traversal runs on partitions only".into())),
        }
    }
}
