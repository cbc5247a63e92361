//! The names of a study's hash chains.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::id::parse_string;
use crate::{ArmName, ArmRole, Branch, ContentId, EventId, Plan};

/// Every kind of chain comes after those that it depends on. A bundle is in [`Plan::chain_order`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Chain {
    /// The phases: lock, freeze, assessment, branches and reviews.
    Study,
    /// P0 on the development families, with a lineage's seeds.
    Baseline {
        lineage: u32,
    },
    Develop {
        arm: ArmName,
        lineage: u32,
    },
    /// P0 on the final families.
    AssessBaseline {
        lineage: u32,
    },
    Assess {
        arm: ArmName,
        lineage: u32,
    },
    /// A recursive lineage again, in which only the constants and text of its revisions act. It develops on the
    /// development families, and is scored on the final ones.
    Retuned {
        lineage: u32,
    },
    Ability {
        lineage: u32,
        workspace: u32,
        side: Side,
    },
    Branch {
        branch: u32,
        repeat: u32,
        side: Side,
    },
    /// A scoring without one entry of a history.
    Without {
        omission: u32,
    },
}

impl Chain {
    /// The chain that ends with a lineage's scores on one side. An arm of `None` is the starting program.
    pub fn scoring(arm: Option<ArmName>, lineage: u32, is_final: bool) -> Self {
        match (arm, is_final) {
            (None, false) => Self::Baseline { lineage },
            (None, true) => Self::AssessBaseline { lineage },
            (Some(arm), false) => Self::Develop { arm, lineage },
            (Some(arm), true) => Self::Assess { arm, lineage },
        }
    }

    /// The reverse of [`Chain::scoring`].
    pub fn arm_and_lineage(self) -> Option<(Option<ArmName>, u32)> {
        match self {
            Self::Baseline { lineage } | Self::AssessBaseline { lineage } => Some((None, lineage)),
            Self::Develop { arm, lineage } | Self::Assess { arm, lineage } => Some((Some(arm), lineage)),
            _ => None,
        }
    }

    pub fn only_scores(self) -> bool {
        matches!(self, Self::Baseline { .. } | Self::AssessBaseline { .. } | Self::Assess { .. } | Self::Without { .. })
    }

    /// Whether it meets the final families.
    pub fn is_final(self) -> bool {
        matches!(self, Self::AssessBaseline { .. } | Self::Assess { .. } | Self::Retuned { .. } | Self::Ability { .. })
    }

    /// The planned chain that it follows up. It runs only where there is a gain for it to explain.
    pub fn follows_up(self, plan: &Plan) -> Option<Self> {
        match self {
            Self::Retuned { lineage } => {
                Some(Self::Assess { arm: plan.arm_in_role(ArmRole::Recursive)?.name, lineage })
            }
            Self::Ability { lineage, workspace, side: Side::Retuned } => {
                Some(Self::Ability { lineage, workspace, side: Side::New })
            }
            Self::Branch { branch, repeat, side } if !Side::PLANNED.contains(&side) => {
                Some(Self::Branch { branch, repeat, side: Side::New })
            }
            _ => None,
        }
    }

    /// Whether it has the whole budget of a lineage, and may revise its improver.
    pub fn is_whole_lineage(self) -> bool {
        matches!(self, Self::Develop { .. } | Self::Retuned { .. })
    }
}

/// Which of the improvers under comparison acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Old,
    New,
    /// The new one is installed, and the old logic acts, with the new constants and text.
    Retuned,
    /// These two start a branch from before the revising attempt, whose history the old logic may be unable to read.
    EarlierOld,
    EarlierNew,
}

/// Where a chain ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Head {
    pub id: EventId,
    pub length: u64,
}

/// The chains that each phase must write. A record with any fewer has left something out.
impl Plan {
    /// A key that sorts chains as a bundle has them: by kind, then by the plan's order of arms, then by number.
    pub fn chain_order(&self, chain: Chain) -> (u8, usize, Chain) {
        let position = |name| self.arms.iter().position(|arm| arm.name == name).unwrap_or(self.arms.len());
        match chain {
            Chain::Study | Chain::Baseline { .. } => (0, 0, chain),
            Chain::Develop { arm, .. } => (1, position(arm), chain),
            Chain::AssessBaseline { .. } => (2, 0, chain),
            Chain::Assess { arm, .. } => (3, position(arm), chain),
            Chain::Retuned { .. } | Chain::Ability { .. } | Chain::Branch { .. } | Chain::Without { .. } => {
                (4, 0, chain)
            }
        }
    }

    /// Commits to the last events of the development lineages, which is what a freeze records.
    pub fn digest_of_lineages(&self, heads: impl Iterator<Item = (Chain, EventId)>) -> ContentId {
        let mut developed: Vec<_> = heads.filter(|(chain, _)| matches!(chain, Chain::Develop { .. })).collect();
        developed.sort_by_key(|(chain, _)| self.chain_order(*chain));
        developed.into_iter().fold(ContentId::of(b""), |digest, (_, head)| digest.then(head.0))
    }

    pub fn baseline_chains(&self) -> Vec<Chain> {
        (0..self.lineages).map(|lineage| Chain::Baseline { lineage }).collect()
    }

    pub fn development_chains(&self) -> Vec<Chain> {
        self.each_lineage().map(|(arm, lineage)| Chain::Develop { arm, lineage }).collect()
    }

    pub fn assessment_chains(&self) -> Vec<Chain> {
        let baseline = (0..self.lineages).map(|lineage| Chain::AssessBaseline { lineage });
        baseline.chain(self.each_lineage().map(|(arm, lineage)| Chain::Assess { arm, lineage })).collect()
    }

    /// Workspace by workspace, so that neighbouring chains can share a judge.
    pub fn ability_chains(&self) -> Vec<Chain> {
        let planned = self.ability.as_ref().filter(|_| self.has_role(ArmRole::Recursive));
        let mut chains = Vec::new();
        for workspace in 0..planned.map_or(0, |ability| ability.workspaces.len() as u32) {
            for lineage in 0..self.lineages {
                chains.extend(Side::PLANNED.map(|side| Chain::Ability { lineage, workspace, side }));
            }
        }
        chains
    }

    /// Those that a retuned chain may not outspend, since its constants may ask for more than the old logic can afford.
    pub fn spending_peers(&self, chain: Chain) -> Vec<Chain> {
        match chain {
            Chain::Retuned { lineage } => {
                let arms = [ArmRole::Recursive, ArmRole::Frozen].into_iter().filter_map(|role| self.arm_in_role(role));
                arms.map(|arm| Chain::Develop { arm: arm.name, lineage }).collect()
            }
            Chain::Ability { lineage, workspace, side: Side::Retuned } => {
                Side::PLANNED.map(|side| Chain::Ability { lineage, workspace, side }).into()
            }
            Chain::Branch { branch, repeat, side: Side::Retuned | Side::EarlierOld } => {
                Side::PLANNED.map(|side| Chain::Branch { branch, repeat, side }).into()
            }
            _ => Vec::new(),
        }
    }

    fn each_lineage(&self) -> impl Iterator<Item = (ArmName, u32)> {
        (0..self.lineages).flat_map(|lineage| self.arms.iter().map(move |arm| (arm.name, lineage)))
    }
}

impl Branch {
    pub fn chains(&self, branch: u32) -> Vec<Chain> {
        let sides = |repeat| Side::PLANNED.map(move |side| Chain::Branch { branch, repeat, side });
        (0..self.repeats).flat_map(sides).collect()
    }
}

impl Side {
    /// The others run only where there is a gain for them to explain.
    const PLANNED: [Self; 2] = [Self::Old, Self::New];
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Study => write!(f, "study"),
            Self::Baseline { lineage } => write!(f, "baseline/{lineage}"),
            Self::Develop { arm, lineage } => write!(f, "{arm}/{lineage}"),
            Self::AssessBaseline { lineage } => write!(f, "assess/baseline/{lineage}"),
            Self::Assess { arm, lineage } => write!(f, "assess/{arm}/{lineage}"),
            Self::Retuned { lineage } => write!(f, "retuned/{lineage}"),
            Self::Ability { lineage, workspace, side } => write!(f, "ability/{lineage}/{workspace}/{side}"),
            Self::Branch { branch, repeat, side } => write!(f, "branch/{branch}/{repeat}/{side}"),
            Self::Without { omission } => write!(f, "without/{omission}"),
        }
    }
}

impl FromStr for Chain {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown = || format!("{name:?} is not a lineage's name, such as `recursive/0`");
        let number = |text: &str| text.parse::<u32>().map_err(|_| unknown());
        let side = |text: &str| text.parse::<Side>().map_err(|_| unknown());
        let arm_name = |text: &str| text.parse::<ArmName>().map_err(|_| unknown());
        Ok(match name.split('/').collect::<Vec<_>>()[..] {
            ["study"] => Self::Study,
            ["without", omission] => Self::Without { omission: number(omission)? },
            ["baseline", lineage] => Self::Baseline { lineage: number(lineage)? },
            ["retuned", lineage] => Self::Retuned { lineage: number(lineage)? },
            [arm, lineage] => Self::Develop { arm: arm_name(arm)?, lineage: number(lineage)? },
            ["assess", "baseline", lineage] => Self::AssessBaseline { lineage: number(lineage)? },
            ["assess", arm, lineage] => Self::Assess { arm: arm_name(arm)?, lineage: number(lineage)? },
            ["ability", lineage, workspace, which] => {
                Self::Ability { lineage: number(lineage)?, workspace: number(workspace)?, side: side(which)? }
            }
            ["branch", branch, repeat, which] => {
                Self::Branch { branch: number(branch)?, repeat: number(repeat)?, side: side(which)? }
            }
            _ => return Err(unknown()),
        })
    }
}

impl Serialize for Chain {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Chain {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_string(deserializer)
    }
}
