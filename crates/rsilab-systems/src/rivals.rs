//! The systems that a comparison can name without a folder.

use rsilab_record::{Code, Files, Part, RuntimeSpec};

use crate::controls::{best_of_n, fixed_search};
use crate::model_improver;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Rival {
    Start,
    BestOfN,
    Evolve,
    Openevolve,
    Gepa,
    Shinka,
}

impl Rival {
    pub fn description(self) -> &'static str {
        match self {
            Self::Start => "the starting program, unimproved",
            Self::BestOfN => "independent samples from the start, keeping the best",
            Self::Evolve => "rsilab's own model-driven improver, frozen",
            Self::Openevolve => "the published OpenEvolve",
            Self::Gepa => "the published GEPA",
            Self::Shinka => "the published ShinkaEvolve",
        }
    }

    pub fn editable(self) -> &'static [Part] {
        if self == Self::Start { &[] } else { &[Part::Program, Part::History] }
    }

    pub fn needs_model(self) -> bool {
        !matches!(self, Self::Start | Self::BestOfN)
    }

    /// What pip calls the package that it drives.
    pub fn package(self) -> Option<&'static str> {
        match self {
            Self::Openevolve => Some("openevolve"),
            Self::Gepa => Some("gepa"),
            Self::Shinka => Some("shinka-evolve"),
            _ => None,
        }
    }

    /// `None` if it has none of its own. `edits_starlark` is for a program in Starlark and a study with no model.
    pub fn improver(self, edits_starlark: bool) -> Option<(Code, RuntimeSpec)> {
        let driver = match self {
            Self::Start => return None,
            Self::BestOfN if edits_starlark => return Some(fixed_search(true)),
            Self::BestOfN => return Some(best_of_n()),
            Self::Evolve => return Some((Code::from_texts(model_improver()), RuntimeSpec::Python)),
            Self::Openevolve => include_str!("../rivals/run_openevolve.py"),
            Self::Gepa => include_str!("../rivals/run_gepa.py"),
            Self::Shinka => include_str!("../rivals/run_shinka.py"),
        };
        let name = format!("run_{self}.py");
        let runtime = RuntimeSpec::OwnLoop(format!("python {name}"));
        let files = [(name, driver), ("task.py".to_owned(), include_str!("../rivals/task.py"))];
        Some((Code::from_texts(Files::from_iter(files.map(|(path, text)| (path, text.to_owned())))), runtime))
    }
}
