//! Rules for the files of a program or improver, in any language.

use rsilab_record::{ContentId, Failure, FailureKind, Files};

use crate::Role;

const MAX_FILES: usize = 256;
const MAX_BYTES: usize = 4 << 20;

/// Whether a path names a file inside the system, in one spelling.
pub fn is_inside(path: &str) -> bool {
    path.len() <= 255
        && !path.chars().any(|character| character.is_control() || character == '\\')
        && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

pub fn check_files(files: &Files) -> Result<(), Failure> {
    let bytes: usize = files.iter().map(|(path, text)| path.len() + text.len()).sum();
    if files.len() > MAX_FILES || bytes > MAX_BYTES {
        let message = format!("{} files of {bytes} bytes pass the limit of {MAX_FILES} files and 4 MiB", files.len());
        return Err(Failure::new(FailureKind::Limit, message));
    }
    Ok(())
}

/// `program` or `improver` with the language's extension; failing that, the one file that defines the entry point.
pub fn entry_file<'f>(role: Role, files: &'f Files, extension: &str) -> Result<&'f str, Failure> {
    let usual = format!("{}.{extension}", role.part());
    let definition = format!("def {}(", role.entry_point());
    let defines = |text: &str| text.lines().any(|line| line.starts_with(&definition));
    if let Some((path, _)) = files.get_key_value(&usual) {
        return Ok(path);
    }
    match files.iter().filter(|(_, text)| defines(text)).collect::<Vec<_>>()[..] {
        [(path, _)] => Ok(path),
        _ => Err(Failure::new(
            FailureKind::Error,
            format!("there is no {usual}, nor exactly one other file with `{definition}ctx):`"),
        )),
    }
}

/// The contract's `improver_hash`: it names the files' contents, so that renaming makes no new generation.
pub fn identity(files: &Files) -> ContentId {
    let without_names = |text: &String| {
        let mut text = text.clone();
        for path in files.keys().filter(|_| files.len() > 1) {
            text = text.replace(&format!("load(\"{path}\""), "load(").replace(&format!("load('{path}'"), "load(");
        }
        ContentId::of(text.as_bytes())
    };
    let mut contents: Vec<ContentId> = files.values().map(without_names).collect();
    contents.sort_unstable();
    contents.into_iter().fold(ContentId::of(b""), ContentId::then)
}

/// The text outside a file's evolve blocks, markers included; `None` if it has no marker, and so is all editable.
pub fn outside_evolve_blocks(text: &str) -> Option<String> {
    // Code that only mentions the markers, as an improver's does, has them in quotes.
    let marks = |line: &str, marker: &str| {
        line.split_once(marker).is_some_and(|(before, _)| !before.contains(['"', '\'', '`']))
    };
    let mut inside = false;
    let fixed = text.split_inclusive('\n').filter(|line| {
        let is_editable = inside && !marks(line, "EVOLVE-BLOCK-");
        inside = is_editable || marks(line, "EVOLVE-BLOCK-START");
        !is_editable
    });
    text.lines().any(|line| marks(line, "EVOLVE-BLOCK-START")).then(|| fixed.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(pairs: &[(&str, &str)]) -> Files {
        pairs.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect()
    }

    #[test]
    fn renaming_keeps_the_identity_and_editing_does_not() {
        let original = identity(&files(&[("i.star", "load(\"a.star\", \"f\")"), ("a.star", "f = 1")]));
        assert_eq!(original, identity(&files(&[("j.star", "load(\"z.star\", \"f\")"), ("z.star", "f = 1")])));
        assert_ne!(original, identity(&files(&[("i.star", "load(\"a.star\", \"f\")"), ("a.star", "f = 2")])));
    }

    #[test]
    fn paths_stay_inside() {
        assert!(is_inside("lib/a.star"));
        for path in ["", "/etc/a", "../a", "a/../b", "a//b", "a\\b", "a\nb"] {
            assert!(!is_inside(path), "{path:?}");
        }
    }
}
