//! What the ledger has learned of a study since the study last wrote to it. It needs only the right to read.

use rsilab_record::{Admission, Exposure, ExposureKind, Note, NoteBody};
use rsilab_store::{Evidence, Home, LedgerItem};

use super::excerpt::{Excerpt, Subject};
use super::matching::Families;
use super::repeats::earlier_plans;
use crate::error::Error;

#[derive(Default)]
pub struct Additions {
    /// Notes that the side log lacks: other plans until the final families are opened, and admissions afterwards.
    pub notes: Vec<Note>,
    /// Why an admission could be missing from them.
    pub doubt: Option<String>,
}

pub fn additions(evidence: &dyn Evidence, home: &Home) -> Result<Additions, Error> {
    let subject = Subject::of(evidence)?;
    let families = recorded_families(&subject, home)?;
    let excerpt = excerpt(&subject, &families, home)?;
    let mut additions = Additions::default();
    if !subject.is_opened {
        let plans = earlier_plans(&excerpt, &subject).into_iter();
        additions.notes.extend(plans.map(|entry| Note { at: entry.when.clone(), body: NoteBody::EarlierPlan(entry) }));
    } else if let Some(first) = excerpt.first_assessment(subject.lineages) {
        let later = excerpt.entries[first..].iter().map(|entry| &entry.exposure);
        for entry in later.filter(|entry| entry.kind.is_admission() && !entry.families.is_empty()) {
            // What came after the results of a later assessment came after these too.
            let is_after_results = excerpt.first_assessment(entry.lineages).is_some_and(|place| place >= first);
            let body = NoteBody::Admission(Admission { entry: entry.clone(), is_after_results });
            additions.notes.push(Note { at: entry.when.clone(), body });
        }
        additions.doubt = excerpt.faults.first().map(|(_, fault)| fault.to_string());
    } else {
        additions.doubt = Some(
            "The ledger lacks this study's assessment. Point RSILAB_HOME at the one that it was assessed with."
                .to_owned(),
        );
    }
    if !additions.notes.is_empty() {
        for carried in evidence.notes()? {
            let carried = carried?.body;
            additions.notes.retain(|note| note.body != carried);
        }
    }
    Ok(additions)
}

/// Once the final families are opened, other plans matter only where an admission names their results.
fn excerpt(subject: &Subject, families: &Families, home: &Home) -> Result<Excerpt, Error> {
    if subject.is_opened {
        let is_wanted = |entry: &Exposure| subject.is_named_by(entry) || entry.kind.is_admission();
        let excerpt = Excerpt::read_only(is_wanted, families, |visit| home.list_ledger(visit))?;
        if excerpt.entries.iter().all(|entry| entry.exposure.lineages.is_none_or(|it| Some(it) == subject.lineages)) {
            return Ok(excerpt);
        }
    }
    Excerpt::read(families, |visit| home.list_ledger(visit))
}

/// From the plan's own entries, so that no outcome is read. They are empty if the ledger does not know the plan.
fn recorded_families(subject: &Subject, home: &Home) -> Result<Families, Error> {
    let mut families = Families::default();
    home.list_ledger(|item| match item {
        LedgerItem::Entry(entry) if entry.exposure.study == Some(subject.plan_id) => match entry.exposure.kind {
            ExposureKind::Locked | ExposureKind::Confirming => {
                families = Families { development: entry.fingerprints, held_out: entry.final_fingerprints };
            }
            // A ledger of version 1 has no entry for the lock.
            ExposureKind::Developed if families.development.is_empty() => families.development = entry.fingerprints,
            ExposureKind::Assessed => families.held_out = entry.fingerprints,
            _ => {}
        },
        _ => {}
    })?;
    Ok(families)
}
