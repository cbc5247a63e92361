//! The study's own chain, and whether the other chains are exactly those that its phases call for.

use std::collections::BTreeSet;

use rsilab_record::{
    Body, Branch, Chain, ContentId, EventId, EvidenceLevel, FindingCode, Leak, Omission, PublicKey, Review,
};

use crate::Record;
use crate::findings::Faults;

/// A plan that asks for more chains than this is no plan that rsilab would lock.
const MAX_CHAINS: u64 = 50_000_000;

#[derive(Default)]
pub struct Phases {
    pub locked: Option<EventId>,
    pub leaks: Vec<Leak>,
    pub frozen: Option<(EventId, ContentId)>,
    pub opened: Option<Opened>,
    pub assessed: Option<EventId>,
    pub branches: Vec<(EventId, Branch)>,
    pub omissions: Vec<Omission>,
    pub reviews: Vec<(EventId, Review, PublicKey)>,
}

pub struct Opened {
    pub event: EventId,
    pub standing: EvidenceLevel,
    pub reasons: Vec<String>,
    pub unexposed: Vec<String>,
}

impl Phases {
    pub fn observe(&mut self, id: EventId, body: Body, plan_id: ContentId, faults: &mut Faults) {
        let is_frozen = self.frozen.is_some();
        match body {
            Body::Locked { plan, leaks, .. } if self.locked.is_none() && plan == plan_id => {
                (self.locked, self.leaks) = (Some(id), leaks)
            }
            Body::Frozen { lineages } if self.locked.is_some() && !is_frozen => self.frozen = Some((id, lineages)),
            Body::Opened { standing, reasons, unexposed } if is_frozen && self.opened.is_none() => {
                self.opened = Some(Opened { event: id, standing, reasons, unexposed });
            }
            Body::Assessed {} if self.opened.is_some() && self.assessed.is_none() => self.assessed = Some(id),
            Body::Branched(branch) if is_frozen => self.branches.push((id, branch)),
            Body::Omitted(omission) if is_frozen => self.omissions.push(omission),
            Body::Reviewed(review) if review.is_valid() => self.reviews.push((id, review.body, review.key)),
            Body::Reviewed(_) => faults.mismatch("A review's signature does not match it", Chain::Study, id),
            _ => faults.mismatch("The study's phases are out of order, or name another plan", Chain::Study, id),
        }
    }
}

impl Record<'_> {
    pub(crate) fn check_phases(&mut self) {
        let Some(locked) = self.phases.locked else {
            let message = "The study has no lock.".to_owned();
            return self.faults.adopt(rsilab_record::Finding {
                code: FindingCode::RecordMismatch,
                message,
                evidence: Vec::new(),
            });
        };
        let (plan, phases) = (self.plan, &self.phases);
        let width = plan.arms.len() + plan.ability.as_ref().map_or(0, |ability| ability.workspaces.len()) + 1;
        let repeats: u64 = phases.branches.iter().map(|(_, branch)| u64::from(branch.repeats)).sum();
        if 2 * (u64::from(plan.lineages) * width as u64 + repeats) > MAX_CHAINS {
            return self.faults.mismatch("The plan is larger than any that rsilab locks", Chain::Study, locked);
        }
        let development = [plan.baseline_chains(), plan.development_chains()].concat();
        let assessment = [plan.assessment_chains(), plan.ability_chains()].concat();
        let branches: Vec<Chain> = phases
            .branches
            .iter()
            .zip(0..)
            .flat_map(|((_, branch), number)| branch.chains(number))
            .chain((0..phases.omissions.len() as u32).map(|omission| Chain::Without { omission }))
            .collect();

        // A later command may seal a study whose last branch was stopped; the claim then says so.
        let due = [(phases.frozen.map(|frozen| frozen.0), &development), (phases.assessed, &assessment)];
        let mut missing = Vec::new();
        for (event, chains) in due.into_iter().filter_map(|(event, chains)| Some((event?, chains))) {
            missing.extend(chains.iter().filter(|chain| self.scores(**chain).is_none()).map(|chain| (*chain, event)));
        }
        for (chain, event) in missing {
            self.faults.mismatch("A lineage or scoring that the plan calls for is missing or cut short", chain, event);
        }

        let planned: BTreeSet<&Chain> = development.iter().chain(&assessment).chain(&branches).collect();
        let scored = self.scorings.iter().filter_map(|(chain, scores)| Some((*chain, scores.first()?.event)));
        for (chain, event) in self.lineages.iter().map(|(chain, lineage)| (*chain, lineage.first)).chain(scored) {
            if !planned.contains(&chain) {
                self.faults.mismatch("A chain is not in the plan", chain, event);
            } else if chain.is_final() && phases.opened.is_none() {
                self.faults.breach("Final families were scored without being opened in the ledger", chain, event);
            }
        }

        let heads = self.lineages.iter().map(|(chain, lineage)| (*chain, lineage.last));
        if let Some((event, digest)) = phases.frozen
            && digest != plan.digest_of_lineages(heads)
        {
            self.faults.mismatch("The lineages are not those that were frozen", Chain::Study, event);
        }
    }
}
