//! A method node's pages: its tasks, and each task's research graph.

use std::collections::HashMap;

use maud::{Markup, html};
use rsilab_methods::critique::SignedCritique;
use rsilab_methods::node::{LogQuery, Object, scan};
use rsilab_methods::proposal::SignedProposal;
use rsilab_methods::research::{GraphNode, graph};
use rsilab_methods::task::Task;
use rsilab_methods::{Id, Kind, Node, Result};
use rsilab_report::html::{left_out, page};

const MAX_TASKS: usize = 2000;
const MAX_PROPOSALS: usize = 500;
const MAX_CRITIQUES: usize = 20;
const MAX_DEPTH: usize = 8;

/// The start of the digest, which follows the last colon.
fn short(id: impl std::fmt::Display) -> String {
    id.to_string().rsplit(':').next().unwrap_or_default().chars().take(10).collect()
}

fn json_text(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default().trim_matches('"').to_owned()
}

fn count_by_task(node: &dyn Node, kinds: &[Kind]) -> Result<HashMap<Option<Id>, u64>> {
    let mut counts = HashMap::new();
    for &kind in kinds {
        scan(node, LogQuery { kind: Some(kind), ..LogQuery::default() }, |entry| {
            *counts.entry(entry.task_id).or_default() += 1;
            Ok(())
        })?;
    }
    Ok(counts)
}

pub fn node_page(node: &dyn Node) -> Result<String> {
    let counts = [count_by_task(node, SignedProposal::KINDS)?, count_by_task(node, SignedCritique::KINDS)?];
    let mut tasks = Vec::new();
    let mut count = 0;
    for &kind in Task::KINDS {
        scan(node, LogQuery { kind: Some(kind), ..LogQuery::default() }, |entry| {
            count += 1;
            if count <= MAX_TASKS {
                let task: Task = entry.object.parse()?;
                tasks.push((entry.object.id, task.length(), json_text(&task.split()?)));
            }
            Ok(())
        })?;
    }
    let body = html! {
        h1 { "Method research on LABS" }
        p { "This node has " (count) " tasks. Each has a graph of proposals, revisions, critiques and outcomes." }
        div.wide tabindex="0" { table {
            thead { tr { th { "task" } th.figure { "length" } th { "split" } th.figure { "proposals" } th.figure { "critiques" } } }
            @for (id, length, split) in tasks { tr {
                td.short { a href=(format!("/task?name={id}")) { code { (short(id)) } } } td.figure { (length) } td { (split) }
                @for count in &counts { td.figure { (count.get(&Some(id)).unwrap_or(&0)) } }
            } }
        } }
        (left_out(MAX_TASKS, count, "tasks", "`rsilab methods show` lists all."))
    };
    Ok(page("Method research", false, body))
}

pub fn task_page(node: &dyn Node, task: Id) -> Result<String> {
    let graph = graph(node, task)?;
    let mut children: HashMap<Option<Id>, Vec<&GraphNode>> = HashMap::new();
    // Each proposal's depth, and the proposal that it is nested under: its first parent. Past `MAX_DEPTH` it goes beside
    // that parent, or the indentation would fill the page.
    let mut places: HashMap<Id, (usize, Option<Id>)> = HashMap::new();
    for vertex in graph.proposals.iter().take(MAX_PROPOSALS) {
        let parent = vertex.proposal.parent_proposal_ids.iter().find_map(|id| Some((*id, *places.get(id)?)));
        let place = match parent {
            None => (0, None),
            Some((id, (depth, _))) if depth < MAX_DEPTH => (depth + 1, Some(id)),
            Some((_, parent_place)) => parent_place,
        };
        places.insert(vertex.id, place);
        children.entry(place.1).or_default().push(vertex);
    }
    let body = html! {
        nav { a href="/" { "All tasks" } }
        h1 { "Task " (short(task)) }
        p { "Length " (graph.length) ", " (json_text(&graph.split)) " split." @if let Some(energy) = graph.minimum { " The lowest possible energy is " (energy) "." } }
        p.soft { @if graph.proposals.is_empty() { "Nothing has been proposed." } @else { "Lower energy is better. A revision stands under the proposal that it revises." } }
        (revisions_of(None, &children))
        (left_out(MAX_PROPOSALS, graph.proposals.len(), "proposals", "`rsilab methods show` gives all."))
    };
    Ok(page(&format!("Task {}", short(task)), false, body))
}

fn revisions_of(parent: Option<Id>, children: &HashMap<Option<Id>, Vec<&GraphNode>>) -> Markup {
    html! { @for vertex in children.get(&parent).into_iter().flatten() {
        div.card id=(short(vertex.id)) {
            h3 { @match &vertex.outcome {
                Some(outcome) => { "Energy " (outcome.energy) " at budget " (*outcome.budget) ", prediction " (if outcome.prediction_met { "met" } else { "missed" }) },
                None => "Not evaluated",
            } }
            p { i { "Method: " } (*vertex.proposal.method_summary) }
            p { i { "Hypothesis: " } (*vertex.proposal.hypothesis) }
            p.soft {
                "Proposal " code { (short(vertex.id)) } " by agent " code title=(&*vertex.proposal.agent_id) { (short(&*vertex.proposal.agent_id)) }
                @for id in vertex.proposal.parent_proposal_ids.iter() { ", revising " a href=(format!("#{}", short(*id))) { code { (short(*id)) } } }
                @if let Some(model) = vertex.proposal.source_model_id { ", drawn from model " code { (short(model)) } }
            }
            details.soft { summary { "Its program" } pre { (json_text(&vertex.proposal.program)) } }
            @for critique in vertex.critiques.iter().take(MAX_CRITIQUES).map(|each| &each.critique) {
                p { b { "Critique (" (json_text(&critique.recommendation)) "): " } (*critique.concern) " " i { "Test: " } (*critique.suggested_test) }
            }
        }
        @if children.contains_key(&Some(vertex.id)) { div.tree { (revisions_of(Some(vertex.id), children)) } }
    } }
}
