//! What stands beside a study's standing: how its plan was named, the plans before it, later admissions, and
//! censored data.

use rsilab_record::{Admission, Exposure, ExposureKind};

use crate::AuditedStudy;
use crate::text::counted;

const MAX_LISTED: usize = 10;

/// These, and then the audit's disclosures. Each is a paragraph.
pub fn notes(study: &AuditedStudy) -> Vec<String> {
    let audit = &study.audit;
    let mut notes = Vec::new();
    if audit.confirming {
        notes.push(format!("Plan {} was named beforehand as the confirming one, and its seed was drawn.", audit.study));
    }
    notes.extend(
        audit.preregistration.iter().map(|place| format!("The scenario says that the plan is published at: {place}")),
    );
    if !audit.earlier_plans.is_empty() {
        // On one task the later ones count too.
        let noun = if study.plan.compares_on_one_task() { "other plan" } else { "earlier plan" };
        let count = counted(audit.earlier_plans.len() as u64, noun);
        notes.push(format!("{count} on these families: {}.", listed(audit.earlier_plans.iter().map(plan))));
    }
    if !audit.admissions.is_empty() {
        let admissions = audit.admissions.iter().map(|admitted| admission(admitted, study));
        notes.push(format!("Admitted after the assessment: {}.", listed(admissions)));
    }
    notes.extend(study.censored_cells().map(|cells| {
        let cells = counted(cells, "censored cell");
        format!("The table has {cells}. Each counts as a number that the scenario gives, which was not measured.")
    }));
    notes.extend(audit.disclosures.iter().cloned());
    notes
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let left_out = items.len().saturating_sub(MAX_LISTED);
    let rest = (left_out > 0).then(|| format!("and {left_out} more, which `rsilab exposure list STUDY` shows"));
    items.take(MAX_LISTED).chain(rest).collect::<Vec<_>>().join("; ")
}

fn plan(entry: &Exposure) -> String {
    let id = entry.study.map(|id| id.short()).unwrap_or_default();
    let seed = entry.seed.map(|seed| format!(", seed {seed}")).unwrap_or_default();
    let role = if entry.kind == ExposureKind::Confirming { ", the confirming one" } else { "" };
    format!("{id}{seed}{role} ({})", entry.origin())
}

fn admission(Admission { entry, is_after_results }: &Admission, study: &AuditedStudy) -> String {
    let total = study.audit.families.held_out.len();
    let when = if *is_after_results { " only after these results" } else { "" };
    // A note may quote an outcome.
    let note = entry.note.as_ref().filter(|_| !study.is_restricted()).map(|note| format!(": {note:?}"));
    format!(
        "{} of the {total} final families {}{when} ({}){}",
        entry.families.len(),
        entry.kind.in_words(),
        entry.origin(),
        note.unwrap_or_default()
    )
}
