//! The part of the ledger that concerns one study.

use std::collections::{BTreeMap, BTreeSet};

use rsilab_record::{Body, Chain, CommandId, ContentId, Exposure, ExposureKind, NoteBody, Plan};
use rsilab_store::{Evidence, LedgerFault, LedgerItem};

use super::matching::{Families, Index};
use crate::error::Error;

/// What a study knows of itself, by which it is found in the ledger.
#[derive(Clone)]
pub struct Subject {
    pub plan: Plan,
    pub plan_id: ContentId,
    pub scenario: String,
    /// The entry that it wrote when it was locked.
    pub lock: Option<Exposure>,
    pub commands: Vec<CommandId>,
    /// Once it is frozen.
    pub lineages: Option<ContentId>,
    pub is_opened: bool,
}

impl Subject {
    pub fn of(evidence: &dyn Evidence) -> Result<Self, Error> {
        let (plan_id, plan) = evidence.plan()?;
        let mut subject = Self::unlocked(plan, plan_id);
        for note in evidence.notes()? {
            match note?.body {
                NoteBody::Provenance(provenance) => subject.scenario = provenance.scenario_id,
                NoteBody::Exposure(entry) if subject.lock.is_none() => subject.lock = Some(entry),
                NoteBody::Command { id, .. } => subject.commands.extend(id),
                _ => {}
            }
        }
        for body in evidence.bodies(Chain::Study)? {
            match body? {
                Body::Frozen { lineages } => subject.lineages = Some(lineages),
                Body::Opened { .. } => subject.is_opened = true,
                _ => {}
            }
        }
        Ok(subject)
    }

    /// Whether the entry is of this plan, or of these lineages.
    pub fn is_named_by(&self, entry: &Exposure) -> bool {
        entry.study == Some(self.plan_id) || entry.lineages.is_some() && entry.lineages == self.lineages
    }

    pub fn unlocked(plan: Plan, plan_id: ContentId) -> Self {
        let (scenario, commands) = Default::default();
        Self { plan, plan_id, scenario, lock: None, commands, lineages: None, is_opened: false }
    }
}

/// What a plan has in common with the study.
#[derive(Clone, Copy, Default)]
pub struct Shared {
    pub development: bool,
    pub held_out: bool,
}

pub struct Entry {
    /// Its `families` are those of the study's final families that it exposed.
    pub exposure: Exposure,
    /// Of the plan that wrote it.
    pub shared: Shared,
}

#[derive(Default)]
pub struct Excerpt {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// Each with the number of `entries` that come before it.
    pub faults: Vec<(usize, LedgerFault)>,
}

impl Excerpt {
    /// `read` visits the whole ledger.
    pub fn read(
        families: &Families,
        read: impl FnOnce(&mut dyn FnMut(LedgerItem)) -> Result<(), rsilab_store::Error>,
    ) -> Result<Self, Error> {
        Self::read_only(|_| true, families, read)
    }

    /// Spares the comparison with other data. An entry is known by its plan's lock, which must be wanted with it.
    pub fn read_only(
        is_wanted: impl Fn(&Exposure) -> bool,
        families: &Families,
        read: impl FnOnce(&mut dyn FnMut(LedgerItem)) -> Result<(), rsilab_store::Error>,
    ) -> Result<Self, Error> {
        let (mut development, mut held_out) = (Index::new(&families.development), Index::new(&families.held_out));
        let mut plans = BTreeMap::<ContentId, Shared>::new();
        let mut excerpt = Self::default();
        read(&mut |item| match item {
            LedgerItem::Fault(fault) => excerpt.faults.push((excerpt.entries.len(), fault)),
            LedgerItem::Entry(entry) if !is_wanted(&entry.exposure) => {}
            LedgerItem::Entry(entry) => {
                let mut shared = Shared::default();
                if let Some(plan) = entry.exposure.study {
                    let known = plans.entry(plan).or_default();
                    // An entry of version 1 has no lock before it, and names the development families itself.
                    if entry.exposure.kind.is_lock() || entry.exposure.kind == ExposureKind::Developed {
                        known.development = known.development || development.has_any(&entry.fingerprints);
                        known.held_out = known.held_out || held_out.has_any(&entry.final_fingerprints);
                    }
                    shared = *known;
                }
                let families = held_out.exposed_by(&entry.fingerprints, &mut development);
                if !families.is_empty() || shared.development || shared.held_out {
                    excerpt.entries.push(Entry { exposure: Exposure { families, ..entry.exposure }, shared });
                }
            }
        })?;
        Ok(excerpt)
    }

    pub fn first_assessment(&self, lineages: Option<ContentId>) -> Option<usize> {
        let lineages = lineages?;
        self.entries.iter().position(|entry| entry.exposure.is_assessment_of(lineages))
    }

    /// A replication stands where the first assessment of these very lineages stood, whatever came after it.
    pub fn before_assessment(&self, subject: &Subject) -> &[Entry] {
        &self.entries[..self.first_assessment(subject.lineages).unwrap_or(self.entries.len())]
    }

    /// The faults that may hide something from before the first assessment. Missing entries could have stood anywhere.
    pub fn faults_before_assessment(&self, subject: &Subject) -> impl Iterator<Item = &LedgerFault> {
        let end = self.before_assessment(subject).len();
        let counts = move |(place, fault): &&(usize, _)| *place <= end || matches!(fault, LedgerFault::Missing { .. });
        self.faults.iter().filter(counts).map(|(_, fault)| fault)
    }

    /// The entries that exposed some final family before the first assessment.
    pub fn exposures(&self, subject: &Subject) -> impl Iterator<Item = &Exposure> {
        self.before_assessment(subject).iter().map(|entry| &entry.exposure).filter(|entry| !entry.families.is_empty())
    }

    /// The final families that no entry exposed before the first assessment.
    pub fn unexposed(&self, subject: &Subject) -> Vec<String> {
        let exposed: BTreeSet<&str> =
            self.exposures(subject).flat_map(|entry| &entry.families).map(String::as_str).collect();
        subject.plan.held_out.families().difference(&exposed).map(|family| (*family).to_owned()).collect()
    }

    /// The entries that named a confirming plan for any of the final families.
    pub fn confirming_plans(&self) -> impl Iterator<Item = &Exposure> {
        let is_naming = |entry: &&Entry| entry.exposure.kind == ExposureKind::Confirming && entry.shared.held_out;
        self.entries.iter().filter(is_naming).map(|entry| &entry.exposure)
    }

    /// The same for any of the families on either side.
    pub fn all_confirming_plans(&self) -> impl Iterator<Item = &Exposure> {
        self.entries.iter().map(|entry| &entry.exposure).filter(|entry| entry.kind == ExposureKind::Confirming)
    }

    /// The entry that named this plan as the confirming one.
    pub fn naming(&self, subject: &Subject) -> Option<&Exposure> {
        self.all_confirming_plans().find(|entry| entry.study == Some(subject.plan_id))
    }

    /// Whether the study's lock is here, and the freeze of its lineages came before their first assessment.
    pub fn has_own_entries(&self, subject: &Subject) -> bool {
        let is_own_lock = |entry: &Entry| {
            entry.exposure.kind.is_lock()
                && subject.lock.as_ref().is_some_and(|own| own.commands == entry.exposure.commands)
        };
        let is_own_freeze =
            |entry: &Entry| entry.exposure.kind == ExposureKind::Frozen && entry.exposure.lineages == subject.lineages;
        self.entries.iter().any(is_own_lock)
            && (subject.lineages.is_none() || self.before_assessment(subject).iter().any(is_own_freeze))
    }
}
