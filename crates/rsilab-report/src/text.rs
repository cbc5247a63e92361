//! Small pieces of terminal text.

use rsilab_audit::Contrast;
use rsilab_input::wording::plural;

const WIDTH: usize = 110;

/// Names and messages come from users and their programs. Without line breaks, they cannot imitate lines of the report.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Escapes control characters, and those that reverse the direction of text.
pub fn escape_controls(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

pub fn estimate(contrast: &Contrast) -> String {
    format!("{:+.*} ({})", contrast.decimals(), contrast.estimate, interval(contrast))
}

pub fn interval(contrast: &Contrast) -> String {
    let places = contrast.decimals();
    match contrast.low.zip(contrast.high) {
        Some((low, high)) => format!("{low:+.places$} to {high:+.places$}"),
        None => "no interval".to_owned(),
    }
}

/// Wraps `text` after `lead`, with a hanging indent.
pub fn paragraph(lead: &str, text: &str) -> String {
    let indent = " ".repeat(lead.chars().count());
    let options = textwrap::Options::new(WIDTH).initial_indent(lead).subsequent_indent(&indent).break_words(false);
    textwrap::fill(&one_line(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation)) + "\n"
}

/// Three or four digits of a large count.
pub fn count(number: u64) -> String {
    match number {
        0..100_000 => number.to_string(),
        100_000..10_000_000 => format!("{:.2}M", number as f64 / 1e6),
        10_000_000..1_000_000_000 => format!("{:.1}M", number as f64 / 1e6),
        _ => format!("{:.2}G", number as f64 / 1e9),
    }
}

pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {}", count(number), plural(noun, number))
}

/// `alignment` has `<` or `>` for each column.
pub fn table(alignment: &str, rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let columns: Vec<(char, usize)> =
        alignment.chars().enumerate().map(|(column, side)| (side, width(column))).collect();
    let line = |row: &Vec<String>| {
        let pad = |(cell, &(side, width)): (&String, &(char, usize))| {
            if side == '<' { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        };
        format!("  {}", row.iter().zip(&columns).map(pad).collect::<Vec<_>>().join("  ")).trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn money(amount: f64) -> String {
    format!("{amount:.*}", rsilab_audit::decimals(amount).max(2))
}

pub fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(str::to_owned).into()
}
