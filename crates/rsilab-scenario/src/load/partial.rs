//! Reads a scenario's parts and its data, as far as their faults allow.

use std::path::Path;

use rsilab_input::document::Node;
use rsilab_input::{Error, secrets};
use rsilab_record::Unknown;
use rsilab_tasks::Source;
use serde_json::Value;

use super::sides::{Sides, derivations};
use super::{source, typed};
use crate::format::conform::{Conformed, conform};
use crate::format::schema::Scope;
use crate::format::{Assessment, SourceManifest};

/// As much of a scenario as could be read. Each part is read even if another is faulty, so one pass finds all faults.
pub struct PartialScenario<'a> {
    pub(super) folder: &'a Path,
    pub(super) root: &'a Node,
    pub(super) value: Value,
    pub unknowns: Vec<Unknown>,
    pub source: Option<Source>,
    pub sides: Option<Sides>,
    pub derivations: Vec<(String, String)>,
    pub faults: Error,
}

impl<'a> PartialScenario<'a> {
    pub fn read(path: &'a Path, root: &'a Node, scope: Scope) -> Self {
        let folder = path.parent().unwrap_or(Path::new(""));
        let Conformed { value, unknowns, mut faults } = conform(root, scope.root());
        secrets::refuse_named_keys(root, &mut faults);
        let manifest: Option<SourceManifest> =
            typed(&value["source_manifest"]).filter(|_| !source::is_misdeclared(root));
        let source = manifest.as_ref().and_then(|manifest| faults.keep(source::read(folder, root, manifest)));
        let mut partial = Self { folder, root, value, unknowns, source, sides: None, derivations: Vec::new(), faults };
        if let (Some(source), Some(manifest)) = (&partial.source, &manifest) {
            partial.derivations = derivations(root, source, manifest, &mut partial.faults);
            let assessment = &partial.value["assessment"];
            let listed = ["improver_development_and_selection", "final_partition_and_evaluator"];
            let is_auto = |side: &str| {
                let written = root.get(&format!("assessment.{side}.families")).and_then(Node::text);
                written.is_some_and(|text| text.eq_ignore_ascii_case("auto"))
            };
            let both_listed = listed.iter().all(|side| assessment[side]["families"].is_array() || is_auto(side));
            let assessment: Option<Assessment> = typed(assessment).filter(|_| both_listed);
            partial.sides = assessment.map(|assessment| Sides::read(root, source, &assessment, &mut partial.faults));
        }
        partial
    }
}
