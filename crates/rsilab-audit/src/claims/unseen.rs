//! Which columns of a contrast are problems that nobody had met. A claim about unseen problems rests on those alone.

use rsilab_record::{AbilityPlan, Plan};

use super::claim::Objection;
use crate::contrasts::Contrast;
use crate::record::Record;
use crate::standing::{evidence_level, unexposed_families};
use crate::status::Status;

/// With one, a result is of that problem and not of problems like it.
const FEWEST: usize = 2;

pub struct Unseen {
    /// By column.
    is_unseen: Vec<bool>,
    /// What the columns are.
    pub noun: &'static str,
    /// The first reason for the study's standing.
    cause: String,
}

impl Unseen {
    fn new(record: &Record<'_>, is_unseen: Vec<bool>, noun: &'static str) -> Self {
        let (_, reasons) = evidence_level(record, false);
        Self { is_unseen, noun, cause: reasons.into_iter().next().unwrap_or_default() }
    }

    pub fn families(record: &Record<'_>) -> Self {
        let unexposed = unexposed_families(record);
        let is_unseen = record.plan.held_out.families().iter().map(|family| unexposed.contains(family)).collect();
        Self::new(record, is_unseen, "final families")
    }

    /// A workspace is unseen if all its families are, on both of its sides.
    pub fn workspaces(record: &Record<'_>, ability: &AbilityPlan) -> Self {
        let unexposed = unexposed_families(record);
        let families = &record.plan.held_out.cases;
        let is_unexposed = |case| families.get(case).is_some_and(|family| unexposed.contains(family.as_str()));
        let is_unseen = ability.workspaces.iter().map(|split| split.query.iter().chain(&split.audit).all(is_unexposed));
        Self::new(record, is_unseen.collect(), "workspaces")
    }

    pub fn count(&self) -> usize {
        self.is_unseen.iter().filter(|is_unseen| **is_unseen).count()
    }

    fn dropped(&self) -> usize {
        self.is_unseen.len() - self.count()
    }

    /// Where too few are left for a verdict, the contrast stays whole, as a description.
    pub fn restrict(&self, contrast: Contrast, plan: &Plan) -> Contrast {
        let is_cut = self.dropped() > 0 && self.count() >= FEWEST;
        is_cut.then(|| contrast.on_columns(plan, &self.is_unseen)).flatten().unwrap_or(contrast)
    }

    pub fn remark(&self) -> Option<String> {
        let (dropped, all, noun) = (self.dropped(), self.is_unseen.len(), self.noun);
        (dropped > 0 && self.count() >= FEWEST)
            .then(|| format!("Of the {all} {noun}, it leaves out {dropped} that had been exposed."))
    }

    pub fn objection(&self) -> Option<Objection> {
        let (count, all, noun) = (self.count(), self.is_unseen.len(), self.noun);
        let cause = &self.cause;
        let reason = format!(
            "The problems do not count as unseen: {count} of the {all} {noun} do, and it takes {FEWEST}. {cause}"
        );
        let step = "`rsilab run --confirm`, on final families that nobody has developed on, assessed or seen.";
        (self.dropped() > 0 && count < FEWEST).then(|| Objection::new(Status::NotSupported, reason, step))
    }
}
