//! What the plan and the earlier chains say that a chain must start from, and may do.

use std::borrow::Cow;

use rsilab_record::{
    AbilitySplit, ArmSpec, Chain, ContentId, Cost, EventId, Part, Partition, Plan, Scoring, Started, Tuning,
};

use crate::finding_log::FindingLog;
use crate::scores::Scores;

pub struct Expected<'a> {
    pub chain: Chain,
    pub plan: &'a Plan,
    pub plan_id: ContentId,
    /// `None` in the ability test and in branches, where the improver is frozen.
    pub arm: Option<&'a ArmSpec>,
    /// `None` if the chain should not exist.
    pub budget: Option<Cost>,
    /// For these two, `None` means that any will do.
    pub program: Option<ContentId>,
    pub improver: Option<ContentId>,
    /// What acts in the installed improver's place, on a retuned side.
    pub old_logic: Option<ContentId>,
    /// What the chains spent that it may not outspend.
    pub peers: Vec<Cost>,
    pub scores_withheld: bool,
}

impl<'a> Expected<'a> {
    pub fn matches(&self, started: &Started) -> bool {
        self.program.is_none_or(|program| program == started.system.program)
            && self.improver.is_none_or(|improver| improver == started.system.improver)
            && self.budget == Some(started.budget)
            && self.plan_id == started.plan
    }

    pub fn installs(&self, part: Part) -> bool {
        self.arm.map_or(part != Part::Improver, |arm| arm.installs.contains(&part))
    }

    /// `None` unless the arm's fixed optimiser takes this attempt.
    pub fn tuning_at(&self, attempt: u64) -> Option<&'a Tuning> {
        self.arm?.tuning.as_ref().filter(|tuning| attempt.is_multiple_of(tuning.every))
    }

    pub fn may_evaluate(&self, case: &String) -> bool {
        let development = &self.plan.development;
        match self.ability_split() {
            Some(split) => split.query.contains(case),
            None => development.cases.contains_key(case) && !development.is_reserved(case),
        }
    }

    pub fn case_count(&self) -> usize {
        self.ability_split().map_or(self.plan.development.cases.len(), |split| split.query.len())
    }

    /// `None`, and a finding, if the scoring does not fit the cases that this chain is scored on.
    pub fn read_scores(&self, event: EventId, scoring: &Scoring, findings: &mut FindingLog) -> Option<Scores> {
        if self.scores_withheld {
            if !scoring.scores.is_empty() {
                findings.mismatch("A scoring holds scores that the root calls withheld", self.chain, event);
            }
            return Some(Scores::withheld(event, scoring));
        }
        let scores = Scores::new(event, scoring, &self.scored_cases(), self.plan);
        if scores.is_none() {
            findings.mismatch("A scoring does not have one score for each case", self.chain, event);
        }
        scores
    }

    fn ability_split(&self) -> Option<&'a AbilitySplit> {
        let Chain::Ability { workspace, .. } = self.chain else { return None };
        self.plan.ability.as_ref()?.workspaces.get(workspace as usize)
    }

    pub fn scored_cases(&self) -> Cow<'a, Partition> {
        let held_out = &self.plan.held_out;
        match self.ability_split() {
            Some(split) => {
                let audited = split.audit.iter().filter_map(|case| held_out.cases.get_key_value(case));
                let cases = audited.map(|(case, family)| (case.clone(), family.clone())).collect();
                Cow::Owned(Partition { dataset: held_out.dataset, cases, reserved: Vec::new() })
            }
            None if self.chain.is_final() && !matches!(self.chain, Chain::Ability { .. }) => Cow::Borrowed(held_out),
            None => Cow::Borrowed(&self.plan.development),
        }
    }
}
