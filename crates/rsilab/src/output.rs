//! What a command hands back, and how it is printed or written.
//!
//! Invariant: all text reaches the terminal through here, with control characters spelled out, so that names, code and
//! replies stay text.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use rsilab_report::harmless;
use rsilab_store::Database;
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

/// The file appears whole or not at all.
pub fn write_file<T>(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let whole = || {
        ensure!(!path.is_dir() && !path.ends_with(Database::FILE), "this is a folder or a study; give a file's name");
        ensure!(path.is_file() || !path.exists(), "this is not a plain file");
        let folder = std::path::absolute(path)?.with_file_name("");
        std::fs::create_dir_all(&folder)?;
        let scratch = tempfile::tempdir_in(folder)?;
        let draft = scratch.path().join("export");
        let mut out = BufWriter::new(std::fs::File::create(&draft)?);
        let result = write(&mut out)?;
        out.flush()?;
        std::fs::rename(draft, path)?;
        Ok(result)
    };
    whole().with_context(|| path.display().to_string())
}
