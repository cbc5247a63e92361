//! Rules for the files of a program or improver, in any language.

use rsilab_record::{ContentId, Failure, FailureKind, Files};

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
