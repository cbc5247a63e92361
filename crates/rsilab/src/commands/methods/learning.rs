//! Gathering evidence, training on it, and Proofwild's comparison.

use anyhow::{Result, ensure};
use clap::Args;
use rsilab_methods::Id;
use rsilab_methods::node::load;
use rsilab_methods::proposal::{Budget, Language};
use rsilab_methods::research::{LeftOut, Model, Source, evaluate, tasks_in, train};
use rsilab_methods::task::{Split, Task};
use rsilab_methods::traversal::{Comparison, ComparisonInput};
use rsilab_methods::wire::Int;
use serde_json::json;

use super::authoring::describe;
use super::{Context, VerbOutput, one_of, show};

const LANGUAGES: &[&str] = &["search", "traversal"];
const DEFAULT_BUDGET: u32 = 256;
/// More outcomes than this are counted, not listed; `--json` always lists them.
const MAX_LISTED: usize = 8;

#[derive(Args)]
pub struct Sample {
    /// The model to draw from [default: draw evenly]
    #[arg(long, value_name = "ID")]
    model: Option<Id>,
    /// The language to draw from evenly
    #[arg(long, default_value = "search", value_parser = one_of::<Language>(LANGUAGES), conflicts_with = "model")]
    language: Language,
    /// A task to work on [default: all of the node's training tasks]
    #[arg(long, value_name = "ID")]
    task: Vec<Id>,
    /// Programs for each task; a traversal model has only one
    #[arg(long, default_value = "32", value_name = "N")]
    count: Int<1, 4096>,
    /// How many energies each program may ask for [default: the policy's, or 256]
    #[arg(long, value_name = "N")]
    budget: Option<Budget>,
    /// The first program's seed; the others count up from it
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u32,
}

impl Sample {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let node = context.node()?;
        let author = context.author()?;
        let model = self.model.map(|id| Model::load(&*node, id)).transpose()?;
        let budget = self.budget.unwrap_or(budget_of(model.as_ref()));
        let count = if matches!(model, Some(Model::Traversal(_))) { 1 } else { *self.count };
        let source =
            self.model.zip(model).map_or(Source::Uniform(self.language), |(id, model)| Source::Model(id, model));
        let mut tasks: Vec<Task> = self.task.iter().map(|&id| load(&*node, id)).collect::<Result<_, _>>()?;
        if tasks.is_empty() {
            let suits = |task: &Task| source.language() == Language::Search || matches!(task, Task::Partition(_));
            tasks = tasks_in(&*node, Split::Train)?.into_iter().map(|(_, task)| task).filter(suits).collect();
        }
        ensure!(
            !tasks.is_empty(),
            "no training task suits this language; run `rsilab methods tasks --suite partition`"
        );
        let mut outcomes = Vec::new();
        for task in &tasks {
            for number in 0..count {
                let draft = source.draft(task, self.seed.wrapping_add(number), budget)?;
                outcomes.push(evaluate(&*node, author.propose(&*node, draft)?)?);
            }
        }
        let text = match outcomes.len() {
            ..=MAX_LISTED => {
                outcomes.iter().map(|each| format!("{}  {}\n", each.proposal_id, describe(each))).collect()
            }
            all => format!("{all} proposals evaluated at budget {}, {count} for each task", *budget),
        };
        VerbOutput::new(text, &json!({ "outcomes": outcomes }))
    }
}

#[derive(Args)]
pub struct Train {
    /// The model whose evidence the new one keeps and adds to
    #[arg(long, value_name = "ID")]
    parent: Option<Id>,
    /// `search` gives a policy over all choices; `traversal` gives Proofwild's model
    #[arg(long, default_value = "search", value_parser = one_of::<Language>(LANGUAGES), conflicts_with = "parent")]
    language: Language,
    /// Use the evaluations of this budget [default: the parent policy's, or 256]
    #[arg(long, value_name = "N")]
    budget: Option<Budget>,
}

impl Train {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let node = context.node()?;
        let parent = self.parent.map(|id| Model::load(&*node, id)).transpose()?;
        let language = parent.as_ref().map_or(self.language, Model::language);
        let trained = train(&*node, language, self.budget.unwrap_or(budget_of(parent.as_ref())), self.parent)?;
        let LeftOut { held_out, other_budget, repeats } = trained.left_out;
        let text = format!(
            "{}\nadded {} evaluations; left out {held_out} on held-out tasks, {other_budget} of other budgets and \
             {repeats} repeats\n{}",
            trained.model_id,
            trained.added,
            show::describe_model(&trained.model)
        );
        VerbOutput::new(text, &trained)
    }
}

fn budget_of(model: Option<&Model>) -> Budget {
    if let Some(Model::Search(policy)) = model { policy.budget } else { Budget::clamped(DEFAULT_BUDGET) }
}

#[derive(Args)]
pub struct Compare {
    /// Any traversal proposal on the held-out task
    #[arg(long, value_name = "ID")]
    baseline: Id,
    /// The proposal sampled from M1 for that task
    #[arg(long, value_name = "ID")]
    m1: Id,
    /// The proposal sampled from M2 for that task
    #[arg(long, value_name = "ID")]
    m2: Id,
}

impl Compare {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let comparison = ComparisonInput::load(&*context.node()?, self.baseline, self.m1, self.m2)?.compare()?;
        VerbOutput::new(describe_comparison(&comparison), &comparison)
    }
}

pub fn describe_comparison(Comparison { energies, improved, same_budget, .. }: &Comparison) -> String {
    format!(
        "energies at budget {}: baseline {}, M1 {}, M2 {}\n\
         M1 below baseline: {}; M2 below baseline: {}; M2 below M1: {}\n\
         One task gives no interval, so these are mostly noise; `rsilab methods study` tests many.",
        **same_budget,
        &*energies.baseline,
        &*energies.m1,
        &*energies.m2,
        improved.m1_over_baseline,
        improved.m2_over_baseline,
        improved.m2_over_m1
    )
}
