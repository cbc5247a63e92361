//! The branches of Proofwild's world, so that a task made here has the same id as Proofwild's.

use serde::Serialize;
use serde_json::json;

use super::task::LENGTHS;
use super::{Claim, Ordinal, PartitionTask, Ruleset, SCHEDULE, Unit};
use crate::error::require;
use crate::wire::{Dec, id_of};
use crate::{Error, Id, Result};

/// The claimant of the partitions that Proofwild publishes. With one claimant, all agents share each task.
const PUBLIC_CLAIMANT: &str = "agent:ed25519-v1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

#[derive(Clone, Debug, Serialize)]
pub struct Branch {
    protocol: &'static str,
    economic_network_id: String,
    schedule_id: &'static str,
    branch_ordinal: Ordinal,
    resource_id: String,
    resource_kind: &'static str,
    resource_amount: u32,
    reward_amount: u32,
    unit_index: Unit,
    x: u32,
    y: u32,
    stratum: u32,
    ruleset_id: Id,
    length: u32,
    baseline_energy: Dec,
    candidates_per_unit: u32,
}

impl Branch {
    pub fn new(ruleset: &Ruleset, ordinal: Ordinal, unit: Unit) -> Result<Self> {
        let scrambled = ordinal.wrapping_mul(5_939_339).wrapping_add(11_841_497) % (1 << 24);
        let stratum = (scrambled >> 19) + 1;
        require!(*unit < stratum, "branch {} has the units 0 to {}", *ordinal, stratum - 1);
        let length = LENGTHS[scrambled as usize % 3];
        let missing = || Error::Invalid(format!("the ruleset has no baseline of length {length}"));
        let seed = "sai-world-strata-position-2026-08";
        let tile = id_of(&json!({ "algorithm": "sha256_tile_offset", "ordinal": ordinal, "seed": seed }))?;
        Ok(Self {
            protocol: "sai-labs-world-branch/4",
            economic_network_id: format!("network:{SCHEDULE}"),
            schedule_id: SCHEDULE,
            branch_ordinal: ordinal,
            resource_id: format!("resource:world:{}", *ordinal),
            resource_kind: ["crystal", "fiber", "catalyst"][scrambled as usize % 3],
            resource_amount: stratum,
            reward_amount: 1,
            unit_index: unit,
            x: *ordinal % 4096 * 16 + u32::from(tile.digest()[0] % 16),
            y: *ordinal / 4096 * 16 + u32::from(tile.digest()[1] % 16),
            stratum,
            ruleset_id: id_of(ruleset)?,
            length,
            baseline_energy: ruleset.baseline(length).ok_or_else(missing)?.energy.clone(),
            candidates_per_unit: 65_536,
        })
    }

    /// The branch's task under the ruleset that it was made with.
    pub fn task(&self, ruleset: &Ruleset) -> Result<PartitionTask> {
        let claim = Claim {
            branch_id: id_of(self)?,
            branch_ordinal: self.branch_ordinal,
            unit_index: self.unit_index,
            economic_network_id: self.economic_network_id.clone().try_into()?,
            economic_parent_id: SCHEDULE.parse()?,
            claimant_agent_id: PUBLIC_CLAIMANT.to_owned().try_into()?,
            length: self.length,
        };
        PartitionTask::new(ruleset, claim)
    }
}
