//! One training run. Its evidence comes from the node's own evaluator, but is neither signed nor stored.

use std::collections::{BTreeMap, HashSet};

use rsilab_record::{Random, Seed};

use super::scoring::Method;
use super::{Arm, Plan};
use crate::Result;
use crate::search::{Evidence, Landscape, Proposer, Trainer, Uniform, run};
use crate::task::{Split, Task};
use crate::traversal::{Example, TraversalModel, TraversalProgram};
use crate::wire::id_of;

pub(super) fn train_arms(plan: &Plan, seed: Seed, trainer: &dyn Trainer) -> Result<BTreeMap<Arm, Method>> {
    let tasks = plan.suite.draw(seed, Split::Train, 2 * *plan.training_tasks as usize)?;
    let (first_tasks, second_tasks) = tasks.split_at(tasks.len() / 2);
    let uniform = Uniform::default();
    let first = sample_evidence(plan, seed.named("first"), &uniform, first_tasks)?;
    let m1 = trainer.train(&first);
    let after_second_round = |proposer: &dyn Proposer| {
        let second = sample_evidence(plan, seed.named("second"), proposer, second_tasks)?;
        Result::<_>::Ok(Method::Search(trainer.train(&[first.clone(), second].concat())))
    };
    let mut arms =
        BTreeMap::from([(Arm::M2, after_second_round(&*m1)?), (Arm::MoreEvidence, after_second_round(&uniform)?)]);
    arms.insert(Arm::M1, Method::Search(m1));
    if let Some(model) = train_reference(plan, seed.named("reference").stream(), first_tasks)? {
        arms.insert(Arm::Reference, model);
    }
    Ok(arms)
}

fn sample_evidence(plan: &Plan, seed: Seed, proposer: &dyn Proposer, tasks: &[Task]) -> Result<Vec<Evidence>> {
    let mut evidence = Vec::new();
    let mut random = seed.stream();
    for task in tasks {
        let mut landscape = Landscape::new(task.clone())?;
        let mut seen = HashSet::new();
        let task_id = landscape.task_id();
        for _ in 0..*plan.programs_per_task {
            let program = proposer.propose(task_id, random.bits() as u32);
            program.check()?;
            if seen.insert(program.clone()) {
                evidence.push(Evidence { task_id, energy: run(&program, &mut landscape, plan.budget).energy, program });
            }
        }
    }
    Ok(evidence)
}

fn train_reference(plan: &Plan, mut random: Random, tasks: &[Task]) -> Result<Option<Method>> {
    let mut examples = BTreeMap::new();
    for task in tasks {
        let Landscape::Partition(partition) = Landscape::new(task.clone())? else { return Ok(None) };
        for _ in 0..*plan.programs_per_task {
            let program = TraversalProgram::draw(&mut random);
            let example = Example { task_id: partition.id, program, energy: program.best(&partition, plan.budget).0 };
            // The ids only seed the model's start and stride, so any distinct ones will do.
            examples.insert(id_of(&(partition.id, program))?, example);
        }
    }
    let model = TraversalModel::train(&examples, None)?;
    Ok(Some(Method::Traversal(id_of(&model)?, model)))
}
