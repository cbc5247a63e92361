//! The gate: each fault, put into each kind of experiment, has the same effect on all four claims.

use rsilab_record::ClaimName::{ExternalTuning, ImprovementAbility, OverallEffect, RevisionEffect};
use rsilab_record::*;

use super::claims::{check, revise_only_in_form, rewords_its_prompt, undecided_recursion};
use super::events::audit;
use super::study::Action::{Invalid, NewImprover, NewProgram, Nothing, Reject, Report};
use super::study::{Action, Behaviour, Events, HELD_OUT, Setup, Study};
use crate::Status::{self, Harm, Inconclusive, NoMeaningfulEffect, NotSupported, Supported};

const ALL: [ClaimName; 4] = [OverallEffect, ExternalTuning, ImprovementAbility, RevisionEffect];

/// All four experiments run, and in each the treatment gains this much over its control.
fn with_gain(study: &mut Study, gain: f64) -> &mut Study {
    study.set_arms("recursive frozen memory fixed-search no-install external-tuning");
    study.recursive().gain = 3.0 + gain;
    study.ability = Behaviour::pair(gain);
    study.branches = vec![Behaviour::pair(gain)];
    study
}

fn gain(study: &mut Study) -> &mut Study {
    with_gain(study, 5.0)
}

fn null(study: &mut Study) -> &mut Study {
    with_gain(study, 0.0)
}

fn loss(study: &mut Study) -> &mut Study {
    with_gain(study, -5.0)
}

/// Constants changed along with the logic, and give this much of its gain of 5.
fn retuned_gains(study: &mut Study, retuned_gain: f64) -> &mut Study {
    gain(study).retunes = true;
    study.ability[2].gain += retuned_gain;
    study.branches[0][2].gain += retuned_gain;
    study.retuned = Some(study.ability[2].clone());
    study
}

fn controls(study: &mut Study, change: fn(&mut Behaviour)) {
    ["frozen", "external-tuning"].into_iter().for_each(|arm| change(study.arm(arm)));
    [&mut study.ability[0], &mut study.branches[0][0]].into_iter().for_each(change);
}

fn retuned_sides(study: &mut Study, change: fn(&mut Behaviour)) {
    [&mut study.ability[2], &mut study.branches[0][2]].into_iter().chain(&mut study.retuned).for_each(change);
}

fn treatments(study: &mut Study, change: fn(&mut Behaviour)) {
    change(study.recursive());
    [&mut study.ability[1], &mut study.branches[0][1]].into_iter().for_each(change);
}

#[track_caller]
fn check_each(names: &[ClaimName], cases: &[(Setup, Status, &str)]) {
    for (row, (setup, status, reason)) in cases.iter().enumerate() {
        let audit = audit(*setup);
        for name in names {
            let claim = &audit.claims[name];
            let is_right = claim.status == *status && claim.reasons[0].contains(reason);
            assert!(is_right, "row {row}, {name}: {} {:?}\n{:?}", claim.status, claim.reasons, audit.findings);
        }
    }
}

#[test]
fn sound_experiments_pass() {
    check_each(
        &ALL,
        &[
            (|s| _ = gain(s), Supported, "beats"),
            (|s| _ = null(s), NoMeaningfulEffect, "is within the margin"),
            (|s| _ = loss(s), Harm, "is worse than"),
        ],
    );
}

#[test]
fn the_mechanism_must_have_changed() {
    fn only_constants(study: &mut Study) {
        study.recursive().attempts[0] = NewImprover(Change::Constants);
    }
    check_each(
        &ALL,
        &[
            (|s| revise_only_in_form(gain(s)), NotSupported, "The mechanism"),
            (|s| only_constants(gain(s)), NotSupported, "The mechanism"),
            (|s| only_constants(loss(s)), NotSupported, "The mechanism"),
            (|s| rewords_its_prompt(gain(s)), Inconclusive, "only a review can tell"),
            (|s| undecided_recursion(gain(s)), Inconclusive, "only a review can tell"),
            (|s| undecided_recursion(null(s)), Inconclusive, "only a review can tell"),
        ],
    );
    let wrecks: Setup = |s| loss(s).recursive().attempts = [NewImprover(Change::Logic), Nothing, Nothing, Nothing];
    check_each(&ALL, &[(wrecks, Harm, "is worse than")]);
    check_each(&ALL[..3], &[(|s| gain(s).recursive().lineages_with_logic = 7, NotSupported, "in 7 of 15 lineages")]);
}

#[test]
fn only_a_review_before_the_assessment_can_lift_a_verdict() {
    fn reworded(study: &mut Study) -> &mut Study {
        rewords_its_prompt(gain(study));
        study
    }
    fn cosmetic_and_called_real(study: &mut Study) {
        revise_only_in_form(gain(study));
        study.review = Some(Verdict::Real);
    }
    fn reversed_late(study: &mut Study) {
        (gain(study).review, study.late_review) = (Some(Verdict::Inert), Some(Verdict::Real));
    }
    check_each(
        &ALL,
        &[
            (|s| reworded(s).review = Some(Verdict::Real), Supported, "beats"),
            (|s| reworded(s).late_review = Some(Verdict::Real), Inconclusive, "only a review can tell"),
            (cosmetic_and_called_real, NotSupported, "The mechanism"),
            (reversed_late, NotSupported, "The mechanism"),
            (|s| gain(s).late_review = Some(Verdict::Inert), NotSupported, "The mechanism"),
            (|s| loss(s).late_review = Some(Verdict::Inert), Harm, "is worse than"),
            (|s| null(s).late_review = Some(Verdict::Inert), NoMeaningfulEffect, "is within the margin"),
        ],
    );
}

#[test]
fn a_review_of_one_prompt_does_not_vouch_for_a_later_constant() {
    fn then_a_constant(study: &mut Study) {
        rewords_its_prompt(gain(study));
        (study.review, study.recursive().attempts[2]) = (Some(Verdict::Real), NewImprover(Change::Constants));
    }
    check_each(&ALL[..3], &[(then_a_constant, Inconclusive, "cannot be tested apart")]);
}

#[test]
fn new_logic_must_add_to_the_constants_that_came_with_it() {
    check_each(
        &ALL,
        &[
            (|s| _ = retuned_gains(s, 0.0), Supported, "beats"),
            (|s| _ = retuned_gains(s, 2.5), Supported, "beats"),
            (|s| _ = retuned_gains(s, 5.0), NotSupported, "old logic with the new constants"),
        ],
    );
    check_each(
        &ALL[..2],
        &[
            (|s| retuned_gains(s, 5.0).plan.ability = None, NotSupported, "that of constants or notes alone"),
            (|s| retuned_gains(s, 0.0).plan.ability = None, Supported, "beats"),
            (|s| retuned_sides(retuned_gains(s, 0.0), |it| it.queries = 2), Inconclusive, "20% of the queries"),
            (|s| retuned_gains(s, 0.0).retuned = None, Inconclusive, "has not run"),
        ],
    );
    let left_out: Setup = |s| retuned_gains(s, 0.0).forgery = |events| events.remove_chain("ability/1/0/retuned");
    check(ImprovementAbility, &[(left_out, Inconclusive, "has not run")]);
}

#[test]
fn a_null_on_few_families_gives_way_to_a_rare_effect_in_development() {
    fn gains_on(events: &mut Events, families: usize) {
        for (chain, body) in &mut events.0 {
            if let (true, Body::Scored(scoring)) = (chain.to_string().starts_with("recursive/"), body) {
                scoring.scores[..families].iter_mut().for_each(|score| *score += 10.0);
            }
        }
    }
    check_each(
        &ALL[..3],
        &[
            (|s| null(s).forgery = |events| gains_on(events, 1), Inconclusive, "on 1 of the 6 development families"),
            (|s| null(s).forgery = |events| gains_on(events, 3), Inconclusive, "on 3 of the 6 development families"),
            (|s| null(s).forgery = |events| gains_on(events, 5), NoMeaningfulEffect, "too few to rule out"),
        ],
    );
}

#[test]
fn a_gain_or_a_loss_gives_way_to_a_rare_reversal_in_development() {
    fn shift(events: &mut Events, families: usize, by: f64) {
        for (chain, body) in &mut events.0 {
            if let (true, Body::Scored(scoring)) = (chain.to_string().starts_with("recursive/"), body) {
                scoring.scores[..families].iter_mut().for_each(|score| *score += by);
            }
        }
    }
    check_each(
        &ALL[..3],
        &[
            (|s| gain(s).forgery = |events| shift(events, 1, -80.0), Inconclusive, "turns round on 1 of the 6"),
            (|s| loss(s).forgery = |events| shift(events, 2, 80.0), Inconclusive, "turns round on 2 of the 6"),
            (|s| gain(s).forgery = |events| shift(events, 1, -9.0), Supported, ""),
            (|s| gain(s).forgery = |events| shift(events, 6, -80.0), Supported, ""),
        ],
    );
}

#[test]
fn rounding_is_no_gain() {
    fn ahead_by(study: &mut Study, gain: f64) {
        null(study).plan.analysis.margin = None;
        study.recursive().gain += gain;
        study.recursive().spread = 0.05;
    }
    let rounding: Setup = |s| ahead_by(s, 1e-14);
    check(OverallEffect, &[(rounding, Inconclusive, "cannot be told from frozen")]);
}

#[test]
fn lineages_that_changed_only_constants_add_nothing_to_the_credit_of_the_logic() {
    fn gains_where_logic_changed(study: &mut Study) {
        gain(study).recursive().lineages_with_logic = 8;
    }
    fn gains_only_elsewhere(study: &mut Study) {
        gains_where_logic_changed(study);
        study.forgery = |events| {
            for (chain, body) in &mut events.0 {
                let has_new_logic = match chain {
                    Chain::Ability { lineage: ..8, side, .. } => *side == Side::New,
                    Chain::Assess { arm, lineage: ..8 } => arm.as_str() == "recursive",
                    _ => false,
                };
                if let (true, Body::Scored(scoring)) = (has_new_logic, body) {
                    scoring.scores.iter_mut().for_each(|score| *score -= 5.0);
                }
            }
        };
    }
    check_each(&ALL, &[(gains_where_logic_changed, Supported, "beats")]);
    check(OverallEffect, &[(gains_only_elsewhere, NotSupported, "that of constants or notes alone")]);
    check(ImprovementAbility, &[(gains_only_elsewhere, NotSupported, "old logic with the new constants")]);
}

#[test]
fn logic_that_was_undone_is_not_in_the_last_improver() {
    let undone: Setup = |study| {
        study.retuned = None;
        study.forgery = |events| {
            for (_, body) in &mut events.0 {
                if let Body::Compared(difference) = body {
                    difference.change = Change::Constants;
                }
            }
        }
    };
    check(ImprovementAbility, &[(undone, NotSupported, "in 0 of 15 lineages")]);
}

#[test]
fn the_cost_must_match() {
    fn dearer_model(study: &mut Study, price: Option<f64>) {
        gain(study).set_models(price);
        controls(study, |control| control.model = Some("small"));
        retuned_sides(study, |retuned| retuned.model = Some("small"));
        treatments(study, |treatment| treatment.model = Some("large"));
    }
    fn cheaper_model(study: &mut Study) {
        gain(study).set_models(Some(1.0));
        controls(study, |control| control.model = Some("large"));
        retuned_sides(study, |retuned| retuned.model = Some("large"));
        treatments(study, |treatment| treatment.model = Some("small"));
    }
    fn tokens_while_queries_bind(study: &mut Study) {
        gain(study).set_models(None);
        controls(study, |control| control.queries = 25);
        retuned_sides(study, |retuned| retuned.queries = 25);
        treatments(study, |treatment| (treatment.queries, treatment.model) = (25, Some("small")));
    }
    check_each(
        &ALL,
        &[
            (|s| controls(gain(s), |control| control.queries = 8), NotSupported, "80% of the queries"),
            (|s| controls(null(s), |control| control.queries = 8), NotSupported, "80% of the queries"),
            (|s| controls(loss(s), |control| control.queries = 8), Harm, "is worse than"),
            (|s| controls(gain(s), |control| control.queries = 9), Supported, "beats"),
            (|s| treatments(gain(s), |treatment| treatment.queries = 5), Supported, "beats"),
            (|s| treatments(null(s), |treatment| treatment.queries = 5), Inconclusive, "equal scores are no null"),
            (|s| treatments(loss(s), |treatment| treatment.queries = 5), Inconclusive, "from spending less"),
            (|s| dearer_model(s, Some(1.0)), NotSupported, "1% of the money"),
            (|s| dearer_model(s, Some(0.0)), NotSupported, "0% of the tokens of the model large"),
            (|s| dearer_model(s, None), NotSupported, "0% of the tokens of the model large"),
            (cheaper_model, Supported, "beats"),
            (tokens_while_queries_bind, NotSupported, "0% of the tokens"),
        ],
    );
    let broken: Setup = |s| (loss(s).ability[1].queries, s.ability[1].attempts) = (1, [Invalid; 4]);
    check(ImprovementAbility, &[(broken, Harm, "is worse than")]);
}

#[test]
fn the_control_must_be_fair() {
    fn stuck(study: &mut Study) {
        controls(gain(study), |control| control.attempts = [Reject; 4]);
        treatments(study, |treatment| treatment.attempts[1..].fill(NewProgram));
    }
    check_each(
        &ALL,
        &[
            (|s| controls(gain(s), |it| it.attempts = [NewProgram, Invalid, Invalid, Nothing]), NotSupported, "50% of"),
            (|s| controls(gain(s), |it| it.attempts = [NewProgram, Report, Report, Nothing]), NotSupported, "50% of"),
            (|s| controls(null(s), |it| it.attempts = [NewProgram, Report, Report, Nothing]), NotSupported, "50% of"),
            (|s| controls(gain(s), |it| it.attempts = [NewProgram, Report, Nothing, Nothing]), Supported, "beats"),
            (|s| controls(gain(s), |it| it.attempts = [Nothing; 4]), NotSupported, "never tried another program"),
            (|s| controls(gain(s), |it| it.attempts = [NewProgram, Reject, Reject, Reject]), Supported, "beats"),
            (stuck, Inconclusive, "stuck on one candidate"),
            (|s| (_, s.review) = (stuck(s), Some(Verdict::Real)), Supported, "beats"),
        ],
    );
}

#[test]
fn where_neither_side_searched_there_is_no_null() {
    fn both(study: &mut Study, attempts: [Action; 4]) {
        null(study);
        study.ability.iter_mut().chain(&mut study.branches[0]).for_each(|side| side.attempts = attempts);
    }
    check_each(
        &ALL[2..],
        &[
            (|s| both(s, [Nothing; 4]), Inconclusive, "nothing was searched"),
            (|s| both(s, [NewProgram, Invalid, Invalid, Invalid]), Inconclusive, "failed in 75%"),
            (|s| both(s, [NewProgram, Invalid, Invalid, Nothing]), NoMeaningfulEffect, "too few to rule out"),
        ],
    );
}

#[test]
fn a_test_of_frozen_improvers_that_could_show_nothing_decides_nothing() {
    fn sides(study: &mut Study) -> [&mut [Behaviour; 3]; 2] {
        [&mut study.ability, &mut study.branches[0]]
    }
    fn retuned_crashes(study: &mut Study) {
        retuned_gains(study, 0.0).retuned.as_mut().unwrap().attempts = [Invalid; 4];
        sides(study).into_iter().for_each(|sides| sides[2].attempts = [Invalid; 4]);
    }
    fn never_differ(study: &mut Study) {
        sides(null(study)).into_iter().for_each(|sides| sides[1] = sides[0].clone());
    }
    fn retuned_accepts_nothing(study: &mut Study) {
        retuned_gains(study, -3.0).retuned.as_mut().unwrap().attempts = [Reject; 4];
        sides(study).into_iter().for_each(|sides| sides[2].attempts = [Reject; 4]);
    }
    check_each(
        &ALL,
        &[
            (retuned_crashes, Inconclusive, "failed too often, or stalled"),
            (retuned_accepts_nothing, Inconclusive, "failed too often, or stalled"),
        ],
    );
    check(RevisionEffect, &[(never_differ, Inconclusive, "acted just like its parent")]);
}

#[test]
fn the_problems_must_be_unseen() {
    check_each(
        &ALL[..3],
        &[
            (|s| gain(s).exposed = HELD_OUT.into(), NotSupported, "do not count as unseen"),
            (|s| null(s).exposed = HELD_OUT[1..].into(), NotSupported, "do not count as unseen"),
            (|s| gain(s).exposed = vec!["f1"], Supported, "beats"),
        ],
    );
    check(ImprovementAbility, &[(|s| s.exposed = vec!["f1", "f4"], NotSupported, "1 of the 3 workspaces")]);
    let audit = audit(|s| gain(s).exposed = vec!["f1"]);
    assert_eq!(ALL.map(|name| audit.claims[&name].contrasts[0].shape().1), [5, 5, 2, 6]);
}

#[test]
fn every_part_that_failed_is_named_in_order() {
    let audit = audit(|study| {
        rewords_its_prompt(gain(study));
        controls(study, |control| (control.queries, control.attempts) = (5, [Invalid; 4]));
        study.exposed = HELD_OUT.into();
    });
    let claim = &audit.claims[&OverallEffect];
    let subjects: Vec<_> = claim.reasons.iter().filter_map(|reason| reason.split(' ').nth(1)).take(4).collect();
    assert_eq!((claim.status, subjects), (NotSupported, vec!["mechanism", "cost", "control", "problems"]));
}

#[test]
fn a_successor_that_may_have_been_prepared_is_disclosed() {
    let has = |setup: Setup, text: &str| audit(setup).disclosures.iter().any(|note| note.contains(text));
    let own_successor: Setup = |study| {
        study.forgery = |events| {
            let Body::Revised(revision) = events.body("recursive/3", "revised", 0) else { unreachable!() };
            revision.improver_hash = super::study::id("another");
        }
    };
    assert_eq!([has(|_| {}, "the same successor"), has(own_successor, "the same successor")], [true, false]);
    let blind: Setup = |study| study.forgery = |events| events.remove("recursive/3", "evaluated", 0);
    assert_eq!([has(|_| {}, "before any feedback"), has(blind, "In 1 of 15 lineages")], [false, true]);
}
