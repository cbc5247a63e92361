//! The confirming plan: one for any final family, with a seed that nobody chose. A single task has no final family, and
//! may have several such plans, which all count against each.

use rsilab_record::{Artifact, Cost, Exposure, ExposureKind, Plan};
use rsilab_scenario::Package;
use rsilab_store::{Home, random_number};

use super::entries::Author;
use super::excerpt::{Excerpt, Subject};
use super::matching::Families;
use super::repeats::{earlier_plans, other_runs};
use crate::error::Error;

/// Refuses a plan that [`name_confirming_plan`] would, before anything is spent on it. Returns a warning, if any.
pub fn check_confirmable(package: &Package, families: &Families, home: &Home) -> Result<Option<String>, Error> {
    let excerpt = Excerpt::read(families, |visit| home.list_ledger(visit))?;
    if named_seed(package, &excerpt)?.is_some() {
        return Ok(None);
    }
    let subject = Subject::unlocked(package.plan.clone(), Artifact::json(&package.plan)?.id);
    let (fresh, total) = (excerpt.unexposed(&subject).len(), families.held_out.len());
    Ok((fresh < total).then(|| {
        format!("only {fresh} of the {total} final families are unexposed, so the standing will be exploratory")
    }))
}

/// Gives the plan its seed, and enters it in the ledger. Returns the entry of the lock.
pub fn name_confirming_plan(package: &mut Package, families: &Families, home: &Home) -> Result<Exposure, Error> {
    let mut ledger = home.ledger()?;
    let excerpt = Excerpt::read(families, |visit| ledger.read(visit))?;
    let (seed, kind) = match named_seed(package, &excerpt)? {
        Some(seed) => (seed, ExposureKind::Locked),
        None => (random_number()? % (Cost::MAX + 1), ExposureKind::Confirming),
    };
    package.plan.seed = seed;
    Author::of_package(package, Artifact::json(&package.plan)?.id, home)?.record_lock(kind, families, &mut ledger)
}

/// Refuses to go on with a study that is not the confirming one, or can no longer confirm.
pub fn resume_confirming_plan(subject: &Subject, families: &Families, home: &Home) -> Result<(), Error> {
    let excerpt = Excerpt::read(families, |visit| home.list_ledger(visit))?;
    if excerpt.naming(subject).is_none() || !excerpt.has_own_entries(subject) {
        return Err(refusal(
            "the ledger does not name this study as the confirming one. If it was locked without --confirm, give --out \
             a new folder; otherwise point RSILAB_HOME at the ledger that it was locked with",
        ));
    }
    if subject.is_opened { Ok(()) } else { require_able_to_confirm(&excerpt, subject) }
}

/// For a comparison on one task: the other plans that were named or developed on it, and the other runs of this one.
pub fn other_plans_on_task(subject: &Subject, families: &Families, home: &Home) -> Result<Vec<Exposure>, Error> {
    Ok(earlier_plans(&Excerpt::read(families, |visit| home.list_ledger(visit))?, subject))
}

/// The seed of a plan that was named before, or `None` for one that may be named now.
fn named_seed(package: &Package, excerpt: &Excerpt) -> Result<Option<u64>, Error> {
    if package.plan.held_out.cases.is_empty() && !package.plan.compares_on_one_task() {
        return Err(refusal("the scenario has no final families. Hold some out, or run it without --confirm"));
    }
    if !package.leaks().is_empty() {
        return Err(refusal("the final families leak into development. `rsilab check` says where; mend that first"));
    }
    let with_seed = |seed| {
        let plan = Plan { seed, ..package.plan.clone() };
        Artifact::json(&plan).map(|stored| Subject::unlocked(plan, stored.id))
    };
    for (named, seed) in excerpt.all_confirming_plans().filter_map(|named| Some((named, named.seed?))) {
        let subject = with_seed(seed)?;
        if named.study == Some(subject.plan_id) {
            require_able_to_confirm(excerpt, &subject)?;
            return Ok(Some(seed));
        }
    }
    if let Some(named) = excerpt.confirming_plans().next() {
        let plan = named.study.map(|id| id.short()).unwrap_or_default();
        return Err(refusal(&format!(
            "these final families have a confirming plan already, {plan} ({}), and get only one. Resume it with the \
             scenario and the flags that named it; or confirm on new final families; or run this plan without \
             --confirm, and `rsilab assess --exploratory` it",
            named.origin()
        )));
    }
    require_fresh_families(excerpt, &with_seed(package.plan.seed)?)?;
    Ok(None)
}

fn require_able_to_confirm(excerpt: &Excerpt, subject: &Subject) -> Result<(), Error> {
    require_first_run(excerpt, subject)?;
    // A new run of a plan that was assessed is a replication, and stands where that assessment stood.
    let mut entries = excerpt.entries.iter().map(|entry| &entry.exposure);
    let assessed = entries.find(|entry| entry.kind == ExposureKind::Assessed && entry.study == Some(subject.plan_id));
    let lineages = subject.lineages.or(assessed.and_then(|entry| entry.lineages));
    require_fresh_families(excerpt, &Subject { lineages, ..subject.clone() })
}

fn require_first_run(excerpt: &Excerpt, subject: &Subject) -> Result<(), Error> {
    let Some(first) = other_runs(excerpt, subject).into_iter().next() else { return Ok(()) };
    Err(refusal(&format!(
        "the confirming plan was already run in another folder ({}), and a second run could come to other lineages. \
         Go on with that folder. To repeat the plan, give --seed {} in place of --confirm",
        first.origin(),
        subject.plan.seed
    )))
}

fn require_fresh_families(excerpt: &Excerpt, subject: &Subject) -> Result<(), Error> {
    if let Some(fault) = excerpt.faults_before_assessment(subject).next() {
        return Err(refusal(&format!("the ledger is damaged. {fault}")));
    }
    let cure = "Confirm on new final families, or run without --confirm for an exploratory result";
    if !subject.plan.prior_exposure.is_empty() {
        return Err(refusal(&format!("the scenario declares prior exposure to the final families. {cure}")));
    }
    if excerpt.unexposed(subject).is_empty() && !subject.plan.compares_on_one_task() {
        return Err(refusal(&format!("every final family has been exposed, as `rsilab exposure` shows. {cure}")));
    }
    Ok(())
}

fn refusal(cause: &str) -> Error {
    Error::Refused(format!("this run cannot confirm anything: {cause}"))
}
