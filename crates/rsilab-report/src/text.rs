//! Small pieces of terminal text.

use rsilab_audit::Contrast;

const WIDTH: usize = 110;

/// Names and messages come from users and their programs: on one line, they cannot pass for the report's own.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Spells out whatever a terminal would obey, or that would reorder the text around it.
pub fn harmless(text: &str) -> String {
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
    let (ends, places) = (contrast.low.zip(contrast.high), contrast.decimals());
    ends.map_or("no interval".to_owned(), |(low, high)| format!("{low:+.places$} to {high:+.places$}"))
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

pub fn counted(number: u64, thing: &str) -> String {
    let plural = thing.strip_suffix("ly").map_or(format!("{thing}s"), |stem| format!("{stem}lies"));
    format!("{} {}", count(number), if number == 1 { thing } else { &plural })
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

pub fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(str::to_owned).into()
}
