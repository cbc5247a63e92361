//! Whether a plan's arms are what their roles say. A plan holds its controls' code, so a forger could weaken it.

use rsilab_record::{ArmRole, ArmSpec, CodeSpec, Plan, RuntimeSpec, Start};

/// The ids of every released `fixed-search` improver. Lines are only ever added, so that old records stay standard.
pub(crate) const STARLARK_SEARCHES: &[&str] = &["1dba1d6d963f399a13394a5a6d4e0ffcee04694c1628be935c15860824520a26"];
const PYTHON_SEARCHES: &[&str] = &[
    "a2bb68e6b0994e68b4ff1f2d5f528001211dd9ac29b39e10b723b42fcca00aa3",
    "d967296bd368c2891260d82d2fb7be059b09e9aeb99d0f2e426a3a9ad365758d",
];

/// Whether an arm that should start from rsilab's own code does. Any other arm passes.
pub fn has_standard_code(arm: &ArmSpec) -> bool {
    let Start { program, improver, .. } = &arm.start;
    let is_among = |spec: &CodeSpec, ids: &[&str]| ids.contains(&spec.code.hex().as_str());
    match arm.role {
        ArmRole::FixedSearch if program.runtime == RuntimeSpec::Starlark => {
            improver.runtime == RuntimeSpec::Starlark && is_among(improver, STARLARK_SEARCHES)
        }
        ArmRole::FixedSearch => improver.runtime == RuntimeSpec::Python && is_among(improver, PYTHON_SEARCHES),
        // Built-in code is only a method's name. The method is in the engine, where a record cannot change it.
        ArmRole::Reference => program.runtime == RuntimeSpec::Builtin && improver.runtime == RuntimeSpec::Builtin,
        _ => true,
    }
}

/// Why no rsilab would lock these arms.
pub fn arm_fault(plan: &Plan) -> Option<String> {
    for (position, arm) in plan.arms.iter().enumerate() {
        let is_twin = |other: &ArmSpec| other.name == arm.name || (other.role == arm.role && arm.role.is_unique());
        if plan.arms[..position].iter().any(is_twin) {
            return Some(format!("The arm {} has the name or the role of another.", arm.name));
        }
        if let Some(what) = arm.departure_from_role(&plan.start) {
            return Some(format!(
                "The arm {} has the role `{}`, and its `{what}` does not fit that.",
                arm.name, arm.role
            ));
        }
    }
    None
}
