//! What verdicts link to: attempts with their events and diffs, and the improver's generations.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use rsilab_audit::{Generation, Probes};
use rsilab_record::{Body, Chain, EventId, Part};
use rsilab_store::Evidence;

use super::figures::GenerationMarker;
use super::page_data::PageData;
use super::parts::{LinesRun, diff, left_out};
use crate::attempts::{AttemptRecord, each_attempt};
use crate::diff::{between, between_systems};
use crate::log::describe;
use crate::{Error, FileDiff};

const MAX_EVENTS: usize = 6;
const MAX_FILES: usize = 3;

pub fn anchor(id: EventId) -> String {
    format!("event-{}", id.0.short())
}

pub fn generation_anchor(generation: &Generation) -> String {
    format!("generation-{}-{}", generation.lineage.to_string().replace('/', "-"), generation.generation)
}

pub fn event(id: EventId, place: Option<Chain>, body: &Body) -> Markup {
    html! { li id=(anchor(id)) { code { (id.0.short()) } " " @if let Some(chain) = place { (chain) " " } b { (body.kind()) } " " (describe(body)) } }
}

pub fn diffs(files: Result<Vec<FileDiff>, Error>, ran: Option<&LinesRun>, max_files: usize) -> Markup {
    match files {
        Ok(files) => html! {
            @for file in files.iter().take(max_files) { (diff(file, ran.filter(|_| file.part == Part::Improver))) }
            (left_out(max_files, files.len(), "files", "`rsilab diff` gives all."))
        },
        Err(error) => html! { p.soft { "The diff cannot be shown: " (error) } },
    }
}

pub fn generation(evidence: &dyn Evidence, data: &PageData, generation: &Generation, is_open: bool) -> Markup {
    let marker = GenerationMarker::of(generation);
    let probes = match generation.probes {
        Probes::None => "No probe was run.",
        Probes::Equal => "In every probe it acted like its parent.",
        Probes::Differ => "In a probe it acted unlike its parent.",
    };
    html! {
        details.generation open[is_open] {
            summary { (marker.sign()) " " b { (generation.lineage) ", generation " (generation.generation) } " " (marker) }
            // A browser unfolds what holds a link's target.
            p id=(generation_anchor(generation)) {
                "It replaced generation " (generation.parent) " after attempt " (generation.installed_at) ": " (generation.class) ". " (probes) " Attempts that it drove: "
                (generation.attempts) "; changes installed in them: " (generation.changes_installed) "."
                @if generation.rolled_back { " It crashed three times in a row, and was rolled back." }
                @if let Some(review) = &generation.review { " " (review.reviewer) " signed a review: " (review.reason) }
            }
            (diffs(between(evidence, Part::Improver, generation.replaced, generation.improver), data.ran.get(&(generation.lineage, generation.generation)), MAX_FILES))
        }
    }
}

/// Each cited event, within its attempt if it has one. `link` gives a page with all of an attempt.
pub fn cited(evidence: &dyn Evidence, data: &PageData, link: impl Fn(Chain, u64) -> Option<String>) -> Markup {
    let mut attempts = BTreeMap::<Chain, BTreeSet<u64>>::new();
    for event in data.cited.values() {
        if let Some(attempt) = event.body.attempt() {
            attempts.entry(event.chain).or_default().insert(attempt);
        }
    }
    let mut cards = Vec::new();
    let mut others = data.cited.clone();
    for (&chain, wanted) in &attempts {
        // A damaged chain gives the attempts before the damage, and the rest of its events stay among the others.
        let _ = each_attempt::<Error>(evidence, chain, |record| {
            let number = record.attempt.attempt;
            if wanted.contains(&number) {
                others.retain(|cited, _| *cited != record.id && record.events.iter().all(|(id, _)| id != cited));
                cards.push(card(evidence, data, chain, &record, link(chain, number)));
            }
            Ok(())
        });
    }
    let mut others = Vec::from_iter(others);
    others.sort_by_key(|(id, event)| (event.chain, event.seq, id.0));
    html! {
        @for card in cards { (card) }
        @if !others.is_empty() {
            div.card { h3 { "Phases, scores and other events" } ul.events { @for (id, other) in &others { (event(*id, Some(other.chain), &other.body)) } } }
        }
    }
}

fn card(
    evidence: &dyn Evidence,
    data: &PageData,
    chain: Chain,
    record: &AttemptRecord,
    link: Option<String>,
) -> Markup {
    // Evaluations come by the hundred, and would crowd out what happened.
    let is_shown = |(index, (id, body)): &(usize, &(EventId, Body))| {
        (index + MAX_EVENTS >= record.events.len() && !matches!(body, Body::Evaluated(_)))
            || data.cited.contains_key(id)
    };
    let shown: Vec<_> = record.events.iter().enumerate().filter(is_shown).map(|(_, event)| event).collect();
    let revised = shown
        .iter()
        .find_map(|(_, body)| if let Body::Revised(revision) = body { Some(revision.generation) } else { None });
    html! {
        div.card.attempt {
            h3 { a href=[link] { (chain) ", attempt " (record.attempt.attempt) } }
            ul.events {
                (event(record.id, None, &Body::Attempted(record.attempt.clone())))
                @for (id, body) in &shown { (event(*id, None, body)) }
            }
            (left_out(shown.len() + 1, record.events.len() + 1, "events", ""))
            (diffs(between_systems(evidence, record.before, record.selected()), revised.and_then(|number| data.ran.get(&(chain, number))), MAX_FILES))
        }
    }
}
