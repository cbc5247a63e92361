//! Scores by family, over some of the cases.

use std::collections::BTreeMap;

use rsilab_record::{Partition, Plan};
use rsilab_stats::mean;

/// A family with none of the included cases is left out.
pub fn family_means(partition: &Partition, scores: &[f64], includes: impl Fn(&String) -> bool) -> Vec<f64> {
    let mut families = BTreeMap::<&String, Vec<f64>>::new();
    for ((case, family), score) in partition.cases.iter().zip(scores) {
        if includes(case) {
            families.entry(family).or_default().push(*score);
        }
    }
    families.into_values().filter_map(mean).collect()
}

/// Signed so that positive means that `ours` is better.
pub fn differences(plan: &Plan, ours: &[f64], theirs: &[f64]) -> Vec<f64> {
    ours.iter().zip(theirs).map(|(ours, theirs)| plan.task.direction.signed(ours - theirs)).collect()
}
