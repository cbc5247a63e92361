//! Curves, and what the claims make of them. An attempt is a quarter of the budget, and costs 10 queries.

use rsilab_record::{ArmRole, ArmSpec, ClaimName, Direction, Resource, Task};

use super::claims::check;
use super::events::audit;
use super::study::Action::{Invalid, NewImprover, NewProgram};
use super::study::{Setup, Study};
use crate::LevellingKind::{self, LevelledOff, LittleGained};
use crate::Status::{Inconclusive, NoMeaningfulEffect, Supported};
use crate::{Audit, Curve};

/// Gives an arm these gains over the start, after each quarter.
fn gains(study: &mut Study, role: &str, [first, second, third, last]: [f64; 4]) {
    study.plan.checkpoints = 4;
    let arm = study.arm(role);
    (arm.checkpoints, arm.gain) = (Some([first, second, third]), last);
    arm.attempts = arm.attempts.map(|action| if matches!(action, NewImprover(_)) { action } else { NewProgram });
}

/// The recursive arm does as `frozen` does, and no other runs.
fn alike(study: &mut Study, both: [f64; 4]) {
    study.set_arms("recursive frozen");
    ["recursive", "frozen"].into_iter().for_each(|role| gains(study, role, both));
}

fn flat(study: &mut Study) {
    alike(study, [5.0, 5.2, 5.25, 5.3]);
}

fn curve<'a>(audit: &'a Audit, arm: &str) -> Option<&'a Curve> {
    audit.arms[&arm.parse::<rsilab_record::ArmName>().unwrap()].curve.as_ref()
}

/// The quarter, the spending and the rounded mean of each point of `frozen`.
fn points(setup: Setup) -> Vec<(u32, f64, f64)> {
    let audit = audit(setup);
    let points = curve(&audit, "frozen").into_iter().flat_map(|curve| &curve.points);
    points.map(|point| (point.quarter, point.spent, (100.0 * point.mean).round() / 100.0)).collect()
}

#[test]
fn a_curve_holds_what_was_scored_and_nothing_else() {
    let whole = [(0, 0.0, 50.0), (1, 10.0, 55.0), (2, 20.0, 55.2), (3, 30.0, 55.25), (4, 40.0, 55.3)];
    assert_eq!(points(flat), whole);
    let minimised: Setup = |study| {
        flat(study);
        study.plan.task.direction = Direction::Minimize;
    };
    assert_eq!(points(minimised), whole);
    // Its program changed in the first attempt, and was scored only at the end.
    assert_eq!(points(|study| study.plan.checkpoints = 4), [(0, 0.0, 50.0), (4, 40.0, 53.0)]);
    assert_eq!(points(Study::withhold_scores), []);
    let unfinished: Setup = |study| {
        flat(study);
        study.forgery = |events| events.remove("frozen/3", "ended", 0);
    };
    assert_eq!(curve(&audit(unfinished), "frozen").unwrap().lineages, 14);
    assert!(audit(unfinished).levelling.is_none());
}

#[test]
fn a_curve_is_in_tokens_where_a_model_was_called_and_hides_the_rank_of_a_failure() {
    let audit = audit(|study| {
        study.set_models(None);
        study.recursive().model = Some("small");
        study.plan.task.failure_score = Task::UNSCALED_FAILURE;
        study.arm("frozen").fails = true;
    });
    let [ours, theirs] = ["recursive", "frozen"].map(|arm| curve(&audit, arm).unwrap());
    assert_eq!((ours.resource, ours.points[1].spent, theirs.points[1].spent), (Resource::Tokens, 400.0, 0.0));
    assert!(theirs.points[1].low > -100.0);
}

#[test]
fn only_a_control_that_gained_and_then_stopped_has_levelled_off() {
    let cases: [(&str, Setup, Option<LevellingKind>); 11] = [
        ("flat", flat, Some(LevelledOff)),
        ("rising", |study| alike(study, [3.0, 5.0, 6.0, 6.5]), None),
        ("speeding up", |study| alike(study, [1.0, 1.2, 1.5, 2.0]), None),
        ("slow", |study| alike(study, [0.05, 0.1, 0.2, 0.3]), Some(LittleGained)),
        ("falling", |study| alike(study, [5.0, 5.0, 4.0, 3.0]), None),
        (
            "overtaken",
            |study| {
                flat(study);
                gains(study, "recursive", [5.0, 6.0, 6.2, 6.4]);
            },
            None,
        ),
        (
            "within chance of the margin",
            |study| {
                alike(study, [3.0, 5.0, 5.5, 5.8]);
                study.arm("frozen").spread = 1.0;
            },
            None,
        ),
        (
            "no margin",
            |study| {
                flat(study);
                study.plan.analysis.margin = None;
            },
            None,
        ),
        (
            "too few lineages to meet a rare jump",
            |study| {
                flat(study);
                study.plan.lineages = 13;
            },
            None,
        ),
        (
            "broken halfway",
            |study| {
                alike(study, [5.0; 4]);
                study.arm("frozen").attempts[2..].fill(Invalid);
            },
            None,
        ),
        (
            "worse at each step, since lower is better",
            |study| {
                alike(study, [3.0, 5.0, 6.0, 6.5]);
                study.plan.task.direction = Direction::Minimize;
            },
            Some(LittleGained),
        ),
    ];
    for (name, setup, expected) in cases {
        assert_eq!(audit(setup).levelling.map(|levelling| levelling.kind), expected, "{name}");
    }
}

#[test]
fn a_null_says_first_that_there_was_no_room() {
    let noisy: Setup = |study| {
        flat(study);
        study.recursive().spread = 5.0;
    };
    let compared: Setup = |study| {
        flat(study);
        study.plan.compared = study.plan.arms.iter().map(|arm| arm.name).collect();
    };
    let tuned: Setup = |study| {
        flat(study);
        study.set_arms("recursive external-tuning");
        gains(study, "external-tuning", [5.0, 5.2, 5.25, 5.3]);
    };
    let levelled =
        "from 20 to 40 queries, the development score of frozen gained 0.10 for a doubling, and the margin is 1.";
    check(
        ClaimName::OverallEffect,
        &[
            (flat, NoMeaningfulEffect, levelled),
            (noisy, Inconclusive, levelled),
            (|study| alike(study, [0.05, 0.1, 0.2, 0.3]), NoMeaningfulEffect, "frozen gained 0.30 in all"),
        ],
    );
    check(ClaimName::Comparison, &[(compared, NoMeaningfulEffect, levelled)]);
    check(ClaimName::ExternalTuning, &[(tuned, NoMeaningfulEffect, "of external-tuning gained 0.10")]);
    let step = audit(noisy).claims[&ClaimName::OverallEffect].would_settle.clone();
    assert!(step.unwrap().starts_with("Try a smaller budget"));
}

#[test]
fn a_gain_is_stated_as_budget() {
    fn against(study: &mut Study, frozen: [f64; 4]) {
        gains(study, "recursive", [4.0, 7.0, 9.0, 10.0]);
        gains(study, "frozen", frozen);
    }
    check(
        ClaimName::OverallEffect,
        &[
            (|study| against(study, [1.0, 3.0, 4.0, 6.0]), Supported, "by 20 queries, where frozen spent 40"),
            (|study| against(study, [1.0, 3.0, 4.0, 6.0]), Supported, "frozen would need 1.7 to 2.5 times"),
            (|study| against(study, [2.0, 2.9, 3.0, 3.0]), Supported, "by 10 queries"),
            (|study| against(study, [2.0, 2.9, 3.0, 3.0]), Supported, "at least 36 times"),
            (|study| against(study, [2.0, 2.99, 3.0, 3.0]), Supported, "more than 100 times"),
            (|study| against(study, [3.0, 3.1, 3.0, 3.0]), Supported, "no budget in sight"),
        ],
    );
}

#[test]
fn a_gain_names_the_searches_of_the_scenario_that_ran_beside_it() {
    let setup: Setup = |study| {
        let (name, description) = ("tuned".parse().unwrap(), "a tuned search".to_owned());
        study.plan.arms.push(ArmSpec { name, role: ArmRole::Other, description, ..study.plan.arms[1].clone() });
        gains(study, "other", [9.0, 10.0, 10.5, 10.8]);
    };
    let beside = "Beside it ran tuned (a tuned search): recursive against tuned is -0.80 (";
    check(ClaimName::OverallEffect, &[(setup, Supported, beside)]);
}
