//! Related cases on the two sides of the split.
//!
//! Invariant: `init` and [`leaks`] judge relatedness by the same rule over the same groups, so a split that `init`
//! drew has no leak. A leak names groups and a cause, never an outcome.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rsilab_input::wording::quoted;
use rsilab_record::{Case, Leak};

use crate::Dataset;

/// Two cases, by id, that hold the same problem, and how that shows.
pub type Duplicate<'a> = (&'a str, &'a str, &'static str);

/// Related cases on both sides of the split: at most one leak for each pair of families.
pub fn leaks(development: &Dataset, held_out: &Dataset, derivations: &[(String, String)]) -> Vec<Leak> {
    let development_cases = by_id(development);
    let final_cases = by_id(held_out);
    let mut found: BTreeMap<(&str, &str), Leak> = BTreeMap::new();
    let mut add = |a: &str, b: &str, cause: String| {
        if let (Some(a), Some(b)) = (development_cases.get(a), final_cases.get(b)) {
            let leak = Leak { development: a.id.clone(), held_out: b.id.clone(), cause };
            found.entry((&a.family, &b.family)).or_insert(leak);
        }
    };
    let development_names = by_name(development);
    let final_names = by_name(held_out);
    let final_families: BTreeMap<&str, &str> =
        final_cases.values().rev().map(|case| (&*case.family, &*case.id)).collect();
    for case in development_cases.values() {
        if let Some(other) = final_families.get(case.family.as_str()) {
            add(&case.id, other, format!("the family {} is on both sides", quoted(&case.family)));
        }
    }
    for (a, b, cause) in (development.kind().duplicates)(&[development, held_out]) {
        add(a, b, cause.into());
        add(b, a, cause.into());
    }
    for names in components(derivations.iter().map(|(a, b)| (a.as_str(), b.as_str()))) {
        let within = |side: &BTreeMap<&str, &'_ str>| -> Vec<String> {
            names.iter().filter_map(|name| side.get(name)).map(|id| id.to_string()).collect()
        };
        let development_ids = within(&development_names);
        let final_ids = within(&final_names);
        // Each member once, not every pair: a long chain would give millions.
        let pairs =
            development_ids.iter().zip(final_ids.iter().cycle()).chain(development_ids.iter().cycle().zip(&final_ids));
        for (a, b) in pairs {
            add(a, b, "the scenario declares a derivation that links them".into());
        }
    }
    found.into_values().collect()
}

/// The sets of families that hold duplicates of each other, each in the order of names.
pub fn duplicate_families(dataset: &Dataset) -> Vec<Vec<String>> {
    let cases = by_id(dataset);
    let duplicates = (dataset.kind().duplicates)(&[dataset]);
    let links = duplicates.into_iter().map(|(a, b, _)| (&*cases[a].family, &*cases[b].family));
    let sorted = |names: Vec<&str>| names.into_iter().map(String::from).collect::<BTreeSet<_>>().into_iter().collect();
    let mut sets: Vec<Vec<String>> = components(links.filter(|(a, b)| a != b)).into_iter().map(sorted).collect();
    sets.sort();
    sets
}

/// The sets of names that links connect, each in the order of first mention.
pub fn components<'a>(links: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<Vec<&'a str>> {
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
