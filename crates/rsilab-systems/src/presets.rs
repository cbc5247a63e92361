//! The arms that a scenario can ask for by name alone.

use rsilab_record::{ArmName, ArmRole, ArmSpec, Start};

pub struct Preset {
    name: &'static str,
    pub role: ArmRole,
    pub description: &'static str,
    /// JSON that comes first in its starting history. It is how the explorer learns which arm it is in.
    pub first_entry: Option<&'static str>,
}

const fn standard(name: &'static str, role: ArmRole, description: &'static str) -> Preset {
    Preset { name, role, description, first_entry: None }
}

const fn exploring(name: &'static str, role: ArmRole, description: &'static str, entry: &'static str) -> Preset {
    Preset { name, role, description, first_entry: Some(entry) }
}

/// In the order in which a study stores and shows them.
pub const PRESETS: [Preset; 12] = [
    standard("recursive", ArmRole::Recursive, "the improver may rewrite itself"),
    standard("frozen", ArmRole::Frozen, "the improver stays as it began"),
    standard("memory", ArmRole::Memory, "only the history grows; no code changes"),
    standard("fixed-search", ArmRole::FixedSearch, "random edits of the program, keeping the best"),
    standard("reference", ArmRole::Reference, "a strong method of the field"),
    standard("no-install", ArmRole::NoInstall, "revisions of the improver are paid for, and never take over"),
    standard("external-tuning", ArmRole::ExternalTuning, "a fixed optimiser edits the improver"),
    exploring(
        "broad-deep",
        ArmRole::Ablation,
        "broad practice, then deep; rules are checked",
        r#"{"kind": "regimen", "stages": ["broad", "deep"], "memory": "checked"}"#,
    ),
    exploring(
        "broad",
        ArmRole::Ablation,
        "broad practice only",
        r#"{"kind": "regimen", "stages": ["broad"], "memory": "checked"}"#,
    ),
    exploring(
        "deep",
        ArmRole::Ablation,
        "deep practice only",
        r#"{"kind": "regimen", "stages": ["deep"], "memory": "checked"}"#,
    ),
    exploring(
        "no-memory",
        ArmRole::Idle,
        "no practice; its tokens go to fresh tries",
        r#"{"kind": "regimen", "stages": [], "memory": "none"}"#,
    ),
    exploring(
        "free-form",
        ArmRole::Ablation,
        "both kinds of practice; notes are not checked",
        r#"{"kind": "regimen", "stages": ["broad", "deep"], "memory": "free-form"}"#,
    ),
];

impl Preset {
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name == name)
    }

    /// The first with this role.
    pub fn in_role(role: ArmRole) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.role == role)
    }

    pub fn name(&self) -> ArmName {
        self.name.parse().expect("a preset's name is well formed")
    }

    /// The arm with this start. Whatever else its role calls for, such as a control's code, is the caller's to put in.
    pub fn spec(&self, start: &Start) -> ArmSpec {
        let (editable, installs) = self.role.parts().unwrap_or_default();
        ArmSpec {
            name: self.name(),
            role: self.role,
            description: self.description.to_owned(),
            start: start.clone(),
            editable: editable.into(),
            installs: installs.into(),
            tuning: None,
            settings: Default::default(),
            variables: Default::default(),
            python: None,
        }
    }

    pub fn names() -> [&'static str; 12] {
        PRESETS.map(|preset| preset.name)
    }

    /// The explorer's arms need terminal tasks and a language model.
    pub fn is_exploring(&self) -> bool {
        self.first_entry.is_some()
    }
}
