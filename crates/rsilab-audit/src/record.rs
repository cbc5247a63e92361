//! Everything that the audit keeps of a study as its events stream past.

use std::collections::{BTreeMap, BTreeSet};

use rsilab_record::{
    ArmName, ArmRole, Body, Chain, ContentId, Cost, Event, EventId, EvidenceLevel, Exposure, Finding, Note, NoteBody,
    Plan, Scoring,
};

use crate::arms::ModelUse;
use crate::findings::Faults;
use crate::lineage::{Expected, Lineage};
use crate::phases::Phases;

pub struct Record<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) plan_id: ContentId,
    pub(crate) phases: Phases,
    /// The chains that run attempts.
    pub(crate) lineages: BTreeMap<Chain, Lineage>,
    /// The chains that only score.
    pub(crate) scorings: BTreeMap<Chain, Vec<Scores>>,
    pub(crate) faults: Faults,
    pub(crate) cpu: BTreeMap<ArmName, f64>,
    pub(crate) exposures: Vec<Exposure>,
    pub(crate) audit_spent: Cost,
    pub(crate) sealed: bool,
    /// The bundle lacks something that every replay needs.
    pub(crate) cannot_be_replayed: bool,
    /// Its events hold no scores, so every [`Scores`] is empty.
    pub(crate) scores_withheld: bool,
    /// By model, over the whole study.
    pub(crate) usage: BTreeMap<String, ModelUse>,
}

/// What checking the ids, links and signature found.
pub struct Sealing {
    pub sealed: bool,
    pub withheld: BTreeSet<ContentId>,
    pub findings: Vec<Finding>,
}

/// One scoring by the runner.
pub struct Scores {
    pub event: EventId,
    pub after_attempt: u64,
    /// By family, signed so that higher is better.
    pub families: Vec<f64>,
    /// The same by case.
    pub cases: Vec<f64>,
    pub queries: ContentId,
    pub failures: usize,
    pub failed_cases: Vec<FailedCase>,
}

/// A case on which some run failed, as positions in [`Scores`].
pub struct FailedCase {
    pub case: usize,
    pub family: usize,
    pub family_size: usize,
}

impl<'a> Record<'a> {
    pub fn new(plan: &'a Plan, plan_id: ContentId, scores_withheld: bool) -> Self {
        Self {
            plan,
            plan_id,
            phases: Phases::default(),
            lineages: BTreeMap::new(),
            scorings: BTreeMap::new(),
            faults: Faults::default(),
            cpu: BTreeMap::new(),
            exposures: Vec::new(),
            audit_spent: Cost::default(),
            sealed: false,
            cannot_be_replayed: false,
            scores_withheld,
            usage: BTreeMap::new(),
        }
    }

    /// Events must come in the order of a bundle.
    pub fn observe(&mut self, id: EventId, event: Event) {
        let Event { chain, body, .. } = event;
        match &body {
            Body::Scored(scoring) => self.audit_spent += scoring.audit_cost,
            Body::Called(called) => called
                .usage
                .iter()
                .for_each(|usage| self.usage.entry(usage.model.clone()).or_default().add(usage, self.plan)),
            Body::Probed(probe) => self.audit_spent += Cost { steps: probe.audit_steps, ..Cost::default() },
            Body::Attempted(attempt) if !matches!(chain, Chain::Develop { .. }) => self.audit_spent += attempt.cost,
            _ => {}
        }
        match (chain, body) {
            (Chain::Study, body) => self.phases.observe(id, body, self.plan_id, &mut self.faults),
            (Chain::Develop { .. } | Chain::Ability { .. } | Chain::Branch { .. }, body) => {
                if !self.lineages.contains_key(&chain) {
                    self.lineages.insert(chain, Lineage::new(id, Expected::of(chain, self)));
                }
                if let Some(lineage) = self.lineages.get_mut(&chain) {
                    lineage.observe(id, body, self.plan, &mut self.faults);
                }
            }
            (_, Body::Called(called)) if called.attempt.is_none() => {}
            (_, Body::Scored(scoring)) => self.observe_scoring(id, chain, &scoring),
            _ => self.faults.mismatch("A chain that only scores holds another kind of event", chain, id),
        }
    }

    pub fn note(&mut self, note: Note) {
        match note.body {
            NoteBody::Cpu { chain: Chain::Develop { arm, .. }, system, .. } => {
                *self.cpu.entry(arm).or_default() += system
            }
            NoteBody::Exposure(exposure) => self.exposures.push(exposure),
            _ => {}
        }
    }

    /// CPU seconds that P and I used in each arm, from the side log.
    pub fn cpu_seconds(&self) -> &BTreeMap<ArmName, f64> {
        &self.cpu
    }

    fn observe_scoring(&mut self, id: EventId, chain: Chain, scoring: &Scoring) {
        let developed =
            |arm, lineage| self.lineages.get(&Chain::Develop { arm, lineage }).and_then(|lineage| lineage.system);
        let is_expected = match chain {
            Chain::Assess { arm, lineage } => developed(arm, lineage)
                .is_some_and(|system| (system.program, system.history) == (scoring.program, scoring.history)),
            Chain::Without { omission } => (self.phases.omissions.get(omission as usize))
                .and_then(|omission| developed(omission.arm, omission.lineage))
                .is_some_and(|system| system.program == scoring.program),
            _ => scoring.program == self.plan.start.program.code,
        };
        if !is_expected {
            self.faults.mismatch("The program that was scored is not the one that was frozen", chain, id);
        }
        let partition = if chain.is_final() { &self.plan.held_out } else { &self.plan.development };
        let scores = Scores::read(id, chain, scoring, partition, self.plan, self.scores_withheld, &mut self.faults);
        self.scorings.entry(chain).or_default().extend(scores);
    }

    pub(crate) fn close(&mut self, sealing: Sealing) {
        self.sealed = sealing.sealed;
        sealing.findings.into_iter().for_each(|finding| self.faults.adopt(finding));
        self.check_phases();
        let lacks_development = sealing.withheld.contains(&self.plan.development.dataset);
        self.cannot_be_replayed =
            lacks_development || sealing.withheld.iter().any(|id| *id != self.plan.held_out.dataset);
        let Some(opened) = &self.phases.opened else { return };
        if sealing.withheld.contains(&self.plan.held_out.dataset) && !lacks_development {
            self.faults.mismatch(
                "Only the final outcomes are withheld, though they were opened",
                Chain::Study,
                opened.event,
            );
        }
        // The ledger's entries travel in the side log, in the ledger's order, after the one for development.
        let own =
            |entry: &Exposure| entry.lineages.is_some() && entry.lineages == self.phases.frozen.map(|frozen| frozen.1);
        let exposed: BTreeSet<&String> =
            self.exposures.iter().skip(1).take_while(|entry| !own(entry)).flat_map(|entry| &entry.families).collect();
        let is_fresh = |family: &String| self.plan.prior_exposure.is_empty() && !exposed.contains(family);
        let all_fresh = opened.unexposed.iter().map(String::as_str).eq(self.plan.held_out.families());
        if !opened.unexposed.iter().all(is_fresh)
            || (opened.standing == EvidenceLevel::Confirmatory && !all_fresh)
            || !self.exposures.iter().any(own)
        {
            self.faults.mismatch(
                "The study's standing is not borne out by its own ledger entries",
                Chain::Study,
                opened.event,
            );
        }
    }

    pub(crate) fn standing_reasons(&self) -> Vec<String> {
        match &self.phases.opened {
            Some(opened) if opened.standing == EvidenceLevel::Confirmatory => {
                vec![
                    "The ledger shows no exposure to these final families before these lineages were assessed."
                        .to_owned(),
                ]
            }
            Some(opened) => opened.reasons.clone(),
            None if self.plan.held_out.cases.is_empty() => vec![crate::claims::NO_FINAL_FAMILIES.to_owned()],
            None => vec!["The final families have not been opened.".to_owned()],
        }
    }

    pub(crate) fn arm(&self, arm: ArmName) -> impl Iterator<Item = (Chain, &Lineage)> {
        let chains = Chain::Develop { arm, lineage: 0 }..=Chain::Develop { arm, lineage: u32::MAX };
        self.lineages.range(chains).map(|(chain, lineage)| (*chain, lineage))
    }

    /// The lineages of the arm in a role; none if the plan has no such arm.
    pub(crate) fn in_role(&self, role: ArmRole) -> impl Iterator<Item = (Chain, &Lineage)> {
        self.name_in_role(role).into_iter().flat_map(|name| self.arm(name))
    }

    pub(crate) fn name_in_role(&self, role: ArmRole) -> Option<ArmName> {
        Some(self.plan.arm_in_role(role)?.name)
    }

    /// The last scoring of a finished chain.
    pub(crate) fn scores(&self, chain: Chain) -> Option<&Scores> {
        match self.lineages.get(&chain) {
            Some(lineage) => lineage.ended.and(lineage.scorings.last()),
            None => self.scorings.get(&chain)?.first(),
        }
    }
}

impl FailedCase {
    fn all(scoring: &Scoring, partition: &rsilab_record::Partition) -> Vec<Self> {
        let failed: BTreeSet<&String> = scoring.failures.iter().map(|(_, failure)| &failure.case).collect();
        if failed.is_empty() {
            return Vec::new();
        }
        let mut sizes = BTreeMap::<&String, usize>::new();
        partition.cases.values().for_each(|family| *sizes.entry(family).or_default() += 1);
        let places: BTreeMap<_, _> =
            sizes.into_iter().zip(0..).map(|((name, size), place)| (name, (place, size))).collect();
        let cases = partition.cases.iter().enumerate().filter(|(_, (id, _))| failed.contains(id));
        cases.map(|(case, (_, name))| Self { case, family: places[name].0, family_size: places[name].1 }).collect()
    }
}

impl Scores {
    pub fn read(
        event: EventId,
        chain: Chain,
        scoring: &Scoring,
        partition: &rsilab_record::Partition,
        plan: &Plan,
        are_withheld: bool,
        faults: &mut Faults,
    ) -> Option<Self> {
        if are_withheld {
            if !scoring.scores.is_empty() {
                faults.mismatch("A scoring holds scores that the root calls withheld", chain, event);
            }
            return Some(Self {
                event,
                after_attempt: scoring.after_attempt,
                families: Vec::new(),
                cases: Vec::new(),
                failed_cases: Vec::new(),
                queries: scoring.queries,
                failures: scoring.failures.len(),
            });
        }
        if scoring.scores.len() != partition.cases.len() {
            faults.mismatch("A scoring does not have one score for each case", chain, event);
            return None;
        }
        let families =
            partition.family_means(&scoring.scores).into_iter().map(|mean| plan.task.direction.signed(mean)).collect();
        Some(Self {
            event,
            after_attempt: scoring.after_attempt,
            families,
            cases: scoring.scores.iter().map(|score| plan.task.direction.signed(*score)).collect(),
            failed_cases: FailedCase::all(scoring, partition),
            queries: scoring.queries,
            failures: scoring.failures.len(),
        })
    }
}
