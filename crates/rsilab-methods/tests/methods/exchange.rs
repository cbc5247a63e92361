//! Pulling and exporting.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;

use rsilab_methods::critique::Recommendation;
use rsilab_methods::node::{LogQuery, scan};
use rsilab_methods::proposal::{Budget, Language};
use rsilab_methods::research::{CritiqueDraft, Peer, ProposalDraft, export, graph, pull, train};
use rsilab_methods::task::{Split, Suite};
use rsilab_methods::wire::id_of;
use rsilab_methods::{Id, Node, Remote, Store};
use serde_json::Value;

use crate::support::{Lab, assert_refused, author, budget, draft, request};

/// A chain of revisions, each with a critique, and a model of them.
pub fn researched(language: Language) -> Lab {
    let lab = Lab::new();
    let task = lab.partition();
    let mut parents = Vec::new();
    for seed in 0..4 {
        let outcome = lab.run(1, ProposalDraft { parents, ..draft(language, &task, seed) });
        let draft = CritiqueDraft {
            proposal_id: outcome.proposal_id,
            concern: "One task is too few.".parse().unwrap(),
            suggested_test: "Run it on another.".parse().unwrap(),
            recommendation: Recommendation::Replicate,
            evidence: [outcome.evaluation_id].into(),
        };
        author(2).critique(&lab.store, draft).unwrap();
        parents = vec![outcome.proposal_id];
    }
    train(&lab.store, language, budget(), None).unwrap();
    lab
}

pub fn ids(node: &dyn Node) -> BTreeSet<Id> {
    let mut ids = BTreeSet::new();
    scan(node, LogQuery::default(), |entry| {
        ids.insert(entry.object.id);
        Ok(())
    })
    .unwrap();
    ids
}

/// Stands in for a Proofwild node: it passes on the reads of version 1, and knows no other route.
fn without_log(url: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head: Vec<String> =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let line = head[0].trim_end_matches(" HTTP/1.1").replace("/v2/", "/none/").replace("limit=64", "limit=3");
            let reply = request(&url, &line, "", b"");
            let status = reply.status;
            let length = reply.body.len();
            write!(
                stream,
                "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{}",
                reply.body
            )
            .unwrap();
        }
    });
    format!("http://{address}")
}

#[test]
fn a_pull_copies_everything_once() {
    let source = researched(Language::Search);
    let server = source.serve(|_| {});
    let copy = Lab::new();
    let remote = Remote::new(&server.url(), None).unwrap();
    assert_eq!(pull(Peer::Url(&remote), &copy.store).unwrap().stored, 15);
    assert_eq!(ids(&copy.store), ids(&source.store));
    assert_eq!(pull(Peer::Folder(&source.store), &copy.store).unwrap().stored, 0);

    let graph = graph(&remote, id_of(&source.partition()).unwrap()).unwrap();
    assert!(graph.proposals.iter().all(|each| each.outcome.is_some() && each.critiques.len() == 1));
    assert_eq!(*graph.proposals[3].proposal.parent_proposal_ids, [graph.proposals[2].id]);
}

#[test]
fn a_pull_finds_the_order_where_the_source_has_no_log() {
    let source = researched(Language::Traversal);
    let server = source.serve(|_| {});
    let copy = Lab::new();
    let remote = Remote::new(&without_log(server.url()), None).unwrap();
    assert!(!remote.has_log().unwrap());
    assert!(pull(Peer::Url(&remote), &copy.store).unwrap().refused.is_empty());
    assert_eq!(ids(&copy.store), ids(&source.store));
}

#[test]
fn a_pull_refuses_lies_and_what_rests_on_them() {
    let source = researched(Language::Traversal);
    let graph = graph(&source.store, id_of(&source.partition()).unwrap()).unwrap();
    let [kept, renamed] = [0, 1].map(|number| graph.proposals[number].outcome.unwrap().evaluation_id);
    let flattered = |id| {
        let mut evaluation: Value = source.store.get(id).unwrap().unwrap().parse().unwrap();
        evaluation["best_energy"] = "1".into();
        evaluation
    };
    // One lie stands under the true id, and the other under an id of its own.
    let own_id = id_of(&flattered(renamed)).unwrap();
    for (old, new) in [(kept, kept), (renamed, own_id)] {
        let row = (new, flattered(old).to_string(), old);
        source.database().execute("UPDATE objects SET id = ?, value = ? WHERE id = ?", row).unwrap();
    }
    let server = source.serve(|_| {});
    let copy = Lab::new();
    let remote = Remote::new(&server.url(), None).unwrap();
    assert_refused(remote.get(kept), "other bytes");
    let pulled = pull(Peer::Url(&remote), &copy.store).unwrap();
    assert!(pulled.refused[&kept].contains("other bytes") && pulled.refused[&own_id].contains("recomputed"));
    // With them go the two critiques and the model that cite them.
    assert_eq!((pulled.stored, pulled.refused.len()), (9, 5));
}

fn lines(path: &Path) -> Vec<Value> {
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn an_export_is_pinned_split_by_task_and_paired_at_equal_budgets() {
    let lab = Lab::new();
    let out = tempfile::tempdir().unwrap();
    let mut outcomes = HashMap::new();
    let mut tasks = Vec::new();
    for (split, name) in [(Split::Train, "train"), (Split::Validation, "validation"), (Split::Test, "test")] {
        let task = lab.tasks(Suite::Partition, split, 1).remove(0);
        for seed in 0..6 {
            let budget = Budget::clamped(64 + seed % 2);
            let outcome = lab.run(1, ProposalDraft { budget, ..draft(Language::Traversal, &task, seed) });
            outcomes.insert(outcome.evaluation_id.to_string(), outcome);
        }
        tasks.push((name, id_of(&task).unwrap().to_string()));
    }
    let first = export(&lab.store, None, &out.path().join("first")).unwrap();
    for (name, task) in tasks {
        let objects = lines(&out.path().join(format!("first/{name}.jsonl")));
        assert!(objects.len() == 13 && objects.iter().all(|line| line.to_string().contains(&task)));
        let pairs = lines(&out.path().join(format!("first/{name}-pairs.jsonl")));
        assert_eq!(pairs.len(), 4);
        for pair in pairs {
            let [a, b] = ["preferred_evaluation_id", "rejected_evaluation_id"]
                .map(|side| outcomes[pair[side].as_str().unwrap()]);
            assert!(a.budget == b.budget && a.energy < b.energy && pair["task_id"] == task);
        }
    }

    lab.run(1, draft(Language::Traversal, &lab.partition(), 99));
    let server = lab.serve(|_| {});
    export(&Remote::new(&server.url(), None).unwrap(), Some(first.state), &out.path().join("again")).unwrap();
    for (name, summary) in &first.files {
        assert_eq!(Id::of(&std::fs::read(out.path().join("again").join(name)).unwrap()), summary.digest);
    }
    assert_refused(export(&lab.store, None, &out.path().join("first")), "name a new folder");
    assert_refused(export(&lab.store, Some(999), &out.path().join("later")), "has not reached");
    assert_eq!(out.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_scan_does_not_see_what_is_stored_meanwhile() {
    let lab = Lab::new();
    let before = lab.state();
    let mut seen = 0;
    scan(&lab.store, LogQuery::default(), |_| {
        seen += 1;
        lab.tasks(Suite::Open, Split::Train, seen);
        Ok(())
    })
    .unwrap();
    assert_eq!((seen as u64, lab.state()), (before, 2 * before));
}

#[test]
fn a_folder_that_is_no_node_of_ours_is_named() {
    let lab = Lab::new();
    assert_refused(Store::open(&lab.folder.path().join("typo")), "holds no node");
    lab.database().pragma_update(None, "user_version", 2).unwrap();
    assert_refused(Store::open(lab.folder.path()), "has the format 2");
    let other = tempfile::tempdir().unwrap();
    std::fs::write(other.path().join("methods.sqlite"), "no database, but long enough to be taken for one").unwrap();
    assert!(Store::open(other.path()).err().unwrap().to_string().contains("methods.sqlite"));
}
