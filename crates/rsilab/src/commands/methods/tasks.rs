//! Making tasks, and their exhaustive records.

use anyhow::Result;
use clap::Args;
use rsilab_methods::Id;
use rsilab_methods::node::{load, save};
use rsilab_methods::partition::{Branch, Ordinal, Partition, Record, Ruleset, Unit};
use rsilab_methods::search::SearchTask;
use rsilab_methods::task::{Split, Suite, Task};
use rsilab_methods::wire::Int;
use rsilab_record::Seed;
use serde::Serialize;
use serde_json::json;

use super::{Context, VerbOutput, name_of, one_of};

#[derive(Args)]
pub struct Tasks {
    /// `partition`: Proofwild's, with 16 free toggles. `open`: 32 or more free signs, or whole sequences
    #[arg(long, default_value = "open", value_parser = one_of::<Suite>(&["partition", "open"]))]
    suite: Suite,
    /// Draw only tasks that fall in this split
    #[arg(long, default_value = "train", value_parser = one_of::<Split>(&["train", "validation", "test"]))]
    split: Split,
    /// How many to draw
    #[arg(long, default_value = "12", value_name = "N")]
    count: Int<1, 10_000>,
    /// The same seed draws the same tasks
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// Make this one task instead: bits, with ? for each free one
    #[arg(long, conflicts_with_all = ["suite", "split", "count", "seed", "ordinal"])]
    template: Option<String>,
    /// Make the one task of this branch of Proofwild's world instead
    #[arg(long, value_name = "N", conflicts_with_all = ["suite", "split", "count", "seed"])]
    ordinal: Option<Ordinal>,
    /// The unit within that branch
    #[arg(long, default_value = "0", value_name = "N", requires = "ordinal")]
    unit: Unit,
}

#[derive(Serialize)]
pub struct TaskSummary {
    id: Id,
    split: Split,
    length: usize,
    free_bits: usize,
    suite: Suite,
}

impl TaskSummary {
    pub fn new(id: Id, task: &Task) -> Result<Self> {
        let (suite, free_bits) = match task {
            Task::Partition(_) => (Suite::Partition, rsilab_methods::partition::TOGGLES),
            Task::Open(task) => (Suite::Open, task.template.matches('?').count()),
        };
        Ok(Self { id, split: task.split()?, length: task.length(), free_bits, suite })
    }

    pub fn line(&self) -> String {
        let Self { id, length, free_bits, .. } = self;
        format!("{id}  {}  {}  length {length}, {free_bits} free\n", name_of(&self.split), name_of(&self.suite))
    }
}

impl Tasks {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let tasks = match (self.template, self.ordinal) {
            (Some(template), _) => vec![Task::Open(SearchTask::new(template)?)],
            (_, Some(ordinal)) => {
                let ruleset = Ruleset::built_in()?;
                vec![Task::Partition(Branch::new(&ruleset, ordinal, self.unit)?.task(&ruleset)?.into())]
            }
            _ => self.suite.draw(Seed::new(self.seed), self.split, *self.count as usize)?,
        };
        let node = context.node_or_new()?;
        let tasks: Vec<_> =
            tasks.iter().map(|task| TaskSummary::new(save(&*node, task)?, task)).collect::<Result<_>>()?;
        VerbOutput::new(tasks.iter().map(TaskSummary::line).collect::<String>(), &json!({ "tasks": tasks }))
    }
}

#[derive(Args)]
pub struct RecordCommand {
    /// A partition task
    #[arg(long, value_name = "ID")]
    task: Id,
}

impl RecordCommand {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let node = context.node()?;
        let record = Record::of(&Partition::new(load(&*node, self.task)?)?)?;
        let id = save(&*node, &record)?;
        VerbOutput::new(format!("{id}\nlowest energy {}", &*record.best_energy), &json!({ "id": id, "record": record }))
    }
}
