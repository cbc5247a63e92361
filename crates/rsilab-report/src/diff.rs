//! Differences between programs and between improvers.

use std::time::Duration;

use rsilab_record::{ContentId, File, Part, System, changed_files};
use rsilab_store::Evidence;
use serde::Serialize;
use similar::TextDiff;

use crate::attempts::each_attempt;
use crate::lookup::find_attempt;
use crate::{Error, Target};

#[derive(Serialize)]
pub struct FileDiff {
    pub part: Part,
    pub path: String,
    /// In unified format.
    pub diff: String,
}

pub fn between(evidence: &dyn Evidence, part: Part, old: ContentId, new: ContentId) -> Result<Vec<FileDiff>, Error> {
    if old == new {
        return Ok(Vec::new());
    }
    let old = evidence.load_code(old, None)?;
    let new = evidence.load_code(new, Some(&old))?;
    let file =
        |path: String| FileDiff { part, diff: file_diff(&path, old.files.get(&path), new.files.get(&path)), path };
    Ok(changed_files(&old.files, &new.files).into_keys().map(file).collect())
}

/// New and deleted files, modes and binary files are reported in git's words.
fn file_diff(path: &str, old: Option<&File>, new: Option<&File>) -> String {
    let mode = |file: &File| if file.is_executable { "100755" } else { "100644" };
    let modes = match (old.map(mode), new.map(mode)) {
        (None, Some(mode)) => Some(format!("new file mode {mode}")),
        (Some(mode), None) => Some(format!("deleted file mode {mode}")),
        (Some(before), Some(after)) if before != after => Some(format!("old mode {before}\nnew mode {after}")),
        _ => None,
    };
    let mut diff = modes.map_or(String::new(), |modes| format!("diff --git a/{path} b/{path}\n{modes}\n"));
    let old_name = old.map_or("/dev/null".to_owned(), |_| format!("a/{path}"));
    let new_name = new.map_or("/dev/null".to_owned(), |_| format!("b/{path}"));
    match [old, new].map(|file| file.map_or(Some(""), File::text)) {
        [Some(before), Some(after)] => {
            // Past the time-out the diff is still right, only longer.
            let lines = TextDiff::configure().timeout(Duration::from_secs(5)).diff_lines(before, after);
            diff += &lines.unified_diff().header(&old_name, &new_name).to_string();
        }
        _ if old.map(File::id) != new.map(File::id) => {
            diff += &format!("Binary files {old_name} and {new_name} differ\n");
        }
        _ => {}
    }
    diff
}

pub fn between_systems(evidence: &dyn Evidence, old: System, new: System) -> Result<Vec<FileDiff>, Error> {
    let mut diffs = between(evidence, Part::Program, old.program, new.program)?;
    diffs.extend(between(evidence, Part::Improver, old.improver, new.improver)?);
    Ok(diffs)
}

/// Of one target: what an attempt selected, or how a lineage changed in all. Of two: from the end of one to the other's.
pub fn diff(evidence: &dyn Evidence, first: &Target, second: Option<&Target>) -> Result<Vec<FileDiff>, Error> {
    if let (Target::Artifact(old), Some(Target::Artifact(new))) = (first, second) {
        return between(evidence, Part::Program, *old, *new);
    }
    let (start, end) = start_and_end(evidence, first)?;
    match second {
        None => between_systems(evidence, start, end),
        Some(second) => between_systems(evidence, end, start_and_end(evidence, second)?.1),
    }
}

fn start_and_end(evidence: &dyn Evidence, target: &Target) -> Result<(System, System), Error> {
    let refused =
        || Error::Refused("`diff` takes lineages, attempts, or the ids of two programs or improvers".to_owned());
    let of_attempt =
        |chain, attempt| find_attempt(evidence, chain, attempt).map(|record| (record.before, record.selected()));
    match target {
        Target::Attempt(chain, attempt) => of_attempt(*chain, *attempt),
        Target::Event(_, event) => of_attempt(event.chain, event.body.attempt().ok_or_else(refused)?),
        Target::Artifact(_) | Target::Entry(..) => Err(refused()),
        Target::Chain(chain) => {
            let mut last = None;
            let started = each_attempt::<Error>(evidence, *chain, |record| {
                last = Some(record.after);
                Ok(())
            })?;
            started.map(|started| (started.system, last.unwrap_or(started.system))).ok_or_else(refused)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_and_deleted_files_show_even_if_they_are_empty_or_binary() {
        let (empty, binary) = (File::new("").executable(true), File::new(vec![0, 255]));
        assert_eq!(file_diff("run", None, Some(&empty)), "diff --git a/run b/run\nnew file mode 100755\n");
        assert_eq!(
            file_diff("w", Some(&binary), None),
            "diff --git a/w b/w\ndeleted file mode 100644\nBinary files a/w and /dev/null differ\n"
        );
    }
}
