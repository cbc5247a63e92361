//! What the ledger's entries leave of a study's standing, and of its final families.

use std::collections::BTreeSet;

use rsilab_record::EvidenceLevel;

use crate::record::Record;

pub const NO_FINAL_FAMILIES: &str = "No family was held out, so every score is on material that the system has seen. \
    It can be developed on, but cannot show progress on, or transfer to, unseen problems.";

/// With the reasons for it.
pub fn evidence_level(record: &Record<'_>, is_damaged: bool) -> (EvidenceLevel, Vec<String>) {
    let (level, reason) = match &record.phases.opened {
        None if record.plan.held_out.cases.is_empty() => (EvidenceLevel::Development, NO_FINAL_FAMILIES),
        None => (EvidenceLevel::Development, "The final families have not been opened."),
        Some(_) if is_damaged => (EvidenceLevel::Exploratory, "The record is damaged, so it can confirm nothing."),
        Some(opened) if opened.standing == EvidenceLevel::Confirmatory => (
            EvidenceLevel::Confirmatory,
            "The ledger shows no exposure to these final families before these lineages were assessed.",
        ),
        Some(opened) => return (opened.standing, opened.reasons.clone()),
    };
    (level, vec![reason.to_owned()])
}

/// The final families that nobody had met. There are none before they are opened.
pub fn unexposed_families<'a>(record: &'a Record<'_>) -> BTreeSet<&'a str> {
    record.phases.opened.iter().flat_map(|opened| &opened.unexposed).map(String::as_str).collect()
}
