//! What the ledger's entries leave of a study's standing, and of its final families.

use std::collections::BTreeSet;

use rsilab_record::{EvidenceLevel, Exposure, ExposureKind};

use crate::record::Record;

pub const NO_FINAL_FAMILIES: &str = "No family was held out, so every score is on material that the system has seen. \
    It can be developed on, but cannot show progress on, or transfer to, unseen problems.";
const UNEXPOSED: &str = "The ledger shows no exposure to these final families before these lineages were assessed.";

/// With the reasons for it.
pub fn evidence_level(record: &Record<'_>, is_damaged: bool) -> (EvidenceLevel, Vec<String>) {
    let (level, reason) = match &record.phases.opened {
        None if record.plan.held_out.cases.is_empty() => (EvidenceLevel::Development, NO_FINAL_FAMILIES),
        None => (EvidenceLevel::Development, "The final families have not been opened."),
        Some(_) if is_damaged => (EvidenceLevel::Exploratory, "The record is damaged, so it can confirm nothing."),
        Some(opened) => {
            let at_end = record.phases.doubts_at_end.iter().filter(|reason| !opened.reasons.contains(reason));
            let admitted = late_exposures(record).map(|entry| late_reason(entry, record));
            let reasons: Vec<String> = opened.reasons.iter().chain(at_end).cloned().chain(admitted).collect();
            if opened.standing != EvidenceLevel::Confirmatory || !reasons.is_empty() {
                return (EvidenceLevel::Exploratory, reasons);
            }
            (EvidenceLevel::Confirmatory, UNEXPOSED)
        }
    };
    (level, vec![reason.to_owned()])
}

/// The final families that nobody had met. There are none before they are opened, and none for a run that may have
/// been picked from several.
pub fn unexposed_families<'a>(record: &'a Record<'_>) -> BTreeSet<&'a str> {
    let admitted: BTreeSet<&String> = late_exposures(record).flat_map(|entry| &entry.families).collect();
    let opened = record.phases.opened.iter().filter(|_| record.phases.doubts_at_end.is_empty());
    opened
        .flat_map(|opened| &opened.unexposed)
        .filter(|family| !admitted.contains(family))
        .map(String::as_str)
        .collect()
}

/// Whether another copy or run of these lineages was assessed first, so that their results were known all along.
pub fn is_second_assessment(record: &Record<'_>) -> bool {
    let Some(frozen) = record.phases.frozen else { return false };
    let mut assessments = record.exposures.iter().filter(|entry| entry.is_assessment_of(frozen.lineages));
    let Some(own) = assessments.next_back() else { return false };
    assessments.any(|other| other.commands.last().is_none_or(|command| !own.commands.contains(command)))
}

/// Whether the ledger named the plan as the confirming one before it ran.
pub fn is_confirming(record: &Record<'_>) -> bool {
    record.exposures.iter().any(|entry| entry.kind == ExposureKind::Confirming && entry.study == Some(record.plan_id))
}

/// What was admitted after the assessment, and may have happened before it.
fn late_exposures<'a>(record: &'a Record<'_>) -> impl Iterator<Item = &'a Exposure> {
    record.admissions.iter().filter(|admission| !admission.is_after_results).map(|admission| &admission.entry)
}

fn late_reason(entry: &Exposure, record: &Record<'_>) -> String {
    let (count, total) = (entry.families.len(), record.plan.held_out.families().len());
    let (how, origin) = (entry.kind.in_words(), entry.origin());
    format!("{count} of the {total} final families {how}, as was admitted after the assessment ({origin}).")
}
