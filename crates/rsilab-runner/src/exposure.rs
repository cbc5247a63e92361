//! Who has met the final families, across studies: what the ledger is told, and the level of evidence that it leaves.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rsilab_record::{Body, ContentId, EvidenceLevel, Exposure, ExposureKind};
use rsilab_scenario::Package;
use rsilab_store::{Home, LedgerEntry, LedgerFault, LedgerItem, now};
use rsilab_tasks::Dataset;
use rsilab_tasks::leakage::{FINGERPRINT_VERSION, fingerprints, is_same_data};

use crate::chains::StudyContext;
use crate::error::Error;

const _: () = assert!(FINGERPRINT_VERSION == 1, "ledgers hold fingerprints of version 1, which must stay recognisable");
const MAX_REASONS: usize = 5;
const LACKS_OWN_ENTRY: &str = "The ledger lacks the entry that was written when these lineages were developed, so it is \
    another ledger or has lost lines, and confirms nothing. Point RSILAB_HOME at the ledger that they were developed \
    with, or restore exposure.jsonl from a copy.";
const HOW_TO_REPLICATE: &str =
    "Once the ledger is whole, the same `rsilab run` into a new folder is a replication, and is judged afresh.";

type Fingerprints = BTreeMap<String, Vec<Vec<u64>>>;

fn entry(home: &Home, kind: ExposureKind, scenario: String, fingerprints: &Fingerprints) -> Exposure {
    let families = fingerprints.keys().cloned().collect();
    Exposure { who: home.user.clone(), when: now(), kind, scenario, study: None, lineages: None, families, note: None }
}

/// Records what a person saw, changed afterwards or knew from a public source.
pub fn record_exposure(
    home: &Home,
    kind: ExposureKind,
    scenario: String,
    datasets: &[Dataset],
    note: String,
) -> Result<Exposure, Error> {
    let fingerprints = datasets.iter().flat_map(fingerprints).collect();
    let exposure = Exposure { note: Some(note), ..entry(home, kind, scenario, &fingerprints) };
    home.ledger()?.append(exposure.clone(), fingerprints)?;
    Ok(exposure)
}

pub fn record_development(home: &Home, package: &Package, plan: ContentId) -> Result<Exposure, Error> {
    let fingerprints = fingerprints(&package.development);
    let scenario = package.provenance.scenario_id.clone();
    let exposure = Exposure { study: Some(plan), ..entry(home, ExposureKind::Developed, scenario, &fingerprints) };
    let mut ledger = home.ledger()?;
    let mut known = false;
    ledger.read(|item| {
        if let LedgerItem::Entry(earlier) = item {
            known |= Exposure { when: exposure.when.clone(), ..earlier.exposure } == exposure;
        }
    })?;
    if !known {
        ledger.append(exposure.clone(), fingerprints)?;
    }
    Ok(exposure)
}

/// Writes the assessment to the ledger. Returns the `Opened` event and the entries that concern the study.
pub fn open(
    home: &Home,
    context: &StudyContext<'_>,
    scenario: String,
    lineages: ContentId,
) -> Result<(Body, Vec<Exposure>), Error> {
    let developed = fingerprints(&context.development()?);
    let fingerprints = fingerprints(&context.held_out()?);
    let own = Exposure {
        study: Some(context.plan_id),
        lineages: Some(lineages),
        ..entry(home, ExposureKind::Assessed, scenario, &fingerprints)
    };
    let index = Index::new(&fingerprints);
    let development = Index::new(&developed);
    let mut entries = Vec::new();
    let mut reasons = Vec::new();
    let mut exposed = BTreeSet::new();
    let mut replicates = false;
    let mut faults = LedgerFaults::default();
    let mut ledger = home.ledger()?;
    ledger.read(|item| {
        let earlier = match item {
            LedgerItem::Entry(earlier) => *earlier,
            LedgerItem::Fault(fault) => return faults.add(fault, replicates),
        };
        // A replication stands where the first assessment of these very lineages stood, whatever came after it.
        if !replicates && earlier.exposure.lineages == Some(lineages) {
            replicates = true;
            faults.require_development(earlier.exposure.study);
        }
        if earlier.exposure.kind == ExposureKind::Developed {
            faults.developed.extend(earlier.exposure.study);
        }
        let families = index.exposed_by(&earlier, &development, &fingerprints);
        if !families.is_empty() {
            if !replicates {
                reasons.push(reason(&earlier.exposure, families.len(), fingerprints.len()));
                exposed.extend(families.iter().copied());
            }
            entries.push(Exposure { families: families.into_iter().map(str::to_owned).collect(), ..earlier.exposure });
        }
    })?;
    ledger.append(own.clone(), fingerprints.clone())?;
    entries.push(own);

    reasons.dedup();
    reasons.truncate(MAX_REASONS);
    faults.require_development(Some(context.plan_id));
    let faults = faults.reasons();
    if !faults.is_empty() {
        reasons.extend(faults);
        exposed.extend(fingerprints.keys().map(String::as_str));
    }
    if !context.plan.prior_exposure.is_empty() {
        reasons.extend(
            context.plan.prior_exposure.iter().map(|known| format!("The scenario declares prior exposure: {known}")),
        );
        exposed.extend(fingerprints.keys().map(String::as_str));
    }
    let standing = if reasons.is_empty() { EvidenceLevel::Confirmatory } else { EvidenceLevel::Exploratory };
    let unexposed = fingerprints.keys().filter(|family| !exposed.contains(family.as_str())).cloned().collect();
    Ok((Body::Opened { standing, reasons, unexposed }, entries))
}

/// Why the ledger cannot vouch for any family.
#[derive(Default)]
struct LedgerFaults {
    found: Vec<LedgerFault>,
    /// The studies whose development the ledger has shown so far.
    developed: BTreeSet<ContentId>,
    lacks_development: bool,
}

impl LedgerFaults {
    fn add(&mut self, fault: LedgerFault, is_after_first_assessment: bool) {
        // Missing entries could have stood anywhere.
        if !is_after_first_assessment || matches!(fault, LedgerFault::Missing { .. }) {
            self.found.push(fault);
        }
    }

    fn require_development(&mut self, study: Option<ContentId>) {
        self.lacks_development |= !study.is_some_and(|study| self.developed.contains(&study));
    }

    fn reasons(&self) -> Vec<String> {
        let mut reasons: Vec<String> = self.found.iter().take(MAX_REASONS).map(LedgerFault::to_string).collect();
        if self.lacks_development {
            reasons.push(LACKS_OWN_ENTRY.to_owned());
        }
        if !reasons.is_empty() {
            reasons.push(HOW_TO_REPLICATE.to_owned());
        }
        reasons
    }
}

fn reason(earlier: &Exposure, count: usize, total: usize) -> String {
    let how = match earlier.kind {
        ExposureKind::Developed => "were developed on",
        ExposureKind::Assessed => "were already assessed",
        ExposureKind::Saw => "were looked at",
        ExposureKind::Changed => "informed a change",
        ExposureKind::Public => "were known from a public source",
    };
    let day = earlier.when.split('T').next().unwrap_or_default();
    format!("{count} of the {total} final families {how} ({}, {day}, scenario {:?}).", earlier.who, earlier.scenario)
}

/// Finds our groups by the elements of their sketches, so that reading the ledger stays linear.
struct Index<'a>(HashMap<u64, Vec<(&'a str, &'a [u64])>>);

impl<'a> Index<'a> {
    fn new(fingerprints: &'a Fingerprints) -> Self {
        let mut index: HashMap<u64, Vec<_>> = HashMap::new();
        for (family, sketch) in
            fingerprints.iter().flat_map(|(family, groups)| groups.iter().map(move |sketch| (family, sketch)))
        {
            for element in sketch {
                index.entry(*element).or_default().push((family.as_str(), &sketch[..]));
            }
        }
        Self(index)
    }

    /// Our families that an earlier one is the same as.
    fn matches(&self, groups: &[Vec<u64>]) -> BTreeSet<&'a str> {
        let mut families = BTreeSet::new();
        for theirs in groups {
            for (family, ours) in theirs.iter().filter_map(|element| self.0.get(element)).flatten() {
                if !families.contains(family) && is_same_data(ours, theirs) {
                    families.insert(*family);
                }
            }
        }
        families
    }

    /// The final families that an entry exposed. A fingerprint can miss a heavily disguised group, so where most of an
    /// entry is recognised and the rest is nowhere in this study, that rest could be any of them.
    fn exposed_by(&self, entry: &LedgerEntry, development: &Index<'_>, all: &'a Fingerprints) -> BTreeSet<&'a str> {
        let mut exposed = BTreeSet::new();
        let mut lost = 0;
        for groups in entry.fingerprints.values() {
            let found = self.matches(groups);
            lost += usize::from(found.is_empty() && development.matches(groups).is_empty());
            exposed.extend(found);
        }
        let is_disguised = !exposed.is_empty() && lost > 0 && 2 * lost <= entry.fingerprints.len();
        if is_disguised { all.keys().map(String::as_str).collect() } else { exposed }
    }
}
