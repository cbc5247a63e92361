//! Proofwild's tasks: 65,536 candidates, reached from a ruleset's baseline by 16 mirrored toggles.

mod record;
mod ruleset;
mod task;
mod world;

pub use record::Record;
pub use ruleset::{Ruleset, SequenceResult};
pub use task::{Claim, Ordinal, PartitionTask, TOGGLES, Unit};
pub use world::Branch;

use crate::{Id, Result};

/// The id of a prose description that Proofwild's nodes hold. It counts as stored when it is cited.
pub const ARTIFACT: &str = "sha256:26ab5bc877c548e31c596cc0b405284b92d6ccf1f1b7951a232c74d1245c69e4";
pub const SCHEDULE: &str = "sha256:ac510bf401925dc49eab350da013204b47e710f5e3f4bb86152ab0a2ef430ea7";

/// A task with the energy of each of its candidates.
pub struct Partition {
    pub id: Id,
    pub task: PartitionTask,
    /// By mask.
    pub energies: Vec<u64>,
}

impl Partition {
    pub fn new(task: PartitionTask) -> Result<Self> {
        let signs = crate::sequence::signs_of(&task.candidate(0)?);
        let mut toggles = vec![None; signs.len()];
        for toggle in 0..TOGGLES {
            for position in task.toggled_by(toggle) {
                toggles[position] = Some(toggle as u8);
            }
        }
        let energies = rsilab_labs::subspace_energies(&signs, &toggles, TOGGLES);
        Ok(Self { id: crate::wire::id_of(&task)?, task, energies })
    }

    pub fn minimum(&self) -> u64 {
        self.energies.iter().copied().min().unwrap_or_default()
    }

    /// The baseline's energy, and how far below it `energy` lies.
    pub(crate) fn against_baseline(&self, energy: u64) -> (u64, i64) {
        let baseline = crate::sequence::energy_of(&self.task.base_sequence);
        (baseline, baseline as i64 - energy as i64)
    }
}
