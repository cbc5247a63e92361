//! Takes from a text the Markdown, LaTeX and Unicode that only change how it looks.

use regex::Captures;
use unicode_normalization::UnicodeNormalization;

use super::statement::closing_brace;
use super::{Pattern, pattern};

/// Stands for a dollar sign that is money, since the others only mark mathematics.
pub const DOLLAR: char = '¤';
/// Ends a row of a matrix.
pub const ROW_END: char = '¶';
const MAX_WRAPPERS: usize = 200;

static CALCULATION: Pattern = pattern!(r"<<[^<>]*=[^<>]*>>");
static FENCE: Pattern = pattern!(r"```\w*\n|`");
static EMPHASIS: Pattern = pattern!(r"(^|[^\w)*])(?:\*{1,3}|__)([^*\s](?:[^*\n]*?[^*\s])?)(?:\*{1,3}|__)($|[^\w(*])");
static WRAPPER: Pattern = pattern!(
    r"\\(?:text(?:bf|it|rm|normal|sf|tt)?|mbox|math(?:rm|bf|it|sf)|bm|boldsymbol|operatorname|boxed|fbox)\s*\{",
);
static COMMAND: Pattern = pattern!(r"\\(?:[a-zA-Z]+|.)");
static DEGREES: Pattern = pattern!(r"\s*\^\s*(?:\{\s*°\s*\}|°)");
static SUPERSCRIPT: Pattern = pattern!(r"[⁰¹²³⁴-⁹⁻]+");
static SHORT_FRACTION: Pattern = pattern!(r"\\frac\s*(?:\{([^{}]*)\}|(\w))\s*(?:\{([^{}]*)\}|(\w))");
static BRACED_COMMA: Pattern = pattern!(r"\s*\{\s*,\s*\}\s*|,\s*\\!\s*");
static SPACED_THOUSANDS: Pattern = pattern!(r"(^|[^\d.,])([1-9]\d{0,2}(?: \d{3})+)\b");

pub fn plain(text: &str) -> String {
    let text = CALCULATION.replace_all(text, "").replace("US$", "$");
    let text = FENCE.replace_all(&text, "");
    // Twice, since neighbours share the space between them.
    let text = EMPHASIS.replace_all(&EMPHASIS.replace_all(&text, "$1$2$3"), "$1$2$3").into_owned();
    let text = unwrapped(with_plain_letters(text.trim().trim_start_matches("**").trim_end_matches("**")));
    let text = BRACED_COMMA.replace_all(&text, ",");
    let text = COMMAND.replace_all(&text, |command: &Captures| symbol(&command[0]).unwrap_or(&command[0]).to_owned());
    let text = DEGREES.replace_all(&text, "°");
    let text = SHORT_FRACTION.replace_all(&text, r"\frac{$1$2}{$3$4}");
    let text = SPACED_THOUSANDS.replace_all(&text, |found: &Captures| found[1].to_owned() + &found[2].replace(' ', ""));
    let is_money = text.matches('$').count() % 2 == 1 && text.contains(|letter: char| letter.is_ascii_digit());
    text.replace('$', &if is_money { DOLLAR.to_string() } else { String::new() }).trim().to_owned()
}

fn with_plain_letters(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    let text = SUPERSCRIPT.replace_all(text, |raised: &Captures| format!("^{{{}}}", raised[0].nfkc()));
    let mut plain = String::new();
    for letter in text.chars() {
        // `2½` must not become 21/2.
        if matches!(letter, '¼'..='¾' | '⅐'..='⅞') && plain.ends_with(|last: char| last.is_ascii_digit()) {
            plain.push(' ');
        }
        for letter in std::iter::once(letter).nfkc() {
            match letter {
                '−' | '–' | '‐' => plain.push('-'),
                '×' | '·' | '⋅' => plain.push('*'),
                '÷' | '⁄' => plain.push('/'),
                '’' | '‘' => plain.push('\''),
                '“' | '”' => plain.push('"'),
                '√' => plain.push_str(r"\sqrt "),
                other => plain.push(other),
            }
        }
    }
    plain.nfc().collect()
}

fn unwrapped(mut text: String) -> String {
    for _ in 0..MAX_WRAPPERS {
        let Some(open) = WRAPPER.find(&text).map(|open| open.range()) else { break };
        let Some(length) = closing_brace(&text[open.end..]) else { break };
        let content = format!(" {}", text[open.end..open.end + length].trim_start());
        text.replace_range(open.start..=open.end + length, &content);
    }
    text
}

fn symbol(command: &str) -> Option<&'static str> {
    Some(match &command[1..] {
        "left" | "right" | "big" | "Big" | "bigl" | "bigr" | "displaystyle" | "!" | "(" | ")" | "[" | "]" => "",
        "," | ";" | ":" | " " | "quad" | "qquad" => " ",
        "\\" => "¶",
        "$" => "¤",
        "%" => "%",
        "dfrac" | "tfrac" | "cfrac" => r"\frac",
        "dbinom" | "tbinom" => r"\binom",
        "cdot" | "times" => "*",
        "div" => "/",
        "circ" | "degree" => "°",
        "pi" => "π",
        "infty" => "∞",
        "pm" => "±",
        "cup" => "∪",
        "in" => "∈",
        "le" | "leq" | "leqslant" => "≤",
        "ge" | "geq" | "geqslant" => "≥",
        "lt" => "<",
        "gt" => ">",
        "ne" | "neq" => "≠",
        "approx" => "≈",
        "lvert" | "rvert" | "vert" => "|",
        "lfloor" => "⌊",
        "rfloor" => "⌋",
        "lceil" => "⌈",
        "rceil" => "⌉",
        "langle" => "(",
        "rangle" => ")",
        "emptyset" | "varnothing" => "∅",
        _ => return None,
    })
}
