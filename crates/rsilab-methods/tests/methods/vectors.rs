//! The library against the protocol's vectors. Those that need a whole node's contents are too large to keep here.

use std::collections::HashMap;
use std::path::Path;

use rsilab_methods::identity::Identity;
use rsilab_methods::partition::{Branch, Partition, PartitionTask, Record, Ruleset, SequenceResult};
use rsilab_methods::sequence::{canonical_form, energy_of, variants};
use rsilab_methods::server::store_request;
use rsilab_methods::traversal::ComparisonInput;
use rsilab_methods::wire::{canonical, id_of};
use rsilab_methods::{Kind, Node};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::{Lab, value};

fn typed<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().filter(|items| !items.is_empty()).unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn shared(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/proofwild/vectors").join(name);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

#[test]
fn identities() {
    let vectors: Value = serde_json::from_str(include_str!("../vectors/identities.json")).unwrap();
    for vector in items(&vectors["identities"]) {
        let identity =
            Identity::from_secret(&hex::decode(text(&vector["private_key_hex"])).unwrap().try_into().unwrap());
        let message = &vector["message"];
        assert_eq!(value(identity.public()), vector["public_jwk"]);
        assert_eq!(value(&identity.public().agent_id().unwrap()), vector["agent_id"]);
        assert_eq!(canonical(message).unwrap(), text(&vector["message_canonical"]).as_bytes());
        assert_eq!(value(&id_of(message).unwrap()), vector["message_id"]);
        assert_eq!(value(&identity.sign(message).unwrap()), vector["signature"]);
    }
}

#[test]
fn the_built_in_ruleset_and_the_symmetries() {
    let vectors: Value = serde_json::from_str(include_str!("../vectors/ruleset.json")).unwrap();
    let lab = Lab::new();
    assert_eq!(lab.store.get(typed(&vectors["ruleset_id"])).unwrap().unwrap().kind, Kind::Ruleset);
    for vector in items(&vectors["baseline_results"]) {
        assert_eq!(
            lab.store.get(typed(&vector["result_id"])).unwrap().unwrap().parse::<Value>().unwrap(),
            vector["result"]
        );
    }
    for vector in items(&vectors["sequences"]) {
        let sequence = text(&vector["sequence"]);
        let mut found = variants(sequence);
        found.sort();
        assert_eq!(value(&found), vector["variants"]);
        assert_eq!(canonical_form(sequence), vector["canonical"]);
        assert_eq!(energy_of(sequence).to_string(), vector["energy"]);
    }
}

#[test]
fn branches_tasks_and_records() {
    let vectors: Value = serde_json::from_str(include_str!("../vectors/exhaustive.json")).unwrap();
    let ruleset = Ruleset::built_in().unwrap();
    let mut branches = 0;
    for vector in items(&vectors["partitions"]) {
        let task: PartitionTask = typed(&vector["task"]);
        if task.ruleset_id == id_of(&ruleset).unwrap() && vector["branch"].is_object() {
            let branch = &vector["branch"];
            let branch = Branch::new(&ruleset, typed(&branch["branch_ordinal"]), typed(&branch["unit_index"])).unwrap();
            assert_eq!(id_of(&branch).unwrap(), task.branch_id);
            if vector["published"] == true {
                assert_eq!(value(&branch.task(&ruleset).unwrap()), vector["task"]);
                branches += 1;
            }
        }
        let partition = Partition::new(task).unwrap();
        assert_eq!(value(&Record::of(&partition).unwrap()), vector["record"], "{}", vector["name"]);
        for row in items(&vector["sample_rows"]) {
            let mask: u16 = typed(&row["mask"]);
            let sequence = partition.task.candidate(mask).unwrap();
            let energy = partition.energies[usize::from(mask)];
            assert_eq!(sequence, row["sequence"]);
            let result = SequenceResult::new(partition.task.ruleset_id, sequence, energy).unwrap();
            assert_eq!(value(&id_of(&result).unwrap()), row["result_id"]);
        }
    }
    assert_eq!(branches, 3);
}

#[test]
#[ignore = "needs ../shared"]
fn comparisons() {
    let lab = Lab::new();
    let mut objects = HashMap::new();
    for vector in shared("accept.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let id = store_request(&lab.store, text(&vector["route"]), text(&vector["body"]).as_bytes()).unwrap();
        objects.insert(id.to_string(), vector["object"].clone());
    }
    let compare = |input: &Value| {
        let one = |name: &str| &objects[text(&input[name])];
        let all = |name: &str| Value::from_iter(items(&input[name]).iter().map(|id| objects[text(id)].clone()));
        let input = ComparisonInput {
            ruleset: Ruleset::built_in().unwrap(),
            held_out_task: typed(one("held_out_task_id")),
            training_tasks: typed(&all("training_task_ids")),
            training_proposals: typed(&all("training_proposal_ids")),
            training_evaluations: typed(&all("training_evaluation_ids")),
            baseline: typed(one("baseline_proposal_id")),
            m1: (typed(one("m1_model_id")), typed(one("m1_proposal_id"))),
            m2: (typed(one("m2_model_id")), typed(one("m2_proposal_id"))),
        };
        input.compare()
    };
    let vectors: Value = serde_json::from_str(&shared("comparison.json")).unwrap();
    for case in items(&vectors["cases"]) {
        let report = compare(&case["input"]).unwrap();
        assert_eq!(value(&report), case["report"]);
        assert_eq!(value(&id_of(&report).unwrap()), case["report_id"]);
    }
    for case in items(&vectors["refused"]) {
        assert!(compare(&case["input"]).is_err_and(|error| error.is_refusal()), "{}", case["rule"]);
    }
}
