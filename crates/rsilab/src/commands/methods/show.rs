//! Reading a node.

use anyhow::Result;
use clap::Args;
use rsilab_methods::node::{LogQuery, Object, scan};
use rsilab_methods::research::{Graph, Model, graph};
use rsilab_methods::task::Task;
use rsilab_methods::{Error, Id, Kind, Node};
use serde_json::{Value, json};

use super::authoring::describe;
use super::tasks::TaskSummary;
use super::{Context, VerbOutput, name_of};

const MODEL_KINDS: [Kind; 2] = [Kind::ResearchModel, Kind::SearchPolicy];

#[derive(Args)]
pub struct Show {
    /// A task, a model or any other object
    #[arg(value_name = "ID")]
    id: Option<Id>,
}

impl Show {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let node = context.node()?;
        let Some(id) = self.id else { return list(&*node) };
        let stored = node.get(id)?.ok_or(Error::Missing { what: "object", id })?;
        if Task::KINDS.contains(&stored.kind) {
            let graph = graph(&*node, id)?;
            VerbOutput::new(describe_graph(&graph)?, &graph)
        } else if MODEL_KINDS.contains(&stored.kind) {
            VerbOutput::new(describe_model(&Model::load(&*node, id)?), &stored)
        } else {
            VerbOutput::new(format!("{}\n{:#}", stored.kind, stored.parse::<Value>()?), &stored)
        }
    }
}

fn list(node: &dyn Node) -> Result<VerbOutput> {
    let all_of = |kinds: &[Kind]| {
        let mut objects = Vec::new();
        for &kind in kinds {
            scan(node, LogQuery { kind: Some(kind), ..LogQuery::default() }, |entry| {
                objects.push(entry.object);
                Ok(())
            })?;
        }
        anyhow::Ok(objects)
    };
    let tasks = all_of(Task::KINDS)?.into_iter().map(|stored| TaskSummary::new(stored.id, &stored.parse()?));
    let tasks: Vec<TaskSummary> = tasks.collect::<Result<_>>()?;
    let mut text = format!("tasks: {}\n", tasks.len()) + &tasks.iter().map(TaskSummary::line).collect::<String>();
    let stored_models = all_of(&MODEL_KINDS)?;
    let mut models = Vec::new();
    text += &format!("models: {}\n", stored_models.len());
    for stored in stored_models {
        let generation = stored.parse::<Value>()?["generation"].take();
        text += &format!("{}  {}  generation {generation}\n", stored.id, stored.kind);
        models.push(json!({ "id": stored.id, "kind": stored.kind, "generation": generation }));
    }
    VerbOutput::new(text, &json!({ "tasks": tasks, "models": models }))
}

/// Agents' texts are quoted, so that one with a line break cannot imitate a line of this output.
fn describe_graph(graph: &Graph) -> Result<String> {
    let minimum = graph.minimum.map(|energy| format!(", lowest possible energy {energy}")).unwrap_or_default();
    let mut lines = vec![
        format!("task {}", graph.task_id),
        format!(
            "length {}, {} split{minimum}; proposals: {}",
            graph.length,
            name_of(&graph.split),
            graph.proposals.len()
        ),
    ];
    for each in &graph.proposals {
        let proposal = &each.proposal;
        lines.push(format!("\nproposal {}\n  by         {}", each.id, &*proposal.agent_id));
        lines.extend(proposal.parent_proposal_ids.iter().map(|id| format!("  revises    {id}")));
        if let Some(id) = proposal.source_model_id {
            lines.push(format!("  from model {id}"));
        }
        lines.push(format!("  hypothesis {:?}", *proposal.hypothesis));
        lines.push(format!("  program    {}", serde_json::to_string(&proposal.program)?));
        lines.push(format!("  outcome    {}", each.outcome.as_ref().map_or("not evaluated".into(), describe)));
        for critique in each.critiques.iter().map(|each| &each.critique) {
            lines.push(format!("  critique   {} by {}", name_of(&critique.recommendation), &*critique.agent_id));
            lines.push(format!("    concern  {:?}\n    test     {:?}", *critique.concern, *critique.suggested_test));
        }
    }
    Ok(lines.join("\n"))
}

pub fn describe_model(model: &Model) -> String {
    let policy = match model {
        Model::Search(policy) => policy,
        Model::Traversal(model) => {
            let count = model.training_evaluation_ids.len();
            let preferred = name_of(&model.preferred_traversal);
            return format!("generation {}, from {count} evaluations: prefers {preferred}", *model.generation);
        }
    };
    let mut text = format!(
        "generation {}, from {} evaluations at budget {}; it draws:\n",
        *policy.generation, policy.evaluation_count, *policy.budget
    );
    for choice in &policy.preferences.0 {
        let total: f64 = choice.options.iter().map(|option| f64::from(option.weight)).sum();
        let shares =
            choice.options.iter().map(|each| format!("{} {:.0}%", each.option, 100.0 * f64::from(each.weight) / total));
        text += &format!("  {:<21}{}\n", choice.choice, shares.collect::<Vec<_>>().join(", "));
    }
    text
}
