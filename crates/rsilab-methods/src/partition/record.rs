//! The record of a whole partition.
//!
//! Hashing is nearly all of the work, so the 65,536 results and their rows are written as canonical JSON directly.

use std::io::Write;

use rsilab_record::Hasher;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ARTIFACT, Partition, TOGGLES};
use crate::error::require;
use crate::node::object;
use crate::sequence::canonical_form;
use crate::wire::{Dec, id_of, literal};
use crate::{Id, Result};

const MAX_LISTED_TIES: usize = 128;

literal!(RecordProtocol = "sai-labs-research-record/2");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Record {
    protocol: RecordProtocol,
    pub task_id: Id,
    ruleset_id: Id,
    branch_id: Id,
    coverage_partition_id: Id,
    pub result_id: Id,
    baseline_energy: Dec,
    pub best_energy: Dec,
    energy_delta: String,
    contribution_type: String,
    tied_result_ids: Vec<Id>,
    tied_result_count: usize,
    tied_result_ids_complete: bool,
    tied_result_digest: Id,
    coverage_digest: Id,
    evaluated_candidates: u32,
    new_canonical_candidates: u32,
    reward_units: u32,
    artifact_ids: Vec<Id>,
}
object!(Record, "record", Record);

impl Record {
    pub fn of(partition: &Partition) -> Result<Self> {
        let task = &partition.task;
        let task_id = partition.id;
        let best = partition.minimum();
        let (coverage_digest, mut tied) = hash_all_candidates(partition, best)?;
        tied.sort_unstable();
        let (result_id, mask) = tied[0];
        let sequence = task.candidate(mask)?;
        require!(canonical_form(&sequence) == sequence, "the task has no record: its best candidate is not canonical");
        let tied: Vec<Id> = tied.into_iter().map(|(id, _)| id).collect();
        let (baseline, delta) = partition.against_baseline(best);
        Ok(Self {
            protocol: RecordProtocol::Only,
            task_id,
            ruleset_id: task.ruleset_id,
            branch_id: task.branch_id,
            coverage_partition_id: task.coverage_partition_id,
            result_id,
            baseline_energy: baseline.into(),
            best_energy: best.into(),
            energy_delta: delta.to_string(),
            contribution_type: if delta > 0 { "frontier_improvement" } else { "search_coverage" }.into(),
            tied_result_ids: tied.iter().take(MAX_LISTED_TIES).copied().collect(),
            tied_result_count: tied.len(),
            tied_result_ids_complete: tied.len() <= MAX_LISTED_TIES,
            tied_result_digest: id_of(
                &json!({ "protocol": "sai-labs-tied-result-set/1", "task_id": task_id, "result_ids": tied }),
            )?,
            coverage_digest,
            evaluated_candidates: 1 << TOGGLES,
            new_canonical_candidates: 1 << TOGGLES,
            reward_units: 1,
            artifact_ids: vec![ARTIFACT.parse()?],
        })
    }
}

/// The coverage digest, and the result id and mask of each candidate that has the energy `best`.
fn hash_all_candidates(partition: &Partition, best: u64) -> Result<(Id, Vec<(Id, u16)>)> {
    let task = &partition.task;
    let head = format!(
        r#"","length":{},"protocol":"sai-labs-result/1","ruleset_id":"{}","sequence":""#,
        task.length, task.ruleset_id
    );
    let mut after_energy = format!(r#"{head}{}"}}"#, task.candidate(0)?).into_bytes();
    let mut coverage = Hasher::default();
    let mut tied = Vec::new();
    let mut text = Vec::new();
    coverage.update(br#"{"evaluations":["#);
    for (mask, &energy) in (0..=u16::MAX).zip(&partition.energies) {
        // Counting up by one inverts the bits up to the lowest that is now set.
        if mask != 0 {
            for toggle in 0..=mask.trailing_zeros() as usize {
                for position in task.toggled_by(toggle) {
                    after_energy[head.len() + position] ^= 1;
                }
            }
        }
        // A result and its row share a prefix, which is written once. Writing to a vector cannot fail.
        text.clear();
        let _ = write!(text, r#"{{"energy":"{energy}"#);
        let shared = text.len();
        text.extend_from_slice(&after_energy);
        let id = Id::of(&text);
        text.truncate(shared);
        let _ = write!(text, r#"","mask":{mask},"result_id":"sha256:"#);
        text.extend(id.digest().iter().flat_map(|byte| [byte >> 4, byte & 15].map(|digit| HEX[usize::from(digit)])));
        text.extend_from_slice(if mask == u16::MAX { br#""}]"# } else { br#""},"# });
        coverage.update(&text);
        if energy == best {
            tied.push((id, mask));
        }
    }
    coverage.update(format!(r#","protocol":"sai-labs-search-coverage/1","task_id":"{}"}}"#, partition.id).as_bytes());
    Ok((Id::from_digest(coverage.finish().0), tied))
}

const HEX: &[u8; 16] = b"0123456789abcdef";
