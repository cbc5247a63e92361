//! What is recorded of how one improver differs from another.

use rsilab_ctx::identity;
use rsilab_record::{Body, Change, Code, ContentId, Difference, FileEdit, Revision};

use crate::error::Error;
use crate::lineage::Lineage;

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
    let Ok(found) = lineage.workers.compare(&lineage.context.start.improver.runtime, old, new)? else {
        return Ok(Difference {
            change: Change::Unknown,
            changed: Default::default(),
            deleted: Default::default(),
            unloaded: Vec::new(),
            discarded: Default::default(),
            control: old.id,
        });
    };
    let texts = found.control.into_iter().map(|(path, text)| (path, FileEdit::Text(text))).collect();
    let control = old.with_files(old.edited(&texts));
    // The comparison reads text, so it cannot call a revision cosmetic whose binary files or modes changed.
    let has_unread_change = found.change == Change::Cosmetic && unread_parts(old).ne(unread_parts(new));
    Ok(Difference {
        change: if has_unread_change { Change::Unknown } else { found.change },
        changed: found.changed,
        deleted: found.deleted,
        unloaded: found.unloaded,
        discarded: found.discarded,
        control: lineage.journal.keep_code(&control, old),
    })
}

fn unread_parts(code: &Code) -> impl Iterator<Item = (&String, bool, Option<ContentId>)> {
    let special = code.files.iter().filter(|(_, file)| file.is_executable || file.text().is_none());
    special.map(|(path, file)| (path, file.is_executable, file.text().is_none().then(|| file.id())))
}
