//! Where Proofwild's own node is weak. The rows on paging, learning and load are in the other modules.

use std::collections::BTreeMap;

use rsilab_methods::identity::PublicJwk;
use rsilab_methods::node::{load, save};
use rsilab_methods::proposal::{Budget, Language, SignedProposal};
use rsilab_methods::research::{LeftOut, ProposalDraft, train};
use rsilab_methods::server::store_request;
use rsilab_methods::task::{Split, Suite};
use rsilab_methods::traversal::{Example, TraversalModel};
use rsilab_methods::wire::id_of;
use rsilab_methods::{Error, Id, Kind, Node};
use serde_json::{Value, json};

use crate::support::{Lab, assert_refused, author, budget, draft, value};

fn proposal(lab: &Lab) -> SignedProposal {
    author(1).sign(draft(Language::Traversal, &lab.partition(), 0)).unwrap()
}

/// Trained on three evaluations, and not yet stored.
fn model(lab: &Lab) -> TraversalModel {
    let task = lab.partition();
    let ids = (0..3).map(|seed| lab.run(1, draft(Language::Traversal, &task, seed)).evaluation_id);
    let examples: BTreeMap<Id, Example> = ids.map(|id| (id, Example::load(&lab.store, id).unwrap())).collect();
    TraversalModel::train(&examples, None).unwrap()
}

#[test]
fn an_evaluation_cannot_count_twice() {
    let lab = Lab::new();
    let mut model = value(&model(&lab));
    model["training_evaluation_ids"][1] = model["training_evaluation_ids"][0].clone();
    assert_refused(lab.store.put(Kind::ResearchModel, &model), "listed twice");
}

#[test]
fn copies_other_budgets_and_held_out_tasks_are_left_out_of_training() {
    for language in [Language::Traversal, Language::Search] {
        let lab = Lab::new();
        let task = lab.partition();
        let held_out = lab.tasks(Suite::Partition, Split::Test, 1).remove(0);
        for seed in 0..3 {
            lab.run(1, draft(language, &task, seed));
        }
        lab.run(2, draft(language, &task, 0));
        lab.run(1, ProposalDraft { question: "In other words?".parse().unwrap(), ..draft(language, &task, 0) });
        lab.run(1, ProposalDraft { budget: Budget::clamped(4096), ..draft(language, &task, 3) });
        lab.run(1, draft(language, &held_out, 0));
        let m1 = train(&lab.store, language, budget(), None).unwrap();
        assert_eq!((m1.added, m1.left_out), (3, LeftOut { held_out: 1, other_budget: 1, repeats: 2 }));

        lab.run(3, draft(language, &task, 1));
        assert_refused(train(&lab.store, language, budget(), Some(m1.model_id)), "no new");
        lab.run(3, draft(language, &task, 4));
        assert_eq!(train(&lab.store, language, budget(), Some(m1.model_id)).unwrap().added, 1);
    }
}

#[test]
fn a_key_or_signature_has_one_spelling() {
    let lab = Lab::new();
    let honest = value(&proposal(&lab));
    for place in ["/signature", "/public_jwk/x"] {
        let mut respelled = honest.clone();
        let mut text = honest.pointer(place).unwrap().as_str().unwrap().to_owned().into_bytes();
        // The next character of the alphabet sets an unused bit.
        *text.last_mut().unwrap() += 1;
        *respelled.pointer_mut(place).unwrap() = String::from_utf8(text).unwrap().into();
        assert_refused(lab.store.put(Kind::MethodProposal, &respelled), "must match");
    }
    lab.store.put(Kind::MethodProposal, &honest).unwrap();
}

#[test]
fn the_neutral_key_signs_nothing() {
    let lab = Lab::new();
    let mut forged = value(&proposal(&lab));
    // With the neutral point as key and as R, and S = 0, the equation holds for every message.
    forged["public_jwk"]["x"] = format!("AQ{}", "A".repeat(41)).into();
    forged["signature"] = format!("AQ{}", "A".repeat(84)).into();
    let key: PublicJwk = serde_json::from_value(forged["public_jwk"].clone()).unwrap();
    forged["proposal"]["agent_id"] = value(&key.agent_id().unwrap());
    assert_refused(lab.store.put(Kind::MethodProposal, &forged), "does not verify");
}

#[test]
fn a_request_has_one_reading() {
    let lab = Lab::new();
    let body = json!({ "value": proposal(&lab) }).to_string();
    let post = |body: &str| store_request(&lab.store, "/labs/v1/methods/proposals", body.as_bytes());
    let respellings = [
        (r#""budget":64"#, r#""budget":4096,"budget":64"#, "repeated"),
        (r#""budget":64"#, r#""budget":64.0"#, "integers"),
        ("How low", r"\ud800 How low", "bad JSON"),
        (r#""metric":"best_energy""#, r#""metric":{"best_energy":null}"#, "`value.proposal.prediction.metric`"),
        (r#""budget":64"#, r#""budget":64,"source_model_id":null"#, "wrong shape"),
    ];
    for (old, new, words) in respellings {
        assert_refused(post(&body.replace(old, new)), words);
    }
    post(&body).unwrap();
}

#[test]
fn no_other_collection_can_block_an_id() {
    let lab = Lab::new();
    let model = model(&lab);
    let body = json!({ "value": model }).to_string();
    let post = |name: &str| store_request(&lab.store, &format!("/labs/v1/methods/{name}"), body.as_bytes());
    for name in ["__proto__", "constructor", "Models", "dataset"] {
        assert!(matches!(post(name), Err(Error::Request(_))));
    }
    assert_eq!(post("models").unwrap(), id_of(&model).unwrap());
    assert!(post("proposals").is_err(), "a stored id passed under another kind");
}

#[test]
fn the_cap_on_a_traversal_model_is_explained() {
    let lab = Lab::new();
    let mut model = value(&model(&lab));
    model["training_evaluation_ids"] = (0..1800_u32).map(|number| value(&Id::of(&number.to_le_bytes()))).collect();
    assert_refused(lab.store.put(Kind::ResearchModel, &model), "near 1,763 evaluations; a search policy");
}

#[test]
fn checking_a_model_reads_only_what_it_lists() {
    let lab = Lab::new();
    let model = model(&lab);
    let unlisted = lab.run(1, draft(Language::Traversal, &lab.partition(), 9));
    let damage = "UPDATE objects SET value = 'damaged' WHERE id IN (?, ?)";
    assert_eq!(lab.database().execute(damage, [unlisted.proposal_id, unlisted.evaluation_id]).unwrap(), 2);
    assert!(load::<SignedProposal>(&lab.store, unlisted.proposal_id).is_err());
    save(&lab.store, &model).unwrap();
}

#[test]
fn a_changed_evaluation_is_refused_with_the_member_at_fault() {
    for (language, kind) in [(Language::Traversal, Kind::MethodEvaluation), (Language::Search, Kind::SearchEvaluation)]
    {
        let lab = Lab::new();
        let outcome = lab.run(1, draft(language, &lab.partition(), 0));
        let mut evaluation: Value = lab.store.get(outcome.evaluation_id).unwrap().unwrap().parse().unwrap();
        evaluation["best_energy"] = (outcome.energy - 1).to_string().into();
        assert_refused(lab.store.put(kind, &evaluation), "`value.best_energy` differs");
    }
}

#[test]
fn proofwilds_data_set_never_names_a_search_proposal() {
    let lab = Lab::new();
    let task = lab.partition();
    let search = lab.run(1, draft(Language::Search, &task, 0)).proposal_id;
    let revision = ProposalDraft { parents: vec![search], ..draft(Language::Traversal, &task, 0) };
    assert_refused(author(1).propose(&lab.store, revision), "cannot revise");
    let page = value(&lab.store.dataset_page(None, 64).unwrap());
    assert_eq!((&page["proposals"], &page["evaluations"]), (&json!([]), &json!([])));
}
