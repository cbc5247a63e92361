//! The report as one page that works offline, and the viewer's further pages.
//!
//! Invariant: a page has no script, loads nothing, and has a bounded size whatever the study's.

mod claims;
mod evidence;
mod figures;
mod page_data;
mod parts;
mod scoreless;
mod viewer;

use indexmap::IndexMap;
use maud::{Markup, html};
use rsilab_audit::{Generation, decimals};
use rsilab_record::{ArmName, ArmRole, ArmSpec, Chain, Part};
use rsilab_store::Evidence;

use self::evidence::generation_anchor;
use self::page_data::{FamilyTotals, PageData};
pub use self::parts::{POLICY, left_out, page};
use self::parts::{prose, table};
pub use self::scoreless::scoreless_page;
pub use self::viewer::{attempt_page, lineage_page, message_page};
use crate::text::row;
use crate::{AuditedStudy, Error, Exploration, arm_tables, terminal, wording};

const MAX_GENERATIONS: usize = 30;
const MAX_LINEAGES: usize = 30;
const MAX_FAMILIES: usize = 250;
const MAX_FAILURES: usize = 12;
const MAX_EXPOSURES: usize = 100;
const GLOSSARY: [(&str, &str); 7] = [
    ("program", "the code that solves one problem"),
    ("improver", "the code that edits the program, and may edit itself; each new one is a generation"),
    ("arm, lineage", "a condition under test, and one independent run of it"),
    ("family", "a set of related problems; the final ones are held back until development is over"),
    ("standing", "confirmatory if the final families had never been met, and exploratory if they had"),
    ("margin", "the smallest gain that matters, fixed before the run"),
    ("ladder, probe", "how deep a revision goes, from comments to logic that ran; its parent, run on the same inputs"),
];

struct Page<'a> {
    study: &'a AuditedStudy,
    data: PageData,
    shown: Vec<&'a Generation>,
    /// In the viewer, which has a page for each lineage and attempt.
    is_served: bool,
}

pub fn report_page(evidence: &dyn Evidence, study: &AuditedStudy, is_served: bool) -> Result<String, Error> {
    let audit = &study.audit;
    if audit.scores_withheld {
        return Ok(scoreless_page(study, is_served));
    }
    let mut shown: Vec<&Generation> = audit.generations.iter().collect();
    shown.sort_by_key(|generation| (!generation.shows_recursion, !generation.is_real()));
    shown.truncate(MAX_GENERATIONS);
    let page = Page { study, data: PageData::of(evidence, study, &claims::cited(audit), &shown), shown, is_served };
    let contrasts = wording::main_contrasts(study);
    let exploration = Exploration::of(evidence, study)?;
    let attempt_link = |chain, attempt| is_served.then(|| viewer::attempt_link(chain, attempt));
    let sections = vec![
        ("Claims", Some(claims::verdicts(audit, &page.data))),
        ("Gains", figures::forest(study, &contrasts, arm_key(&study.plan.arms))),
        ("Findings", claims::findings(audit, &page.data)),
        (
            "Tasks",
            exploration
                .map(|all| html! { (table(Exploration::ALIGNMENT, &all.rows())) p.soft { (Exploration::REMARK) } }),
        ),
        ("Spending", Some(page.spending())),
        ("Generations", page.generations(evidence)),
        ("Lineages", is_served.then(|| page.lineage_links())),
        ("Families", page.families()),
        ("Failures", Some(page.failures())),
        ("Exposure", Some(page.exposure())),
        ("Evidence", Some(html! { (page.provenance()) (evidence::cited(evidence, &page.data, attempt_link)) })),
    ];
    let body = html! {
        @if let Some(alarm) = wording::alarm(study) { p.alarm role="alert" { (alarm) } }
        h1 { (wording::name(study)) }
        p { "Outcome: " (wording::design(study)) }
        p { b { "Standing: " (audit.standing) ". " } (prose(&audit.standing_reasons.join(" "))) }
        @for note in crate::standing::notes(study) { p { b { "Note: " } (prose(&note)) } }
        (sections_with_links(sections))
    };
    Ok(parts::page(wording::name(study), is_served && !audit.finished, body))
}

/// The glossary, and the sections that have something to show.
fn sections_with_links(sections: Vec<(&str, Option<Markup>)>) -> Markup {
    let sections: Vec<(&str, Markup)> = sections.into_iter().filter_map(|(name, body)| Some((name, body?))).collect();
    html! {
        details.soft {
            summary { "What the words mean" }
            ul.key { @for (word, meaning) in GLOSSARY { li { b { (word) } ": " (meaning) } } }
        }
        nav { @for (name, _) in &sections { a href=(format!("#{name}")) { (name) } } }
        @for (name, body) in &sections { section { h2 id=(name) { (name) } (body) } }
    }
}

fn arm_key(arms: &[ArmSpec]) -> Markup {
    html! { ul.key { @for arm in arms { li { b { (arm.name) } ": " (arm.description) } } } }
}

impl Page<'_> {
    fn spending(&self) -> Markup {
        html! {
            (figures::curves(self.study))
            @for arms in arm_tables::all(self.study) {
                p { b { (arms.title) } }
                (table(&arms.alignment, &arms.rows))
            }
            p.soft { "A query asks the judge for one outcome, and a step is a unit of computation." }
            @for remark in arm_tables::remarks(self.study) { p.soft { (remark) } }
        }
    }

    fn generations(&self, evidence: &dyn Evidence) -> Option<Markup> {
        if self.study.audit.generations.is_empty() && !self.study.plan.has_role(ArmRole::Recursive) {
            return None;
        }
        let revises = |arm: ArmName| self.study.plan.arm(arm).is_some_and(|arm| arm.installs.contains(&Part::Improver));
        let lineages =
            self.data.lineages.iter().filter(|(chain, _)| matches!(chain, Chain::Develop { arm, .. } if revises(*arm)));
        let rows: Vec<(Chain, u64)> = lineages.map(|(chain, progress)| (*chain, progress.spent.attempts)).collect();
        let all = &self.study.audit.generations;
        let link = |generation: &Generation| {
            if self.shown.iter().any(|shown| std::ptr::eq(*shown, generation)) {
                Some(format!("#{}", generation_anchor(generation)))
            } else {
                self.is_served.then(|| viewer::attempt_link(generation.lineage, generation.installed_at))
            }
        };
        (!rows.is_empty()).then(|| html! {
            (figures::lineages(&rows[..rows.len().min(MAX_LINEAGES)], all, link))
            (left_out(MAX_LINEAGES, rows.len(), "lineages", ""))
            p { (terminal::generations(self.study)) " In a diff, " b { "ran" } " marks a changed statement that was seen to run." }
            @for (index, generation) in self.shown.iter().enumerate() { (evidence::generation(evidence, &self.data, generation, index == 0)) }
            (left_out(MAX_GENERATIONS, all.len(), "generations", "`rsilab review` lists all."))
        })
    }

    fn lineage_links(&self) -> Markup {
        html! {
            p.soft { "Each lineage has a page with its attempts" @if self.study.plan.task.has_workspace { " and the history of its memory" } "." }
            @for arm in &self.study.plan.arms {
                div.row { b { (arm.name) } span.numbers { @for lineage in 0..self.study.plan.lineages.min(1000) {
                    a href=(viewer::lineage_link(Chain::Develop { arm: arm.name, lineage })) { (lineage) }
                } } }
            }
        }
    }

    fn families(&self) -> Option<Markup> {
        let names = &self.study.audit.families;
        let mut sides = vec![
            ("Final", &names.held_out, &self.data.final_families),
            ("Development", &names.development, &self.data.development_families),
        ];
        sides.retain(|(_, _, columns)| !columns.is_empty());
        (!sides.is_empty()).then(|| {
            html! { @for (index, (name, families, columns)) in sides.into_iter().enumerate() {
                details open[index == 0 && families.len() <= 20] {
                    summary { (name) " families (" (families.len()) "): each arm's mean over its lineages" }
                    (self.family_table(families, columns))
                    (left_out(MAX_FAMILIES, families.len(), "families", "`rsilab export --format csv` has all."))
                }
            } }
        })
    }

    fn family_table(&self, families: &[String], columns: &IndexMap<Option<ArmName>, FamilyTotals>) -> Markup {
        let places = decimals(self.study.plan.analysis.margin.unwrap_or(1.0));
        let mut heading = row(["family"]);
        heading.extend(columns.keys().map(|arm| arm.as_ref().map_or("start", ArmName::as_str).to_owned()));
        let mut rows = vec![heading];
        for (position, family) in families.iter().enumerate().take(MAX_FAMILIES) {
            let cell = |totals: &FamilyTotals| totals.mean(position).map(|mean| format!("{mean:.places$}"));
            let mut cells = vec![family.chars().take(80).collect()];
            cells.extend(columns.values().map(|totals| cell(totals).unwrap_or_default()));
            rows.push(cells);
        }
        table(&format!("<{}", ">".repeat(columns.len())), &rows)
    }

    fn failures(&self) -> Markup {
        let mut failures: Vec<_> = self.data.failures.iter().collect();
        failures.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        failures.truncate(MAX_FAILURES);
        let shown: u64 = failures.iter().map(|(_, count)| **count).sum();
        let all: u64 = self.study.audit.arms.values().map(|arm| arm.failed_attempts).sum();
        let lines = failures.iter().map(|((arm, message), count)| row([arm.as_str(), &count.to_string(), message]));
        html! {
            @if failures.is_empty() { p { "No attempt failed." } }
            @else { (table("<><", &[row(["arm", "attempts", "what went wrong"])].into_iter().chain(lines).collect::<Vec<_>>())) }
            (left_out(shown as usize, all as usize, "failed attempts", "`rsilab log` lists every attempt."))
        }
    }

    fn exposure(&self) -> Markup {
        let entries = &self.study.exposures;
        let lines = entries.iter().take(MAX_EXPOSURES).map(|entry| {
            let kind = entry.kind.to_string();
            let families = entry.families.len().to_string();
            row([&entry.when, &entry.who, &kind, &entry.scenario, &families, entry.note.as_deref().unwrap_or_default()])
        });
        html! {
            p.soft { "Who had met these families, and when, by the ledger. Only the first assessment of unexposed families can confirm a claim." }
            (table("<<<<><", &[row(["when", "who", "what", "scenario", "families", "note"])].into_iter().chain(lines).collect::<Vec<_>>()))
            (left_out(MAX_EXPOSURES, entries.len(), "entries", "`rsilab exposure list` has all."))
            @for known in &self.study.plan.prior_exposure { p { b { "Declared: " } (known) } }
        }
    }

    fn provenance(&self) -> Markup {
        let study = self.study;
        html! {
            p {
                "Plan " code { (study.audit.study) } ", with " (study.events) " events"
                @if let Some(root) = &study.root { ", sealed by " code { (root.key) } }
                ". A page proves nothing: ask for the bundle, and run " code { "rsilab verify BUNDLE --replay" } "."
            }
            @if let Some(source) = &study.provenance {
                p.soft {
                    "Origin: " (source.origin) br; "Credit: " (source.credit) br; "Rights: " (source.rights)
                    @for limitation in &source.limitations { br; (limitation) }
                }
            }
        }
    }
}
