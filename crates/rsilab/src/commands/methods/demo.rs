use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use rsilab_files::Scratch;
use rsilab_methods::Store;
use rsilab_methods::research::demo;
use rsilab_methods::search::AdditiveTrainer;
use rsilab_methods::study::{self, Plan, SCOPE};
use rsilab_methods::task::Suite;
use serde_json::json;

use super::learning::describe_comparison;
use super::{VerbOutput, show};
use crate::output::say;

#[derive(Args)]
pub struct Demo {
    /// Keep the node in this new folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Changes the training tasks and the programs drawn
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u32,
}

impl Demo {
    pub(super) fn run(self) -> Result<VerbOutput> {
        let scratch = Scratch::temporary()?;
        let folder = self.out.clone().unwrap_or_else(|| scratch.path().join("node"));
        ensure!(!folder.exists(), "`{}` exists; name a new folder", folder.display());
        say("three scripted agents propose, evaluate, criticise, revise and train");
        let research = demo(&Store::create(&folder)?, self.seed.into())?;
        say("testing fresh training runs on held-out tasks");
        let study = |suite| study::run(&Plan { seed: self.seed, ..Plan::new(suite) }, &AdditiveTrainer);
        let studies = [study(Suite::Partition)?, study(Suite::Open)?];
        let mut sections = vec![
            format!(
                "1. A critique and a revision\na traversal reached the energy {}, its revision into descent {}; the \
                 lowest possible is {}",
                research.criticised.energy, research.revised.energy, research.minimum
            ),
            format!("2. Proofwild's loop, on one held-out task\n{}", describe_comparison(&research.comparison)),
            format!("3. The search policy M2\n{}", show::describe_model(&research.search_policies[1].model).trim_end()),
            format!(
                "4. Does learning help?\n{}{SCOPE}",
                studies.each_ref().map(|each| super::study::describe(each) + "\n").concat()
            ),
        ];
        if let Some(out) = self.out {
            sections.push(format!("Next: rsilab methods show {} --node {}", research.discussed_task_id, out.display()));
        }
        VerbOutput::new(sections.join("\n\n"), &json!({ "research": research, "studies": studies }))
    }
}
