//! What `init` writes can reach a verdict untouched, or says why not.

use rsilab_scenario::{Overrides, load};
use rsilab_tasks::answers::AnswersRequest;
use rsilab_tasks::labs::LabsRequest;

use crate::fixture::*;

fn with_model() -> Overrides {
    Overrides { model: Some("small".into()), model_url: Some("http://127.0.0.1:1/v1".into()), ..Overrides::default() }
}

fn questions(lab: &Lab, count: usize) -> AnswersRequest {
    let rows: String = (0..count).map(|item| format!("q{item},What follows {item}?,{}\n", item + 1)).collect();
    AnswersRequest { file: lab.write("items.csv", format!("id,question,answer\n{rows}")), ..Default::default() }
}

#[test]
fn every_kind_has_the_arms_and_lineages_that_claims_need() {
    let [pool, labs, answers] = [Lab::with_pool(), Lab::new(), Lab::new()];
    labs.init(LabsRequest).unwrap();
    answers.init(questions(&answers, 10)).unwrap();
    for lab in [pool, labs, answers] {
        let plan = lab.load().unwrap().plan;
        for arm in ["recursive", "frozen", "memory", "fixed-search", "no-install"] {
            assert!(arm_names(&plan).contains(&arm), "{} lacks {arm}", plan.task.judge);
        }
        assert_eq!((plan.lineages, &plan.unknowns[..]), (16, &[][..]));
        assert_eq!(load(&lab.dir(), &with_model()).unwrap().plan.lineages, 8);
    }
}

#[test]
fn absent_keys_mean_what_init_writes_and_written_ones_stand() {
    let lab = Lab::with_pool();
    let written = lab.load().unwrap().plan;
    assert_eq!(lab.edit("lineages: auto", "").edit("replay_alpha: 0.01", "").load().unwrap().plan, written);
    lab.edit("seed: 1", "seed: 1\n    lineages: 3").edit("tolerance: 0", "tolerance: 0\n  replay_alpha: 0.1");
    let plan = load(&lab.dir(), &with_model()).unwrap().plan;
    assert_eq!((plan.lineages, plan.analysis.replay_alpha), (3, 0.1));
}

#[test]
fn an_automatic_failure_ranks_last_in_either_direction() {
    let lab = Lab::with_pool();
    lab.edit("failure_score: 0", "failure_score: auto");
    for (direction, score) in [("maximize", -1e12), ("minimize", 1e12)] {
        let task = lab.edit("direction: maximize", &format!("direction: {direction}")).load().unwrap().plan.task;
        assert_eq!((task.failure_score, task.has_unscaled_failures()), (score, true));
    }
    assert_says(lab.edit("failure_score: auto", "").load(), &["failure_score` is missing"]);
}

#[test]
fn few_families_give_what_verdicts_they_can_and_say_so() {
    const LIMITS: [&str; 2] = ["cannot support a claim", "stays inconclusive"];
    for (families, held_out, said) in [
        (1, 0, [true, false]),
        (2, 1, [true, false]),
        (3, 2, [false, true]),
        (9, 4, [false, true]),
        (10, 5, [false, false]),
    ] {
        let lab = Lab::new();
        let written = lab.init(questions(&lab, families)).unwrap();
        let text = written.lines.concat();
        assert_eq!((written.held_out.len(), LIMITS.map(|limit| text.contains(limit))), (held_out, said), "{text}");
    }
}

#[test]
fn the_tokens_pay_for_asking_every_question_in_every_attempt() {
    let lab = Lab::new();
    lab.init(questions(&lab, 400)).unwrap();
    let plan = load(&lab.dir(), &with_model()).unwrap().plan;
    let runs = 24 * 2 * plan.development.cases.len() as u64;
    assert!((runs..2 * runs).contains(&plan.budget.queries), "{:?}", plan.budget);
    assert!((2_000 * runs..2_200 * runs).contains(&plan.budget.tokens), "{:?}", plan.budget);
}
