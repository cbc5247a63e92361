//! `rsilab completions`.

use clap::Args;
use clap_complete::Shell;
use serde_json::json;

use crate::output::Output;

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<Output> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::help::command(), "rsilab", &mut script);
        let script = String::from_utf8(script)?;
        Output::new(&script, &json!({ "script": script }))
    }
}
