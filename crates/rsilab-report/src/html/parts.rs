//! The pieces that all pages are made of. `maud` escapes whatever is put into them.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rsilab_record::Lines;

use crate::{FileDiff, escape_controls};

/// With this content security policy, the browser runs no script and loads nothing.
pub const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
const MAX_DIFF_LINES: usize = 160;
const MAX_LINE_CHARS: usize = 240;

pub fn page(title: &str, is_live: bool, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                @if is_live { meta http-equiv="refresh" content="10"; }
                link rel="icon" href="data:,";
                title { (title) " · rsilab" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { main { (body) } }
        }
    };
    escape_controls(&page.into_string())
}

/// The first row holds the headings. `alignment` has `<` or `>` for each column.
pub fn table(alignment: &str, rows: &[Vec<String>]) -> Markup {
    let sides = || alignment.chars().map(|side| side == '>');
    html! {
        div.wide tabindex="0" { table {
            @for row in rows.iter().take(1) {
                thead { tr { @for (cell, is_figure) in row.iter().zip(sides()) { th.figure[is_figure] { (cell) } } } }
            }
            tbody { @for row in rows.iter().skip(1) {
                tr { @for (cell, is_figure) in padded(row, rows[0].len()).zip(sides()) { td.figure[is_figure].short[cell.len() < 30] { (cell) } } }
            } }
        } }
    }
}

fn padded(row: &[String], width: usize) -> impl Iterator<Item = &str> {
    row.iter().map(String::as_str).chain(std::iter::repeat("")).take(width)
}

/// A sentence that was written for a terminal, where backticks mark code.
pub fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
        @else { (text) }
    }
}

pub fn left_out(shown: usize, all: usize, things: &str, hint: &str) -> Markup {
    html! { @if all > shown { p.soft { "Only " (shown) " of " (all) " " (things) " are shown. " (prose(hint)) } } }
}

/// The changed lines of a revision that were seen to run.
#[derive(Default)]
pub struct LinesRun {
    pub added: Lines,
    /// These ran in a probe of the predecessor.
    pub removed: Lines,
}

pub fn diff(file: &FileDiff, ran: Option<&LinesRun>) -> Markup {
    let includes = |lines: &Lines, number: u32| lines.get(&file.path).is_some_and(|lines| lines.contains(&number));
    let mut old_number = 0;
    let mut new_number = 0;
    let mut lines = Vec::new();
    // The first two lines name the files.
    for line in file.diff.lines().skip(2).take(MAX_DIFF_LINES) {
        let mut has_run = false;
        let class = match line.as_bytes().first() {
            Some(b'+') => {
                has_run = ran.is_some_and(|ran| includes(&ran.added, new_number));
                new_number += 1;
                "added"
            }
            Some(b'-') => {
                has_run = ran.is_some_and(|ran| includes(&ran.removed, old_number));
                old_number += 1;
                "removed"
            }
            Some(b' ') => {
                old_number += 1;
                new_number += 1;
                "kept"
            }
            _ => {
                if let (Some(old), Some(new)) = (hunk_start(line, '-'), hunk_start(line, '+')) {
                    old_number = old;
                    new_number = new;
                }
                "place"
            }
        };
        lines.push((class, has_run, line.chars().take(MAX_LINE_CHARS).collect::<String>()));
    }
    html! {
        p.soft { "Change to the " (file.part) ", in " code { (file.path) } }
        pre.diff { @for (class, has_run, line) in lines { span class=(class) { @if has_run { b { "ran " } } @else { "    " } (line) } } }
        (left_out(MAX_DIFF_LINES, file.diff.lines().skip(2).count(), "lines", "`rsilab diff` gives all."))
    }
}

/// The number after `sign` in a header such as `@@ -3,7 +3,8 @@`.
fn hunk_start(header: &str, sign: char) -> Option<u32> {
    header.split(sign).nth(1)?.split([',', ' ']).next()?.parse().ok()
}
