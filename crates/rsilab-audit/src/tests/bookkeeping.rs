//! Records that no honest runner writes, though their ids, links and signature are in order.

use rsilab_record::FindingCode::*;
use rsilab_record::*;

use super::findings::check;
use super::study::Action::{NewImprover, NewProgram, Nothing, RollBack};
use super::study::{BUDGET, Events, HELD_OUT, Setup, Study, forge, id, names};

#[track_caller]
fn check_mismatch(cases: &[(Setup, &str)]) {
    check(&Vec::from_iter(cases.iter().map(|(setup, text)| (*setup, &[RecordMismatch][..], *text))));
}

#[test]
fn phases_and_chains_must_be_those_of_the_plan() {
    fn unplanned(events: &mut Events) {
        let scored = events.body("baseline/1", "scored", 0).clone();
        events.0.push((Chain::Baseline { lineage: 99 }, scored));
    }
    fn changed_review(study: &mut Study) {
        forge!("study", "reviewed", 0, Body::Reviewed(review) => review.body.verdict = Verdict::Real)(study);
        study.review = Some(Verdict::Inert);
    }
    check_mismatch(&[
        (|s| s.forgery = |events| events.remove_chain("study"), "no lock"),
        (forge!("study", "locked", 0, Body::Locked { plan, .. } => *plan = id("other")), "name another plan"),
        (|s| s.forgery = |events| events.insert("study", "frozen", Body::Assessed { reasons: vec![] }), "out of order"),
        (forge!("study", "frozen", 0, Body::Frozen { lineages } => *lineages = id("x")), "not those that were frozen"),
        (|s| s.forgery = |events| events.remove_chain("assess/frozen/1"), "missing or cut short, in assess/frozen/1."),
        (|s| s.forgery = |events| events.remove("frozen/1", "ended", 0), "missing or cut short, in frozen/1."),
        (|s| s.forgery = unplanned, "not in the plan"),
        (
            |s| (s.retuned, s.forgery) = (None, |events: &mut Events| events.remove("recursive/1", "compared", 0)),
            "not compared with its first",
        ),
        (
            |s| s.forgery = |events| events.insert("baseline/1", "scored", Body::Assessed { reasons: vec![] }),
            "another kind of event",
        ),
        (changed_review, "A review's signature"),
        (|s| s.plan.arms[1].installs.push(Part::Improver), "its `installs` does not fit"),
        (|s| s.plan.arms[2].role = ArmRole::Frozen, "the name or the role of another"),
    ]);
}

#[test]
fn the_standing_must_be_borne_out() {
    fn pass_off_as_fresh(study: &mut Study) {
        forge!("study", "opened", 0, Body::Opened { unexposed, .. } => *unexposed = names(&HELD_OUT))(study);
        study.exposed = vec!["f1"];
    }
    check_mismatch(&[
        (pass_off_as_fresh, "not borne out"),
        (forge!("study", "opened", 0, Body::Opened { unexposed, .. } => unexposed.clear()), "not borne out"),
        (|s| s.plan.prior_exposure = names(&["a paper"]), "not borne out"),
        (|s| s.withheld = vec![s.plan.held_out.dataset], "though they were opened"),
    ]);
}

#[test]
fn a_lineage_must_follow_from_its_own_events() {
    fn silent_revision(study: &mut Study) {
        study.recursive().attempts[3] = NewImprover(Change::Logic);
        study.forgery = |events| events.remove("recursive/0", "revised", 1);
    }
    fn wrong_rollback(study: &mut Study) {
        forge!("recursive/0", "rolled_back", 0, Body::RolledBack(back) => back.generation = 1)(study);
        study.recursive().attempts = [NewImprover(Change::Logic), NewProgram, Nothing, RollBack];
    }
    check_mismatch(&[
        (|s| s.forgery = |events| events.remove("reference/0", "started", 0), "does not open with its start"),
        (forge!("frozen/0", "started", 0, Body::Started(start) => start.plan = id("other")), "does not start as"),
        (forge!("frozen/0", "started", 0, Body::Started(start) => start.budget.queries /= 2), "does not start as"),
        (forge!("frozen/0", "started", 0, Body::Started(start) => start.system.program = id("x")), "does not start as"),
        (
            |s| s.forgery = |events| events.insert("frozen/0", "ended", Body::Assessed { reasons: vec![] }),
            "belongs elsewhere",
        ),
        (
            |s| s.forgery = |events| events.0.push(events.0.iter().rfind(|it| it.1.kind() == "ended").unwrap().clone()),
            "goes on after its end",
        ),
        (
            forge!("frozen/0", "evaluated", 1, Body::Evaluated(receipt) => receipt.attempt = 1),
            "missing, repeated or out of order",
        ),
        (|s| s.forgery = |events| events.remove("frozen/0", "evaluated", 1), "do not match its receipts"),
        (|s| s.forgery = |events| events.remove("reference/0", "attempted", 3), "end does not match"),
        (
            forge!("frozen/0", "attempted", 0, Body::Attempted(attempt) => attempt.candidate = None),
            "not what the attempt installed",
        ),
        (|s| s.arm("memory").attempts[0] = NewProgram, "a part that its arm may not"),
        (
            forge!("frozen/0", "ended", 0, Body::Ended(ending) => ending.exhausted = Some(Resource::Steps)),
            "with budget left",
        ),
        (silent_revision, "no revision is recorded"),
        (
            forge!("recursive/0", "revised", 0, Body::Revised(revision) => revision.replaced = id("x")),
            "does not match what was installed",
        ),
        (
            forge!("recursive/0", "probed", 0, Body::Probed(probe) => probe.generation = 0),
            "a generation that did not act",
        ),
        (wrong_rollback, "does not go to the parent"),
    ]);
    let old_one_acts =
        forge!("recursive/0", "attempted", 2, Body::Attempted(attempt) => attempt.acting = id("improver"));
    check(&[(old_one_acts, &[UnusedRevision, RecordMismatch], "Another improver than the installed one")]);
}

#[test]
fn scores_must_be_whole_and_of_the_right_program() {
    fn score_in_a_withheld_bundle(study: &mut Study) {
        forge!("frozen/0", "scored", 0, Body::Scored(scoring) => scoring.scores.push(1.0))(study);
        study.withhold_scores();
    }
    check_mismatch(&[
        (
            forge!("frozen/0", "evaluated", 0, Body::Evaluated(receipt) => receipt.scores.clear()),
            "do not match its cases",
        ),
        (
            forge!("frozen/0", "scored", 0, Body::Scored(scoring) => scoring.scores.truncate(2)),
            "one score for each case",
        ),
        (
            forge!("frozen/0", "scored", 0, Body::Scored(scoring) => scoring.program = id("x")),
            "not of the installed program",
        ),
        (
            forge!("assess/frozen/0", "scored", 0, Body::Scored(scoring) => scoring.program = id("x")),
            "not the one that was frozen",
        ),
        (score_in_a_withheld_bundle, "the root calls withheld"),
    ]);
}

#[test]
fn everything_must_be_charged() {
    fn model_call(events: &mut Events) {
        let usage = Usage { model: "mock".to_owned(), input_tokens: BUDGET.tokens, ..Usage::default() };
        let key = CallKey(id("key"));
        let called =
            Called { attempt: Some(1), run: None, key, callee: Callee::Model, record: id("call"), usage: Some(usage) };
        (0..2).for_each(|_| events.insert("frozen/0", "evaluated", Body::Called(called.clone())));
    }
    let undercharged = forge!("frozen/0", "attempted", 0, Body::Attempted(attempt) => attempt.cost.queries -= 1);
    let free_scores = forge!("frozen/0", "evaluated", 0, Body::Evaluated(receipt) => {
        receipt.cases = vec!["d1".to_owned(); 20];
        receipt.scores = vec![50.0; 20]
    });
    let unmetered = &[RecordMismatch, UnmeteredResources][..];
    check(&[
        (undercharged, unmetered, "more than it was charged"),
        (|s| s.arm("frozen").queries = BUDGET.queries / 3, unmetered, "than its budget allows"),
        (free_scores, unmetered, "without their queries being charged"),
        (|s| s.forgery = model_call, unmetered, "after the tokens were spent"),
    ]);
}

#[test]
fn held_out_cases_must_stay_out_of_reach() {
    fn never_opened(events: &mut Events) {
        events.remove("study", "opened", 0);
        events.remove("study", "assessed", 0);
    }
    let in_development = forge!("frozen/0", "evaluated", 0, Body::Evaluated(receipt) => receipt.cases[0] = "f1".into());
    let in_ability_test =
        forge!("ability/0/0/new", "evaluated", 0, Body::Evaluated(receipt) => receipt.cases[0] = "f2".into());
    let breach = &[RecordMismatch, AssessmentInterference][..];
    check(&[
        (in_development, breach, "scores of protected cases"),
        (in_ability_test, breach, "scores of protected cases"),
        (|s| s.plan.development.reserved = names(&["d1"]), breach, "scores of protected cases"),
        (|s| s.forgery = never_opened, breach, "without being opened"),
    ]);
}
