//! One pass over the events, for what the page draws and cites. What it keeps does not grow with the attempts.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use rsilab_audit::Generation;
use rsilab_record::{ArmName, Attempt, Body, Chain, Cost, Decision, Event, EventId, FailureKind, Lines, Plan};
use rsilab_store::Evidence;

use super::parts::LinesRun;
use crate::AuditedStudy;

const MAX_MESSAGES: usize = 500;

pub struct PageData {
    /// This and the maps by arm are in the order of the events, which is the plan's order of arms.
    pub lineages: IndexMap<Chain, LineageProgress>,
    /// The lineages whose baseline has been counted.
    baselines: HashSet<u32>,
    /// In these two, an arm of `None` is the starting program.
    pub development_families: IndexMap<Option<ArmName>, FamilyTotals>,
    pub final_families: IndexMap<Option<ArmName>, FamilyTotals>,
    /// How many attempts of an arm failed with a message.
    pub failures: IndexMap<(ArmName, String), u64>,
    pub cited: HashMap<EventId, Event>,
    /// By lineage and generation, for the generations that are shown.
    pub ran: HashMap<(Chain, u32), LinesRun>,
}

#[derive(Default)]
pub struct LineageProgress {
    pub spent: Cost,
    /// By family.
    last_scores: Vec<f64>,
}

pub struct FamilyTotals {
    sums: Vec<f64>,
    lineages: f64,
}

impl FamilyTotals {
    pub fn mean(&self, family: usize) -> Option<f64> {
        Some(self.sums.get(family)? / self.lineages)
    }
}

impl PageData {
    /// For a page that draws and cites no event.
    pub fn empty() -> Self {
        Self {
            lineages: IndexMap::new(),
            baselines: HashSet::new(),
            development_families: IndexMap::new(),
            final_families: IndexMap::new(),
            failures: IndexMap::new(),
            cited: HashMap::new(),
            ran: HashMap::new(),
        }
    }

    /// Unreadable events are passed over: the page says at its top that the record is damaged.
    pub fn of(evidence: &dyn Evidence, study: &AuditedStudy, cited: &HashSet<EventId>, shown: &[&Generation]) -> Self {
        let mut data = Self {
            ran: shown.iter().map(|shown| ((shown.lineage, shown.generation), LinesRun::default())).collect(),
            ..Self::empty()
        };
        for stored in evidence.events().into_iter().flatten().flatten() {
            let Ok(event) = stored.event() else { continue };
            match event.chain {
                Chain::Develop { arm, .. } => data.observe_development(&event, arm, &study.plan),
                _ => data.observe_scoring(&event, &study.plan),
            }
            if cited.contains(&stored.id) {
                data.cited.insert(stored.id, event);
            }
        }
        data
    }

    fn observe_scoring(&mut self, event: &Event, plan: &Plan) {
        let Body::Scored(scoring) = &event.body else { return };
        let Some((arm, lineage)) = event.chain.arm_and_lineage() else { return };
        if event.chain.is_final() {
            add_lineage(&mut self.final_families, arm, &plan.held_out.family_means(&scoring.scores));
            return;
        }
        let means = plan.development.family_means(&scoring.scores);
        // The first lineage's baseline is scored twice, and counts once.
        if self.baselines.insert(lineage) {
            add_lineage(&mut self.development_families, arm, &means);
        }
    }

    fn observe_development(&mut self, event: &Event, arm: ArmName, plan: &Plan) {
        let progress = self.lineages.entry(event.chain).or_default();
        match &event.body {
            Body::Attempted(attempt) => {
                progress.spent += attempt.cost;
                self.count_failure(arm, attempt);
            }
            Body::Scored(scoring) => progress.last_scores = plan.development.family_means(&scoring.scores),
            Body::Ended(_) => {
                add_lineage(&mut self.development_families, Some(arm), &std::mem::take(&mut progress.last_scores));
            }
            Body::Probed(probe) => {
                if let Some(ran) = self.ran.get_mut(&(event.chain, probe.generation)) {
                    add_lines(&mut ran.added, &probe.changed_ran);
                    add_lines(&mut ran.removed, &probe.deleted_ran);
                }
            }
            _ => {}
        }
    }

    fn count_failure(&mut self, arm: ArmName, attempt: &Attempt) {
        let message = match &attempt.decision {
            Decision::Invalid { reason } => Some(reason),
            // Running out of budget is how a lineage ends.
            Decision::Failed(failure) if failure.kind == FailureKind::OverBudget => None,
            Decision::Failed(failure) => Some(&failure.message),
            _ => attempt.candidate.as_ref().and_then(|candidate| candidate.failure.as_ref()),
        };
        let Some(message) = message else { return };
        let key = (arm, message.clone());
        if self.failures.len() < MAX_MESSAGES || self.failures.contains_key(&key) {
            *self.failures.entry(key).or_default() += 1;
        }
    }
}

fn add_lineage(totals: &mut IndexMap<Option<ArmName>, FamilyTotals>, arm: Option<ArmName>, means: &[f64]) {
    let totals = totals.entry(arm).or_insert_with(|| FamilyTotals { sums: vec![0.0; means.len()], lineages: 0.0 });
    for (sum, mean) in totals.sums.iter_mut().zip(means) {
        *sum += mean;
    }
    totals.lineages += 1.0;
}

fn add_lines(all: &mut Lines, new: &Lines) {
    for (path, lines) in new {
        all.entry(path.clone()).or_default().extend(lines);
    }
}
