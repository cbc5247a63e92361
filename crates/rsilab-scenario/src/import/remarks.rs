//! A program's text without what only speaks of a file and does not use it: its comments and docstrings.

use rsilab_input::files;

/// What opens a remark, and what closes it.
type Marks = &'static [(&'static str, &'static str)];

fn marks(path: &str) -> Marks {
    match &*files::extension(path.as_ref()) {
        "py" | "sh" | "r" | "jl" => &[("#", "\n"), ("\"\"\"", "\"\"\""), ("'''", "'''")],
        "f" | "f90" => &[("!", "\n")],
        "wl" => &[("(*", "*)")],
        _ => &[("//", "\n"), ("/*", "*/")],
    }
}

pub fn without(path: &str, code: &str) -> String {
    let marks = marks(path);
    let mut kept = String::new();
    let mut rest = code;
    while let Some(first) = rest.chars().next() {
        if let Some((inner, closing)) =
            marks.iter().find_map(|(opening, closing)| Some((rest.strip_prefix(opening)?, closing)))
        {
            rest = inner.split_once(closing).map_or("", |(_, after)| after);
            kept.push('\n');
        } else {
            let (taken, after) = rest.split_at(string_length(rest).unwrap_or(first.len_utf8()));
            kept += taken;
            rest = after;
        }
    }
    kept
}

/// Of the string that the text starts with, if it ends in the same line.
fn string_length(text: &str) -> Option<usize> {
    let mut letters = text.char_indices().take_while(|(_, letter)| *letter != '\n');
    let (_, quote) = letters.next().filter(|(_, letter)| ['"', '\''].contains(letter))?;
    loop {
        match letters.next()? {
            (_, '\\') => _ = letters.next(),
            (at, letter) if letter == quote => return Some(at + 1),
            _ => {}
        }
    }
}
