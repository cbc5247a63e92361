//! What a command hands back, and how it is printed.
//!
//! Invariant: all text reaches the terminal through here, with control characters spelled out, so that names, code and
//! replies stay text.

use std::io::Write;
use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;

/// A finished command, in both of its forms.
pub struct Output {
    text: String,
    json: String,
    fault: bool,
}

impl Output {
    pub fn new(text: impl Into<String>, json: &impl Serialize) -> anyhow::Result<Self> {
        Ok(Self { text: text.into(), json: serde_json::to_string_pretty(json)?, fault: false })
    }

    /// A check or a verification found a fault: exit 1.
    pub fn fault_if(self, fault: bool) -> Self {
        Self { fault, ..self }
    }
}

/// Progress and warnings, which go to stderr.
pub fn say(text: &str) {
    print_to(std::io::stderr(), &harmless(text));
}

pub fn finish(result: anyhow::Result<Output>, as_json: bool) -> ExitCode {
    match result {
        Ok(output) => {
            print_to(std::io::stdout(), &if as_json { output.json } else { harmless(&output.text) });
            ExitCode::from(u8::from(output.fault))
        }
        Err(error) => fail(&format!("error: {error:#}"), as_json),
    }
}

pub fn usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        error.exit();
    }
    fail(&error.to_string(), wants_json())
}

pub fn stopped(advice: &str) {
    fail(&format!("\n{advice}"), wants_json());
}

/// For when the arguments have not been parsed, or are out of reach.
fn wants_json() -> bool {
    std::env::args_os().any(|argument| argument == "--json")
}

fn fail(message: &str, as_json: bool) -> ExitCode {
    say(message);
    if as_json {
        print_to(std::io::stdout(), &json!({ "error": message.trim_start_matches("error: ").trim() }).to_string());
    }
    ExitCode::from(2)
}

fn print_to(mut stream: impl Write, text: &str) {
    if !text.is_empty() {
        // A reader that has gone, as `head` does, is no fault of ours.
        let _ = writeln!(stream, "{}", text.trim_end());
    }
}

fn harmless(text: &str) -> String {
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
