//! The conditions that a study compares.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Part;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Arm {
    Recursive,
    Frozen,
    Memory,
    FixedSearch,
    Reference,
    NoInstall,
    ExternalTuning,
    BroadDeep,
    Broad,
    Deep,
    NoMemory,
    FreeForm,
}

impl Arm {
    pub const ALL: [Self; 12] = [
        Self::Recursive,
        Self::Frozen,
        Self::Memory,
        Self::FixedSearch,
        Self::Reference,
        Self::NoInstall,
        Self::ExternalTuning,
        Self::BroadDeep,
        Self::Broad,
        Self::Deep,
        Self::NoMemory,
        Self::FreeForm,
    ];

    /// Regimens of practice on terminal tasks. The improver is fixed, and only memory changes.
    pub const EXPLORING: [Self; 5] = [Self::BroadDeep, Self::Broad, Self::Deep, Self::NoMemory, Self::FreeForm];

    /// What a claim of an overall effect needs.
    pub const DEFAULT: [Self; 5] = [Self::Recursive, Self::Frozen, Self::Memory, Self::FixedSearch, Self::Reference];

    pub fn name(self) -> &'static str {
        match self {
            Self::Recursive => "recursive",
            Self::Frozen => "frozen",
            Self::Memory => "memory",
            Self::FixedSearch => "fixed-search",
            Self::Reference => "reference",
            Self::NoInstall => "no-install",
            Self::ExternalTuning => "external-tuning",
            Self::BroadDeep => "broad-deep",
            Self::Broad => "broad",
            Self::Deep => "deep",
            Self::NoMemory => "no-memory",
            Self::FreeForm => "free-form",
        }
    }

    /// The parts that the runner installs. The reference method's code never changes; H holds the prior that it fits.
    pub fn installs(self) -> &'static [Part] {
        match self {
            Self::Recursive | Self::ExternalTuning => &[Part::Program, Part::Improver, Part::History],
            Self::Frozen | Self::NoInstall => &[Part::Program, Part::History],
            Self::Memory | Self::Reference => &[Part::History],
            Self::BroadDeep | Self::Broad | Self::Deep | Self::NoMemory | Self::FreeForm => &[Part::History],
            Self::FixedSearch => &[Part::Program],
        }
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Arm {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|arm| arm.name() == name)
            .ok_or_else(|| format!("there is no arm {name:?}; the arms are {}", Self::ALL.map(Self::name).join(", ")))
    }
}
