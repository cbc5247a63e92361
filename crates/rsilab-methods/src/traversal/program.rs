use rsilab_record::Random;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::partition::Partition;
use crate::proposal::Budget;
use crate::wire::Int;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Traversal {
    Identity,
    Gray,
    BitReverse,
}

impl Traversal {
    /// In the order that breaks ties.
    pub const ALL: [Self; 3] = [Self::Identity, Self::Gray, Self::BitReverse];
}

/// A fixed list of masks, which never looks at an energy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TraversalProgram {
    pub traversal: Traversal,
    pub start_mask: Int<0, 65_535>,
    /// Odd.
    pub stride: Int<1, 65_535>,
}

impl TraversalProgram {
    pub fn new(traversal: Traversal, start_mask: u16, stride: u16) -> Self {
        Self { traversal, start_mask: Int::clamped(start_mask.into()), stride: Int::clamped((stride | 1).into()) }
    }

    pub fn draw(random: &mut Random) -> Self {
        Self::new(Traversal::ALL[random.below(3)], random.bits() as u16, random.bits() as u16)
    }

    pub(crate) fn check(&self) -> Result<()> {
        match *self.stride % 2 {
            0 => Err(Error::Limit("`stride` must be odd, so that no mask is repeated".into())),
            _ => Ok(()),
        }
    }

    pub fn masks(self, budget: Budget) -> impl Iterator<Item = u16> {
        (0..*budget).map(move |step| {
            let counter = (*self.start_mask + step * *self.stride) as u16;
            match self.traversal {
                Traversal::Identity => counter,
                Traversal::Gray => counter ^ counter >> 1,
                Traversal::BitReverse => counter.reverse_bits(),
            }
        })
    }

    /// The lowest energy and its mask. On a tie the smaller mask wins, whichever came first.
    pub fn best(self, partition: &Partition, budget: Budget) -> (u64, u16) {
        self.masks(budget).map(|mask| (partition.energies[usize::from(mask)], mask)).min().unwrap_or_default()
    }
}
