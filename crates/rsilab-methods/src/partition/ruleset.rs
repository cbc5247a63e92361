//! Rulesets, which name a baseline for each length, and results under them.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::node::object;
use crate::sequence::{canonical_form, energy_of};
use crate::wire::{Bits, Dec, Int, Text, checked_string, literal};
use crate::{Error, Id, Result};

literal!(RulesetProtocol = "sai-labs-ruleset/2");
literal!(Objective = "minimize_aperiodic_autocorrelation_energy");
literal!(Alphabet = "binary_pm1");
literal!(Symmetry = "complement_reverse_alternating_group_8");
literal!(EnergyFormula = "sum_k_1_to_L_minus_1(sum_i_1_to_L_minus_k(s_i*s_i_plus_k))^2");
literal!(MeritFormula = "L^2/(2E)");
literal!(ResultProtocol = "sai-labs-result/1");

checked_string!(Url, r"^https?://\S+$", |text| {
    // The pattern is ECMAScript's, whose white space has U+FEFF and lacks U+0085.
    let is_space = |character: char| character == '\u{feff}' || (character.is_whitespace() && character != '\u{85}');
    let rest = text.strip_prefix("http://").or(text.strip_prefix("https://"));
    rest.is_some_and(|rest| !rest.is_empty() && !rest.contains(is_space)) && text.chars().count() <= 1000
});

pub type Length = Int<2, 4096>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ruleset {
    protocol: RulesetProtocol,
    name: Text<1, 160>,
    summary: Text<1, 1000>,
    objective: Objective,
    sequence_alphabet: Alphabet,
    symmetry: Symmetry,
    energy_formula: EnergyFormula,
    merit_factor_formula: MeritFormula,
    max_object_bytes: Int<131_072, 131_072>,
    max_sequence_length: Length,
    #[schemars(length(min = 1, max = 128))]
    pub baselines: Vec<Baseline>,
}
object!(Ruleset, "ruleset", Ruleset);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    pub length: Length,
    pub sequence: Bits,
    pub energy: Dec,
    source: Source,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Source {
    title: Text<1, 500>,
    #[schemars(length(min = 1, max = 64))]
    authors: Vec<Text<1, 160>>,
    publication: Text<1, 240>,
    url: Url,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SequenceResult {
    protocol: ResultProtocol,
    pub ruleset_id: Id,
    length: Length,
    pub sequence: Bits,
    pub energy: Dec,
}
object!(SequenceResult, "result", Result);

impl Ruleset {
    /// Proofwild's own, which every node holds. Its bytes fix its id.
    pub fn built_in() -> Result<Self> {
        Ok(serde_json::from_str(include_str!("built_in_ruleset.json"))?)
    }

    pub fn baseline(&self, length: u32) -> Option<&Baseline> {
        self.baselines.iter().find(|baseline| *baseline.length == length)
    }

    pub(crate) fn check(&self) -> Result<()> {
        require!((1..=128).contains(&self.baselines.len()), "a ruleset has 1 to 128 baselines");
        let credited = |baseline: &Baseline| (1..=64).contains(&baseline.source.authors.len());
        require!(self.baselines.iter().all(credited), "a source has 1 to 64 authors");
        let mut lengths = HashSet::new();
        for baseline in &self.baselines {
            let length = *baseline.length;
            require!(lengths.insert(length), "two baselines have the length {length}");
            if length > *self.max_sequence_length {
                return Err(Error::Limit(format!("the baseline of length {length} is over `max_sequence_length`")));
            }
            check_sequence(length, &baseline.sequence, &baseline.energy)?;
        }
        Ok(())
    }
}

impl SequenceResult {
    pub fn new(ruleset_id: Id, sequence: String, energy: u64) -> Result<Self> {
        let sequence = Bits::try_from(sequence)?;
        let length = (sequence.len() as u32).try_into()?;
        Ok(Self { protocol: ResultProtocol::Only, ruleset_id, length, sequence, energy: energy.into() })
    }

    /// Checks the result, and says whether it is at least as good as its baseline.
    pub(crate) fn reaches_baseline(&self, ruleset: &Ruleset) -> Result<bool> {
        let length = *self.length;
        let missing = || Error::Limit(format!("the ruleset has no baseline of length {length}"));
        let baseline = ruleset.baseline(length).ok_or_else(missing)?;
        check_sequence(length, &self.sequence, &self.energy)?;
        Ok(self.energy.saturated() <= baseline.energy.saturated())
    }
}

fn check_sequence(length: u32, sequence: &str, stated: &Dec) -> Result<()> {
    if sequence.len() != length as usize {
        return Err(Error::Limit(format!("`length` is {length}, but the sequence has {} bits", sequence.len())));
    }
    require!(canonical_form(sequence) == sequence, "the sequence of length {length} is not its smallest variant");
    let energy = energy_of(sequence);
    require!(stated.saturated() == energy, "the sequence of length {length} has the energy {energy}");
    Ok(())
}
