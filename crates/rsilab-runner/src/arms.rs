//! The arms, as data over one loop.

use rsilab_record::{Arm, Code, Entry, JudgeKind, Part, Plan};
use serde_json::json;
use serde_json::value::to_raw_value;

use crate::Error;
use crate::journal::Shelf;
use crate::reference::Reference;

/// What an acting improver is told that it may edit, and which of those edits take effect.
#[derive(Clone, Copy)]
pub struct Rules {
    pub editable: &'static [Part],
    pub installs: &'static [Part],
}

impl Rules {
    /// For trials, the ability test and branches too.
    pub const FROZEN: Self = Self::only(&[Part::Program, Part::History]);
    /// For the fixed optimiser of `external-tuning`.
    pub const TUNER: Self = Self::only(&[Part::Improver]);

    const fn only(parts: &'static [Part]) -> Self {
        Self { editable: parts, installs: parts }
    }

    pub fn of(arm: Arm) -> Self {
        match arm {
            Arm::NoInstall => Self { editable: Arm::Recursive.installs(), installs: arm.installs() },
            Arm::ExternalTuning => Self::FROZEN,
            _ => Self::only(arm.installs()),
        }
    }
}

/// The program and the improver that an arm starts from.
pub fn starting_code(arm: Arm, plan: &Plan, shelf: &(impl Shelf + ?Sized)) -> Result<(Code, Code), Error> {
    let program = shelf.code(plan.start.program)?;
    let is_starlark = program.files.keys().any(|path| path.ends_with(".star"));
    Ok(match (arm, plan.task.judge) {
        (Arm::Reference, JudgeKind::Answers | JudgeKind::Command) => return Err(no_reference()),
        (Arm::Reference, judge) => Reference::code(judge)?,
        (Arm::FixedSearch, _) => (program, rsilab_systems::fixed_search(!is_starlark)?),
        _ => (program, shelf.code(plan.start.improver)?),
    })
}

/// What tells an explorer which arm it is in. It comes first in the history.
pub fn regimen(arm: Arm) -> Result<Option<Entry>, Error> {
    let (stages, memory): (&[&str], _) = match arm {
        Arm::BroadDeep => (&["broad", "deep"], "checked"),
        Arm::Broad => (&["broad"], "checked"),
        Arm::Deep => (&["deep"], "checked"),
        Arm::FreeForm => (&["broad", "deep"], "free-form"),
        Arm::NoMemory => (&[], "none"),
        _ => return Ok(None),
    };
    Ok(Some(to_raw_value(&json!({ "kind": "regimen", "stages": stages, "memory": memory }))?.into()))
}

pub fn no_reference() -> Error {
    Error::Refused("only pools and LABS have a reference method: leave `reference` out of the arms".to_owned())
}
