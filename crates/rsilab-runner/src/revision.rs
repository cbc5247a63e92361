//! What is recorded of how one improver differs from another.

use rsilab_ctx::identity;
use rsilab_record::{Body, Change, Code, ContentId, Difference, File, FileEdit, Revision, RuntimeSpec};

use crate::error::Error;
use crate::lineage::Lineage;
use crate::workers::WorkerSet;

pub fn revision(lineage: &mut Lineage<'_, '_>, attempt: u64, old: &Code, new: &Code) -> Result<Revision, Error> {
    let improver_hash = identity(new);
    let (generation, difference) = match lineage.state.generation_by_hash.get(&improver_hash) {
        Some(known) => (*known, None),
        None => (lineage.state.next_generation(), Some(difference(lineage, old, new)?)),
    };
    Ok(Revision { attempt, generation, improver: new.id, improver_hash, replaced: old.id, difference })
}

pub fn compare_with_first(lineage: &mut Lineage<'_, '_>) -> Result<(), Error> {
    let (first, installed) = (lineage.state.first_improver.clone(), lineage.state.system.improver.clone());
    let difference = difference(lineage, &first, &installed)?;
    lineage.record(Body::Compared(difference))
}

fn difference(lineage: &mut Lineage<'_, '_>, old: &Code, new: &Code) -> Result<Difference, Error> {
    let (difference, control) = compare(lineage.workers, &lineage.context.start.improver.runtime, old, new)?;
    lineage.journal.keep_code(&control, old);
    Ok(difference)
}

/// With the code that the difference names as its control.
pub fn compare(
    workers: &mut WorkerSet,
    runtime: &RuntimeSpec,
    old: &Code,
    new: &Code,
) -> Result<(Difference, Code), Error> {
    let Ok(found) = workers.compare(runtime, old, new)? else {
        let unknown = Difference {
            change: Change::Unknown,
            changed: Default::default(),
            deleted: Default::default(),
            unloaded: Vec::new(),
            discarded: Default::default(),
            control: old.id,
        };
        return Ok((unknown, old.clone()));
    };
    let texts = found.control.into_iter().map(|(path, text)| (path, FileEdit::Text(text))).collect();
    let mut control = old.edited(&texts);
    // The comparison reads only text. A binary file is data, such as fitted weights, unless it can be run.
    let changed_binaries =
        new.files.iter().filter(|(path, file)| file.text().is_none() && old.files.get(*path) != Some(file));
    let data: Vec<_> = changed_binaries.filter(|(path, file)| !is_compiled(path, file)).collect();
    let binaries = |code: &Code| code.files.values().filter(|file| file.text().is_none()).count();
    let change = match found.change {
        Change::Logic => {
            control.retain(|path, file| {
                file.text().is_some() || is_compiled(path, file) || new.files.values().any(|kept| kept == file)
            });
            control.extend(data.into_iter().map(|(path, file)| (path.clone(), file.clone())));
            Change::Logic
        }
        _ if runnable_parts(old).ne(runnable_parts(new)) => Change::Unknown,
        change if data.is_empty() && binaries(old) == binaries(new) => change,
        _ => Change::Text,
    };
    let control = old.with_files(control);
    let difference = Difference {
        change,
        changed: found.changed,
        deleted: found.deleted,
        unloaded: found.unloaded,
        discarded: found.discarded,
        control: control.id,
    };
    Ok((difference, control))
}

fn is_compiled(path: &str, file: &File) -> bool {
    file.text().is_none()
        && (file.is_executable || [".so", ".pyc", ".wasm", ".jar"].iter().any(|end| path.ends_with(end)))
}

fn runnable_parts(code: &Code) -> impl Iterator<Item = (&String, Option<ContentId>)> {
    let runnable = code.files.iter().filter(|(path, file)| file.is_executable || is_compiled(path, file));
    runnable.map(|(path, file)| (path, file.text().is_none().then(|| file.id())))
}
