//! The search language and the lineage of its policies.

use rsilab_methods::node::{load, save};
use rsilab_methods::proposal::{Budget, Language, Program};
use rsilab_methods::research::{ProposalDraft, Source, train};
use rsilab_methods::search::{
    Acceptance, EvidenceSet, Landscape, Neighbourhood, Order, Policy, Restart, SearchProgram, SearchTask, Stage, Start,
    run,
};
use rsilab_methods::sequence::energy_of;
use rsilab_methods::task::{Split, Suite, Task};
use rsilab_methods::wire::{Int, id_of};
use rsilab_methods::{Id, Kind, Node};
use rsilab_record::{Random, Seed};

use crate::support::{Lab, assert_refused, author, budget, draft, value};

fn open(template: &str) -> Task {
    Task::Open(SearchTask::new(template.into()).unwrap())
}

fn any_program(random: &mut Random) -> SearchProgram {
    fn any<T: Copy>(random: &mut Random, options: &[T]) -> T {
        options[random.below(options.len())]
    }
    let seed = random.bits() as u32;
    let count = 1 + random.below(4);
    let stage = |_| Stage {
        share: Int::clamped(any(random, &[1, 2, 15])),
        start: any(random, Start::ALL),
        neighbourhood: any(random, Neighbourhood::ALL),
        order: any(random, Order::ALL),
        acceptance: any(random, Acceptance::ALL),
        tabu: Int::clamped(any(random, &[0, 1, 5, 32])),
        restart: any(random, Restart::ALL),
    };
    SearchProgram { seed, stages: (0..count).map(stage).collect() }
}

fn tasks() -> Vec<Task> {
    let mut tasks = Suite::Partition.draw(Seed::new(1), Split::Train, 1).unwrap();
    tasks.extend(["????????", "01?1??0???1??0", &"?".repeat(71)].map(open));
    tasks
}

#[test]
fn every_program_spends_its_budget_exactly_and_reports_a_true_energy() {
    let mut random = Seed::new(1).stream();
    for task in tasks() {
        let mut landscape = Landscape::new(task.clone()).unwrap();
        for round in 0..200 {
            let program = any_program(&mut random);
            let budget = Budget::clamped(64 + round);
            let found = run(&program, &mut landscape, budget);
            let sequence = landscape.sequence(&found.bits).unwrap();
            assert_eq!(found.trace.len(), *budget as usize);
            assert_eq!(found.trace.iter().min(), Some(&found.energy));
            assert_eq!(energy_of(&sequence), found.energy);
            if let Task::Open(open) = &task {
                assert!(
                    open.template.chars().zip(sequence.chars()).all(|(wanted, bit)| wanted == '?' || wanted == bit)
                );
                // Earlier runs leave no mark on a landscape.
                assert_eq!(run(&program, &mut Landscape::new(task.clone()).unwrap(), budget), found);
            }
        }
    }
}

/// Stored evaluations and policies are recomputed by other nodes. If this fails, the change needs new `protocol` names.
#[test]
fn the_language_and_the_trainer_keep_their_meaning() {
    let mut random = Seed::new(2).stream();
    let mut evidence = Vec::new();
    let mut traces = Vec::new();
    for task in tasks() {
        let mut landscape = Landscape::new(task).unwrap();
        for _ in 0..50 {
            let program = any_program(&mut random);
            let found = run(&program, &mut landscape, Budget::clamped(300));
            evidence.push(rsilab_methods::search::Evidence {
                task_id: landscape.task_id(),
                program,
                energy: found.energy,
            });
            traces.push((found.trace, found.bits));
        }
    }
    let learned = rsilab_methods::search::Preferences::learn(&evidence);
    let proposed = rsilab_methods::search::Proposer::propose(&learned, evidence[0].task_id, 7);
    assert_eq!(
        id_of(&(traces, learned, proposed)).unwrap().to_string(),
        "sha256:540be1e8f9182c2380a8911d50dbab2ca471f20fd76b8d895311d403ebc9f951"
    );
}

#[test]
fn descent_reaches_a_small_optimum_but_leaves_open_tasks_unfinished() {
    let energy = |task: &Task, budget| {
        run(&SearchProgram::descent(0), &mut Landscape::new(task.clone()).unwrap(), Budget::clamped(budget)).energy
    };
    assert_eq!(energy(&open(&"?".repeat(11)), 4096), 5);
    let tasks = Suite::Open.draw(Seed::new(1), Split::Train, 10).unwrap();
    assert!(tasks.iter().filter(|task| energy(task, 4096) < energy(task, 256)).count() >= 8);
}

#[test]
fn one_problem_has_one_split() {
    let problem = |template: &str| open(template).problem().unwrap();
    assert_eq!(problem("0010????????1"), problem("1????????0100"));
    assert_eq!(problem("0010????????1"), problem("1101????????0"));
    assert_ne!(problem("0010????????1"), problem("0010????????0"));
    for template in ["???????", "0?1x????????", &"?".repeat(1025)] {
        assert_refused(SearchTask::new(template.into()), "a template has");
    }
}

#[test]
fn a_node_enforces_a_policys_lineage() {
    let lab = Lab::new();
    let task = lab.tasks(Suite::Open, Split::Train, 1).remove(0);
    let evaluate = |agent, seed| lab.run(agent, draft(Language::Search, &task, seed)).evaluation_id;
    let set = |ids: Vec<Id>| save(&lab.store, &EvidenceSet::new(ids).unwrap()).unwrap();
    let first = set((0..4).map(|seed| evaluate(1, seed)).collect());
    let m1 = save(&lab.store, &Policy::train(&lab.store, None, vec![first], budget()).unwrap()).unwrap();
    let m2 = Policy::train(&lab.store, Some(m1), vec![set(vec![evaluate(1, 4)])], budget()).unwrap();
    assert_eq!((*m2.generation, m2.evaluation_count), (2, 5));

    let larger =
        lab.run(1, ProposalDraft { budget: Budget::clamped(65), ..draft(Language::Search, &task, 5) }).evaluation_id;
    let forgeries = [
        ("/generation", value(&3), "generation"),
        ("/preferences/0/options/0/weight", value(&4096), "preferences"),
        ("/added_evidence_ids", value(&[(); 0]), "needs 1 to 1024 ids"),
        ("/added_evidence_ids", value(&[first]), "one program twice"),
        ("/added_evidence_ids", value(&[set(vec![evaluate(2, 0)])]), "one program twice"),
        ("/added_evidence_ids", value(&[set(vec![larger])]), "has the budget 65"),
        ("/parent_model_id", value(&first), "no search policy"),
    ];
    for (place, forged, words) in forgeries {
        let mut policy = value(&m2);
        *policy.pointer_mut(place).unwrap() = forged;
        assert_refused(lab.store.put(Kind::SearchPolicy, &policy), words);
    }
    let m2 = save(&lab.store, &m2).unwrap();

    let source = Source::Model(m2, rsilab_methods::research::Model::load(&lab.store, m2).unwrap());
    let sampled = || source.draft(&task, 0, budget()).unwrap();
    let misattributed = ProposalDraft { program: Program::Search(SearchProgram::descent(0)), ..sampled() };
    assert_refused(author(1).propose(&lab.store, misattributed), "not the source model's own");
    author(1).propose(&lab.store, sampled()).unwrap();
}

#[test]
fn a_policy_holds_more_than_a_traversal_model_can() {
    let lab = Lab::new();
    let task = (8..).map(|free| open(&"?".repeat(free))).find(|task| task.split().unwrap() == Split::Train).unwrap();
    let task_id = save(&lab.store, &task).unwrap();
    let database = lab.database();
    // The evaluations are real, but written in one transaction: 2,100 durable writes would take long.
    database.execute_batch("BEGIN").unwrap();
    let mut landscape = Landscape::new(task.clone()).unwrap();
    let author = author(1);
    let mut signed = author.sign(draft(Language::Search, &task, 0)).unwrap();
    for seed in 0..2100 {
        signed.proposal.program = draft(Language::Search, &task, seed).program;
        let evaluation = rsilab_methods::search::SearchEvaluation::of(&signed, &mut landscape).unwrap();
        let row = (id_of(&evaluation).unwrap(), Kind::SearchEvaluation, task_id, value(&evaluation).to_string());
        database.execute("INSERT INTO objects (id, kind, task, value) VALUES (?, ?, ?, ?)", row).unwrap();
    }
    database.execute_batch("COMMIT").unwrap();
    let trained = train(&lab.store, Language::Search, budget(), None).unwrap();
    assert_eq!(load::<Policy>(&lab.store, trained.model_id).unwrap().evaluation_count, 2100);
}
