//! Reads the starting system: the files of the program, the improver and the tuning optimiser, and the history.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rsilab_record::{ContentId, Files, Start};
use serde_json::Value;

use super::{Artifacts, typed};
use crate::document::Node;
use crate::format::{Feedback, InitialWorkspace, Manifest, Modification, TuningPlan};
use crate::words::quoted;
use crate::{Error, bounds, files, secrets};

pub(super) struct System {
    pub start: Start,
    /// Of the `external-tuning` arm.
    pub optimizer: ContentId,
    pub program_paths: BTreeSet<String>,
    pub is_starlark: bool,
}

pub fn is_starlark(code: &Files) -> bool {
    code.keys().any(|path| path.ends_with(".star"))
}

pub(super) fn read(
    folder: &Path,
    root: &Node,
    scenario: &Value,
    evaluator_paths: &BTreeSet<PathBuf>,
    artifacts: &mut Artifacts,
    faults: &mut Error,
) -> Option<System> {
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
        if found.canonicalize().is_ok_and(|real| evaluator_paths.contains(&real)) {
            let cause = "is also an evaluator's file, so the system could read its judge. Keep it on one side.";
            return Err(Error::new(root.place_of(key), format!("{} {cause}", quoted(path))));
        }
        let text = files::read_text(&found, most_bytes)?;
        secrets::refuse_key(&found, &text).map(|()| text)
    };
    let mut code = |paths: &[String], key: &str| -> Files {
        if paths.is_empty() {
            faults.add(root.place_of(key), format!("`{key}` names no file. List at least one."));
        }
        let found: Vec<_> =
            paths.iter().filter_map(|path| faults.keep(files::expand(folder, path, &root.place_of(key)))).collect();
        let file = |(path, _): (String, PathBuf)| {
            // The same checkout has other line ends on Windows, and must give the same study.
            let text = faults.keep(open(&path, key, bounds::CODE_BYTES)).unwrap_or_default().replace("\r\n", "\n");
            (path, text)
        };
        found.into_iter().flatten().map(file).collect()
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
    let is_starlark = [&program, &improver, &optimizer].into_iter().all(is_starlark);
    Some(System {
        start,
        optimizer: artifacts.add(&optimizer),
        program_paths: program.into_keys().collect(),
        is_starlark,
    })
}
