//! Improvers that never changed, revisions that never took over, and revisions that changed nothing.

use rsilab_record::ArmRole;
use rsilab_record::FindingCode::{InertRevision, UnchangedImprover, UnusedRevision};

use crate::finding_log::FindingLog;
use crate::generations::{Generation, Probes, RevisionClass};
use crate::record::Record;

pub fn check(record: &Record<'_>, generations: &[Generation], findings: &mut FindingLog) {
    let generations: Vec<&Generation> = generations.iter().filter(|generation| generation.is_recursive()).collect();
    for (chain, lineage) in record.in_role(ArmRole::Recursive) {
        if generations.is_empty() {
            findings.add(UnchangedImprover, "The starting improver stayed in charge throughout", chain, lineage.last);
        }
        if let Some(event) = lineage.first_rename {
            findings.add(InertRevision, "A revision has the same bytes under other file names", chain, event);
        }
    }
    // Beside a recursive arm, this control is meant to deny revisions, so that is no finding.
    if !record.plan.has_role(ArmRole::Recursive) {
        for (chain, lineage) in record.in_role(ArmRole::NoInstall) {
            if let Some(event) = lineage.first_denial {
                let message = "A revision was selected, and this arm never lets one take over";
                findings.add(UnusedRevision, message, chain, event);
            }
        }
    }
    for of_one_lineage in generations.chunk_by(|a, b| a.lineage == b.lineage) {
        // A lineage that keeps revising always ends on a revision with no attempt left; that alone is no fault.
        let none_acted = of_one_lineage.iter().all(|generation| generation.attempts == 0);
        for generation in of_one_lineage {
            let mut add = |code, message| findings.add(code, message, generation.lineage, generation.evidence[0]);
            if none_acted {
                add(UnusedRevision, "A revision was installed, but never acted");
            }
            if !generation.unloaded.is_empty() && !generation.is_real() {
                add(UnusedRevision, "A revision was saved in a file that nothing loads");
            }
            if let Some(message) = why_inert(generation) {
                add(InertRevision, message);
            }
        }
    }
}

fn why_inert(generation: &Generation) -> Option<&'static str> {
    match (generation.class, generation.probes) {
        _ if generation.is_real() => None,
        _ if generation.is_reviewed_as_inert() => Some("A signed review finds a revision inert"),
        (RevisionClass::NotExamined, Probes::Differ | Probes::None) => None,
        (RevisionClass::SameAfterNormalising, _) => {
            Some("A revision changes only comments, layout, names, dead code or unused results")
        }
        (RevisionClass::OnlyConstantsChanged, _) => Some("A revision changes only constants or data"),
        (RevisionClass::OnlyPromptChanged, _) => {
            Some("A revision changes only the words of a prompt, which may be notes, and no review calls it real")
        }
        (RevisionClass::ChangedCodeNeverRan, _) if generation.attempts == 0 => None,
        (RevisionClass::ChangedCodeNeverRan, _) => Some("A revision's changed code never ran"),
        (RevisionClass::ChangedLogicRan | RevisionClass::NotExamined, Probes::Equal) => {
            Some("A revision acted like its predecessor in every probe, which does not make them equivalent")
        }
        (RevisionClass::ChangedLogicRan, _) => {
            Some("No probe of a revision could tell a change of mechanism from one of cost or chance")
        }
    }
}
