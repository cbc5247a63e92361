//! Seeded mutations of true requests of every kind. `FUZZ_ROUNDS` makes the run longer.

use rsilab_methods::node::{LogQuery, Stored, save, scan};
use rsilab_methods::partition::{Partition, Record};
use rsilab_methods::proposal::Language;
use rsilab_methods::research::{Peer, pull};
use rsilab_methods::server::store_request;
use rsilab_methods::task::{Split, Suite};
use rsilab_methods::wire::id_of;
use rsilab_methods::{Kind, Node};
use rsilab_record::fuzz::{pick, some_part};
use rsilab_record::{Random, Seed};
use serde_json::{Value, json};

use crate::exchange::{ids, researched};

const SPLICES: &[&str] = &[
    "null",
    "-0",
    "0",
    "1",
    "-1",
    "1e0",
    "4294967296",
    "9007199254740991",
    "\"\"",
    "\"0\"",
    "\"\\u0000\"",
    "[]",
    "{}",
    "[[]]",
    "true",
    "\"é\"",
    "\\",
    "\"",
    ",",
    "{",
    "]",
];

fn mutate(random: &mut Random, corpus: &[Stored]) -> Vec<u8> {
    let object = pick(random, corpus);
    let mut donor = pick(random, corpus).parse::<Value>().unwrap();
    let mut value: Value = object.parse().unwrap();
    let part = some_part(random, &mut value);
    match (random.below(5), &mut *part) {
        (0, _) => *part = serde_json::from_str(pick::<&str>(random, SPLICES)).unwrap_or_default(),
        (1, _) => *part = some_part(random, &mut donor).take(),
        (2, Value::Object(members)) => *part = members.values().cloned().collect(),
        (2, Value::Array(items)) => items.truncate(random.below(items.len() + 1)),
        (2, Value::String(text)) if text.starts_with("sha256:") => *text = pick(random, corpus).id.to_string(),
        (2 | 3, Value::String(text)) => *text = text.chars().skip(1).collect(),
        _ => {}
    }
    let kind = if random.below(10) == 0 { *pick(random, &Kind::ALL) } else { object.kind };
    let mut bytes = json!({ "kind": kind, "value": value }).to_string().into_bytes();
    let place = random.below(bytes.len());
    match random.below(8) {
        0 => bytes[place] = random.bits() as u8,
        1 => drop(bytes.splice(place..place, pick(random, SPLICES).bytes())),
        2 => drop(bytes.drain(place..(place + random.below(20)).min(bytes.len()))),
        _ => {}
    }
    bytes
}

#[test]
fn no_mutation_panics_or_gets_a_forgery_stored() {
    let lab = researched(Language::Traversal);
    pull(Peer::Folder(&researched(Language::Search).store), &lab.store).unwrap();
    lab.tasks(Suite::Open, Split::Train, 1);
    let partition = Partition::new(rsilab_methods::node::load(&lab.store, id_of(&lab.partition()).unwrap()).unwrap());
    save(&lab.store, &Record::of(&partition.unwrap()).unwrap()).unwrap();
    let honest = ids(&lab.store);
    let mut corpus = Vec::new();
    scan(&lab.store, LogQuery::default(), |entry| {
        corpus.push(entry.object);
        Ok(())
    })
    .unwrap();
    assert!(Kind::ALL.iter().all(|&kind| corpus.iter().any(|object| object.kind == kind)));

    let rounds = std::env::var("FUZZ_ROUNDS").map_or(2000, |rounds| rounds.parse().unwrap());
    let mut random = Seed::new(1).stream();
    let mut refused = 0;
    for _ in 0..rounds {
        let body = mutate(&mut random, &corpus);
        let state = lab.state();
        let shown = String::from_utf8_lossy(&body);
        match store_request(&lab.store, "/labs/v2/objects", &body) {
            // Only these kinds have members that are neither signed nor recomputed.
            Ok(id) => {
                let free = [Kind::Ruleset, Kind::SearchTask, Kind::EvidenceSet];
                assert!(honest.contains(&id) || free.contains(&lab.store.get(id).unwrap().unwrap().kind), "{shown}");
            }
            Err(error) => {
                assert!(error.is_refusal() && lab.state() == state, "{error}: {shown}");
                refused += 1;
            }
        }
    }
    assert!(refused > rounds / 2 && refused < rounds);
}
