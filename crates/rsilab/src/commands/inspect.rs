//! `rsilab log`, `show` and `diff`: reading the evidence.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Args;
use rsilab_record::{Body, Chain};
use rsilab_report::{Target, find};
use rsilab_store::{Evidence, open_evidence};
use serde_json::Value;

use crate::environment::{Machine, home};
use crate::output::Output;

#[derive(Args)]
pub struct Log {
    /// A study or a bundle
    study: PathBuf,
    /// One lineage, such as recursive/0
    lineage: Option<Chain>,
    /// Every event, with each evaluation, trial and probe
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
pub struct Show {
    /// A study or a bundle
    study: PathBuf,
    /// A lineage (recursive/0), an attempt (recursive/0/3), an entry of memory (deep/0:R1), or the start of an id
    what: String,
    /// Run the attempt again, and give every query of its evaluations, or of the one named
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    machine: Machine,
}

#[derive(Args)]
pub struct Diff {
    /// A study or a bundle
    study: PathBuf,
    /// An attempt (recursive/0/3), for what it selected; or a lineage, for its start against its end
    from: String,
    /// Another one, to compare the ends of the two
    to: Option<String>,
}

impl Log {
    pub fn run(self) -> anyhow::Result<Output> {
        let evidence = open_evidence(&self.study)?;
        self.lineage.map(|chain| find(&*evidence, &chain.to_string())).transpose()?;
        let lines = rsilab_report::log(&*evidence, self.lineage, self.all)?;
        Output::new(lines.iter().map(|line| format!("{line}\n")).collect::<String>(), &lines)
    }
}

impl Show {
    pub fn run(self) -> anyhow::Result<Output> {
        let evidence = open_evidence(&self.study)?;
        let target = find(&*evidence, &self.what)?;
        let (mut text, mut value) = rsilab_report::show(&*evidence, &evidence.plan()?.1, &target)?;
        if self.trace {
            let traces = self.traces(&*evidence, &target)?;
            for result in traces.iter().filter_map(Value::as_array).flatten() {
                text += &format!("\n\ncase {}, score {}", result["case"], result["score"]);
                text.extend(result["queries"].as_array().into_iter().flatten().map(|query| format!("\n  {query}")));
                text.extend(result["log"].as_array().into_iter().flatten().map(|line| format!("\n  log: {line}")));
            }
            value["traces"] = traces.into();
        }
        Output::new(text, &value)
    }

    fn traces(&self, evidence: &dyn Evidence, target: &Target) -> anyhow::Result<Vec<Value>> {
        ensure!(
            !evidence.withholds_scores()?,
            "{} withholds its outcomes and code, so no attempt can be run again; ask its signer for a whole bundle",
            self.study.display()
        );
        let (chain, attempt, only) = match target {
            Target::Attempt(chain, attempt) => Some((*chain, *attempt, None)),
            Target::Event(_, event) => {
                let only = matches!(event.body, Body::Evaluated(_)).then_some(event.seq);
                event.body.attempt().map(|attempt| (event.chain, attempt, only))
            }
            _ => None,
        }
        .context("--trace takes an attempt, or one of its events")?;
        let traces = rsilab_runner::trace(evidence, chain, attempt, &home()?, &self.machine.executor()?)?;
        Ok(traces.into_iter().filter(|(seq, _)| only.is_none_or(|only| only == *seq)).map(|(_, trace)| trace).collect())
    }
}

impl Diff {
    pub fn run(self) -> anyhow::Result<Output> {
        let evidence = open_evidence(&self.study)?;
        let to = self.to.map(|name| find(&*evidence, &name)).transpose()?;
        let diffs = rsilab_report::diff(&*evidence, &find(&*evidence, &self.from)?, to.as_ref())?;
        let text: String = diffs.iter().map(|file| file.diff.as_str()).collect();
        Output::new(
            if diffs.is_empty() { "The program and the improver are the same.".to_owned() } else { text },
            &diffs,
        )
    }
}
