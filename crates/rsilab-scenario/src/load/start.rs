//! Reads the starting system: the files of the program, the improver and the tuning optimiser, and the history.

use std::collections::BTreeSet;
use std::path::Path;

use rsilab_record::{ContentId, Files, Start};
use serde_json::Value;

use super::{Artifacts, typed};
use crate::document::Node;
use crate::format::{Feedback, InitialWorkspace, Manifest, Modification, TuningPlan};
use crate::words::quoted;
use crate::{Error, bounds, files};

/// The start, and the optimiser of the `external-tuning` arm.
pub(super) fn read(
    folder: &Path,
    root: &Node,
    scenario: &Value,
    artifacts: &mut Artifacts,
    faults: &mut Error,
) -> Option<(Start, ContentId)> {
    let workspace: InitialWorkspace = typed(&scenario["initial_workspace"])?;
    // Each part on its own, so that a fault elsewhere in the scenario hides none here.
    let manifest: Manifest = typed(&scenario["source_manifest"]).unwrap_or_default();
    let feedback: Feedback = typed(&scenario["feedback_contract"]).unwrap_or_default();
    let modification: Modification = typed(&scenario["modification_contract"]).unwrap_or_default();
    let tuning: TuningPlan = typed(&scenario["controls_and_total_resources"]["tuning"]).unwrap_or_default();
    let data = manifest.pool.as_ref().map(|pool| &pool.file).or(manifest.answers.as_ref().map(|answers| &answers.file));
    let data = data.and_then(|file| folder.join(file).canonicalize().ok());
    let open = |path: &str, key: &str, most_bytes: u64| {
        let found = files::inside(folder, path, &root.place_of(key))?;
        if found.canonicalize().ok() == data {
            let cause = format!("{} is the data, so the system would see final outcomes. Remove it.", quoted(path));
            return Err(Error::new(root.place_of(key), cause));
        }
        files::read_text(&found, most_bytes)
    };
    let mut code = |paths: &[String], key: &str| -> Files {
        if paths.is_empty() {
            faults.add(root.place_of(key), format!("`{key}` names no file. List at least one."));
        }
        let file = |path: &String| {
            // The same checkout has other line ends on Windows, and must give the same study.
            let text = faults.keep(open(path, key, bounds::CODE_BYTES)).unwrap_or_default().replace("\r\n", "\n");
            Some((files::normal_path(path)?, text))
        };
        paths.iter().filter_map(file).collect()
    };
    let program = code(&workspace.scientific_program_ref, "initial_workspace.scientific_program_ref");
    let improver = code(&workspace.improver_artifact_ref, "initial_workspace.improver_artifact_ref");
    let optimizer = match &tuning.optimizer[..] {
        [] => improver.clone(),
        paths => code(paths, "controls_and_total_resources.tuning.optimizer"),
    };

    let history = workspace.environment_reset_and_history.history.as_ref().and_then(|path| {
        let most_bytes = feedback.history_megabytes * bounds::MEGABYTE;
        let text = faults.keep(open(path, "initial_workspace.environment_reset_and_history.history", most_bytes))?;
        faults.keep(serde_json::from_str::<Vec<Value>>(&text).map_err(|error| {
            let place = format!("{}:{}:{}", folder.join(path).display(), error.line(), error.column());
            Error::new(place, "a history is one JSON array of entries. Write it as [entry, entry, ...].")
        }))
    });

    let mut pinned = BTreeSet::new();
    for path in &modification.editable_artifacts.pinned {
        match files::normal_path(path).filter(|path| program.contains_key(path) || improver.contains_key(path)) {
            Some(path) => drop(pinned.insert(path)),
            None => faults.add(
                root.place_of("modification_contract.editable_artifacts.pinned"),
                format!("{} is not a file of the program or the improver. Correct the path.", quoted(path)),
            ),
        }
    }
    let start = Start {
        program: artifacts.add(&program),
        improver: artifacts.add(&improver),
        history: artifacts.add(&history.unwrap_or_default()),
        pinned: pinned.into_iter().collect(),
        shared: program.keys().filter(|path| improver.contains_key(*path)).cloned().collect(),
    };
    Some((start, artifacts.add(&optimizer)))
}
