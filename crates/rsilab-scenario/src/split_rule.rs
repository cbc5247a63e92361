//! What `auto` means for the split and the workspaces.
//!
//! Invariant: a family's side depends on its own name alone, so an edit to the data moves no other across the wall.

use std::collections::BTreeSet;

use rsilab_record::ContentId;
use rsilab_tasks::Source;

use crate::defaults::{FAMILIES_PER_WORKSPACE, MAX_WORKSPACES, MIN_WORKSPACES};

/// Those of a published test split, or else about half.
pub fn final_families(source: &Source) -> BTreeSet<String> {
    match &source.final_families {
        Some(published) => published.iter().map(|name| source.family(name).to_owned()).collect(),
        None => source.families().into_iter().filter(|name| ContentId::of(name.as_bytes()).0[31] % 2 == 1).collect(),
    }
}

/// Names may carry an order that matters, such as that of a series of compounds.
pub fn in_order_of_dealing(families: BTreeSet<String>, source: &Source) -> Vec<String> {
    let mut order = Vec::from_iter(families);
    if !source.dataset.defaults().splits_in_order {
        order.sort_by_cached_key(|name| ContentId::of(name.as_bytes()));
    }
    order
}

/// For each workspace, the families of its query subcases and of its audit subcases.
pub fn workspaces(held_out: &[String]) -> [Vec<Vec<String>>; 2] {
    let count = Some(MAX_WORKSPACES.min(held_out.len() / FAMILIES_PER_WORKSPACE)).filter(|it| *it >= MIN_WORKSPACES);
    let count = count.unwrap_or(0);
    let edge = |workspace: usize| workspace * held_out.len() / count;
    [0, 1].map(|first| {
        let dealt = |workspace| held_out[edge(workspace)..edge(workspace + 1)].iter().skip(first).step_by(2).cloned();
        (0..count).map(|workspace| Vec::from_iter(BTreeSet::from_iter(dealt(workspace)))).collect()
    })
}
