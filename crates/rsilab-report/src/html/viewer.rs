//! The pages that only the viewer has: one lineage, and one attempt with its prompts and replies.

use maud::{Markup, html};
use rsilab_record::{Body, Callee, Chain};
use rsilab_store::Evidence;
use serde_json::Value;

use super::evidence::{diffs, event};
use super::parts::{left_out, page, prose};
use crate::Error;
use crate::diff::between_systems;
use crate::exploration::entries;
use crate::log::describe;
use crate::lookup::find_attempt;

const ATTEMPTS_A_PAGE: u64 = 200;
const MAX_EVENTS: usize = 1000;
const MAX_CHARS: usize = 20_000;
const ACTORS: &str =
    "I0 is the starting improver, I1 its first revision, and so on. Quoted words are the improver's own.";

pub fn lineage_link(chain: Chain) -> String {
    format!("/lineage?name={chain}")
}

pub fn attempt_link(chain: Chain, attempt: u64) -> String {
    format!("/attempt?name={chain}&attempt={attempt}")
}

/// For when there is nothing to show yet, or something cannot be shown.
pub fn message_page(message: &str, is_live: bool) -> String {
    page("Nothing to show", is_live, html! { nav { a href="/" { "Report" } } p.alarm { (prose(message)) } })
}

/// From the attempt after `after`.
pub fn lineage_page(evidence: &dyn Evidence, chain: Chain, after: u64) -> Result<String, Error> {
    let mut attempts = Vec::new();
    let mut has_more = false;
    let mut has_ended = false;
    for body in evidence.bodies(chain)? {
        match body? {
            Body::Attempted(attempt) if attempt.attempt > after.saturating_add(ATTEMPTS_A_PAGE) => {
                has_more = true;
                break;
            }
            Body::Attempted(attempt) if attempt.attempt > after => {
                attempts.push((attempt.attempt, describe(&Body::Attempted(attempt))))
            }
            Body::Ended(_) => has_ended = true,
            _ => {}
        }
    }
    // A bundle may withhold the history.
    let memory =
        if evidence.plan()?.1.task.has_workspace { entries(evidence, chain).unwrap_or_default() } else { Vec::new() };
    let memory: Vec<_> = memory.iter().filter(|(_, entry)| entry["kind"] != "progress").collect();
    let body = html! {
        nav { a href="/" { "Report" } @if has_more { a href=(format!("{}&attempt={}", lineage_link(chain), after + ATTEMPTS_A_PAGE)) { "Later attempts" } } }
        h1 { (chain) }
        @if attempts.is_empty() { p { "No attempt has finished." } }
        @else { p.soft { (ACTORS) } }
        @for (number, description) in &attempts { div.row { a href=(attempt_link(chain, *number)) { "attempt " (number) } span { (description) } } }
        @if !memory.is_empty() {
            h2 { "Memory, as it grew" }
            ul.events { @for (attempt, entry) in memory { li.card { a href=(attempt_link(chain, *attempt)) { "attempt " (attempt) } " " (remembered(entry)) } } }
        }
    };
    Ok(page(&chain.to_string(), !has_ended && !has_more, body))
}

fn remembered(entry: &Value) -> Markup {
    let fields = |keys: &[&str]| keys.iter().filter_map(|key| entry[key].as_str()).collect::<Vec<_>>().join(" ");
    html! {
        b { (fields(&["kind", "id", "of"])) } " " (fields(&["case", "verdict", "status", "reason"]))
        @if let Some(why) = entry["why"].as_str() { ": " (why) }
        @if let Some(reads) = entry["reads"].as_array().filter(|reads| !reads.is_empty()) { ", having read " (spaced(reads)) }
        @if let Some(text) = entry["text"].as_str().or(entry["report"].as_str()) { (block(text)) }
    }
}

fn spaced(items: &[Value]) -> String {
    items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}

fn block(text: &str) -> Markup {
    html! { pre { (text.chars().take(MAX_CHARS).collect::<String>()) } (left_out(MAX_CHARS, text.chars().count(), "characters", "`rsilab show` gives all.")) }
}

fn plain(value: &Value) -> Markup {
    block(&value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned))
}

pub fn attempt_page(evidence: &dyn Evidence, chain: Chain, attempt: u64) -> Result<String, Error> {
    let record = find_attempt(evidence, chain, attempt)?;
    let mut last_prompt = Vec::new();
    let mut lines = Vec::new();
    for (id, body) in record.events.iter().take(MAX_EVENTS) {
        lines.push(event(*id, None, body));
        if let Body::Called(called) = body {
            let stored = evidence.load::<Value>(called.record).unwrap_or("This call is withheld.".into());
            lines.push(html! { li { (call(called.callee, &stored, &mut last_prompt)) } });
        }
    }
    let title = format!("{chain}, attempt {attempt}");
    let body = html! {
        nav { a href="/" { "Report" } a href=(lineage_link(chain)) { (chain) } @if attempt > 1 { a href=(attempt_link(chain, attempt - 1)) { "Previous attempt" } } }
        h1 { (title) }
        p { (describe(&Body::Attempted(record.attempt.clone()))) }
        p.soft { (ACTORS) }
        @for line in &record.attempt.log { (block(line)) }
        (diffs(between_systems(evidence, record.before, record.selected()), None, usize::MAX))
        h2 { "Its events" }
        @if lines.is_empty() { p { "It asked the runner for nothing." } }
        ul.events { @for line in lines { (line) } }
        (left_out(MAX_EVENTS, record.events.len(), "events", "`rsilab show` lists all."))
    };
    Ok(page(&title, false, body))
}

/// A conversation is sent whole each time, so only what the last call did not have is shown.
fn call(callee: Callee, record: &Value, last_prompt: &mut Vec<Value>) -> Markup {
    if let (Some(argv), Some(output)) =
        (record["request"]["run"]["argv"].as_array(), record["reply"]["output"].as_str())
    {
        return html! { details.card {
            summary { "A command, with exit code " (record["reply"]["code"]) }
            (block(&spaced(argv)))
            @if let Some(input) = record["request"]["run"]["input"].as_str().filter(|input| !input.is_empty()) { p.soft { "input" } (block(input)) }
            @if !output.is_empty() { p.soft { "output" } (block(output)) }
        } };
    }
    let (Callee::Model | Callee::JudgingModel, Some(messages)) = (callee, record["request"]["messages"].as_array())
    else {
        return html! { details.card { summary { "What was stored" } (plain(record)) } };
    };
    let known =
        if messages.starts_with(last_prompt) && messages.len() > last_prompt.len() { last_prompt.len() } else { 0 };
    last_prompt.clone_from(messages);
    let reply = &record["reply"];
    html! { details.card open {
        summary { "Prompt and reply" @if known > 0 { ", after the " (known) " messages above" } }
        @for message in &messages[known..] { p.soft { (message["role"].as_str().unwrap_or_default()) } (plain(&message["content"])) }
        p { b { "reply" } }
        (plain(reply["Ok"].get("text").unwrap_or(&reply["Err"])))
    } }
}
