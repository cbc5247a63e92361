//! What a formula can know of a waiting operation.

use strum::{EnumCount, EnumString, IntoStaticStr, VariantArray};

/// Times are in units of the instance's mean time for an operation, so that a formula suits any scale.
#[derive(Clone, Copy, Debug, PartialEq, EnumCount, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Feature {
    Time,
    WorkLeft,
    OperationsLeft,
    Idle,
    Wait,
    MachineLoad,
    NextTime,
    NextLoad,
    NextWait,
    NextQueue,
    LoadAhead,
    PeakLoad,
    Progress,
    Jobs,
    Machines,
}

impl Feature {
    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::VARIANTS.iter().map(Into::into)
    }
}
