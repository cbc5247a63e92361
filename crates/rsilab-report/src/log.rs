//! Events, one line each.

use rsilab_record::{
    Attempt, Body, Chain, Change, Decision, DeniedAccess, Event, EventId, Part, ProbeOutcome, Receipt, Resource,
    Scoring,
};
use rsilab_stats::mean;
use rsilab_store::Evidence;
use serde::Serialize;

use crate::Error;
use crate::text::{count, counted, one_line};

#[derive(Serialize)]
pub struct LogLine {
    pub id: EventId,
    pub event: Event,
}

/// Without `all`, only the attempts and what became of the improver.
pub fn log(evidence: &dyn Evidence, chain: Option<Chain>, all: bool) -> Result<Vec<LogLine>, Error> {
    let events = match chain {
        Some(chain) => evidence.chain(chain)?,
        None => evidence.events()?,
    };
    let mut lines = Vec::new();
    for stored in events {
        let stored = stored?;
        let event = stored.event()?;
        let is_detail = matches!(
            event.body,
            Body::Called(_) | Body::Evaluated(_) | Body::Tried(_) | Body::TimedOut(_) | Body::Probed(_)
        );
        let is_wanted_chain = chain.is_some() || matches!(event.chain, Chain::Study | Chain::Develop { .. });
        if all || (is_wanted_chain && !is_detail) {
            lines.push(LogLine { id: stored.id, event });
        }
    }
    Ok(lines)
}

impl std::fmt::Display for LogLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Event { chain, body, .. } = &self.event;
        let place = body.attempt().map_or(chain.to_string(), |attempt| format!("{chain}/{attempt}"));
        write!(f, "{}  {place:<18}  {:<11}  {}", self.id.0.short(), body.kind(), describe(body))?;
        if matches!((chain, body), (Chain::Retuned { .. }, Body::Revised(_))) {
            write!(f, "; here only its constants and text act")?;
        }
        Ok(())
    }
}

fn listed(parts: &[Part]) -> String {
    parts.iter().map(Part::to_string).collect::<Vec<_>>().join(", ")
}

pub fn describe(body: &Body) -> String {
    one_line(&match body {
        Body::Locked { plan, leaks, .. } => format!("plan {}, {} leaks", plan.short(), leaks.len()),
        Body::Frozen { lineages } => format!("lineages {}", lineages.short()),
        Body::Opened { standing, .. } => format!("final families, {standing}"),
        Body::Assessed { reasons } => reasons.join(" "),
        Body::Branched(branch) => format!("generation {} of lineage {}", branch.generation, branch.lineage),
        Body::Omitted(omission) => format!("{:?} of {}/{}", omission.entry, omission.arm, omission.lineage),
        Body::Reviewed(review) => {
            format!("improver {} is {:?}: {}", review.body.new.short(), review.body.verdict, review.body.reason)
        }
        Body::Started(started) => {
            format!("program {}, improver {}", started.system.program.short(), started.system.improver.short())
        }
        Body::Called(called) => match &called.usage {
            Some(usage) => {
                format!("{}, {} tokens, stored as {}", usage.model, usage.tokens(), called.record.short())
            }
            None => format!("{:?}, stored as {}", called.callee, called.record.short()).to_lowercase(),
        },
        Body::Evaluated(receipt) => describe_receipt(receipt),
        Body::Tried(trial) => {
            let failed =
                trial.failure.as_ref().map_or(String::new(), |failure| format!("; failed: {}", failure.message));
            format!("improver {} for {}{failed}", trial.improver.short(), counted(trial.attempts, "attempt"))
        }
        Body::Refused(refusal) => match &refusal.wanted {
            DeniedAccess::Case(case) => format!("case {case:?}"),
            DeniedAccess::Edit(name) => format!("an edit to {name:?}"),
        },
        Body::TimedOut(time_out) => format!("run {}", time_out.run.0.short()),
        Body::Attempted(attempt) => describe_attempt(attempt),
        Body::Revised(revision) => match &revision.difference {
            Some(difference) => {
                format!("I{} takes over, with {}", revision.generation, describe_change(difference.change))
            }
            None => format!("the same improver as I{}", revision.generation),
        },
        Body::Compared(difference) => {
            format!("beside the first improver, the last has {}", describe_change(difference.change))
        }
        Body::Probed(probe) => match &probe.outcome {
            ProbeOutcome::Equal {} => format!("I{} acts like its predecessor", probe.generation),
            ProbeOutcome::Differs { at, .. } => format!("I{} differs from its predecessor in {at}", probe.generation),
            ProbeOutcome::Nondeterministic {} => {
                format!("I{} differs from itself, so nothing is shown", probe.generation)
            }
            ProbeOutcome::Unfinished(failure) => format!("unfinished: {}", failure.message),
        },
        Body::RolledBack(rollback) => format!("to I{}, after three crashes in a row", rollback.generation),
        Body::Scored(scoring) => describe_scoring(scoring),
        Body::Ended(ending) => match ending.exhausted {
            Some(Resource::Money) => "its money is spent".to_owned(),
            Some(resource) => format!("its {resource} are spent"),
            None if ending.spent.attempts == 0 => "it does no search".to_owned(),
            None => "it has stopped spending".to_owned(),
        },
    })
}

fn describe_receipt(receipt: &Receipt) -> String {
    let failed = receipt
        .failures
        .first()
        .map_or(String::new(), |first| format!("; {} failed: {}", receipt.failures.len(), first.failure.message));
    let within = if receipt.depth > 0 { "in a trial, " } else { "" };
    let result = match mean(&receipt.scores) {
        Some(mean) => format!(", mean {mean:.4}"),
        None if receipt.cases.is_empty() => String::new(),
        None => ", scores withheld".to_owned(),
    };
    format!(
        "{within}program {} on {}{result}{failed}",
        receipt.program.short(),
        counted(receipt.cases.len() as u64, "case")
    )
}

fn describe_change(change: Change) -> &'static str {
    match change {
        Change::Cosmetic => "only cosmetic changes",
        Change::Constants => "other constants",
        Change::Text => "other text",
        Change::Unknown => "changes that rsilab cannot read",
        Change::Logic => "changed logic",
    }
}

fn describe_attempt(attempt: &Attempt) -> String {
    let decision = match &attempt.decision {
        Decision::Installed { parts, denied } if denied.is_empty() => format!("installed {}", listed(parts)),
        Decision::Installed { parts, denied } => format!(
            "denied {}; installed {}",
            listed(denied),
            if parts.is_empty() { "nothing".to_owned() } else { listed(parts) }
        ),
        Decision::Unchanged {} => "no change".to_owned(),
        Decision::Invalid { reason } => format!("invalid: {reason}"),
        Decision::Failed(failure) if attempt.decision.crash().is_none() => format!("stopped: {}", failure.message),
        Decision::Failed(failure) => format!("failed: {}", failure.message),
    };
    let actor = attempt.generation.map_or("optimiser".to_owned(), |generation| format!("I{generation}"));
    let hypothesis =
        attempt.candidate.as_ref().and_then(|candidate| candidate.failure.as_ref().or(candidate.hypothesis.as_ref()));
    format!(
        "{actor}, {} queries, {decision}{}",
        count(attempt.cost.queries),
        hypothesis.map_or(String::new(), |text| format!(" {text:?}"))
    )
}

fn describe_scoring(scoring: &Scoring) -> String {
    let failed = scoring.failures.first().map_or(String::new(), |(_, first)| {
        format!("; {} runs failed: {}", scoring.failures.len(), first.failure.message)
    });
    let result =
        mean(&scoring.scores).map_or("scores withheld".to_owned(), |mean| format!("mean over cases {mean:.4}"));
    format!("by the runner after attempt {}, {result}{failed}", scoring.after_attempt)
}
