//! The other results that a user could have chosen from: other plans, and other runs of this plan.
//!
//! A study's entry lists every command that has worked on its folder. So the entries of a study that was resumed are
//! told from those of a copy, or of another run.

use std::collections::BTreeSet;

use rsilab_record::{ContentId, Exposure, ExposureKind};

use super::excerpt::{Entry, Excerpt, Subject};

/// The runs of one phase of the study's plan.
struct Runs<'a> {
    subject: &'a Subject,
    /// Each with the hash of its results, if the entry marks the end of a run.
    entries: Vec<(&'a Exposure, Option<ContentId>)>,
    /// The hash of the study's own results, once it has them.
    own_hash: Option<ContentId>,
}

impl<'a> Runs<'a> {
    fn of_development(entries: &'a [Entry], subject: &'a Subject) -> Self {
        let entries = entries.iter().map(|entry| &entry.exposure);
        let entries = entries.filter(|entry| ran_lineages(entry) && entry.study == Some(subject.plan_id));
        Self { subject, entries: entries.map(|entry| (entry, entry.lineages)).collect(), own_hash: subject.lineages }
    }

    fn of_assessment(entries: &'a [Entry], subject: &'a Subject, results: ContentId) -> Self {
        let entries = entries.iter().map(|entry| &entry.exposure).filter(|entry| {
            matches!(entry.kind, ExposureKind::Assessed | ExposureKind::Scored) && entry.lineages == subject.lineages
        });
        Self { subject, entries: entries.map(|entry| (entry, entry.results)).collect(), own_hash: Some(results) }
    }

    fn is_own(&self, entry: &Exposure) -> bool {
        entry.commands.last().is_some_and(|command| self.subject.commands.contains(command))
    }

    /// Whether the entry is of a run that came to other results, or was abandoned and may have.
    fn may_differ(&self, entry: &Exposure, hash: Option<ContentId>) -> bool {
        if let Some((theirs, ours)) = hash.zip(self.own_hash) {
            return theirs != ours;
        }
        let ended_alike = self.entries.iter().any(|(end, hash)| {
            hash.is_some()
                && *hash == self.own_hash
                && entry.commands.last().is_some_and(|id| end.commands.contains(id))
        });
        // Only a model, or code outside Starlark, can make one plan come to two results.
        let can_vary = self.subject.plan.models.is_some() || self.subject.plan.sandbox.is_some();
        can_vary && !self.is_own(entry) && !ended_alike
    }

    fn others(&self) -> impl Iterator<Item = (usize, &'a Exposure)> {
        let entries = self.entries.iter().enumerate();
        entries.filter(|(_, (entry, hash))| self.may_differ(entry, *hash)).map(|(place, (entry, _))| (place, *entry))
    }

    /// Those that went on first, from where they parted from this study. The first run is nobody's choice.
    fn others_that_came_first(&self) -> impl Iterator<Item = &'a Exposure> {
        let is_later = |place: usize, other: &Exposure| {
            self.entries[..place].iter().any(|(entry, _)| {
                self.is_own(entry) && entry.commands.last().is_some_and(|id| !other.commands.contains(id))
            })
        };
        self.others().filter(move |(place, other)| !is_later(*place, other)).map(|(_, other)| other)
    }
}

/// An entry of version 1 does not say whether it was a pilot, and so counts.
fn ran_lineages(entry: &Exposure) -> bool {
    matches!(entry.kind, ExposureKind::Developed | ExposureKind::Frozen) && !entry.is_pilot
}

/// One entry for each other plan that was developed on these families, or named to confirm on them, before the first
/// assessment; and for each other run of this plan that counts against it.
pub fn earlier_plans(excerpt: &Excerpt, subject: &Subject) -> Vec<Exposure> {
    let entries = excerpt.before_assessment(subject);
    let counts = |Entry { exposure, shared }: &&Entry| match exposure.kind {
        _ if exposure.study == Some(subject.plan_id) => false,
        ExposureKind::Confirming => shared.held_out || subject.plan.compares_on_one_task(),
        _ => ran_lineages(exposure) && (shared.development || shared.held_out),
    };
    let mut seen = BTreeSet::new();
    let mut plans: Vec<&Exposure> = entries.iter().filter(counts).map(|entry| &entry.exposure).collect();
    plans.retain(|entry| seen.insert(entry.study));
    plans.extend(other_runs(excerpt, subject));
    plans.into_iter().map(|entry| Exposure { families: Vec::new(), ..entry.clone() }).collect()
}

/// One entry for each run of this plan that may have had other lineages. A confirming plan answers only for earlier ones.
pub fn other_runs<'a>(excerpt: &'a Excerpt, subject: &'a Subject) -> Vec<&'a Exposure> {
    let runs = Runs::of_development(excerpt.before_assessment(subject), subject);
    let mut others: Vec<&Exposure> = match excerpt.naming(subject) {
        Some(_) => runs.others_that_came_first().collect(),
        None => runs.others().map(|(_, entry)| entry).collect(),
    };
    let mut seen = BTreeSet::new();
    others.retain(|entry| seen.insert(entry.commands.iter().find(|id| !subject.commands.contains(id))));
    others
}

/// An assessment of the same lineages that came before this one, and is not known to have had these results.
pub fn other_assessment<'a>(excerpt: &'a Excerpt, subject: &'a Subject, results: ContentId) -> Option<&'a Exposure> {
    Runs::of_assessment(&excerpt.entries, subject, results).others_that_came_first().next()
}
