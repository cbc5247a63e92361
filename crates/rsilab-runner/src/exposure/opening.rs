//! Whether the final families may be opened, and the standing that their assessment gets.

use rsilab_record::{Body, ContentId, EvidenceLevel, Exposure, ExposureKind, NoteBody};
use rsilab_store::{Fingerprints, Home, Ledger};

use super::entries::Author;
use super::excerpt::{Excerpt, Subject};
use super::matching::Families;
use super::repeats::{earlier_plans, other_assessment, other_runs};
use crate::error::Error;

const MAX_REASONS: usize = 5;
const LACKS_OWN_ENTRY: &str = "The ledger lacks the entry that was written when these lineages were developed, so it is \
    another ledger or has lost lines, and confirms nothing. Point RSILAB_HOME at the ledger that they were developed \
    with, or restore exposure.jsonl from a copy.";
const HOW_TO_REPLICATE: &str =
    "Once the ledger is whole, the same `rsilab run` into a new folder is a replication, and is judged afresh.";
const ASKED_TO_EXPLORE: &str = "These lineages were assessed with --exploratory.";

/// What an assessment is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    /// It is refused where it would spend fresh families on a run that may have been picked for its scores.
    Confirm,
    Explore,
    /// In place of that refusal, it is exploratory.
    ConfirmIfPossible,
}

/// What the ledger leaves of a study.
struct Standing {
    reasons: Vec<String>,
    unexposed: Vec<String>,
    /// Why the run may have been picked, if nothing else keeps it from confirming.
    refusal: Option<String>,
}

impl Standing {
    fn of(excerpt: &Excerpt, subject: &Subject, intent: Intent) -> Self {
        let total = subject.plan.held_out.families().len();
        let mut reasons: Vec<String> = excerpt.exposures(subject).map(|entry| reason(entry, total)).collect();
        reasons.dedup();
        reasons.truncate(MAX_REASONS);

        // Each of these leaves no family unexposed.
        let mut doubts: Vec<String> =
            excerpt.faults_before_assessment(subject).take(MAX_REASONS).map(ToString::to_string).collect();
        doubts.extend((!excerpt.has_own_entries(subject)).then(|| LACKS_OWN_ENTRY.to_owned()));
        doubts.extend((!doubts.is_empty()).then(|| HOW_TO_REPLICATE.to_owned()));
        let declared = subject.plan.prior_exposure.iter();
        doubts.extend(declared.map(|known| format!("The scenario declares prior exposure: {known}")));
        let first = excerpt.first_assessment(subject.lineages).map(|place| &excerpt.entries[place].exposure);
        if intent == Intent::Explore || first.is_some_and(|first| first.is_exploratory) {
            doubts.push(ASKED_TO_EXPLORE.to_owned());
        }

        let mut unexposed = excerpt.unexposed(subject);
        let is_fresh = first.is_none() && doubts.is_empty() && reasons.is_empty();
        let choice = choice(excerpt, subject);
        let refusal = choice.as_ref().filter(|_| is_fresh).map(|(cause, cure)| format!("{cause} {cure}"));
        doubts.extend(choice.map(|(cause, _)| cause));
        if !doubts.is_empty() {
            unexposed.clear();
        }
        reasons.extend(doubts);
        Self { reasons, unexposed, refusal }
    }
}

/// Why this run is one of several that could have been assessed, and what to do about it.
fn choice(excerpt: &Excerpt, subject: &Subject) -> Option<(String, String)> {
    let explore = "`rsilab assess --exploratory` spends them on this study, and confirms nothing.";
    if excerpt.naming(subject).is_some() {
        let first = *other_runs(excerpt, subject).first()?;
        return Some((
            format!("The confirming plan was run before ({}), and this run may have other lineages.", first.origin()),
            format!("Only the first run of `rsilab run --confirm` can confirm on these final families; {explore}"),
        ));
    }
    let earlier = earlier_plans(excerpt, subject);
    if let Some(named) = earlier.iter().find(|entry| entry.kind == ExposureKind::Confirming) {
        return Some((
            format!("Another plan is the confirming one for these final families ({}).", named.origin()),
            format!("Finish that one, with the `rsilab run --confirm` that named it; {explore}"),
        ));
    }
    let others = match earlier.len() {
        1 => "1 other plan or run was".to_owned(),
        count => format!("{count} other plans or runs were"),
    };
    Some((
        format!(
            "{others} developed on these families (the first: {}), so this one could have been picked for its scores.",
            earlier.first()?.origin()
        ),
        format!(
            "The final families are still fresh: `rsilab run --confirm`, into a new folder, names one plan beforehand \
             and draws its seed; {explore}"
        ),
    ))
}

fn reason(earlier: &Exposure, total: usize) -> String {
    let (count, how) = (earlier.families.len(), earlier.kind.in_words());
    format!("{count} of the {total} final families {how} ({}).", earlier.origin())
}

/// What [`Opening::decide`] would refuse with. It needs only the right to read.
pub fn refusal_to_open(subject: &Subject, families: &Families, home: &Home) -> Result<Option<String>, Error> {
    let excerpt = Excerpt::read(families, |visit| home.list_ledger(visit))?;
    Ok(Standing::of(&excerpt, subject, Intent::Confirm).refusal)
}

/// Holds the ledger's lock, so that no entry comes between the decision and its own entry.
pub struct Opening {
    ledger: Ledger,
    excerpt: Excerpt,
    standing: Standing,
    intent: Intent,
}

impl Opening {
    /// It writes nothing, so a refusal leaves the study and the ledger as they were.
    pub fn decide(subject: &Subject, families: &Families, intent: Intent, home: &Home) -> Result<Self, Error> {
        let mut ledger = home.ledger()?;
        let excerpt = Excerpt::read(families, |visit| ledger.read(visit))?;
        let standing = Standing::of(&excerpt, subject, intent);
        match &standing.refusal {
            Some(refusal) if intent == Intent::Confirm && !subject.is_opened => {
                Err(Error::Refused(format!("nothing was assessed. {refusal}")))
            }
            _ => Ok(Self { ledger, excerpt, standing, intent }),
        }
    }

    /// Tells the ledger that this command assesses. Returns the `Opened` event and the entries that go with it.
    pub fn record(self, subject: &Subject, families: &Families, home: &Home) -> Result<(Body, Vec<NoteBody>), Error> {
        let Self { mut ledger, excerpt, standing: Standing { reasons, unexposed, .. }, intent } = self;
        let own = Exposure {
            lineages: subject.lineages,
            families: families.held_out.keys().cloned().collect(),
            is_exploratory: intent == Intent::Explore,
            ..Author::of(subject, home).entry(ExposureKind::Assessed)
        };
        ledger.append(own.clone(), families.held_out.clone(), Fingerprints::new())?;

        let naming = excerpt.naming(subject);
        let naming = naming.filter(|_| subject.lock.as_ref().is_some_and(|lock| lock.kind != ExposureKind::Confirming));
        // What people admitted after the first assessment is noted apart, as an admission.
        let later = excerpt.entries[excerpt.before_assessment(subject).len()..].iter().map(|entry| &entry.exposure);
        let later = later.filter(|entry| !entry.families.is_empty() && !entry.kind.is_admission());
        let carried = naming.into_iter().chain(excerpt.exposures(subject)).chain(later).cloned().chain([own]);
        let plans = earlier_plans(&excerpt, subject).into_iter().map(NoteBody::EarlierPlan);
        let standing = if reasons.is_empty() { EvidenceLevel::Confirmatory } else { EvidenceLevel::Exploratory };
        Ok((Body::Opened { standing, reasons, unexposed }, carried.map(NoteBody::Exposure).chain(plans).collect()))
    }
}

/// Tells the ledger what the assessment came to. Returns the `Assessed` event.
pub fn close(subject: &Subject, families: &Families, results: ContentId, home: &Home) -> Result<Body, Error> {
    let mut ledger = home.ledger()?;
    let excerpt = Excerpt::read_only(|entry| subject.is_named_by(entry), families, |visit| ledger.read(visit))?;
    let own = Author::of(subject, home).entry(ExposureKind::Scored);
    let own = Exposure { lineages: subject.lineages, results: Some(results), ..own };
    ledger.append(own, Fingerprints::new(), Fingerprints::new())?;

    let mut reasons = Vec::from_iter(other_assessment(&excerpt, subject, results).map(|first| {
        format!(
            "These lineages were assessed before ({}), and that assessment was abandoned or came to other hashes, so \
             this one is no replication.",
            first.origin()
        )
    }));
    // The command that finishes an assessment may have another ledger, or another flag, than the one that opened it.
    reasons.extend((!excerpt.has_own_entries(subject)).then(|| LACKS_OWN_ENTRY.to_owned()));
    let asked_to_explore = excerpt.entries.iter().any(|entry| {
        entry.exposure.is_exploratory && entry.exposure.commands.last().is_some_and(|id| subject.commands.contains(id))
    });
    reasons.extend(asked_to_explore.then(|| ASKED_TO_EXPLORE.to_owned()));
    Ok(Body::Assessed { reasons })
}
