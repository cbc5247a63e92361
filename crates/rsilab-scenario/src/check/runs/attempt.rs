//! One attempt of a run record, reduced to what can be compared.

use rsilab_input::document::Node;
use rsilab_record::ClaimName::{self, ActualExecution, OverallEffect, RecursiveUse};

use crate::check::Findings;
use crate::check::lenient::{affirmed, is_nothing, mentions, name, placeholders_within, required};

const RECEIPT: &[ClaimName] = &[ActualExecution];
const MECHANISM: &[ClaimName] = &[RecursiveUse, ActualExecution];

/// A name is `None` where the record lacks it or declares it unknown.
pub struct Attempt<'a> {
    pub node: &'a Node,
    pub id: Option<&'a str>,
    pub version: Option<&'a str>,
    pub parent_version: Option<&'a str>,
    pub selection_rule: Option<&'a str>,
    pub acting: Option<&'a str>,
    pub improver: Option<&'a str>,
    pub hash: Option<&'a str>,
    /// [`NO_PARENT`] where the record says that there is none.
    pub parent_improver: Option<&'a str>,
    pub later_calls: Option<&'a Node>,
    pub outputs: Option<&'a Node>,
    pub decision: Decision<'a>,
}

pub const NO_PARENT: &str = "none";

#[derive(Default)]
pub struct Decision<'a> {
    /// `None` where the record does not say.
    pub installed: Option<bool>,
    /// The parts that were installed, if the record lists them.
    pub parts: Option<Vec<&'a str>>,
    pub rolled_back: bool,
    pub rolled_back_to: Option<&'a str>,
    /// The attempt went back to an archived version.
    pub branched: bool,
}

impl<'a> Attempt<'a> {
    pub fn read(node: &'a Node, is_own: bool, findings: &mut Findings) -> Option<Self> {
        if !node.is_map() {
            findings.faults.add(
                &node.place,
                "an attempt must be an object with attempt_id, system_version and the other fields of an attempt.",
            );
            return None;
        }
        let mut field = |key: &str, blocks: &[ClaimName]| {
            let may_be_null = ["parent_improver_ref", "later_calls"].contains(&key);
            if let Some(blank) = node.get(key).filter(|value| may_be_null && value.is_blank()) {
                return Some(blank);
            }
            let path = format!("attempts.{key}");
            let value = required(node, key, &path, blocks, findings)?;
            if !is_own && key != "actual_diff_and_visible_evidence" {
                placeholders_within(value, &path, findings);
            }
            Some(value)
        };
        field("actual_diff_and_visible_evidence", MECHANISM);
        let parent = |parent: &'a Node| if is_nothing(parent) { Some(NO_PARENT) } else { name(parent) };
        Some(Self {
            node,
            id: field("attempt_id", RECEIPT).and_then(name),
            version: field("system_version", RECEIPT).and_then(name),
            parent_version: field("parent_system_version", RECEIPT).and_then(name),
            selection_rule: field("selection_rule_version", RECEIPT).and_then(name),
            acting: field("acting_improver_ref", MECHANISM).and_then(name),
            improver: field("improver_artifact_ref", MECHANISM).and_then(name),
            hash: field("improver_hash", MECHANISM).and_then(name),
            parent_improver: field("parent_improver_ref", MECHANISM).and_then(parent),
            later_calls: field("later_calls", MECHANISM),
            outputs: field("outputs_failures_and_costs", &[ActualExecution, OverallEffect]),
            decision: field("decision_and_installation", MECHANISM).map(Decision::read).unwrap_or_default(),
        })
    }

    /// Whether the program or the improver was changed. A longer history alone is no modification.
    pub fn modified_system(&self) -> bool {
        let moved = self.version.zip(self.parent_version).is_none_or(|(after, before)| after != before);
        let parts = self.decision.parts.as_ref();
        moved
            && self.decision.installed != Some(false)
            && parts.is_none_or(|parts| parts.iter().any(|part| *part != "history"))
    }
}

impl<'a> Decision<'a> {
    fn read(node: &'a Node) -> Self {
        // Only the verdict is read: a reason is free text, and may mention anything.
        let verdict = node.any_of(&["decision", "status", "result", "action"]).or(node.text().map(|_| node));
        let words = verdict.map(affirmed).unwrap_or_default();
        let denied = verdict
            .and_then(Node::text)
            .is_some_and(|text| text.to_lowercase().replace('_', " ").contains("not installed"));
        let flag = node.get("installed");
        let installed = match flag {
            _ if denied => Some(false),
            _ if mentions(&words, &["install", "accept"]) => Some(flag.is_none_or(|flag| !is_nothing(flag))),
            _ if mentions(&words, &["reject", "unchanged", "invalid", "fail", "crash", "discard", "saved"]) => {
                Some(false)
            }
            flag => flag.map(|flag| !is_nothing(flag)),
        };
        let target = node.any_of(&["rolled_back_to", "rollback", "rolled_back"]).filter(|target| !is_nothing(target));
        Self {
            installed,
            parts: flag
                .filter(|flag| flag.text().is_none())
                .map(|parts| parts.items().iter().filter_map(name).collect()),
            rolled_back: target.is_some() || mentions(&words, &["rollback", "rolled", "revert", "restor"]),
            rolled_back_to: node.get("rolled_back_to").and_then(name).filter(|_| target.is_some()),
            branched: mentions(&words, &["branch", "archive"]),
        }
    }
}
