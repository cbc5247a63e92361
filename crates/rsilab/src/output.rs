//! What a command hands back, and how it is printed.
//!
//! Invariant: all text reaches the terminal through here, with control characters spelled out, so that names, code and
//! replies stay text.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use rsilab_report::escape_controls;
use serde::Serialize;
use serde_json::json;

/// A finished command, in both of its forms.
pub struct Output {
    text: String,
    json: String,
    fault: bool,
    error: Option<anyhow::Error>,
}

impl Output {
    pub fn new(text: impl Into<String>, json: &impl Serialize) -> anyhow::Result<Self> {
        Ok(Self { text: text.into(), json: serde_json::to_string_pretty(json)?, fault: false, error: None })
    }

    /// A check or a verification found a fault: exit 1.
    pub fn fault_if(self, fault: bool) -> Self {
        Self { fault, ..self }
    }

    /// The result is worth printing, but the command failed: exit 2. Its JSON, an object, gains the `error`.
    pub fn failed_with(self, error: anyhow::Error) -> anyhow::Result<Self> {
        let mut json: serde_json::Map<_, _> = serde_json::from_str(&self.json)?;
        json.insert("error".to_owned(), format!("{error:#}").into());
        Ok(Self { json: serde_json::to_string_pretty(&json)?, error: Some(error), ..self })
    }
}

/// Progress and warnings, which go to stderr.
pub fn say(text: &str) {
    // There is nowhere left to report this failure.
    let _ = io::stderr().write_all(line(&escape_controls(text)).as_bytes());
}

pub fn finish(result: anyhow::Result<Output>, as_json: bool) -> ExitCode {
    let output = match result {
        Ok(output) => output,
        Err(error) => return fail(&format!("error: {error:#}"), as_json),
    };
    let printed = print(&if as_json { output.json } else { escape_controls(&output.text) });
    let code = match output.error {
        Some(error) => fail(&format!("error: {error:#}"), false),
        None => ExitCode::from(u8::from(output.fault)),
    };
    after_printing(printed, code)
}

pub fn usage(error: &clap::Error) -> ExitCode {
    if error.use_stderr() {
        return fail(&error.to_string(), wants_json());
    }
    // This is --help or --version, which clap styles for a terminal.
    let printed = if io::stdout().is_terminal() { error.print() } else { print(&error.to_string()) };
    after_printing(printed, ExitCode::SUCCESS)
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
        // The message is on stderr, and the exit code says that the command failed.
        let _ = print(&json!({ "error": message.trim_start_matches("error: ").trim() }).to_string());
    }
    ExitCode::from(2)
}

fn after_printing(printed: io::Result<()>, code: ExitCode) -> ExitCode {
    match printed {
        Err(error) if !reader_has_gone(&error) => fail(&format!("error: {}", cannot_print(&error)), false),
        _ => code,
    }
}

/// As `head` does once it has its lines, which is no fault of ours.
pub fn reader_has_gone(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe
}

pub fn cannot_print(error: &io::Error) -> String {
    format!("cannot write to standard output: {error}; free some space, or send the output elsewhere")
}

/// Writes the text and a line feed to stdout, as it is.
pub fn print(text: &str) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    // `io::stdout` reports success when its descriptor is not open for writing.
    let mut stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    stdout.write_all(line(text).as_bytes())?;
    // A network file system may report a full disk only now.
    match stdout.metadata()?.is_file().then(|| stdout.sync_data()) {
        Some(Err(error)) if error.kind() != ErrorKind::InvalidInput => Err(error),
        _ => Ok(()),
    }
}

fn line(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{}\n", text.trim_end()) }
}
