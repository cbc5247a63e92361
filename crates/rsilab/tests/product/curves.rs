//! A problem that has levelled off, from the planner to the null. The audit's own tests have the rules.

use crate::assert_has;
use crate::lab::{Lab, list, number};
use crate::recipes::{check, with_qualities, without_ability_test};

const LEVELLED: &str = "The problem has levelled off";

/// Every recipe but the first is better by `gain`, so a search has it all after an attempt or two.
fn easy(gain: f64) -> Lab {
    let qualities = [&[-gain][..], &[0.0; 19]].concat();
    without_ability_test(with_qualities(&qualities, &[("TRIES = 1", "TRIES = 3")]))
}

#[test]
fn the_planner_tells_a_problem_that_levelled_off_from_one_that_gave_nothing() {
    let checked = easy(20.0).json("check scenario");
    assert_has!(checked["lines"], LEVELLED);
    assert_has!(checked["lines"], "That goes by a pilot of 8 attempts");
    assert!(number(&checked["planning"]["levelling"]["total_gain"]) > 19.0);
    assert_eq!(list(&checked["planning"]["curve"]["points"]).len(), 5);
    assert_eq!(easy(0.0).json("check scenario")["planning"]["levelling"]["kind"], "little_gained");
}

#[test]
fn a_run_warns_of_it_and_the_null_carries_the_reason() {
    let lab = easy(20.0);
    assert_has!(lab.text("run scenario --out study --arms recursive,frozen --lineages 14 --attempts 4"), LEVELLED);
    check(&lab.json("assess study"), "overall_effect", "no_meaningful_effect", LEVELLED);
}
