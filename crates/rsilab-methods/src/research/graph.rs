//! A task's research graph: each proposal with its parents, its outcome and its critiques.

use std::collections::HashMap;

use serde::Serialize;

use super::Outcome;
use crate::critique::{Critique, SignedCritique};
use crate::node::{LogQuery, Object, load, scan};
use crate::partition::Record;
use crate::proposal::{Proposal, SignedProposal};
use crate::task::{Split, Task};
use crate::{Id, Kind, Node, Result};

#[derive(Debug, Serialize)]
pub struct Graph {
    pub task_id: Id,
    pub split: Split,
    pub length: usize,
    /// The partition's lowest energy, if its record is stored.
    pub minimum: Option<u64>,
    /// Each follows its parents.
    pub proposals: Vec<GraphNode>,
}

#[derive(Debug, Serialize)]
pub struct GraphNode {
    pub id: Id,
    pub proposal: Proposal,
    pub outcome: Option<Outcome>,
    pub critiques: Vec<GraphCritique>,
}

#[derive(Debug, Serialize)]
pub struct GraphCritique {
    pub id: Id,
    pub critique: Critique,
}

pub fn graph(node: &dyn Node, task_id: Id) -> Result<Graph> {
    let task: Task = load(node, task_id)?;
    let mut proposals = Vec::new();
    let mut indices = HashMap::<Id, usize>::new();
    let mut minimum = None;
    scan(node, LogQuery { task: Some(task_id), ..LogQuery::default() }, |entry| {
        let id = entry.object.id;
        let stored = entry.object;
        if SignedProposal::KINDS.contains(&stored.kind) {
            indices.insert(id, proposals.len());
            let proposal = stored.parse::<SignedProposal>()?.proposal;
            proposals.push(GraphNode { id, proposal, outcome: None, critiques: Vec::new() });
        } else if SignedCritique::KINDS.contains(&stored.kind) {
            let critique = stored.parse::<SignedCritique>()?.critique;
            if let Some(&index) = indices.get(&critique.proposal_id) {
                proposals[index].critiques.push(GraphCritique { id, critique });
            }
        } else if stored.kind == Kind::Record {
            minimum = Some(stored.parse::<Record>()?.best_energy.saturated());
        } else if let Some(outcome) = Outcome::of(&stored)?
            && let Some(&index) = indices.get(&outcome.proposal_id)
        {
            proposals[index].outcome = Some(outcome);
        }
        Ok(())
    })?;
    Ok(Graph { task_id, split: task.split()?, length: task.length(), minimum, proposals })
}
