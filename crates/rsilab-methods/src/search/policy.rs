//! A stored policy and its lineage.
//!
//! A policy lists only the evidence that it adds, in sets. So a child keeps all that its parent had by construction,
//! and the size limit on one object does not end a lineage.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Evidence, Preferences, SearchEvaluation};
use crate::error::require;
use crate::node::{load, load_all, object};
use crate::proposal::Budget;
use crate::wire::{Ids, Int, literal};
use crate::{Error, Id, Node, Result};

pub const SET_SIZE: usize = 1024;
/// The most evaluations in one lineage, since each node retrains each policy that it is given.
pub const MAX_EVIDENCE: usize = 1 << 20;

literal!(EvidenceSetProtocol = "rsilab-labs-evidence-set/1");
literal!(PolicyProtocol = "rsilab-labs-search-policy/1");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EvidenceSet {
    protocol: EvidenceSetProtocol,
    /// Ascending.
    pub evaluation_ids: Ids<1, 1024>,
}
object!(EvidenceSet, "evidence set", EvidenceSet);

impl EvidenceSet {
    pub fn new(mut evaluation_ids: Vec<Id>) -> Result<Self> {
        evaluation_ids.sort_unstable();
        Ok(Self { protocol: EvidenceSetProtocol::Only, evaluation_ids: evaluation_ids.try_into()? })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    protocol: PolicyProtocol,
    pub generation: Int<1, 1_000_000>,
    pub parent_model_id: Option<Id>,
    /// The budget of every evaluation that it learned from.
    pub budget: Budget,
    /// Ascending.
    pub added_evidence_ids: Ids<1, 1024>,
    /// Its ancestors' evaluations included.
    pub evaluation_count: usize,
    pub preferences: Preferences,
}
object!(Policy, "search policy", SearchPolicy);

impl Policy {
    /// Trains on the evidence of the parent's lineage and the added sets, and reads nothing else.
    pub fn train(node: &dyn Node, parent_model_id: Option<Id>, mut added: Vec<Id>, budget: Budget) -> Result<Self> {
        added.sort_unstable();
        let parent: Option<Self> = parent_model_id.map(|id| load(node, id)).transpose()?;
        let mut policy = Self {
            protocol: PolicyProtocol::Only,
            generation: parent.map_or(1, |parent| *parent.generation + 1).try_into()?,
            parent_model_id,
            budget,
            added_evidence_ids: added.try_into()?,
            evaluation_count: 0,
            preferences: Preferences(Vec::new()),
        };
        let evidence = policy.evidence(node)?;
        require!(evidence.len() >= 2, "a policy needs at least 2 evaluations");
        let mut seen = HashSet::with_capacity(evidence.len());
        let repeated = evidence.iter().find(|each| !seen.insert((each.task_id, &each.program)));
        if let Some(Evidence { task_id, .. }) = repeated {
            return Err(Error::Invalid(format!("the evidence holds one program twice for the task {task_id}")));
        }
        policy.evaluation_count = evidence.len();
        policy.preferences = Preferences::learn(&evidence);
        Ok(policy)
    }

    /// All that this policy and its ancestors learned from.
    pub fn evidence(&self, node: &dyn Node) -> Result<Vec<Evidence>> {
        let mut ids = Vec::new();
        let mut next = Some(self.clone());
        while let Some(policy) = next {
            for &set in policy.added_evidence_ids.iter() {
                ids.extend_from_slice(&load::<EvidenceSet>(node, set)?.evaluation_ids);
            }
            if ids.len() > MAX_EVIDENCE {
                return Err(Error::Limit(format!("a lineage of policies holds at most {MAX_EVIDENCE} evaluations")));
            }
            next = policy.parent_model_id.map(|id| load(node, id)).transpose()?;
        }
        let mut evidence = Vec::with_capacity(ids.len());
        for ids in ids.chunks(SET_SIZE) {
            for (id, evaluation) in ids.iter().zip(load_all::<SearchEvaluation>(node, ids)?) {
                let found = *evaluation.evaluated_candidates;
                let wanted = *self.budget;
                require!(found == wanted, "the evaluation {id} has the budget {found}, but the policy is for {wanted}");
                evidence.push(evaluation.into_evidence());
            }
        }
        Ok(evidence)
    }
}
