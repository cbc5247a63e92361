//! Reads a scenario's parts and its data, as far as their faults allow.

use std::path::Path;

use rsilab_record::Unknown;
use serde_json::Value;

use super::sides::{Sides, derivations};
use super::typed;
use crate::document::Node;
use crate::format::conform::{Conformed, conform};
use crate::format::{Assessment, Field, Kind, Manifest, fields};
use crate::source::Source;
use crate::{Error, secrets};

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
    pub fn read(path: &'a Path, root: &'a Node, fields: &'static [Field]) -> Self {
        let folder = path.parent().unwrap_or(Path::new(""));
        let Conformed { value, unknowns, mut faults } = conform(root, fields);
        secrets::refuse_named_keys(root, &mut faults);
        // A source that is declared wrongly would only be read wrongly.
        let misdeclared = fields::SOURCE.iter().any(|field| match (field.kind, root.get("source_manifest")) {
            (Kind::Section(keys) | Kind::List(&Kind::Section(keys)), Some(manifest)) => {
                let declared = manifest.get(field.key).map_or(&[][..], Node::items);
                declared.iter().any(|node| conform(node, keys).faults.or(()).is_err())
            }
            _ => false,
        });
        let manifest: Option<Manifest> = typed(&value["source_manifest"]).filter(|_| !misdeclared);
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
