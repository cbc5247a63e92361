//! One pass over the events, for what the page draws and cites. What it keeps does not grow with the attempts.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use rsilab_audit::Generation;
use rsilab_record::{ArmName, Body, Chain, Cost, Decision, Event, EventId, Lines, Resource};
use rsilab_store::Evidence;

use crate::Examined;

/// The start, the runner's three checkpoints, and the end.
pub const STAGES: usize = 5;
const MAX_MESSAGES: usize = 500;

/// `None` is the starting program.
pub type Entrant = Option<ArmName>;

pub struct Survey {
    pub resource: Resource,
    /// In the order of the events, which is the plan's order of arms.
    pub courses: IndexMap<Chain, Course>,
    /// By lineage.
    pub starting_scores: BTreeMap<u32, f64>,
    /// For the development and the final side: the sums of family means, and how many lineages are in them.
    pub families: [IndexMap<Entrant, (Vec<f64>, f64)>; 2],
    pub failures: IndexMap<(ArmName, String), u64>,
    pub cited: HashMap<EventId, Event>,
    pub ran: HashMap<(Chain, u32), [Lines; 2]>,
}

#[derive(Default)]
pub struct Course {
    pub spent: Cost,
    /// What had been spent at each stage, and the score there if the runner took a new one.
    pub stages: [Option<(u64, Option<f64>)>; STAGES],
    last_scores: Vec<f64>,
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

impl Survey {
    /// For a page that draws and cites no event.
    pub fn empty() -> Self {
        Self {
            resource: Resource::Queries,
            courses: IndexMap::new(),
            starting_scores: BTreeMap::new(),
            families: Default::default(),
            failures: IndexMap::new(),
            cited: HashMap::new(),
            ran: HashMap::new(),
        }
    }

    /// Unreadable events are passed over: the page says at its top that the record is damaged.
    pub fn of(evidence: &dyn Evidence, study: &Examined, cited: &HashSet<EventId>, shown: &[&Generation]) -> Self {
        let uses_tokens = study.audit.arms.values().any(|arm| arm.spent.tokens > 0);
        let mut survey = Self {
            resource: if uses_tokens { Resource::Tokens } else { Resource::Queries },
            ran: shown.iter().map(|one| ((one.lineage, one.generation), Default::default())).collect(),
            ..Self::empty()
        };
        for logged in evidence.events().into_iter().flatten().flatten() {
            let Ok(event) = logged.event() else { continue };
            survey.observe(&event, study);
            if cited.contains(&logged.id) {
                survey.cited.insert(logged.id, event);
            }
        }
        survey
    }

    fn observe(&mut self, event: &Event, study: &Examined) {
        let (plan, chain) = (&study.plan, event.chain);
        let Some((arm, lineage)) = chain.arm_and_lineage() else { return };
        let partition = if chain.is_final() { &plan.held_out } else { &plan.development };
        let (Chain::Develop { arm, .. }, entrant) = (chain, arm) else {
            if let Body::Scored(scoring) = &event.body {
                let means = partition.family_means(&scoring.scores);
                if chain.is_final() || self.starting_scores.insert(lineage, mean(&means)).is_none() {
                    self.add_families(chain, arm, &means);
                }
            }
            return;
        };
        let course = self.courses.entry(chain).or_default();
        let stage = |spent: Cost| {
            let share = |resource| spent.get(resource) as f64 / plan.budget.get(resource).max(1) as f64;
            ((Resource::ALL.into_iter().map(share).fold(0.0, f64::max) * (STAGES - 1) as f64) as usize).min(STAGES - 1)
        };
        match &event.body {
            Body::Attempted(attempt) => {
                course.spent += attempt.cost;
                // Practice is scored only at its end, so nothing is known of the stages between.
                if !plan.task.has_workspace {
                    course.stages[stage(course.spent)].get_or_insert((course.spent.get(self.resource), None));
                }
                let message = match &attempt.decision {
                    Decision::Invalid { reason } => Some(reason),
                    Decision::Failed(failure) => Some(&failure.message),
                    _ => attempt.candidate.as_ref().and_then(|candidate| candidate.failure.as_ref()),
                };
                let key = message.map(|message| (arm, message.clone()));
                if let Some(key) =
                    key.filter(|key| self.failures.len() < MAX_MESSAGES || self.failures.contains_key(key))
                {
                    *self.failures.entry(key).or_default() += 1;
                }
            }
            Body::Scored(scoring) => {
                course.last_scores = partition.family_means(&scoring.scores);
                course.stages[stage(course.spent)] =
                    Some((course.spent.get(self.resource), Some(mean(&course.last_scores))));
            }
            Body::Ended(_) => {
                let means = std::mem::take(&mut course.last_scores);
                self.add_families(chain, entrant, &means);
            }
            Body::Probed(probe) => {
                let ran = self.ran.get_mut(&(chain, probe.generation)).into_iter().flatten();
                for (all, new) in ran.zip([&probe.changed_ran, &probe.deleted_ran]) {
                    new.iter()
                        .for_each(|(path, lines)| all.entry(path.clone()).or_insert_with(BTreeSet::new).extend(lines));
                }
            }
            _ => {}
        }
    }

    fn add_families(&mut self, chain: Chain, entrant: Entrant, means: &[f64]) {
        let side = &mut self.families[usize::from(chain.is_final())];
        let (sums, count) = side.entry(entrant).or_insert_with(|| (vec![0.0; means.len()], 0.0));
        sums.iter_mut().zip(means).for_each(|(sum, mean)| *sum += mean);
        *count += 1.0;
    }

    /// For each stage that the arm has reached: the mean spent, and each lineage's latest score.
    pub fn curve(&self, wanted: ArmName) -> Vec<(f64, Vec<f64>)> {
        let mut stages = vec![(Vec::new(), Vec::new()); STAGES];
        for (chain, course) in &self.courses {
            let Some((_, lineage)) = chain.arm_and_lineage().filter(|(arm, _)| *arm == Some(wanted)) else { continue };
            let Some(mut score) = self.starting_scores.get(&lineage).copied() else { continue };
            let reached = [Some((0, None))].into_iter().chain(course.stages.into_iter().skip(1));
            for ((spent, scores), stage) in stages.iter_mut().zip(reached) {
                let Some((amount, new)) = stage else { continue };
                score = new.unwrap_or(score);
                spent.push(amount as f64);
                scores.push(score);
            }
        }
        stages
            .into_iter()
            .filter(|(spent, _)| !spent.is_empty())
            .map(|(spent, scores)| (mean(&spent), scores))
            .collect()
    }
}
