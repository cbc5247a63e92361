//! Rules for the files of a program or improver, in any language.

use rsilab_record::{Code, ContentId, Failure, Outcome, Tree};

use crate::Role;

const MAX_FILES: usize = 10_000;
pub const MAX_CODE_BYTES: usize = 128 << 20;

/// Whether the files are within the limits, and could lie in one folder.
pub fn check_files(files: &Tree) -> Outcome<()> {
    let bytes: usize = files.iter().map(|(path, file)| path.len() + file.bytes().len()).sum();
    if files.len() > MAX_FILES || bytes > MAX_CODE_BYTES {
        let count = files.len();
        let limit = format!("{MAX_FILES} files and {} MiB", MAX_CODE_BYTES >> 20);
        return Err(Failure::limit(format!("{count} files of {bytes} bytes pass the limit of {limit}")));
    }
    let mut folders = files.keys().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
    if let Some(path) = folders.find(|folder| files.contains_key(*folder)) {
        return Err(Failure::error(format!("{path:?} is both a file and a folder")));
    }
    Ok(())
}

/// `program` or `improver` with the language's extension; failing that, the one file that defines the entry point.
pub fn entry_file<'c>(role: Role, code: &'c Code, extension: &str) -> Outcome<&'c str> {
    let usual = format!("{}.{extension}", role.part());
    if let Some((path, _)) = code.files.get_key_value(&usual) {
        return Ok(path);
    }
    let definition = format!("def {}(", role.entry_point());
    let defines = |text: &str| text.lines().any(|line| line.starts_with(&definition));
    let mut defining: Vec<&str> = code.texts().filter(|(_, text)| defines(text)).map(|(path, _)| path).collect();
    if defining.len() > 1 {
        // A repository's documents may quote the definition.
        defining.retain(|path| path.ends_with(&format!(".{extension}")));
    }
    match defining[..] {
        [path] => Ok(path),
        _ => Err(Failure::error(format!("there is no {usual}, nor exactly one other file with `{definition}ctx):`"))),
    }
}

/// Names an improver by its files' contents alone, so that renaming a file makes no new generation.
pub fn identity(code: &Code) -> ContentId {
    let mut contents: Vec<ContentId> = Vec::new();
    for file in code.files.values() {
        let id = match file.text() {
            Some(text) if text.contains("load(") => ContentId::of(without_loaded_paths(text, code).as_bytes()),
            _ => file.id(),
        };
        contents.push(if file.is_executable { id.then(ContentId::of(b"executable")) } else { id });
    }
    contents.sort_unstable();
    contents.into_iter().fold(ContentId::of(b""), ContentId::then)
}

/// Starlark names a file where it loads it.
fn without_loaded_paths(text: &str, code: &Code) -> String {
    fn after_path<'t>(arguments: &'t str, code: &Code) -> Option<&'t str> {
        let quote = arguments.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
        let (path, rest) = arguments[1..].split_once(quote)?;
        code.files.contains_key(path).then_some(rest)
    }
    let pieces = text.split("load(").map(|piece| after_path(piece, code).unwrap_or(piece));
    pieces.collect::<Vec<_>>().join("load(")
}

/// The text outside a file's evolve blocks, markers included; `None` if it has no marker, and so is all editable.
pub fn outside_evolve_blocks(text: &str) -> Option<String> {
    // Code that only mentions the markers, as an improver's does, has them in quotes.
    let marks = |line: &str, marker: &str| {
        line.split_once(marker).is_some_and(|(before, _)| !before.contains(['"', '\'', '`']))
    };
    if !text.contains("EVOLVE-BLOCK-START") {
        return None;
    }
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

    fn files(pairs: &[(&str, &str)]) -> Code {
        Code::from_texts(pairs.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect())
    }

    #[test]
    fn renaming_keeps_the_identity_and_editing_does_not() {
        let original = identity(&files(&[("i.star", "load(\"a.star\", \"f\")"), ("a.star", "f = 1")]));
        assert_eq!(original, identity(&files(&[("j.star", "load(\"z.star\", \"f\")"), ("z.star", "f = 1")])));
        assert_ne!(original, identity(&files(&[("i.star", "load(\"a.star\", \"f\")"), ("a.star", "f = 2")])));
    }
}
