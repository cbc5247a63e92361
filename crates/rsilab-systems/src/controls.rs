//! The standard controls.
//!
//! Invariant: their text never changes, since the audit knows it by its id. They share no file with the starters.

use rsilab_record::{Code, Files, RuntimeSpec};

const STARLARK: &[(&str, &str)] = &[("improver.star", include_str!("../controls/v2/improver.star"))];
const PYTHON: &[(&str, &str)] = &[
    ("edits.py", include_str!("../controls/v2/python/edits.py")),
    ("improver.py", include_str!("../controls/v2/python/improver.py")),
    ("strategy.py", include_str!("../controls/v2/python/strategy.py")),
];

/// The `fixed-search` arm's improver, for a program in Starlark or in anything else.
pub fn fixed_search(for_starlark: bool) -> (Code, RuntimeSpec) {
    let (texts, runtime) = if for_starlark { (STARLARK, RuntimeSpec::Starlark) } else { (PYTHON, RuntimeSpec::Python) };
    (code(texts.iter().copied()), runtime)
}

/// The same search as a rival. It tests each child alone, and so makes twice as many for its queries.
pub fn best_of_n() -> (Code, RuntimeSpec) {
    let improver = ("improver.py", include_str!("../controls/v2/python/best_of_n.py"));
    let texts = PYTHON.iter().map(|&file| if file.0 == improver.0 { improver } else { file });
    (code(texts), RuntimeSpec::Python)
}

fn code<'t>(texts: impl Iterator<Item = (&'t str, &'t str)>) -> Code {
    Code::from_texts(Files::from_iter(texts.map(|(path, text)| (path.to_owned(), text.to_owned()))))
}

#[cfg(test)]
mod tests {
    use rsilab_record::ContentId;

    use super::*;

    #[test]
    fn the_text_of_version_2_never_changes() {
        let text: String = STARLARK.iter().chain(PYTHON).map(|(_, text)| *text).collect();
        assert_eq!(
            ContentId::of(text.as_bytes()).to_string(),
            "sha256:e79e8926c622ba43fe370659c4342a4e74ef4e7c0d60ca4ebf68cdbd40bd1558"
        );
    }
}
