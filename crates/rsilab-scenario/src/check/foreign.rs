//! A scenario package from another runner: the top keys of `scenario.yaml`, with prose or any structure as values.

use std::collections::BTreeMap;

use rsilab_input::document::{Content, Node};
use rsilab_input::wording::quoted;
use rsilab_record::ClaimName::{
    self, ActualExecution, AssessmentIntegrity, ExternalTuning, ImprovementAbility, OverallEffect, RecursiveUse,
    RevisionEffect, ScientificProgress, ScientificReplay, Transfer,
};
use rsilab_record::FindingCode;

use super::dataset::RecordSet;
use super::lenient::{name, placeholders_within, required};
use super::{CheckKind, Findings};
use crate::format::{COMPARISONS, MARGIN_KEY, UNSEEN};

const MECHANISM: &[ClaimName] = &[RecursiveUse, OverallEffect, RevisionEffect];
const DEVELOPMENT: &str = "assessment.improver_development_and_selection";
const FINAL: &str = "assessment.final_partition_and_evaluator";
const QUERY: &str = "assessment.improvement_test_workspaces.permitted_development_query_subcases";
const AUDIT: &str = "assessment.improvement_test_workspaces.protected_audit_subcases";

/// The fields that every package has, and the claims that each blocks when it is unknown.
const FIELDS: &[(&str, &[ClaimName])] = &[
    ("schema_version", &[]),
    ("scenario_id", &[]),
    ("scientific_problem", &[ScientificReplay, ScientificProgress]),
    ("source_manifest", &[ScientificReplay, Transfer]),
    ("initial_workspace.system_version", &[ScientificReplay]),
    ("initial_workspace.scientific_program_ref", &[ScientificReplay, ScientificProgress]),
    ("initial_workspace.improver_artifact_ref", MECHANISM),
    ("initial_workspace.improver_hash", MECHANISM),
    ("initial_workspace.parent_improver_ref", &[]),
    ("initial_workspace.environment_reset_and_history", &[ScientificReplay]),
    ("baseline_evidence", &[ScientificProgress]),
    ("feedback_contract", &[AssessmentIntegrity, OverallEffect]),
    ("modification_contract.editable_artifacts", MECHANISM),
    ("modification_contract.immutable_checks", &[AssessmentIntegrity]),
    ("modification_contract.installation_and_call_identity", &[RecursiveUse, ActualExecution]),
    (DEVELOPMENT, UNSEEN),
    (QUERY, &[ImprovementAbility]),
    (AUDIT, &[ImprovementAbility]),
    ("assessment.improvement_test_workspaces.split_rationale", &[ImprovementAbility]),
    (FINAL, &[AssessmentIntegrity, OverallEffect, Transfer]),
    ("assessment.human_team_exposure_ledger", UNSEEN),
    (MARGIN_KEY, &[]),
    ("analysis_plan.independent_group_count_and_repetitions", COMPARISONS),
    ("analysis_plan.analysis_unit_and_uncertainty", COMPARISONS),
    ("controls_and_total_resources", &[OverallEffect, ExternalTuning]),
    ("acceptance_checks", &[ScientificReplay]),
];

pub fn check(root: &Node, kind: CheckKind, findings: &mut Findings) {
    let manifest = root.get("source_manifest").unwrap_or(root);
    let mut dataset = RecordSet::default();
    if kind == CheckKind::Scenario {
        findings.lines.push("A package for another runner: rsilab can check it, but not run it.".into());
        fields(root, "", findings);
        references(root, findings);
    } else {
        placeholders_within(root, "the data set", findings);
    }
    let records = manifest.get("records").filter(|records| records.items().iter().any(Node::is_map));
    if let Some(records) = records {
        dataset.add(records, findings);
    } else if kind == CheckKind::Dataset {
        let hint = "List them under `source_manifest.records`, or name a file under `source_manifest.pool`.";
        findings.faults.add(&manifest.place, format!("this data set has no records. {hint}"));
    }
    separation(root, manifest, findings);
    if records.is_some() {
        dataset.check_records(findings);
    }
}

fn fields(node: &Node, prefix: &str, findings: &mut Findings) {
    let mut keys: Vec<&str> =
        FIELDS.iter().filter_map(|(path, _)| path.strip_prefix(prefix)?.split('.').next()).collect();
    keys.dedup();
    for key in keys {
        let path = format!("{prefix}{key}");
        let inner = format!("{prefix}{key}.");
        let covered = || FIELDS.iter().filter(|(other, _)| *other == path || other.starts_with(&inner));
        let mut blocks: Vec<ClaimName> = covered().flat_map(|(_, blocks)| blocks.iter().copied()).collect();
        blocks.sort();
        blocks.dedup();
        if key == "parent_improver_ref" && node.get(key).is_some_and(Node::is_blank) {
            continue;
        }
        match required(node, key, &path, &blocks, findings) {
            Some(value) if covered().all(|(other, _)| *other == path) => placeholders_within(value, &path, findings),
            Some(value) => fields(value, &inner, findings),
            None => {}
        }
    }
}

/// The files are never opened, but a package that points outside itself is not self-contained.
fn references(root: &Node, findings: &mut Findings) {
    for section in ["initial_workspace", "source_manifest"].into_iter().filter_map(|key| root.get(key)) {
        section.walk(&mut |node| {
            let path = node.text().filter(|text| !text.contains(char::is_whitespace) && !text.contains("://"));
            if path.is_some_and(|path| path.starts_with('/') || path.split(['/', '\\']).any(|part| part == "..")) {
                findings.faults.add(&node.place, "this path leaves the package's folder. Give a path inside it.");
            }
        });
    }
}

/// Each name that a side lists, under the family that the manifest gives it.
fn listed<'a>(side: Option<&'a Node>, families: &BTreeMap<&'a str, &'a str>) -> BTreeMap<&'a str, &'a Node> {
    let Some(side) = side else { return BTreeMap::new() };
    let items: Vec<&Node> = match &side.content {
        Content::List(items) => items.iter().collect(),
        _ => {
            let is_list = |key: &str| ["famil", "group", "case", "record", "ids"].iter().any(|stem| key.contains(stem));
            let lists = side.entries().iter().filter(|entry| is_list(&entry.key)).map(|entry| &entry.value);
            lists.filter(|list| matches!(list.content, Content::List(_))).flat_map(Node::items).collect()
        }
    };
    let family = |item: &'a Node| {
        let own = name(item.get("family").unwrap_or(item))?;
        Some((families.get(own).copied().unwrap_or(own), item))
    };
    items.into_iter().flat_map(Node::items).filter_map(family).collect()
}

/// The family of each record or group that the manifest lists with one.
fn families(manifest: &Node) -> BTreeMap<&str, &str> {
    let mut families = BTreeMap::new();
    manifest.walk(&mut |node| {
        let own = ["id", "name", "record_id", "group", "group_id"].into_iter().filter_map(|key| name(node.get(key)?));
        if let Some(family) = node.any_of(&["family", "family_id"]).and_then(name) {
            families.extend(own.map(|own| (own, family)));
        }
    });
    for entry in manifest.get("families").map_or(&[][..], Node::entries) {
        families.extend(entry.value.items().iter().filter_map(name).map(|group| (group, entry.key.as_str())));
    }
    for entry in manifest.get("groups").map_or(&[][..], Node::entries) {
        families.extend(entry.value.get("family").and_then(name).map(|family| (entry.key.as_str(), family)));
    }
    families
}

fn separation(root: &Node, manifest: &Node, findings: &mut Findings) {
    let families = families(manifest);
    let [development, held_out, query, audit] =
        [DEVELOPMENT, FINAL, QUERY, AUDIT].map(|key| listed(root.get(key), &families));
    if development.is_empty() || held_out.is_empty() {
        findings
            .lines
            .push("The assessment does not list its two sides by name, so their separation was not checked.".into());
    }
    // Subcases of one workspace may be related; only the very same one on both sides breaks its isolation.
    let [own_query, own_audit] = [QUERY, AUDIT].map(|key| listed(root.get(key), &BTreeMap::new()));
    for (first, second, cause) in [
        (&development, &held_out, "is used for development and is also final"),
        (&development, &query, "is used for development, so the workspace is not unseen"),
        (&development, &audit, "is used for development and is also a protected audit subcase"),
        (&own_query, &own_audit, "is both a query subcase and a protected audit subcase"),
    ] {
        for (family, node) in second.iter().filter(|(family, _)| first.contains_key(*family)) {
            findings.fault(
                FindingCode::GroupLeakage,
                &node.place,
                format!("{} {cause}. Keep it on one side.", quoted(family)),
            );
        }
    }
}
