//! What every claim is decided from, and the questions that several claims ask of it.

use super::claim::Claim;
use crate::curve::Curves;
use crate::finding_log::FindingLog;
use crate::generations::Generation;
use crate::record::Record;
use crate::standing::NO_FINAL_FAMILIES;
use crate::status::Status;

pub struct ClaimContext<'a> {
    pub record: &'a Record<'a>,
    pub curves: &'a Curves<'a>,
    pub generations: &'a [Generation],
    pub findings: &'a FindingLog,
}

impl ClaimContext<'_> {
    pub fn recursive_generations(&self) -> impl Iterator<Item = &Generation> {
        self.generations.iter().filter(|generation| generation.is_recursive())
    }

    pub fn has_real_review(&self) -> bool {
        self.recursive_generations().any(Generation::is_reviewed_as_real)
    }

    /// Those of one lineage of the recursive arm, from generation 1.
    pub fn generations_of(&self, lineage: u32) -> &[Generation] {
        let Some(chain) = self.record.recursive_chain(lineage) else { return &[] };
        let order = |chain| self.record.plan.chain_order(chain);
        let from = &self.generations[self.generations.partition_point(|found| order(found.lineage) < order(chain))..];
        &from[..from.partition_point(|found| found.lineage == chain)]
    }

    /// The verdict on a claim about the final families, for as long as it cannot be tested.
    pub fn unassessed(&self) -> Option<Claim> {
        if self.record.plan.held_out.cases.is_empty() {
            Some(
                Claim::new(Status::NotTested, NO_FINAL_FAMILIES)
                    .settled_by("Data with at least four unrelated families."),
            )
        } else if self.record.phases.assessed.is_none() {
            Some(
                Claim::new(Status::NotTested, "The final families have not been assessed.")
                    .settled_by("`rsilab assess`."),
            )
        } else {
            None
        }
    }
}
