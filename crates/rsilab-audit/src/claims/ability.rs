//! The claim that the last improver is better at improving than the first, both frozen, on unseen workspaces.

use rsilab_record::{ArmRole, Chain, Change, Side};

use super::claim::Claim;
use super::context::ClaimContext;
use super::experiment::{Design, Experiment};
use super::gate::Gate;
use super::retuned::LogicTest;
use super::short_test::too_short;
use super::unseen::Unseen;
use crate::generations::{Generation, LateReviews, Mechanism};
use crate::status::Status;

impl ClaimContext<'_> {
    fn ability_test(&self) -> Option<Experiment<'_>> {
        let record = self.record;
        let ability = record.plan.ability.as_ref().filter(|_| record.plan.has_role(ArmRole::Recursive))?;
        let design = Design::Ability { workspaces: ability.workspaces.len() as u32 };
        Some(Experiment { record, design, unseen: Some(Unseen::workspaces(record, ability)) })
    }

    pub(super) fn ability_follow_ups(&self) -> Vec<Chain> {
        let Some(test) = self.ability_test().filter(Experiment::has_gain) else { return Vec::new() };
        LogicTest::new(&test, |lineage| self.ancestors(lineage)).chains()
    }

    pub(super) fn improvement_ability(&self) -> Claim {
        let plan = self.record.plan;
        let Some((test, ability)) = self.ability_test().zip(plan.ability.as_ref()) else {
            let step = "A recursive arm, and `improvement_test_workspaces` with at least four final families.";
            return Claim::new(Status::NotTested, "The plan has no ability test.").settled_by(step);
        };
        if let Some(untested) = self.unassessed() {
            return untested;
        }
        let Some(contrast) = test.contrast(Side::New, Side::Old) else {
            return Claim::new(Status::NotTested, "The ability test has no results.");
        };
        let mut claim = Claim::from_contrast(&contrast, "workspaces", plan);
        claim.reasons.extend(test.unseen.as_ref().and_then(Unseen::remark));
        if claim.status == Status::NoMeaningfulEffect {
            claim.reasons[0] += &format!(" Each improver had up to {} attempts.", ability.budget.attempts);
        }
        let arms = self.record.name_in_role(ArmRole::Recursive).zip(self.record.name_in_role(ArmRole::Frozen));
        let overall = arms.and_then(|(recursive, frozen)| self.contrast(recursive, Some(frozen)));
        if let Some(overall) = &overall {
            claim = self.allowing_for_rare_families(claim, overall);
        }
        let logic = LogicTest::new(&test, |lineage| self.ancestors(lineage));
        let (claim, objection) = logic.apply(claim);
        let revisions = Vec::from_iter((0..plan.lineages).map(|lineage| self.ancestors(lineage)));
        let gate = Gate {
            experiment: &test,
            mechanisms: &|late| (0..plan.lineages).map(|lineage| self.last_mechanism(lineage, late)).collect(),
            is_reviewed: self.has_real_review(),
            mechanism_objection: objection.or_else(|| too_short(&test, claim.status, &revisions, overall.as_ref())),
            control_objection: None,
        };
        gate.apply(claim).with_contrasts(vec![contrast])
    }

    /// A lineage's last generation, its parent and so on.
    fn ancestors(&self, lineage: u32) -> Vec<&Generation> {
        let ancestry = self.record.recursive_lineage(lineage).into_iter().flat_map(|lineage| lineage.ancestry());
        ancestry.filter_map(|ancestor| self.generations_of(lineage).get(ancestor as usize - 1)).collect()
    }

    /// Of a lineage's last improver against its first: a change of logic that was later undone is none.
    fn last_mechanism(&self, number: u32, late_reviews: LateReviews) -> Mechanism {
        let Some(lineage) = self.record.recursive_lineage(number) else { return Mechanism::Unchanged };
        let ancestors = self.ancestors(number);
        let furthest = ancestors.iter().map(|generation| generation.mechanism(late_reviews)).max();
        let most = match lineage.overall_difference.as_ref().map(|difference| difference.change) {
            Some(Change::Cosmetic) if ancestors.iter().all(|it| it.change != Change::Unknown) => Mechanism::Unchanged,
            _ if ancestors.iter().any(|generation| generation.is_reviewed_as_real()) => Mechanism::Changed,
            Some(Change::Constants) => Mechanism::Unchanged,
            Some(Change::Cosmetic | Change::Text) => Mechanism::Undecided,
            Some(Change::Logic | Change::Unknown) | None => Mechanism::Changed,
        };
        furthest.unwrap_or(Mechanism::Unchanged).min(most)
    }
}
