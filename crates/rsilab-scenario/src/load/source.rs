//! Finds the task kind that a scenario declares, and has it read its data.

use std::path::Path;

use rsilab_input::Error;
use rsilab_input::document::Node;
use rsilab_input::wording::{quoted, suggestion};
use rsilab_tasks::{Declaration, Kind, Source};

use crate::format::SourceManifest;
use crate::format::conform::conform;
use crate::format::schema::Scope;
use crate::format::shape::Section;

const KEY: &str = "source_manifest";

pub fn read(folder: &Path, root: &Node, manifest: &SourceManifest) -> Result<Source, Error> {
    let Some((kind, declaration)) = declaration(folder, root, manifest) else {
        let cause = format!("`{KEY}` needs exactly one of {}. Keep or add one.", Kind::all_names());
        return Err(Error::new(root.place_of(KEY), cause));
    };
    let mut source = (kind.load)(&declaration)?;
    let families = source.families();
    let mut faults = Error::default();
    for name in manifest.same_family.iter().flatten().filter(|name| !families.contains(*name)) {
        let hint = suggestion(name, families.iter().map(String::as_str));
        let cause = format!("the data has no family {}. Correct the name or remove it.{hint}", quoted(name));
        faults.add(root.place_of("source_manifest.same_family"), cause);
    }
    source.merge(&manifest.same_family);
    faults.or(source)
}

/// `None` unless there is exactly one.
pub fn declaration<'a>(
    folder: &'a Path,
    root: &'a Node,
    manifest: &'a SourceManifest,
) -> Option<(&'static Kind, Declaration<'a>)> {
    let [(name, value)] = Vec::from_iter(&manifest.task.0)[..] else { return None };
    Some((Kind::named(name)?, Declaration { folder, node: root.get(KEY)?.get(name)?, value }))
}

/// Reading the data of a source whose own keys are faulty would only add faults that mislead.
pub fn is_misdeclared(root: &Node) -> bool {
    written_sections(root).into_iter().any(|(node, section)| !conform(node, section).faults.faults.is_empty())
}

/// Whether some task kind's section is there, with the keys that it needs.
pub fn declares_task(root: &Node) -> bool {
    let has_required_keys = |(node, section): (&Node, Section)| {
        section.fields().filter(|field| field.is_required).all(|field| node.get(field.key).is_some())
    };
    written_sections(root).into_iter().any(has_required_keys)
}

/// What is written under the kinds' keys, each with the keys that it may have. A list gives its items.
fn written_sections(root: &Node) -> Vec<(&Node, Section)> {
    let manifest = Scope::Scenario.root().field(KEY).shape.section().expect("the manifest is a section");
    let mut written = Vec::new();
    for field in manifest.fields() {
        if let Some(section) = field.shape.section()
            && let Some(node) = root.get(KEY).and_then(|manifest| manifest.get(field.key))
        {
            written.extend(node.items().iter().map(|item| (item, section)));
        }
    }
    written
}
