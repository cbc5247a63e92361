//! The held-out study.

use anyhow::Result;
use clap::Args;
use rsilab_methods::Id;
use rsilab_methods::proposal::Budget;
use rsilab_methods::search::AdditiveTrainer;
use rsilab_methods::study::{self, ArmContrast, Plan, Report};
use rsilab_methods::task::{Split, Suite};
use rsilab_methods::wire::Int;

use super::{Context, VerbOutput, name_of, one_of};

#[derive(Args)]
pub struct Study {
    /// Which tasks; Proofwild's own model runs on `partition` only
    #[arg(long, default_value = "open", value_parser = one_of::<Suite>(&["partition", "open"]))]
    suite: Suite,
    /// Where the held-out tasks come from: tune on `validation`, and look at `test` once
    #[arg(long, default_value = "test", value_parser = one_of::<Split>(&["validation", "test"]))]
    split: Split,
    /// How many energies each program may ask for [default: 256]
    #[arg(long, value_name = "N")]
    budget: Option<Budget>,
    /// How many held-out tasks, 30 or more [default: 32]
    #[arg(long, value_name = "N")]
    held_out: Option<Int<30, 1000>>,
    /// Independent training runs [default: 8]
    #[arg(long, value_name = "N")]
    runs: Option<Int<2, 64>>,
    /// Training tasks in each of a run's two rounds [default: 24]
    #[arg(long, value_name = "N")]
    training_tasks: Option<Int<1, 256>>,
    /// Programs evaluated on each training task [default: 32]
    #[arg(long, value_name = "N")]
    programs: Option<Int<2, 256>>,
    /// Changes the training runs, never the held-out tasks
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u32,
    /// Test these policies of the node instead of training; each counts as one run
    #[arg(long, value_name = "ID", conflicts_with_all = ["runs", "training_tasks", "programs"])]
    model: Vec<Id>,
}

impl Study {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let defaults = Plan::new(self.suite);
        let plan = Plan {
            split: self.split,
            budget: self.budget.unwrap_or(defaults.budget),
            held_out_tasks: self.held_out.unwrap_or(defaults.held_out_tasks),
            runs: self.runs.unwrap_or(defaults.runs),
            training_tasks: self.training_tasks.unwrap_or(defaults.training_tasks),
            programs_per_task: self.programs.unwrap_or(defaults.programs_per_task),
            seed: self.seed,
            ..defaults
        };
        let report = match &self.model[..] {
            [] => study::run(&plan, &AdditiveTrainer),
            models => study::assess(&plan, &*context.node()?, models),
        }?;
        VerbOutput::new(format!("{}\n{}", describe(&report), report.scope), &report)
    }
}

pub fn describe(report: &Report) -> String {
    let plan = &report.plan;
    let runs = report.contrasts.first().map_or(0, |first| first.differences.len());
    let mut text = format!(
        "{} suite, budget {}: runs × {} tasks = {runs} × {}\nmean {}\n",
        name_of(&plan.suite),
        *plan.budget,
        name_of(&plan.split),
        *plan.held_out_tasks,
        report.measure
    );
    text.extend(report.means.iter().map(|(arm, mean)| format!("  {:<28}{mean:>8.3}\n", arm.to_string())));
    text += "advantage, with its 95% interval\n";
    for ArmContrast { a, b, contrast, .. } in &report.contrasts {
        let interval = contrast.low.zip(contrast.high).map(|(low, high)| format!("[{low:+.3}, {high:+.3}]"));
        let pair = format!("{a} over {b}");
        let interval = interval.unwrap_or("no interval".into());
        text += &format!("  {pair:<28}{:>+8.3}  {interval}  {}\n", contrast.estimate, name_of(&contrast.status));
    }
    text
}
