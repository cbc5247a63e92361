//! Everything that the audit keeps of a study as its events stream past.

use std::collections::{BTreeMap, BTreeSet};

use rsilab_record::{
    Admission, ArmName, ArmRole, Body, Branch, Callee, Chain, ContentId, Cost, Difference, Event, EventId, Exposure,
    Note, NoteBody, Plan, Revision, Scoring, Side, System,
};

use crate::finding_log::FindingLog;
use crate::lineage::{Expected, GenerationLog, Lineage};
use crate::model_use::ModelUse;
use crate::phases::Phases;
use crate::scores::{Scope, Scores};

pub struct Record<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) plan_id: ContentId,
    pub(crate) phases: Phases,
    /// The chains that run attempts. A map that is filled in order stays half empty, hence the boxes.
    pub(crate) lineages: BTreeMap<Chain, Box<Lineage<'a>>>,
    /// The chains that only score.
    pub(crate) scorings: BTreeMap<Chain, Vec<Scores>>,
    pub(crate) findings: FindingLog,
    /// What the models cost in each chain's last scoring, if anything, and so far in the one that is being read.
    pub(crate) scoring_money: BTreeMap<Chain, f64>,
    pending_money: f64,
    pub(crate) exposures: Vec<Exposure>,
    pub(crate) earlier_plans: Vec<Exposure>,
    pub(crate) admissions: Vec<Admission>,
    pub(crate) preregistration: Option<String>,
    /// Those of copies and reruns of the study too.
    pub(crate) branches_in_ledger: usize,
    pub(crate) audit_spent: Cost,
    pub(crate) is_sealed: bool,
    /// The artifacts that a bundle leaves out.
    pub(crate) withheld: BTreeSet<ContentId>,
    /// Its events hold no scores, so every [`Scores`] is empty.
    pub(crate) scores_withheld: bool,
    /// Every run failed, under a failure score that only ranks, so a mean would be a number from nowhere.
    pub(crate) has_no_answer: bool,
    /// By name, over the whole study.
    pub(crate) models: BTreeMap<String, ModelUse>,
    /// The part of that which evaluators used.
    pub(crate) judge_spent: BTreeMap<String, ModelUse>,
}

impl<'a> Record<'a> {
    pub fn new(plan: &'a Plan, plan_id: ContentId, scores_withheld: bool) -> Self {
        Self {
            plan,
            plan_id,
            phases: Phases::default(),
            lineages: BTreeMap::new(),
            scorings: BTreeMap::new(),
            findings: FindingLog::default(),
            scoring_money: BTreeMap::new(),
            pending_money: 0.0,
            exposures: Vec::new(),
            earlier_plans: Vec::new(),
            admissions: Vec::new(),
            preregistration: None,
            branches_in_ledger: 0,
            audit_spent: Cost::default(),
            is_sealed: false,
            withheld: BTreeSet::new(),
            scores_withheld,
            has_no_answer: false,
            models: BTreeMap::new(),
            judge_spent: BTreeMap::new(),
        }
    }

    /// Events must come in the order of a bundle.
    pub fn observe(&mut self, id: EventId, event: Event) {
        let Event { chain, body, .. } = event;
        self.count_spending(chain, &body);
        match (chain, body) {
            (Chain::Study, body) => self.phases.observe(id, body, self.plan_id, &mut self.findings),
            (Chain::Develop { .. } | Chain::Retuned { .. } | Chain::Ability { .. } | Chain::Branch { .. }, body) => {
                if !self.lineages.contains_key(&chain) {
                    self.lineages.insert(chain, Box::new(Lineage::new(id, self.expected(chain))));
                }
                if let Some(lineage) = self.lineages.get_mut(&chain) {
                    lineage.observe(id, body, &mut self.findings);
                }
            }
            (_, body @ (Body::Called(_) | Body::TimedOut(_))) if body.attempt().is_none() => {}
            (_, Body::Scored(scoring)) => self.observe_scoring(id, chain, &scoring),
            _ => self.findings.mismatch("A chain that only scores holds another kind of event", chain, id),
        }
    }

    pub fn note(&mut self, note: Note) {
        match note.body {
            NoteBody::Cpu { chain, system, .. } => {
                self.lineages.get_mut(&chain).into_iter().for_each(|lineage| lineage.cpu_seconds += system);
            }
            NoteBody::Exposure(exposure) => self.exposures.push(exposure),
            NoteBody::Branches { count } => self.branches_in_ledger = self.branches_in_ledger.max(count as usize),
            NoteBody::EarlierPlan(entry) => self.earlier_plans.push(entry),
            NoteBody::Admission(admission) => self.admissions.push(admission),
            NoteBody::Provenance(provenance) => self.preregistration = provenance.preregistration,
            _ => {}
        }
    }

    /// CPU seconds that P and I used in each arm, from the side log.
    pub fn cpu_seconds(&self) -> BTreeMap<ArmName, f64> {
        let of_arm = |arm| self.arm(arm).fold(0.0, |seconds, (_, lineage)| seconds + lineage.cpu_seconds);
        self.plan.arms.iter().map(|arm| (arm.name, of_arm(arm.name))).collect()
    }

    /// The use of models, and what no lineage is charged for.
    fn count_spending(&mut self, chain: Chain, body: &Body) {
        match body {
            Body::Called(called) => {
                if let Some(usage) = &called.usage {
                    self.models.entry(usage.model.clone()).or_default().add(usage, self.plan);
                    if called.callee == Callee::JudgingModel {
                        self.judge_spent.entry(usage.model.clone()).or_default().add(usage, self.plan);
                        self.audit_spent += self.plan.cost_of(usage);
                    } else if called.attempt.is_none() {
                        self.pending_money += self.plan.money(usage).unwrap_or_default();
                    }
                }
            }
            Body::Scored(scoring) => {
                self.audit_spent += scoring.audit_cost;
                match std::mem::take(&mut self.pending_money) {
                    0.0 => self.scoring_money.remove(&chain),
                    money => self.scoring_money.insert(chain, money),
                };
            }
            Body::Probed(probe) => self.audit_spent += Cost { steps: probe.audit_steps, ..Cost::default() },
            Body::Attempted(attempt) if !matches!(chain, Chain::Develop { .. }) => self.audit_spent += attempt.cost,
            _ => {}
        }
    }

    pub(crate) fn expected(&self, chain: Chain) -> Expected<'a> {
        let plan = self.plan;
        let mut expected = Expected {
            chain,
            plan,
            plan_id: self.plan_id,
            arm: None,
            budget: Some(plan.budget),
            program: Some(plan.start.program.code),
            improver: Some(plan.start.improver.code),
            old_logic: None,
            peers: plan.spending_peers(chain).iter().filter_map(|peer| Some(self.lineages.get(peer)?.spent)).collect(),
            scores_withheld: self.scores_withheld,
        };
        match chain {
            Chain::Develop { arm, .. } => {
                expected.arm = plan.arm(arm);
                // A format 1 plan does not name its controls' code, and a redacted record has other ids for it.
                let named = expected.arm.filter(|arm| !(self.scores_withheld && arm.role.has_standard_code()));
                expected.program = named.map(|arm| arm.start.program.code);
                expected.improver = named.map(|arm| arm.start.improver.code);
            }
            Chain::Retuned { .. } => expected.arm = plan.arm_in_role(ArmRole::Recursive),
            Chain::Ability { lineage, side, .. } => {
                expected.budget = plan.ability.as_ref().map(|ability| ability.budget);
                let developed = self.recursive_lineage(lineage);
                if side != Side::Old {
                    expected.improver = developed.and_then(|developed| Some(developed.system?.improver));
                }
                let difference = developed.and_then(|developed| developed.overall_difference.as_deref());
                expected.old_logic = difference.filter(|_| side == Side::Retuned).and_then(Difference::old_logic);
            }
            Chain::Branch { branch, side, .. } => {
                let branch = self.phases.branches.get(branch as usize).map(|(_, branch)| branch);
                let improvers = branch.and_then(|branch| Some(self.branched_revision(branch)?.improvers_of(side)));
                expected.budget = branch.map(|branch| branch.budget);
                expected.program = None;
                expected.improver = improvers.map(|(installed, _)| installed);
                expected.old_logic = improvers.and_then(|(_, old_logic)| old_logic);
            }
            _ => {}
        }
        expected
    }

    pub(crate) fn branched_generation(&self, branch: &Branch) -> Option<&GenerationLog> {
        self.recursive_lineage(branch.lineage)?.generations.get(branch.generation as usize)
    }

    pub(crate) fn branched_revision(&self, branch: &Branch) -> Option<&Revision> {
        Some(&self.branched_generation(branch)?.revision.as_deref()?.1)
    }

    fn last_system(&self, arm: ArmName, lineage: u32) -> Option<System> {
        self.lineages.get(&Chain::Develop { arm, lineage })?.system
    }

    fn observe_scoring(&mut self, id: EventId, chain: Chain, scoring: &Scoring) {
        let is_frozen_program = match chain {
            Chain::Assess { arm, lineage } => self
                .last_system(arm, lineage)
                .is_some_and(|system| system.program == scoring.program && system.history == scoring.history),
            Chain::Without { omission } => {
                let omission = self.phases.omissions.get(omission as usize);
                let system = omission.and_then(|omission| self.last_system(omission.arm, omission.lineage));
                system.is_some_and(|system| system.program == scoring.program)
            }
            _ => scoring.program == self.plan.start.program.code,
        };
        if !is_frozen_program {
            self.findings.mismatch("The program that was scored is not the one that was frozen", chain, id);
        }
        let scores = self.expected(chain).read_scores(id, scoring, &mut self.findings);
        self.scorings.entry(chain).or_insert_with(|| Vec::with_capacity(1)).extend(scores);
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.is_sealed && self.phases.frozen.is_some()
    }

    /// Only the final outcomes can be left out of a bundle without preventing that.
    pub(crate) fn can_be_replayed(&self) -> bool {
        !self.withheld.contains(&self.plan.development.dataset)
            && self.withheld.iter().all(|id| *id == self.plan.held_out.dataset)
    }

    pub(crate) fn recursive_chain(&self, lineage: u32) -> Option<Chain> {
        Some(Chain::Develop { arm: self.name_in_role(ArmRole::Recursive)?, lineage })
    }

    pub(crate) fn recursive_lineage(&self, lineage: u32) -> Option<&Lineage<'a>> {
        self.lineages.get(&self.recursive_chain(lineage)?).map(Box::as_ref)
    }

    /// Whether the claims about recursion speak of this chain. Without a recursive arm they speak of the first system.
    pub(crate) fn is_recursive(&self, chain: Chain) -> bool {
        let first = || self.plan.arm(*self.plan.compared.first()?).filter(|arm| arm.role == ArmRole::System);
        let subject = self.plan.arm_in_role(ArmRole::Recursive).or_else(first);
        matches!(chain, Chain::Develop { arm, .. } if subject.is_some_and(|subject| subject.name == arm))
    }

    pub(crate) fn arm(&self, arm: ArmName) -> impl Iterator<Item = (Chain, &Lineage<'a>)> {
        let chains = Chain::Develop { arm, lineage: 0 }..=Chain::Develop { arm, lineage: u32::MAX };
        self.lineages.range(chains).map(|(chain, lineage)| (*chain, &**lineage))
    }

    /// The lineages of the arm in a role; none if the plan has no such arm.
    pub(crate) fn in_role(&self, role: ArmRole) -> impl Iterator<Item = (Chain, &Lineage<'a>)> {
        self.name_in_role(role).into_iter().flat_map(|name| self.arm(name))
    }

    pub(crate) fn name_in_role(&self, role: ArmRole) -> Option<ArmName> {
        Some(self.plan.arm_in_role(role)?.name)
    }

    /// The last scoring of a finished chain.
    pub(crate) fn scores(&self, chain: Chain) -> Option<&Scores> {
        match self.lineages.get(&chain) {
            Some(lineage) => lineage.scorings.last().filter(|_| lineage.has_ended),
            None => self.scorings.get(&chain)?.first(),
        }
    }

    pub(crate) fn scorings_mut(&mut self, chain: Chain) -> &mut [Scores] {
        let of_lineage = self.lineages.get_mut(&chain).map(|lineage| &mut lineage.scorings);
        of_lineage.or(self.scorings.get_mut(&chain)).map_or(&mut [], Vec::as_mut_slice)
    }

    /// One for each lineage of an arm, or for `None` of the starting program. The result is `None` until all are there.
    pub(crate) fn arm_scores(&self, arm: Option<ArmName>, scope: Scope) -> Option<Vec<&Scores>> {
        let chain = |lineage| Chain::scoring(arm, lineage, scope == Scope::Final);
        (0..self.plan.lineages).map(|lineage| self.scores(chain(lineage))).collect()
    }
}
