//! Leaks between development and final families, and fingerprints of data that has been used before.
//!
//! Invariant: `init` and [`leaks`] judge relatedness by the same rule over the same groups, so a split that `init`
//! drew has no leak. A leak names groups and a cause, never an outcome.

mod copies;
mod evaluators;
mod fingerprint;
mod neighbours;
mod order;
mod questions;
mod spacing;
mod start;
mod values;

use std::collections::{BTreeMap, BTreeSet};

pub use fingerprint::{VERSION as FINGERPRINT_VERSION, fingerprints, is_same_data};
use indexmap::IndexSet;
pub(crate) use questions::normal_question;
use rsilab_input::wording::quoted;
use rsilab_record::{Case, Dataset, Leak};
pub use start::leaks_in_start;

/// Two cases, by id, that hold the same material, and how that shows.
type Duplicate<'a> = (&'a str, &'a str, &'static str);

/// Related material on both sides of the split: at most one leak for each pair of families.
pub fn leaks(development: &Dataset, held_out: &Dataset, derivations: &[(String, String)]) -> Vec<Leak> {
    let near = by_id(development);
    let far = by_id(held_out);
    let mut found: BTreeMap<(&str, &str), Leak> = BTreeMap::new();
    let mut add = |a: &str, b: &str, cause: String| {
        if let (Some(a), Some(b)) = (near.get(a), far.get(b)) {
            let leak = Leak { development: a.id.clone(), held_out: b.id.clone(), cause };
            found.entry((&a.family, &b.family)).or_insert(leak);
        }
    };
    let near_names = by_name(development);
    let far_names = by_name(held_out);
    let far_families: BTreeMap<&str, &str> = far.values().rev().map(|case| (&*case.family, &*case.id)).collect();
    for case in near.values() {
        if let Some(other) = far_families.get(case.family.as_str()) {
            add(&case.id, other, format!("the family {} is on both sides", quoted(&case.family)));
        }
    }
    for (a, b, cause) in duplicates(&[development, held_out]) {
        add(a, b, cause.into());
        add(b, a, cause.into());
    }
    for names in components(derivations.iter().map(|(a, b)| (a.as_str(), b.as_str()))) {
        let within = |side: &BTreeMap<&str, &'_ str>| -> Vec<String> {
            names.iter().filter_map(|name| side.get(name)).map(|id| id.to_string()).collect()
        };
        let here = within(&near_names);
        let there = within(&far_names);
        // Each member once, not every pair: a long chain would give millions.
        let pairs = here.iter().zip(there.iter().cycle()).chain(here.iter().cycle().zip(&there));
        for (a, b) in pairs {
            add(a, b, "the scenario declares a derivation that links them".into());
        }
    }
    found.into_values().collect()
}

/// The sets of families that hold duplicates of each other, each in the order of names.
pub(crate) fn duplicate_families(dataset: &Dataset) -> Vec<Vec<String>> {
    let cases = by_id(dataset);
    let links = duplicates(&[dataset]).into_iter().map(|(a, b, _)| (&*cases[a].family, &*cases[b].family));
    let sorted = |names: Vec<&str>| names.into_iter().map(String::from).collect::<BTreeSet<_>>().into_iter().collect();
    let mut sets: Vec<Vec<String>> = components(links.filter(|(a, b)| a != b)).into_iter().map(sorted).collect();
    sets.sort();
    sets
}

fn duplicates<'a>(datasets: &[&'a Dataset]) -> Vec<Duplicate<'a>> {
    [questions::repeated(datasets), copies::copies(datasets)].concat()
}

/// The sets of names that links connect, each in the order of first mention.
pub(crate) fn components<'a>(links: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<Vec<&'a str>> {
    fn root(parents: &mut [usize], mut index: usize) -> usize {
        while parents[index] != index {
            parents[index] = parents[parents[index]];
            index = parents[index];
        }
        index
    }
    let mut names = IndexSet::new();
    let mut parents = Vec::new();
    for link in links {
        let [a, b] = [link.0, link.1].map(|name| names.insert_full(name).0);
        parents.extend(parents.len()..names.len());
        let a = root(&mut parents, a);
        let b = root(&mut parents, b);
        parents[a.max(b)] = a.min(b);
    }
    let mut sets: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    for (index, name) in names.into_iter().enumerate() {
        sets.entry(root(&mut parents, index)).or_default().push(name);
    }
    sets.into_values().collect()
}

fn by_id(dataset: &Dataset) -> BTreeMap<&str, &Case> {
    dataset.cases().into_iter().map(|case| (case.id.as_str(), case)).collect()
}

/// A case's id for each name that a derivation may use: a group's or a family's.
fn by_name(dataset: &Dataset) -> BTreeMap<&str, &str> {
    let cases = dataset.cases();
    let families = cases.iter().rev().map(|case| (case.family.as_str(), case.id.as_str()));
    families.chain(cases.iter().map(|case| (case.id.as_str(), case.id.as_str()))).collect()
}
