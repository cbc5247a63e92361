//! The page for restricted data, and for a bundle that withholds its scores.
//!
//! Invariant: it holds no score, no mean of scores, no code, none of the system's words and no event's id.

use maud::{Markup, html};
use rsilab_record::EvidenceLevel;

use super::page_data::PageData;
use super::parts::{page, prose, table};
use super::{Page, arm_key, claims, figures, sections_with_links};
use crate::{AuditedStudy, arm_tables, wording};

const RESTRICTED: &str = "The data is restricted.";
const MAY_BE_RESTRICTED: &str = "The record no longer says whether its data is restricted.";
const LEFT_OUT: &str = "This page therefore leaves out the scores, the code and the system's own words.";

pub fn scoreless_page(study: &AuditedStudy, is_served: bool) -> String {
    let audit = &study.audit;
    let report = Page { study, data: PageData::empty(), shown: Vec::new(), is_served };
    let sections = vec![
        ("Claims", Some(claims::verdicts(audit, &report.data))),
        ("Gains", figures::forest(study, &wording::main_contrasts(study), arm_key(&study.plan.arms))),
        ("Findings", claims::findings(audit, &report.data)),
        ("Spending", Some(spending(study))),
        ("Lineages", is_served.then(|| report.lineage_links())),
        ("Evidence", Some(credits(study))),
    ];
    // These may quote the scenario's own words on what its authors had seen.
    let reasons = if audit.standing == EvidenceLevel::Exploratory { &[][..] } else { &audit.standing_reasons };
    let cause = if study.provenance.is_some() { RESTRICTED } else { MAY_BE_RESTRICTED };
    let body = html! {
        @if let Some(alarm) = wording::alarm(study) { p.alarm role="alert" { (alarm) } }
        h1 { (wording::name(study)) }
        p { "Outcome: " (wording::design(study)) }
        p { b { "Standing: " (audit.standing) ". " } (prose(&reasons.join(" "))) }
        @if !audit.scores_withheld { p { b { "Note: " } (cause) " " (LEFT_OUT) } }
        @for note in crate::standing::notes(study) { p { b { "Note: " } (prose(&note)) } }
        (sections_with_links(sections))
    };
    page(wording::name(study), false, body)
}

fn spending(study: &AuditedStudy) -> Markup {
    let arms = arm_tables::spending(study);
    html! { (table(&arms.alignment, &arms.rows)) p.soft { "These are sums over all lineages." } }
}

fn credits(study: &AuditedStudy) -> Markup {
    html! {
        p {
            (study.events) " events" @if let Some(root) = &study.root { ", sealed by " code { (root.key) } }
            ". A page proves nothing, and only those who have the data can replay this study."
        }
        @if let Some(source) = &study.provenance { p.soft { "Credit: " (source.credit) br; "Rights: " (source.rights) } }
    }
}
