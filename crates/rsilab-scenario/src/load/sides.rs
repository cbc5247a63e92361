//! Resolves the names in a scenario (the split, the workspaces, the derivations) against its data.

use std::collections::{BTreeMap, BTreeSet};

use rsilab_input::Error;
use rsilab_input::document::Node;
use rsilab_input::wording::{count, quoted, some_of, suggestion};
use rsilab_record::{AbilitySplit, FindingCode};
use rsilab_tasks::{Dataset, Source};

use crate::format::{Assessment, SourceManifest, Workspaces};
use crate::split_rule;

const DEVELOPMENT: &str = "assessment.improver_development_and_selection.families";
const FINAL: &str = "assessment.final_partition_and_evaluator.families";
const QUERY: &str = "assessment.improvement_test_workspaces.permitted_development_query_subcases";
const AUDIT: &str = "assessment.improvement_test_workspaces.protected_audit_subcases";

pub struct Sides {
    pub development: Dataset,
    pub held_out: Dataset,
    pub workspaces: Vec<AbilitySplit>,
    /// Where the final families are listed.
    pub place: String,
}

impl Sides {
    /// A family on both lists is no fault here: it loads, and the study records it as a leak.
    pub fn read(root: &Node, source: &Source, assessment: &Assessment, faults: &mut Error) -> Self {
        let families = source.families();
        let mut resolve = |names: &[String], key: &str| -> BTreeSet<String> {
            for name in names.iter().filter(|name| !families.contains(source.family(name))).take(20) {
                let hint = suggestion(name, families.iter().map(String::as_str));
                let cause = format!("the data has no family {}. Correct the name or remove it.{hint}", quoted(name));
                faults.add(place_of_name(root, key, name), cause);
            }
            names.iter().map(|name| source.family(name).to_owned()).collect()
        };
        let development = assessment.improver_development_and_selection.families.as_ref();
        let development = development.map(|names| resolve(names, DEVELOPMENT));
        let held_out = assessment.final_partition_and_evaluator.families.as_ref().map(|names| resolve(names, FINAL));
        let rest = |side: &BTreeSet<String>| families.difference(side).cloned().collect();
        let held_out =
            held_out.or(development.as_ref().map(rest)).unwrap_or_else(|| split_rule::final_families(source));
        let development = development.unwrap_or_else(|| rest(&held_out));
        let unlisted: Vec<_> =
            families.iter().filter(|name| !development.contains(*name) && !held_out.contains(*name)).collect();
        if !unlisted.is_empty() {
            let number = count(unlisted.len(), "family");
            let names = some_of(unlisted, 10);
            let hint = "Add each to the development families or to the final families.";
            faults.add(root.place_of(DEVELOPMENT), format!("the data has {number} on neither list: {names}. {hint}"));
        }
        if development.is_empty() {
            faults.add(root.place_of(DEVELOPMENT), "there is no development family. List at least one.");
        }
        let development = source.side(&development);
        let held_out = source.side(&held_out);
        let workspaces = workspaces(root, source, &held_out, &assessment.improvement_test_workspaces, faults);
        Self { development, held_out, workspaces, place: root.place_of(FINAL) }
    }
}

fn workspaces(
    root: &Node,
    source: &Source,
    held_out: &Dataset,
    plan: &Workspaces,
    faults: &mut Error,
) -> Vec<AbilitySplit> {
    let families = held_out.cases().into_iter().map(|case| case.family.clone()).collect();
    let [dealt_query, dealt_audit] = split_rule::workspaces(&split_rule::in_order_of_dealing(families, source));
    let query = plan.permitted_development_query_subcases.as_ref().unwrap_or(&dealt_query);
    let audit = plan.protected_audit_subcases.as_ref().unwrap_or(&dealt_audit);
    if query.len() != audit.len() || query.iter().chain(audit).any(Vec::is_empty) {
        let cause = "each workspace needs one list of query families and one of audit families, neither empty";
        faults.add(root.place_of(AUDIT), format!("{cause}. Make the two lists match."));
    }
    let mut cases: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for case in held_out.cases() {
        cases.entry(&case.family).or_default().push(&case.id);
    }
    let mut used = BTreeSet::new();
    let mut reported = 0;
    let mut resolve = |names: &[String], key: &str| -> Vec<String> {
        let mut ids = Vec::new();
        for name in names {
            let family = source.family(name);
            let (code, cause) = match cases.get(family) {
                Some(own) if used.insert(family.to_owned()) => {
                    ids.extend(own.iter().map(|id| id.to_string()));
                    continue;
                }
                Some(_) => (FindingCode::GroupLeakage, "is in the workspaces twice. Keep it in one place."),
                None if source.dataset.cases().iter().any(|case| case.family == family) => {
                    (FindingCode::GroupLeakage, "is not a final family, so it is not unseen. Remove it here.")
                }
                None => (FindingCode::InvalidFormat, "is not a family of the data. Correct the name or remove it."),
            };
            faults.add_coded(code, place_of_name(root, key, name), format!("{} {cause}", quoted(name)));
            reported += 1;
            if reported >= rsilab_input::bounds::LISTED_FAULTS {
                break;
            }
        }
        ids.sort();
        ids
    };
    let workspace = |(query, audit): (&Vec<_>, &Vec<_>)| AbilitySplit {
        query: resolve(query, QUERY),
        audit: resolve(audit, AUDIT),
    };
    query.iter().zip(audit).map(workspace).collect()
}

/// The declared pairs. One name of each must be in the data; the other may be an outside source that several share.
pub fn derivations(
    root: &Node,
    source: &Source,
    manifest: &SourceManifest,
    faults: &mut Error,
) -> Vec<(String, String)> {
    const KEY: &str = "source_manifest.derivations";
    let cases = source.dataset.cases();
    let known: BTreeSet<&str> = cases.iter().flat_map(|case| [case.id.as_str(), &case.family]).collect();
    let resolve = |name: &String| if known.contains(name.as_str()) { name.clone() } else { source.family(name).into() };
    let mut pairs = BTreeSet::new();
    for pair in &manifest.derivations {
        match &pair[..] {
            [derived, origin] => {
                pairs.insert((resolve(derived), resolve(origin)));
            }
            _ => faults.add(root.place_of(KEY), "each derivation is a pair. Write [[derived, source], ...]."),
        }
    }
    let mut mentions: BTreeMap<&str, usize> = BTreeMap::new();
    for name in pairs.iter().flat_map(|(a, b)| [a, b]) {
        *mentions.entry(name).or_default() += 1;
    }
    // A name that is not in the data and links nothing is a typing error that would hide a leak.
    for (name, _) in mentions.into_iter().filter(|(name, times)| *times == 1 && !known.contains(name)).take(20) {
        let hint = suggestion(name, known.iter().copied());
        let cause = format!("the data has no group or family {}. Correct the name or remove it.{hint}", quoted(name));
        faults.add(place_of_name(root, KEY, name), cause);
    }
    pairs.into_iter().collect()
}

fn place_of_name(root: &Node, key: &str, name: &str) -> String {
    let mut found = None;
    root.get(key).unwrap_or(root).walk(&mut |node| found = (node.text() == Some(name)).then_some(node).or(found));
    found.map_or_else(|| root.place_of(key), |node| node.place.to_string())
}

pub fn split_sentence(development: usize, held_out: usize) -> String {
    format!("{}: {development} for development and {held_out} final.", count(development + held_out, "family"))
}

/// Why the scenario can give no verdict on unseen problems, if it cannot.
pub fn verdict_limit(source: &Source, final_families: usize) -> Option<String> {
    let cause = match final_families {
        0 if let Some(cause) = source.why_one_case => cause,
        0 if source.families().len() == 1 => "All groups are in one family, so nothing unrelated can be held back",
        0 => "There are no final families",
        1 => "There is only one final family, and a verdict needs two",
        _ => return None,
    };
    Some(format!(
        "{cause}: a system can be developed here, but this cannot support a claim of transfer, of progress or of an \
         overall effect."
    ))
}
