//! The held-out study. These tests use the validation split, so that work on the code never looks at the test split.

use std::cell::RefCell;
use std::collections::HashSet;

use rsilab_methods::Id;
use rsilab_methods::node::save;
use rsilab_methods::proposal::Language;
use rsilab_methods::research::train;
use rsilab_methods::search::{AdditiveTrainer, Evidence, EvidenceSet, Policy, Proposer, Trainer, Uniform};
use rsilab_methods::study::{self, Arm, Plan, Report};
use rsilab_methods::task::{Split, Suite};
use rsilab_methods::wire::Int;
use rsilab_record::Seed;
use rsilab_stats::{Contrast, Status};

use crate::support::{Lab, assert_refused, budget, draft};

fn plan(suite: Suite) -> Plan {
    let runs = Int::clamped(5);
    let training_tasks = Int::clamped(8);
    let draws = Int::clamped(2);
    Plan { split: Split::Validation, runs, training_tasks, draws, ..Plan::new(suite) }
}

fn contrast(report: &Report, a: Arm, b: Arm) -> Contrast {
    report.contrasts.iter().find(|each| (each.a, each.b) == (a, b)).unwrap().contrast
}

#[test]
fn m1_beats_no_learning_and_the_reference() {
    let report = study::run(&plan(Suite::Partition), &AdditiveTrainer).unwrap();
    assert!(contrast(&report, Arm::M1, Arm::NoLearning).low.unwrap() > 0.0);
    assert!(contrast(&report, Arm::M1, Arm::Reference).low.unwrap() > 0.0);
    // Regret is measured from the partition's minimum, which no arm can pass.
    assert!(report.means.values().all(|regret| (0.0..10.0).contains(regret)), "{:?}", report.means);
    assert!(report.contrasts.iter().all(|each| each.differences.len() == 5 && each.differences[0].len() == 32));

    let report = study::run(&plan(Suite::Open), &AdditiveTrainer).unwrap();
    assert!(contrast(&report, Arm::M1, Arm::NoLearning).low.unwrap() > 0.0);
    assert!(!report.means.contains_key(&Arm::Reference));
}

/// Trains on the evidence after `change`, and notes which tasks it was shown.
struct Altered(fn(&mut [Evidence]), RefCell<HashSet<Id>>);

impl Trainer for Altered {
    fn train(&self, evidence: &[Evidence]) -> Box<dyn Proposer> {
        self.1.borrow_mut().extend(evidence.iter().map(|each| each.task_id));
        let mut evidence = evidence.to_vec();
        self.0(&mut evidence);
        AdditiveTrainer.train(&evidence)
    }
}

#[test]
fn the_gain_comes_from_the_labels() {
    let status = |change: fn(&mut [Evidence])| {
        let trainer = Altered(change, RefCell::default());
        let report = study::run(&plan(Suite::Partition), &trainer).unwrap();
        assert!(report.held_out_task_ids.iter().all(|id| !trainer.1.borrow().contains(id)));
        contrast(&report, Arm::M1, Arm::NoLearning).status
    };
    let shuffled = status(|evidence| {
        let mut energies: Vec<u64> = evidence.iter().map(|each| each.energy).collect();
        Seed::new(energies[0]).stream().shuffle(&mut energies);
        evidence.iter_mut().zip(energies).for_each(|(each, energy)| each.energy = energy);
    });
    assert_eq!(shuffled, Status::Inconclusive);
    assert_eq!(status(|evidence| evidence.iter_mut().for_each(|each| each.energy = !each.energy)), Status::Harm);
}

#[test]
fn a_trainer_that_learns_nothing_equals_the_control() {
    struct Idle;
    impl Trainer for Idle {
        fn train(&self, _: &[Evidence]) -> Box<dyn Proposer> {
            Box::new(Uniform::default())
        }
    }
    let found = contrast(&study::run(&plan(Suite::Partition), &Idle).unwrap(), Arm::M1, Arm::NoLearning);
    assert_eq!((found.estimate, found.status), (0.0, Status::Inconclusive));
}

#[test]
fn no_seed_moves_the_held_out_tasks() {
    let problems = |plan: Plan| plan.held_out().unwrap().iter().map(|task| task.problem().unwrap()).collect::<Vec<_>>();
    assert_eq!(problems(plan(Suite::Open)), problems(Plan { seed: 1, ..plan(Suite::Open) }));
    assert_refused(Plan { split: Split::Train, ..plan(Suite::Open) }.held_out(), "held-out tasks come from");
}

#[test]
fn stored_policies_must_be_independent_and_unexposed() {
    let lab = Lab::new();
    let plan = plan(Suite::Open);
    let task = lab.tasks(Suite::Open, Split::Train, 1).remove(0);
    let trained = |seeds: std::ops::Range<u32>| {
        seeds.for_each(|seed| _ = lab.run(1, draft(Language::Search, &task, seed)));
        train(&lab.store, Language::Search, budget(), None).unwrap().model_id
    };
    let first = trained(0..3);
    let second = trained(3..4);
    let alone = study::assess(&plan, &lab.store, &[first]).unwrap();
    assert_eq!(contrast(&alone, Arm::Stored, Arm::NoLearning).low, None);
    assert_refused(study::assess(&plan, &lab.store, &[first, second]), "not independent");

    let held_out = plan.held_out().unwrap().remove(5);
    save(&lab.store, &held_out).unwrap();
    let ids = (0..2).map(|seed| lab.run(1, draft(Language::Search, &held_out, seed)).evaluation_id).collect();
    let set = save(&lab.store, &EvidenceSet::new(ids).unwrap()).unwrap();
    let leaky = save(&lab.store, &Policy::train(&lab.store, None, vec![set], budget()).unwrap()).unwrap();
    assert_refused(study::assess(&plan, &lab.store, &[leaky]), "trained on the held-out problem");
}
