//! The verdicts and the findings, each with links to the events that it rests on.

use std::collections::HashSet;

use maud::{Markup, html};
use rsilab_audit::{Audit, Claim, Status};
use rsilab_record::{ClaimName, EventId, Finding};

use super::evidence::anchor;
use super::page_data::PageData;
use super::parts::{left_out, prose};
use crate::wording;

const CITED_FOR_A_CLAIM: usize = 6;
const CITED_FOR_A_FINDING: usize = 2;
const MAX_FINDINGS: usize = 20;

fn claim_events(claim: &Claim) -> impl Iterator<Item = EventId> {
    claim.evidence.iter().copied().take(CITED_FOR_A_CLAIM)
}

fn finding_events(finding: &Finding) -> impl Iterator<Item = EventId> {
    finding.evidence.iter().filter_map(|id| id.parse().ok().map(EventId)).take(CITED_FOR_A_FINDING)
}

pub fn cited(audit: &Audit) -> HashSet<EventId> {
    let of_findings = audit.findings.iter().take(MAX_FINDINGS).flat_map(finding_events);
    audit.claims.values().flat_map(claim_events).chain(of_findings).collect()
}

fn links(data: &PageData, events: impl Iterator<Item = EventId>) -> Markup {
    let found: Vec<_> = events.filter_map(|id| Some((id, data.cited.get(&id)?))).collect();
    html! { @for (index, (id, event)) in found.iter().enumerate() {
        (if index == 0 { " Evidence: " } else { ", " })
        a href=(format!("#{}", anchor(*id))) {
            (event.chain) @if let Some(attempt) = event.body.attempt() { "/" (attempt) } " " (event.body.kind())
        }
    } }
}

pub fn verdicts(audit: &Audit, data: &PageData) -> Markup {
    html! { @for (name, question) in wording::QUESTIONS {
        @if let Some(claim) = audit.claims.get(&name) { (verdict(name, question, claim, data)) }
    } }
}

fn verdict(name: ClaimName, question: &str, claim: &Claim, data: &PageData) -> Markup {
    // A yes or a null is never shown without its caveats.
    let is_asserted = matches!(claim.status, Status::Supported | Status::NoMeaningfulEffect | Status::Harm);
    let shown_count = if is_asserted { claim.reasons.len() } else { claim.reasons.len().min(1) };
    let (shown, folded) = claim.reasons.split_at(shown_count);
    html! {
        details.claim id=(name) {
            summary {
                span class=(format!("verdict {}", claim.status)) { (wording::answer(claim.status)) }
                span { b { (question) } span.reason { (prose(&shown.join(" "))) } }
                span.more { @if claim.evidence.is_empty() { "details" } @else { "evidence" } }
            }
            div.grounds {
                @for reason in folded { p { (prose(reason)) } }
                @if let Some(step) = &claim.would_settle { p { "To settle: " (prose(step)) } }
                p { "Scope: " (prose(&claim.scope)) }
                p { code { (name) } " is " code { (claim.status) } "." (links(data, claim_events(claim))) @if claim.evidence.len() > CITED_FOR_A_CLAIM { ", and more" } }
            }
        }
    }
}

pub fn findings(audit: &Audit, data: &PageData) -> Option<Markup> {
    (!audit.findings.is_empty()).then(|| {
        html! {
            @for finding in audit.findings.iter().take(MAX_FINDINGS) {
                div.row { code { (finding.code) } span { (prose(finding.message.trim_end_matches('.'))) "." (links(data, finding_events(finding))) } }
            }
            (left_out(MAX_FINDINGS, audit.findings.len(), "findings", "`rsilab report` lists all."))
        }
    })
}
