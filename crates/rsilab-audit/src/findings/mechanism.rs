//! Improvers that never changed, revisions that never took over, and revisions that changed nothing.

use rsilab_record::ArmRole;
use rsilab_record::FindingCode::{InertRevision, UnchangedImprover, UnusedRevision};

use super::Faults;
use crate::{Generation, Probes, Record, RevisionClass};

pub fn review(record: &Record<'_>, generations: &[Generation], faults: &mut Faults) {
    let generations: Vec<&Generation> = generations.iter().filter(|generation| generation.is_recursive()).collect();
    for (chain, lineage) in record.in_role(ArmRole::Recursive) {
        if generations.is_empty() {
            faults.raise(UnchangedImprover, "The starting improver stayed in charge throughout", chain, lineage.last);
        }
        if let Some(event) = lineage.renamed {
            faults.raise(InertRevision, "A revision has the same bytes under other file names", chain, event);
        }
    }
    // Beside a recursive arm, that denials happen is the control working as designed.
    for (chain, lineage) in record.in_role(ArmRole::NoInstall).filter(|_| !record.plan.has_role(ArmRole::Recursive)) {
        if let Some(event) = lineage.denied {
            faults.raise(
                UnusedRevision,
                "A revision was selected, and this arm never lets one take over",
                chain,
                event,
            );
        }
    }
    for family in generations.chunk_by(|a, b| a.lineage == b.lineage) {
        // A lineage that keeps revising always ends on a revision with no attempt left; that alone is no fault.
        let none_acted = family.iter().all(|generation| generation.attempts == 0);
        for generation in family {
            let mut raise = |code, what| faults.raise(code, what, generation.lineage, generation.evidence[0]);
            if none_acted {
                raise(UnusedRevision, "A revision was installed, but never acted");
            }
            if !generation.unloaded.is_empty() && !generation.is_real() {
                raise(UnusedRevision, "A revision was saved in a file that nothing loads");
            }
            match (generation.rung, generation.probes) {
                _ if generation.is_real() => {}
                _ if generation.review.is_some() => raise(InertRevision, "A signed review finds a revision inert"),
                (RevisionClass::NotExamined, Probes::Differ | Probes::None) => {}
                (RevisionClass::SameAfterNormalising, _) => {
                    raise(InertRevision, "A revision changes only comments, layout, names, dead code or unused results")
                }
                (RevisionClass::OnlyConstantsChanged, _) => {
                    raise(InertRevision, "A revision changes only constants or data")
                }
                (RevisionClass::ChangedCodeNeverRan, _) if generation.attempts == 0 => {}
                (RevisionClass::ChangedCodeNeverRan, _) => raise(InertRevision, "A revision's changed code never ran"),
                (RevisionClass::ChangedLogicRan | RevisionClass::NotExamined, Probes::Equal) => {
                    raise(
                        InertRevision,
                        "A revision acted like its predecessor in every probe, which does not make them equivalent",
                    );
                }
                (RevisionClass::ChangedLogicRan, _) => raise(
                    InertRevision,
                    "No probe of a revision could tell a change of mechanism from one of cost or chance",
                ),
            }
        }
    }
}
