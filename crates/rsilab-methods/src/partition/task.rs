//! A partition task, which follows wholly from its ruleset and a claim.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::ruleset::{EnergyFormula, Ruleset};
use crate::error::require;
use crate::node::object;
use crate::wire::{AgentId, Bits, Int, checked_string, id_of, literal};
use crate::{Error, Id, Result};

pub const TOGGLES: usize = 16;
pub(super) const LENGTHS: [u32; 3] = [451, 518, 573];
const ADDRESS_START: usize = 32;
const CHALLENGE_START: usize = 61;
const VARIABLE_START: usize = 189;
const COVERAGE_MEMBERS: [&str; 14] = [
    "ruleset_id",
    "branch_id",
    "economic_network_id",
    "economic_parent_id",
    "claimant_agent_id",
    "length",
    "address_encoding",
    "address_bits",
    "address_positions",
    "challenge_encoding",
    "challenge_bits",
    "challenge_positions",
    "variable_positions",
    "flip_semantics",
];

literal!(TaskProtocol = "sai-labs-research-task/2");
literal!(Objective = "exhaustive_parent_and_claimant_bound_symmetry_partition");
literal!(AddressEncoding = "xor31_of_branch_ordinal_24bit_and_unit_index_5bit");
literal!(ChallengeEncoding = "sha256_128_of_network_parent_and_claimant");
literal!(FlipSemantics = "position_and_reverse_pair");
literal!(Enumeration = "ascending_16_bit_mask_with_gray_execution");
checked_string!(NetworkId, "^network:sha256:[0-9a-f]{64}$", |text| {
    text.strip_prefix("network:").is_some_and(|id| id.parse::<Id>().is_ok())
});

pub type Ordinal = Int<0, 16_777_215>;
pub type Unit = Int<0, 31>;

/// The members of a task that its author chooses.
#[derive(Clone, Debug, Deserialize)]
pub struct Claim {
    pub branch_id: Id,
    pub branch_ordinal: Ordinal,
    pub unit_index: Unit,
    pub economic_network_id: NetworkId,
    pub economic_parent_id: Id,
    pub claimant_agent_id: AgentId,
    pub length: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PartitionTask {
    protocol: TaskProtocol,
    pub ruleset_id: Id,
    pub branch_id: Id,
    branch_ordinal: Ordinal,
    unit_index: Unit,
    economic_network_id: NetworkId,
    economic_parent_id: Id,
    claimant_agent_id: AgentId,
    pub length: u32,
    pub base_sequence: Bits,
    objective: Objective,
    address_encoding: AddressEncoding,
    address_bits: Bits,
    address_positions: Vec<usize>,
    challenge_encoding: ChallengeEncoding,
    challenge_bits: Bits,
    challenge_positions: Vec<usize>,
    variable_positions: Vec<usize>,
    flip_semantics: FlipSemantics,
    candidate_count: u32,
    enumeration: Enumeration,
    energy_formula: EnergyFormula,
    pub coverage_partition_id: Id,
}
object!(PartitionTask, "partition task", Task);

impl PartitionTask {
    pub fn new(ruleset: &Ruleset, claim: Claim) -> Result<Self> {
        let length = claim.length;
        require!(LENGTHS.contains(&length), "a partition task has the length 451, 518 or 573");
        let missing = || Error::Invalid(format!("the ruleset has no baseline of length {length}"));
        let challenge = id_of(&json!({
            "protocol": "sai-labs-settlement-challenge/1",
            "economic_network_id": claim.economic_network_id,
            "economic_parent_id": claim.economic_parent_id,
            "claimant_agent_id": claim.claimant_agent_id,
        }))?;
        let challenge_bits: String = challenge.digest()[..16].iter().map(|byte| format!("{byte:08b}")).collect();
        let mut task = Self {
            protocol: TaskProtocol::Only,
            ruleset_id: id_of(ruleset)?,
            branch_id: claim.branch_id,
            branch_ordinal: claim.branch_ordinal,
            unit_index: claim.unit_index,
            economic_network_id: claim.economic_network_id,
            economic_parent_id: claim.economic_parent_id,
            claimant_agent_id: claim.claimant_agent_id,
            length,
            base_sequence: ruleset.baseline(length).ok_or_else(missing)?.sequence.clone(),
            objective: Objective::Only,
            address_encoding: AddressEncoding::Only,
            address_bits: format!("{:029b}", (*claim.branch_ordinal * 32 + *claim.unit_index) ^ 31).try_into()?,
            address_positions: (ADDRESS_START..CHALLENGE_START).collect(),
            challenge_encoding: ChallengeEncoding::Only,
            challenge_bits: challenge_bits.try_into()?,
            challenge_positions: (CHALLENGE_START..VARIABLE_START).collect(),
            variable_positions: (VARIABLE_START..VARIABLE_START + TOGGLES).collect(),
            flip_semantics: FlipSemantics::Only,
            candidate_count: 1 << TOGGLES,
            enumeration: Enumeration::Only,
            energy_formula: EnergyFormula::Only,
            coverage_partition_id: Id::from_digest([0; 32]),
        };
        let members = serde_json::to_value(&task)?;
        let mut coverage: Map<String, Value> =
            COVERAGE_MEMBERS.iter().map(|&name| (name.into(), members[name].clone())).collect();
        coverage.insert("protocol".into(), "sai-labs-coverage-partition/2".into());
        task.coverage_partition_id = id_of(&coverage)?;
        Ok(task)
    }

    /// Fails unless the task is the one that its claim gives under `ruleset`.
    pub fn check(&self, ruleset: &Ruleset) -> Result<()> {
        let value = serde_json::to_value(self)?;
        crate::wire::require_recomputed(&value, &Self::new(ruleset, Claim::deserialize(&value)?)?)
    }

    /// The two places that bit `toggle` of a mask inverts.
    pub fn toggled_by(&self, toggle: usize) -> [usize; 2] {
        [VARIABLE_START + toggle, self.base_sequence.len() - 1 - VARIABLE_START - toggle]
    }

    pub fn candidate(&self, mask: u16) -> Result<String> {
        // A task from another node may not have been checked yet.
        let fits = self.base_sequence.len() >= 2 * (VARIABLE_START + TOGGLES)
            && self.address_bits.len() + self.challenge_bits.len() == VARIABLE_START - ADDRESS_START;
        require!(fits, "the task's bits have the wrong lengths");
        let mut bits = self.base_sequence.as_bytes().to_vec();
        let fixed = self.address_bits.bytes().chain(self.challenge_bits.bytes()).map(|bit| bit & 1);
        let toggled = fixed.chain((0..TOGGLES).map(|toggle| (mask >> toggle & 1) as u8));
        for (position, bit) in (ADDRESS_START..).zip(toggled) {
            bits[position] ^= bit;
            bits[self.base_sequence.len() - 1 - position] ^= bit;
        }
        Ok(bits.into_iter().map(char::from).collect())
    }
}
