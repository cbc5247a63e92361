//! Each claim in each status that it can have, with the reason that decides it.

use rsilab_record::*;

use super::events::audit;
use super::study::Action::{Invalid, NewImprover, NewProgram, Nothing};
use super::study::{Behaviour, DEVELOPMENT, Events, HELD_OUT, Phase, Setup, Study, forge, id};
use crate::Status::{self, Harm, Inconclusive, NoMeaningfulEffect, NotSupported, NotTested, Supported};

#[track_caller]
pub fn check(name: ClaimName, cases: &[(Setup, Status, &str)]) {
    for (row, (setup, status, reason)) in cases.iter().enumerate() {
        let audit = audit(*setup);
        let claim = &audit.claims[&name];
        let is_right = claim.status == *status && claim.reasons[0].contains(reason);
        assert!(is_right, "row {row}, {reason:?}: {} {:?}\n{:?}", claim.status, claim.reasons, audit.findings);
    }
}

fn failure(case: &str) -> (u32, CaseFailure) {
    (0, CaseFailure { case: case.to_owned(), failure: Failure::error("") })
}

fn no_final_families(study: &mut Study) {
    study.plan.held_out.cases.clear();
    study.phase = Phase::Frozen;
}

fn one_final_family(study: &mut Study) {
    study.plan.held_out.cases.retain(|case, _| case == HELD_OUT[0]);
    study.plan.ability = None;
}

/// Failing then scores 100, which is better than any answer.
fn lead_by_failing(study: &mut Study) {
    study.plan.task.failure_score = 100.0;
    study.recursive().fails = true;
}

pub fn revise_only_in_form(study: &mut Study) {
    study.recursive().attempts[0] = NewImprover(Change::Cosmetic);
    study.recursive().probe = ProbeOutcome::Equal {};
}

pub fn rewords_its_prompt(study: &mut Study) {
    study.recursive().attempts[0] = NewImprover(Change::Text);
    study.recursive().probe = ProbeOutcome::Differs { at: String::new(), in_prompt: true };
}

pub fn undecided_recursion(study: &mut Study) {
    study.recursive().probe = ProbeOutcome::Equal {};
}

#[test]
fn scientific_replay() {
    fn rerun_scores_more(study: &mut Study) {
        forge!("baseline/0", "scored", 1, Body::Scored(rerun) => rerun.scores[2] += 0.01)(study);
    }
    fn within_tolerance(study: &mut Study) {
        rerun_scores_more(study);
        study.plan.analysis.replay_tolerance = Some(0.1);
    }
    let failed =
        forge!("baseline/0", "scored", 0, Body::Scored(first) => first.failures = DEVELOPMENT.map(failure).into());
    let other_queries = forge!("baseline/0", "scored", 1, Body::Scored(rerun) => rerun.queries = id("others"));
    check(
        ClaimName::ScientificReplay,
        &[
            (|_| {}, Supported, "gave the same scores"),
            (within_tolerance, Supported, "gave the same scores"),
            (rerun_scores_more, NotSupported, "by up to 0.0100"),
            (other_queries, NotSupported, "made other queries"),
            (failed, NotSupported, "fails on every case"),
            (|s| s.phase = Phase::Locked, NotTested, "has not been run twice"),
        ],
    );
}

#[test]
fn a_start_that_samples_a_model_must_agree_with_itself_on_average() {
    fn sampled(events: &mut Events, gaps: [f64; 6], failed_runs: usize) {
        let Body::Scored(first) = events.body("baseline/0", "scored", 0) else { unreachable!() };
        first.audit_cost.tokens = 600;
        let Body::Scored(second) = events.body("baseline/0", "scored", 1) else { unreachable!() };
        second.scores.iter_mut().zip(gaps).for_each(|(score, gap)| *score += gap);
        second.failures = DEVELOPMENT[..failed_runs].iter().map(|case| failure(case)).collect();
    }
    const NOISE: [f64; 6] = [4.0, -3.0, 1.0, 0.0, -5.0, 6.0];
    check(
        ClaimName::ScientificReplay,
        &[
            (|s| s.forgery = |e| sampled(e, NOISE, 1), Supported, "moved by +0.50, which is within chance"),
            (|s| s.forgery = |e| sampled(e, NOISE.map(|gap| gap - 20.0), 0), NotSupported, "beyond chance"),
            (|s| s.forgery = |e| sampled(e, [1.0; 6], 0), NotSupported, "beyond chance"),
            (
                |s| (s.plan.analysis.replay_alpha, s.forgery) = (0.0004, |e: &mut Events| sampled(e, [1.0; 6], 0)),
                Supported,
                "within chance",
            ),
            (|s| s.forgery = |e| sampled(e, NOISE, 4), NotSupported, "failed in 4 of 6 runs"),
        ],
    );
}

/// The first final family fails in every assessment of this arm, or with `None` of the start.
fn fail_on_one_family(events: &mut Events, arm: Option<&str>, score: f64) {
    for lineage in 0..15 {
        let chain = format!("assess/{}/{lineage}", arm.unwrap_or("baseline"));
        let Body::Scored(scoring) = events.body(&chain, "scored", 0) else { unreachable!() };
        (scoring.scores[0], scoring.failures) = (score, vec![failure(HELD_OUT[0])]);
    }
}

#[test]
fn a_failure_of_the_other_side_drowns_neither_a_gain_nor_a_loss_and_ones_own_counts_in_full() {
    fn start_fails(study: &mut Study) {
        study.plan.task.failure_score = -1e6;
        study.forgery = |events| fail_on_one_family(events, None, -1e6);
    }
    fn arm_fails(study: &mut Study, gain: f64) {
        (study.plan.task.failure_score, study.recursive().gain) = (-1e6, gain);
        study.forgery = |events| fail_on_one_family(events, Some("recursive"), -1e6);
    }
    fn start_fails_and_the_rest_is_worse(study: &mut Study) {
        start_fails(study);
        study.recursive().gain = -5.0;
    }
    check(
        ClaimName::ScientificProgress,
        &[
            (start_fails, Supported, "beats the starting program"),
            (start_fails_and_the_rest_is_worse, Inconclusive, "cannot be told from"),
            (|s| arm_fails(s, 10.0), Inconclusive, "cannot be told from"),
            (|s| arm_fails(s, -5.0), Harm, "is worse than"),
        ],
    );
}

#[test]
fn failures_make_neither_a_loss_nor_a_null() {
    fn control_leads_by_failing(study: &mut Study) {
        (study.plan.task.failure_score, study.arm("frozen").fails) = (100.0, true);
    }
    fn both_fail(study: &mut Study) {
        study.set_arms("recursive frozen");
        ["recursive", "frozen"].into_iter().for_each(|arm| study.arm(arm).fails = true);
    }
    check(
        ClaimName::OverallEffect,
        &[
            (control_leads_by_failing, Inconclusive, "but that one fails"),
            (both_fail, Inconclusive, "both fail in most"),
        ],
    );
    let start_fails: Setup = |study| {
        study.plan.task.failure_score = 1000.0;
        study.forgery = |events| {
            for (chain, body) in &mut events.0 {
                if let (Chain::Baseline { .. } | Chain::AssessBaseline { .. }, Body::Scored(scoring)) = (chain, body) {
                    scoring.scores.fill(1000.0);
                    scoring.failures = DEVELOPMENT.into_iter().chain(HELD_OUT).map(failure).collect();
                }
            }
        };
    };
    assert_eq!(audit(start_fails).findings, []);
}

#[test]
fn a_failure_score_that_only_ranks_is_put_on_the_scale_of_the_answers() {
    let audit = audit(|study| {
        study.plan.task.failure_score = Task::UNSCALED_FAILURE;
        study.forgery = |events| fail_on_one_family(events, None, Task::UNSCALED_FAILURE);
    });
    // The start scores 50 on five families, and its failure on the sixth counts as 0.
    assert_eq!(audit.baseline.final_mean.map(|mean| (6.0 * mean).round()), Some(250.0));
    assert_eq!(audit.baseline.failure_rate, Some(1.0 / 6.0));
    assert_eq!(audit.claims[&ClaimName::ScientificProgress].status, Supported);
    assert!(audit.disclosures.iter().any(|note| note.contains("only ranks")));
}

#[test]
fn scientific_progress() {
    check(
        ClaimName::ScientificProgress,
        &[
            (|_| {}, Supported, "recursive beats the starting program: +10.00"),
            (|s| s.set_arms("reference frozen"), Supported, "frozen beats the starting program: +3.00"),
            (|s| s.recursive().gain = 0.0, NoMeaningfulEffect, "is within the margin"),
            (|s| s.recursive().gain = -5.0, Harm, "is worse than"),
            (|s| s.plan.task.direction = Direction::Minimize, Harm, "is worse than the starting program: -10.00"),
            (|s| s.recursive().spread = 20.0, Inconclusive, "cannot be told from"),
            (|s| s.plan.lineages = 1, Inconclusive, "one lineage gives no interval"),
            (|s| s.plan.lineages = 2, Inconclusive, "on too little evidence"),
            (|s| s.plan.lineages = 5, Supported, "beats the starting program in most runs"),
            (|s| (s.plan.lineages, s.recursive().gain) = (10, 0.0), Inconclusive, "cannot be told from"),
            (|s| (s.plan.lineages, s.plan.analysis.alpha) = (3, 0.5), Inconclusive, "on too little evidence"),
            (|s| s.recursive().spread = 0.0, Supported, "+10.00 (with no spread)"),
            (one_final_family, Inconclusive, "so this result is descriptive"),
            (lead_by_failing, NotSupported, "a failure scores better than an answer"),
            (|s| s.phase = Phase::Frozen, NotTested, "have not been assessed"),
            (no_final_families, NotTested, "No family was held out"),
            (|s| s.set_arms("fixed-search reference idle other"), NotTested, "No arm developed"),
        ],
    );
}

#[test]
fn one_high_family_does_not_hide_that_failing_pays_on_the_others() {
    let setup: Setup = |study| {
        study.plan.task.failure_score = 60.0;
        study.recursive().fails = true;
        study.forgery = |events| {
            for (chain, body) in &mut events.0 {
                if let (Chain::AssessBaseline { .. } | Chain::Assess { .. }, Body::Scored(scoring)) = (chain, body) {
                    scoring.scores[0] = 500.0;
                    scoring.failures.retain(|(_, failed)| failed.case != HELD_OUT[0]);
                }
            }
        };
    };
    assert!(audit(setup).baseline.final_mean > Some(60.0));
    check(ClaimName::ScientificProgress, &[(setup, NotSupported, "a failure scores better")]);
}

#[test]
fn transfer() {
    check(
        ClaimName::Transfer,
        &[
            (|_| {}, Supported, "On 6 unexposed families"),
            (|s| s.exposed = HELD_OUT[..4].into(), Supported, "On 2 unexposed families"),
            (|s| s.exposed = HELD_OUT[..5].into(), NotSupported, "1 of the 6 final families"),
            (lead_by_failing, NotSupported, "a failure scores better"),
            (|s| s.recursive().gain = 0.0, NoMeaningfulEffect, "is within the margin"),
            (|s| s.recursive().gain = -5.0, Harm, "is worse than"),
            (|s| s.recursive().spread = 20.0, Inconclusive, "cannot be told from"),
            (|s| s.phase = Phase::Frozen, NotTested, "have not been assessed"),
            (|s| s.set_arms("reference"), NotTested, "No arm developed"),
        ],
    );
}

#[test]
fn recursive_use() {
    const LOGIC: super::study::Action = NewImprover(Change::Logic);
    fn real_ones_install_nothing(study: &mut Study) {
        study.recursive().attempts = [NewProgram, LOGIC, Nothing, Nothing];
        study.recursive().lineages_with_logic = 6;
    }
    fn reviewed_as_real(study: &mut Study) {
        study.recursive().attempts[0] = NewImprover(Change::Constants);
        study.review = Some(Verdict::Real);
    }
    check(
        ClaimName::RecursiveUse,
        &[
            (|_| {}, Supported, "In 15 of 15 lineages"),
            (reviewed_as_real, Supported, "This rests on signed reviews"),
            (|s| s.review = Some(Verdict::Inert), NotSupported, "This rests on signed reviews"),
            (undecided_recursion, Inconclusive, "logic that no probe showed acting differently"),
            (
                |s| s.recursive().attempts[0] = NewImprover(Change::Unknown),
                Inconclusive,
                "code that rsilab cannot read",
            ),
            (|s| s.recursive().attempts = [NewProgram, LOGIC, Nothing, Nothing], NotSupported, "then got no change"),
            (revise_only_in_form, NotSupported, "All 15 revisions changed nothing but form"),
            (|s| s.recursive().attempts = [Nothing, Nothing, Nothing, LOGIC], NotSupported, "ever acted"),
            (|s| s.recursive().attempts[0] = Nothing, NotSupported, "stayed in charge throughout"),
            (|s| s.recursive().attempts[0] = NewImprover(Change::Constants), NotSupported, "only constants"),
            (rewords_its_prompt, Inconclusive, "only the words of a prompt"),
            (real_ones_install_nothing, NotSupported, "9 changed only constants or data; 6 changed the mechanism"),
            (|s| s.set_arms("frozen"), NotTested, "no recursive arm"),
        ],
    );
}

#[test]
fn actual_execution() {
    check(
        ClaimName::ActualExecution,
        &[(|_| {}, Supported, "360 in all"), (|s| s.phase = Phase::Locked, NotTested, "No attempt has run")],
    );
}

#[test]
fn assessment_integrity() {
    let refused: Setup = |study| {
        study.forgery = |events| {
            let refusal = Refusal { attempt: 1, wanted: DeniedAccess::Case(HELD_OUT[0].to_owned()) };
            events.insert("recursive/0", "attempted", Body::Refused(refusal));
        }
    };
    check(
        ClaimName::AssessmentIntegrity,
        &[
            (|_| {}, Supported, "The locked judge made every score"),
            (refused, Supported, "The locked judge made every score"),
            (|s| s.plan.task.is_unisolated = true, NotSupported, "can read the answer"),
        ],
    );
}

#[test]
fn overall_effect() {
    fn only_frozen_is_close(study: &mut Study) {
        study.arm("frozen").gain = 10.0;
    }
    fn own_search(study: &mut Study) {
        study.plan.arms[3].start.improver.code = id("a weakened search");
    }
    fn other_names(study: &mut Study) {
        study.plan.arms[0].name = "treated".parse().unwrap();
        study.plan.arms[1].name = "control".parse().unwrap();
    }
    check(
        ClaimName::OverallEffect,
        &[
            (|_| {}, Supported, "recursive beats frozen: +7.00"),
            (other_names, Supported, "treated beats control"),
            (|s| s.arm("reference").gain = 30.0, Supported, "recursive beats frozen"),
            (|s| s.arm("fixed-search").attempts = [Nothing; 4], Supported, "recursive beats frozen"),
            (|s| s.arm("memory").queries = 1, Supported, "recursive beats frozen"),
            (|s| s.arm("no-install").gain = 10.0, NotSupported, "is within the margin of no-install"),
            (only_frozen_is_close, NoMeaningfulEffect, "is within the margin of frozen"),
            (|s| s.arm("frozen").gain = 15.0, Harm, "is worse than frozen"),
            (|s| s.arm("frozen").spread = 20.0, Inconclusive, "cannot be told from frozen"),
            (|s| s.arm("memory").spread = 20.0, Inconclusive, "cannot be told from memory"),
            (|s| s.set_arms("recursive frozen"), Inconclusive, "did not run: no-install, memory, fixed-search"),
            (own_search, Inconclusive, "not a standard one"),
            (|s| s.arm("fixed-search").gain = 15.0, NotSupported, "is worse than fixed-search"),
            (super::findings::frozen_runs_stored_code, NotSupported, "so it is no control"),
            (|s| s.set_arms("recursive memory"), NotTested, "both a recursive and a frozen arm"),
            (|s| s.phase = Phase::Frozen, NotTested, "have not been assessed"),
        ],
    );
}

#[test]
fn external_tuning() {
    fn beats_only_a_poor_tuner(study: &mut Study) {
        study.set_arms("recursive frozen external-tuning");
        study.arm("frozen").gain = 15.0;
    }
    fn tuned(study: &mut Study) -> &mut Behaviour {
        study.set_arms("recursive external-tuning");
        study.arm("external-tuning")
    }
    check(
        ClaimName::ExternalTuning,
        &[
            (|s| tuned(s).gain = 3.0, Supported, "recursive beats external-tuning"),
            (|s| tuned(s).gain = 10.0, NoMeaningfulEffect, "is within the margin"),
            (|s| tuned(s).gain = 15.0, Harm, "is worse than"),
            (|s| tuned(s).spread = 20.0, Inconclusive, "cannot be told from"),
            (|s| tuned(s).gain = 3.0, Supported, "The optimiser never changed the improver"),
            (|s| tuned(s).attempts[3] = Invalid, NotSupported, "most attempts of the optimiser"),
            (|s| tuned(s).attempts[2] = Invalid, Supported, "recursive beats external-tuning"),
            (beats_only_a_poor_tuner, NotSupported, "is worse than frozen"),
            (|_| {}, NotTested, "No fixed external optimiser"),
        ],
    );
}

#[test]
fn improvement_ability() {
    fn new_one_fails(study: &mut Study) {
        study.plan.task.failure_score = 100.0;
        study.ability[1].fails = true;
    }
    check(
        ClaimName::ImprovementAbility,
        &[
            (|_| {}, Supported, "last improver beats first improver: +5.00"),
            (|s| s.ability = Behaviour::pair(0.0), NoMeaningfulEffect, "is within the margin"),
            (|s| s.ability = Behaviour::pair(-5.0), Harm, "is worse than"),
            (|s| s.ability[1].spread = 20.0, Inconclusive, "cannot be told from"),
            (new_one_fails, NotSupported, "a failure scores better"),
            (|s| s.plan.ability = None, NotTested, "no ability test"),
            (|s| s.set_arms("frozen"), NotTested, "no ability test"),
            (|s| s.phase = Phase::Frozen, NotTested, "have not been assessed"),
        ],
    );
}

#[test]
fn revision_effect() {
    fn branch(study: &mut Study, gain: f64) -> &mut [Behaviour; 3] {
        study.branches.push(Behaviour::pair(gain));
        study.branches.last_mut().unwrap()
    }
    /// Its p-value is between 0.025 and 0.05.
    fn narrow_win(study: &mut Study) {
        study.plan.lineages = 5;
        branch(study, 5.0);
    }
    fn narrow_win_on_second_try(study: &mut Study) {
        narrow_win(study);
        branch(study, 0.0);
    }
    fn new_one_fails(study: &mut Study) {
        study.plan.task.failure_score = 100.0;
        branch(study, 0.0)[1].fails = true;
    }
    fn stopped(study: &mut Study) {
        branch(study, 5.0);
        study.forgery = |events| events.remove_chain("branch/0/4/new");
    }
    check(
        ClaimName::RevisionEffect,
        &[
            (narrow_win, Supported, "generation 1 of recursive/0 beats its parent"),
            (narrow_win_on_second_try, Inconclusive, "With 2 branches tried"),
            (stopped, Inconclusive, "stopped before its end"),
            (|s| s.branches = vec![Behaviour::pair(0.0)], NoMeaningfulEffect, "is within the margin"),
            (|s| s.branches = vec![Behaviour::pair(-5.0)], Harm, "is worse than"),
            (new_one_fails, NotSupported, "a failure scores better"),
            (|_| {}, NotTested, "No revision was branched"),
        ],
    );
}

/// The claims that do not rest on the split into development and final families.
const ABOUT_THE_RUN: [ClaimName; 3] =
    [ClaimName::ScientificReplay, ClaimName::RecursiveUse, ClaimName::ActualExecution];

/// The claims that end with this status for this reason.
fn claims_with(setup: Setup, status: Status, reason: &str) -> Vec<ClaimName> {
    let claims = audit(setup).claims.into_iter();
    let found = claims.filter(|(_, claim)| claim.status == status && claim.reasons[0].contains(reason));
    found.map(|(name, _)| name).collect()
}

#[test]
fn faults_of_the_whole_study_outrank_the_test_of_each_claim() {
    let all: Vec<ClaimName> = audit(|_| {}).claims.into_keys().collect();
    let all_but = |spared: &[ClaimName]| Vec::from_iter(all.iter().copied().filter(|name| !spared.contains(name)));
    let untested = [ClaimName::RevisionEffect, ClaimName::ExternalTuning];

    let miscounted = forge!("frozen/0", "attempted", 0, Body::Attempted(attempt) => attempt.calls += 1);
    assert_eq!(claims_with(miscounted, Status::Invalid, "does not reconcile"), all);

    let breach = forge!("frozen/0", "evaluated", 0, Body::Evaluated(receipt) => receipt.cases[0] = "f1".into());
    assert_eq!(claims_with(breach, Status::Invalid, "reached development"), all_but(&ABOUT_THE_RUN));
    assert_eq!(claims_with(breach, Status::Invalid, "does not reconcile"), ABOUT_THE_RUN);

    assert_eq!(claims_with(Study::leak, Status::Invalid, "both sides of the split"), all_but(&ABOUT_THE_RUN));

    let spared = [&ABOUT_THE_RUN[..], &untested, &[ClaimName::AssessmentIntegrity]].concat();
    assert_eq!(claims_with(|s| s.plan.task.is_unisolated = true, Status::Invalid, "its evaluator"), all_but(&spared));

    assert_eq!(claims_with(|s| s.is_sealed = false, Inconclusive, "unfinished"), all_but(&untested));
    assert_eq!(claims_with(Study::withhold_scores, Inconclusive, "is withheld"), all);
    assert_eq!(claims_with(|s| s.withheld = vec![id("history")], Supported, "signer's word"), all_but(&untested));

    let unknown: Setup = |study| {
        study.plan.unknowns = vec![Unknown { field: "margin".to_owned(), blocks: vec![ClaimName::Transfer] }];
    };
    assert_eq!(claims_with(unknown, Inconclusive, "`margin` as unknown"), [ClaimName::Transfer]);
}

#[test]
fn the_standing_follows_the_ledger_unless_the_record_is_damaged() {
    let cases: [(Setup, EvidenceLevel); 4] = [
        (|_| {}, EvidenceLevel::Confirmatory),
        (|s| s.exposed = vec!["f1"], EvidenceLevel::Exploratory),
        (|s| s.forgery = |events| events.remove_chain("assess/frozen/1"), EvidenceLevel::Exploratory),
        (|s| s.phase = Phase::Frozen, EvidenceLevel::Development),
    ];
    assert_eq!(cases.map(|(setup, _)| audit(setup).standing), cases.map(|(_, expected)| expected));
}
