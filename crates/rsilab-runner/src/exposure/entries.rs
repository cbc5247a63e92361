//! The entries that people and studies write to the ledger.

use std::collections::BTreeSet;

use rsilab_record::{Body, Chain, CommandId, ContentId, Exposure, ExposureKind};
use rsilab_scenario::Package;
use rsilab_store::{Evidence, Fingerprints, Home, Ledger, LedgerItem, now, random_number};
use rsilab_tasks::Dataset;
use rsilab_tasks::leakage::ledger_fingerprints;

use super::excerpt::Subject;
use super::matching::Families;
use crate::error::Error;

/// A study, as the writer of entries.
pub struct Author {
    who: String,
    scenario: String,
    plan: ContentId,
    seed: u64,
    commands: Vec<CommandId>,
}

impl Author {
    /// Of a study that is about to be locked. An id of its own tells its entry from that of another run of the plan.
    pub fn of_package(package: &Package, plan: ContentId, home: &Home) -> Result<Self, Error> {
        let (scenario, commands) = (package.provenance.scenario_id.clone(), vec![CommandId::new(random_number()?)]);
        Ok(Self { who: home.user.clone(), scenario, plan, seed: package.plan.seed, commands })
    }

    pub fn of(subject: &Subject, home: &Home) -> Self {
        Self {
            who: home.user.clone(),
            scenario: subject.scenario.clone(),
            plan: subject.plan_id,
            seed: subject.plan.seed,
            commands: subject.commands.clone(),
        }
    }

    pub fn entry(&self, kind: ExposureKind) -> Exposure {
        Exposure {
            study: Some(self.plan),
            seed: Some(self.seed),
            commands: self.commands.clone(),
            ..Exposure::new(self.who.clone(), now(), kind, self.scenario.clone())
        }
    }

    /// The lock's entry has the fingerprints of both sides, and the plan's other entries are recognised through it.
    pub fn record_lock(&self, kind: ExposureKind, families: &Families, ledger: &mut Ledger) -> Result<Exposure, Error> {
        let entry = Exposure { families: families.development.keys().cloned().collect(), ..self.entry(kind) };
        ledger.append(entry.clone(), families.development.clone(), families.held_out.clone())?;
        Ok(entry)
    }

    /// For a study that goes on under another ledger, which must learn of its families. That entry is not the study's own.
    pub fn record_lock_if_unknown(&self, families: &Families, home: &Home) -> Result<(), Error> {
        let mut ledger = home.ledger()?;
        if !holds(&mut ledger, |entry| entry.kind.is_lock() && entry.study == Some(self.plan))? {
            self.record_lock(ExposureKind::Locked, families, &mut ledger)?;
        }
        Ok(())
    }

    /// `lineages` is `None` until they are frozen.
    pub fn record_development(&self, lineages: Option<ContentId>, home: &Home) -> Result<(), rsilab_store::Error> {
        let kind = if lineages.is_some() { ExposureKind::Frozen } else { ExposureKind::Developed };
        home.ledger()?.append(Exposure { lineages, ..self.entry(kind) }, Fingerprints::new(), Fingerprints::new())
    }

    /// Returns how many different branches of these lineages the ledger then holds.
    pub fn record_branch(&self, lineages: ContentId, branch: ContentId, home: &Home) -> Result<u32, Error> {
        let mut ledger = home.ledger()?;
        let mut branches = BTreeSet::new();
        ledger.read(|item| match item {
            LedgerItem::Entry(entry) if entry.exposure.kind == ExposureKind::Branched => {
                branches.extend(entry.exposure.results.filter(|_| entry.exposure.lineages == Some(lineages)));
            }
            _ => {}
        })?;
        if branches.insert(branch) {
            let entry =
                Exposure { lineages: Some(lineages), results: Some(branch), ..self.entry(ExposureKind::Branched) };
            ledger.append(entry, Fingerprints::new(), Fingerprints::new())?;
        }
        Ok(branches.len() as u32)
    }
}

/// Records what a person saw, changed or knew from a public source. `after` is the study whose results came first.
pub fn record_exposure(
    home: &Home,
    kind: ExposureKind,
    scenario: String,
    datasets: &[Dataset],
    note: String,
    after: Option<&dyn Evidence>,
) -> Result<Exposure, Error> {
    let fingerprints: Fingerprints = datasets.iter().flat_map(ledger_fingerprints).collect();
    let mut entry = Exposure {
        families: fingerprints.keys().cloned().collect(),
        note: Some(note),
        ..Exposure::new(home.user.clone(), now(), kind, scenario)
    };
    let mut ledger = home.ledger()?;
    if let Some(study) = after {
        (entry.study, entry.lineages) = (study.plan_id()?, Some(assessed_lineages(study, &mut ledger)?));
    }
    ledger.append(entry.clone(), fingerprints, Fingerprints::new())?;
    Ok(entry)
}

fn assessed_lineages(study: &dyn Evidence, ledger: &mut Ledger) -> Result<ContentId, Error> {
    for body in study.bodies(Chain::Study)? {
        if let Body::Frozen { lineages } = body?
            && holds(ledger, |entry| entry.is_assessment_of(lineages))?
        {
            return Ok(lineages);
        }
    }
    Err(Error::Refused(format!(
        "the ledger has no assessment of {}, so nothing can have come after its results. Leave out --after, or point \
         RSILAB_HOME at the ledger that it was assessed with",
        study.path().display()
    )))
}

/// Records a pilot or a trial of the start. Either exposes the development families, and is no plan to choose from.
pub fn record_trial(home: &Home, package: &Package, plan: ContentId) -> Result<(), Error> {
    let fingerprints = ledger_fingerprints(&package.development);
    let entry = Exposure {
        study: Some(plan),
        families: fingerprints.keys().cloned().collect(),
        is_pilot: true,
        ..Exposure::new(home.user.clone(), now(), ExposureKind::Developed, package.provenance.scenario_id.clone())
    };
    let mut ledger = home.ledger()?;
    if !holds(&mut ledger, |earlier| Exposure { when: entry.when.clone(), ..earlier.clone() } == entry)? {
        ledger.append(entry, fingerprints, Fingerprints::new())?;
    }
    Ok(())
}

fn holds(ledger: &mut Ledger, is_wanted: impl Fn(&Exposure) -> bool) -> Result<bool, Error> {
    let mut found = false;
    ledger.read(|item| found |= matches!(item, LedgerItem::Entry(entry) if is_wanted(&entry.exposure)))?;
    Ok(found)
}
