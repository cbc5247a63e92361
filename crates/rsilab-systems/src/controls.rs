//! The standard controls.
//!
//! Invariant: their text never changes, since studies hold its hash. They share no file with the starters.

use rsilab_record::{Code, Files};

const STARLARK: &[(&str, &str)] = &[("improver.star", include_str!("../controls/v1/improver.star"))];
const PYTHON: &[(&str, &str)] = &[
    ("edits.py", include_str!("../controls/v1/python/edits.py")),
    ("improver.py", include_str!("../controls/v1/python/improver.py")),
    ("strategy.py", include_str!("../controls/v1/python/strategy.py")),
];

/// The `fixed-search` arm's improver, for a program in Starlark or in anything else. Replay takes it from here and not
/// from the record, so that a forger cannot swap in a weaker control.
pub fn fixed_search(outside: bool) -> serde_json::Result<Code> {
    let texts = if outside { PYTHON } else { STARLARK };
    let files: Files = texts.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect();
    Code::new(files)
}

#[cfg(test)]
mod tests {
    use rsilab_record::ContentId;

    use super::*;

    #[test]
    fn the_text_of_version_1_never_changes() {
        let text: String = STARLARK.iter().chain(PYTHON).map(|(_, text)| *text).collect();
        assert_eq!(
            ContentId::of(text.as_bytes()).to_string(),
            "sha256:6971aba8418e034b6c1ef39e9e7376348aa3aa221aeb92a2b430af38f999dfe6"
        );
    }
}
