//! Evidence in, findings and claims out.
//!
//! Invariant: the audit is a pure function of the plan, the events and the side log. It has no clock, disk or model,
//! and shares no code with the runner, whose bookkeeping it does again. Memory grows with lineages and generations,
//! not with attempts.

mod arms;
mod audit;
mod claims;
mod completeness;
mod contrasts;
mod controls;
mod curve;
mod disclosures;
mod failures;
mod finding_log;
mod findings;
mod gains;
mod generations;
mod lineage;
mod model_use;
mod phases;
mod planning;
mod record;
mod scores;
mod sides;
mod spending;
mod standing;
mod status;
#[cfg(test)]
mod tests;

pub use crate::arms::{ArmSummary, ProgramSummary};
pub use crate::audit::{Audit, SealCheck, Split};
pub use crate::claims::Claim;
pub use crate::contrasts::{Contrast, decimals};
pub use crate::controls::has_standard_code;
pub use crate::curve::{Curve, CurvePoint, GainAsBudget, Levelling, LevellingKind};
pub use crate::generations::{Generation, Probes, RevisionClass};
pub use crate::model_use::ModelUse;
pub use crate::planning::{Forecast, forecast, what_size_can_show};
pub use crate::record::Record;
pub use crate::scores::Scope;
pub use crate::status::Status;
