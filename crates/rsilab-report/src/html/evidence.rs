//! What verdicts link to: attempts with their events and diffs, and the improver's generations.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use rsilab_audit::{Generation, Probes};
use rsilab_record::{Body, Chain, EventId, Part};
use rsilab_store::Evidence;

use super::figures::Mark;
use super::parts::{diff, left_out};
use super::survey::Survey;
use crate::attempts::{Step, each_attempt};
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

pub fn diffs(files: Result<Vec<FileDiff>, Error>, ran: Option<&[rsilab_record::Lines; 2]>, most: usize) -> Markup {
    match files {
        Ok(files) => html! {
            @for file in files.iter().take(most) { (diff(file, ran.filter(|_| file.part == Part::Improver))) }
            (left_out(most, files.len(), "files", "`rsilab diff` gives all."))
        },
        Err(error) => html! { p.soft { "The diff cannot be shown: " (error) } },
    }
}

pub fn generation(evidence: &dyn Evidence, survey: &Survey, one: &Generation, is_open: bool) -> Markup {
    let mark = Mark::of(one);
    let probes = match one.probes {
        Probes::None => "No probe was run.",
        Probes::Equal => "In every probe it acted like its parent.",
        Probes::Differ => "In a probe it acted unlike its parent.",
    };
    html! {
        details.generation open[is_open] {
            summary { (mark.sign()) " " b { (one.lineage) ", generation " (one.generation) } " " (mark.in_words()) }
            // A browser unfolds what holds a link's target.
            p id=(generation_anchor(one)) {
                "It replaced generation " (one.parent) " after attempt " (one.installed_at) ": " (one.rung.in_words()) ". " (probes) " Attempts that it drove: "
                (one.attempts) "; changes installed in them: " (one.changes_installed) "."
                @if one.rolled_back { " It crashed three times in a row, and was rolled back." }
                @if let Some(review) = &one.review { " " (review.reviewer) " signed a review: " (review.reason) }
            }
            (diffs(between(evidence, Part::Improver, one.replaced, one.improver), survey.ran.get(&(one.lineage, one.generation)), MAX_FILES))
        }
    }
}

/// Each cited event, within its attempt if it has one. `link` gives a page with all of an attempt.
pub fn cited(evidence: &dyn Evidence, survey: &Survey, link: impl Fn(Chain, u64) -> Option<String>) -> Markup {
    let mut attempts = BTreeMap::<Chain, BTreeSet<u64>>::new();
    for event in survey.cited.values() {
        if let Some(attempt) = event.body.attempt() {
            attempts.entry(event.chain).or_default().insert(attempt);
        }
    }
    let (mut cards, mut others) = (Vec::new(), survey.cited.clone());
    for (&chain, wanted) in &attempts {
        // A damaged chain gives the attempts before the damage, and the rest of its events stay among the others.
        let _ = each_attempt::<Error>(evidence, chain, |step| {
            let number = step.attempt.attempt;
            if wanted.contains(&number) {
                others.retain(|cited, _| *cited != step.id && step.events.iter().all(|(id, _)| id != cited));
                cards.push(card(evidence, survey, chain, &step, link(chain, number)));
            }
            Ok(())
        });
    }
    let mut others = Vec::from_iter(others);
    others.sort_by_key(|(id, event)| (event.chain, event.seq, id.0));
    html! {
        @for card in cards { (card) }
        @if !others.is_empty() {
            div.card { h3 { "Phases, scores and other events" } ul.events { @for (id, one) in &others { (event(*id, Some(one.chain), &one.body)) } } }
        }
    }
}

fn card(evidence: &dyn Evidence, survey: &Survey, chain: Chain, step: &Step, link: Option<String>) -> Markup {
    // Evaluations come by the hundred, and would crowd out what happened.
    let is_shown = |(index, (id, body)): &(usize, &(EventId, Body))| {
        (index + MAX_EVENTS >= step.events.len() && !matches!(body, Body::Evaluated(_)))
            || survey.cited.contains_key(id)
    };
    let shown: Vec<_> = step.events.iter().enumerate().filter(is_shown).map(|(_, event)| event).collect();
    let revised = shown
        .iter()
        .find_map(|(_, body)| if let Body::Revised(revision) = body { Some(revision.generation) } else { None });
    html! {
        div.card.attempt {
            h3 { a href=[link] { (chain) ", attempt " (step.attempt.attempt) } }
            ul.events {
                (event(step.id, None, &Body::Attempted(step.attempt.clone())))
                @for (id, body) in &shown { (event(*id, None, body)) }
            }
            (left_out(shown.len() + 1, step.events.len() + 1, "events", ""))
            (diffs(between_systems(evidence, step.before, step.selected()), revised.and_then(|one| survey.ran.get(&(chain, one))), MAX_FILES))
        }
    }
}
