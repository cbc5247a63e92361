//! Who has met the final families, and which plans were tried for them: what the ledger is told, and what follows.
//!
//! Invariant: the ledger has an entry before anyone can see the results that the entry stands for.

mod additions;
mod entries;
mod excerpt;
mod matching;
mod naming;
mod opening;
mod repeats;

pub use self::additions::{Additions, additions};
pub use self::entries::{Author, record_exposure, record_trial};
pub use self::excerpt::Subject;
pub use self::matching::Families;
pub use self::naming::{check_confirmable, name_confirming_plan, other_plans_on_task, resume_confirming_plan};
pub use self::opening::{Intent, Opening, close, refusal_to_open};
