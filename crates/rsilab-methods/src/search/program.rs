//! The grammar of a search program.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::require;
use crate::wire::Int;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchProgram {
    pub seed: u32,
    #[schemars(length(min = 1, max = 4))]
    pub stages: Vec<Stage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    /// The stages divide the budget in proportion to their shares.
    pub share: Int<1, 15>,
    pub start: Start,
    pub neighbourhood: Neighbourhood,
    pub order: Order,
    pub acceptance: Acceptance,
    /// For how many moves a flipped sign may not lead another move.
    pub tabu: Int<0, 32>,
    pub restart: Restart,
}

macro_rules! options {
    ($(#[$doc:meta])* $name:ident { $($(#[$meaning:meta])* $option:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            $($(#[$meaning])* $option),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$option),+];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(f)
            }
        }
    };
}

options!(Start {
    /// The best candidate so far; in the first stage, a random one.
    Best,
    /// Mask 0 of a partition; a template with all free bits 0.
    Origin,
    Random,
    /// The best of 16 random candidates.
    Sampled,
});

options!(
    /// What a move flips beside its leading sign.
    Neighbourhood {
        Single,
        /// The next free sign too.
        Adjacent,
        /// One other free sign too, drawn at random.
        Pair,
    }
);

options!(
    /// In which order the free signs lead moves, pass by pass.
    Order {
        Cyclic,
        Shuffled,
        /// Untried signs first, then by the change in energy when each last led; a pass takes the first half.
        Promising,
    }
);

options!(Acceptance {
    /// Try one move; take it if it lowers the energy.
    Improving,
    /// Try one move; take it unless it raises the energy by more than an allowance that shrinks to nothing.
    Threshold,
    /// Try four moves; take the best, even uphill.
    BestOfFour,
    /// Try as many moves as there are free signs; take the best, even uphill.
    Steepest,
    /// Take every move.
    Always,
});

options!(
    /// What follows when as many tries as there are free signs bring no new low.
    Restart {
        Never,
        Random,
        /// Go to the best candidate so far, with three random flips.
        Kick,
    }
);

impl SearchProgram {
    /// First-improvement descent with random restarts: what a person would write first.
    pub fn descent(seed: u32) -> Self {
        let stage = Stage {
            share: Int::clamped(1),
            start: Start::Random,
            neighbourhood: Neighbourhood::Single,
            order: Order::Cyclic,
            acceptance: Acceptance::Improving,
            tabu: Int::clamped(0),
            restart: Restart::Random,
        };
        Self { seed, stages: vec![stage] }
    }

    pub(crate) fn check(&self) -> Result<()> {
        require!((1..=4).contains(&self.stages.len()), "a search program has 1 to 4 stages");
        Ok(())
    }
}
