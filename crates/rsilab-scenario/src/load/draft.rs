//! Reads a scenario's parts and its data, as far as their faults allow.

use std::path::Path;

use rsilab_input::document::Node;
use rsilab_input::{Error, secrets};
use rsilab_record::Unknown;
use serde_json::Value;

use super::sides::{Sides, derivations};
use super::typed;
use crate::format::conform::{Conformed, conform};
use crate::format::schema::Scope;
use crate::format::{Assessment, Manifest};
use crate::source::Source;

/// As much of a scenario as could be read. Each part is read even if another is faulty, so one pass finds all faults.
pub struct Draft<'a> {
    pub(super) folder: &'a Path,
    pub(super) root: &'a Node,
    pub(super) value: Value,
    pub unknowns: Vec<Unknown>,
    pub source: Option<Source>,
    pub sides: Option<Sides>,
    pub derivations: Vec<(String, String)>,
    pub faults: Error,
}

impl<'a> Draft<'a> {
    pub fn read(path: &'a Path, root: &'a Node, scope: Scope) -> Self {
        let folder = path.parent().unwrap_or(Path::new(""));
        let Conformed { value, unknowns, mut faults } = conform(root, scope.root());
        secrets::refuse_named_keys(root, &mut faults);
        let manifest: Option<Manifest> = typed(&value["source_manifest"]).filter(|_| !has_faulty_source(root));
        let source = manifest.as_ref().and_then(|manifest| faults.keep(Source::read(folder, root, manifest)));
        let mut draft = Self { folder, root, value, unknowns, source, sides: None, derivations: Vec::new(), faults };
        if let (Some(source), Some(manifest)) = (&draft.source, &manifest) {
            draft.derivations = derivations(root, source, manifest, &mut draft.faults);
            let assessment = &draft.value["assessment"];
            let listed = ["improver_development_and_selection", "final_partition_and_evaluator"];
            let both_listed = listed.iter().all(|side| assessment[side]["families"].is_array());
            let assessment: Option<Assessment> = typed(assessment).filter(|_| both_listed);
            draft.sides = assessment.map(|assessment| Sides::read(root, source, &assessment, &mut draft.faults));
        }
        draft
    }
}

/// Reading the data of a source whose own keys are faulty would only add faults that mislead.
fn has_faulty_source(root: &Node) -> bool {
    let manifest = Scope::Scenario.root().field("source_manifest").shape.section();
    manifest.into_iter().flat_map(|manifest| manifest.fields()).any(|field| {
        let declared = root.get(&format!("source_manifest.{}", field.key)).map_or(&[][..], Node::items);
        let is_faulty = |section| declared.iter().any(|node| !conform(node, section).faults.faults.is_empty());
        field.shape.section().is_some_and(is_faulty)
    })
}
