//! Tasks of either form, the split that each falls in, and the suites that new ones are drawn from.

use std::collections::HashSet;

use rsilab_record::{Random, Seed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::node::Object;
use crate::partition::{Branch, PartitionTask, Ruleset};
use crate::search::SearchTask;
use crate::sequence::canonical_form;
use crate::wire::Int;
use crate::{Id, Kind, Result};

pub const MAX_DRAWN_TASKS: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Task {
    Partition(Box<PartitionTask>),
    Open(SearchTask),
}

impl Object for Task {
    const NOUN: &'static str = "task";
    const KINDS: &'static [Kind] = &[Kind::Task, Kind::SearchTask];

    fn kind(&self) -> Kind {
        match self {
            Self::Partition(_) => Kind::Task,
            Self::Open(_) => Kind::SearchTask,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Train,
    Validation,
    Test,
}

impl Task {
    /// Names the set of candidates. Two tasks can pose one problem: a partition under another branch id, or a template
    /// and its mirror image.
    pub fn problem(&self) -> Result<Id> {
        let candidates = match self {
            Self::Partition(task) => task.candidate(0)?,
            Self::Open(task) => canonical_form(&task.template),
        };
        Ok(Id::of(candidates.as_bytes()))
    }

    /// Three quarters of all problems train, an eighth validate and an eighth test.
    pub fn split(&self) -> Result<Split> {
        Ok(match self.problem()?.digest()[0] % 8 {
            0 => Split::Test,
            1 => Split::Validation,
            _ => Split::Train,
        })
    }

    pub fn length(&self) -> usize {
        match self {
            Self::Partition(task) => task.base_sequence.len(),
            Self::Open(task) => task.template.len(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Suite {
    /// Proofwild's partitions, with 16 free toggles.
    Partition,
    /// Lengths 48 to 127, with 32 or more free signs. One draw in four leaves the whole sequence free.
    Open,
}

impl Suite {
    /// Distinct problems, all of them in `split`. A longer draw starts with the shorter one.
    pub fn draw(self, seed: Seed, split: Split, count: usize) -> Result<Vec<Task>> {
        require!(count <= MAX_DRAWN_TASKS, "at most {MAX_DRAWN_TASKS} tasks can be drawn at once");
        let ruleset = Ruleset::built_in()?;
        let mut random = seed.named("tasks").stream();
        let mut tasks = Vec::new();
        let mut problems = HashSet::new();
        while tasks.len() < count {
            let task = match self {
                Self::Partition => {
                    let ordinal = Int::clamped(random.below(1 << 24) as u32);
                    Task::Partition(Branch::new(&ruleset, ordinal, Int::clamped(0))?.task(&ruleset)?.into())
                }
                Self::Open => Task::Open(open_task(&mut random)?),
            };
            if task.split()? == split && problems.insert(task.problem()?) {
                tasks.push(task);
            }
        }
        Ok(tasks)
    }
}

fn open_task(random: &mut Random) -> Result<SearchTask> {
    let length = 48 + random.below(80);
    let free = if random.below(4) == 0 { length } else { 32 + random.below(length - 32) };
    let start = random.below(length - free + 1);
    let character = |place| if (start..start + free).contains(&place) { '?' } else { ['0', '1'][random.below(2)] };
    SearchTask::new((0..length).map(character).collect())
}
