//! The verdict on one claim, with its reasons and evidence.

use rsilab_record::{EventId, Plan};
use rsilab_stats::{HoldsFor, lineages_for_mean, samples_for_sign_test};
use serde::Serialize;

use crate::contrasts::Contrast;
use crate::curve::{GainAsBudget, Levelling};
use crate::gains::FailureFault;
use crate::scores::Scope;
use crate::status::Status;

const MAX_EVIDENCE: usize = 24;
/// Leads that differ by this factor are hardly of one quantity.
const MIXED_SCALES: f64 = 100.0;
pub const REVIEW_HINT: &str = "Read the diffs, and sign a verdict with `rsilab review` before `rsilab assess`.";

#[derive(Debug, Serialize)]
pub struct Claim {
    pub status: Status,
    /// The most fundamental comes first.
    pub reasons: Vec<String>,
    /// What the verdict speaks for.
    pub scope: String,
    pub would_settle: Option<String>,
    pub evidence: Vec<EventId>,
    pub contrasts: Vec<Contrast>,
    /// With the runs that were made to explain a gain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<Contrast>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gains_as_budget: Vec<GainAsBudget>,
    /// Why there was no room for an effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levelling: Option<Levelling>,
}

/// Why a claim cannot have the status that its statistics give.
pub(super) struct Objection {
    pub status: Status,
    pub reason: String,
    pub step: String,
}

impl Objection {
    pub fn new(status: Status, reason: impl Into<String>, step: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), step: step.into() }
    }
}

impl Claim {
    pub(super) fn new(status: Status, reason: impl Into<String>) -> Self {
        Self {
            status,
            reasons: vec![reason.into()],
            scope: String::new(),
            would_settle: None,
            evidence: Vec::new(),
            contrasts: Vec::new(),
            follow_ups: Vec::new(),
            gains_as_budget: Vec::new(),
            levelling: None,
        }
    }

    /// Takes its status from one contrast. `columns` says what the columns of its table are, such as "workspaces".
    pub(super) fn from_contrast(contrast: &Contrast, columns: &str, plan: &Plan) -> Self {
        let claim = Self::about_these_problems(contrast, columns, plan);
        if contrast.shape().1 > 1 || contrast.scope != Scope::Final {
            return claim;
        }
        let reason = format!("It takes two or more {columns}, so this result is descriptive.");
        claim.overruled(Status::Inconclusive, reason, "Data with more unrelated families.")
    }

    /// The same for a claim that one problem can decide, since it then speaks of no other.
    pub(super) fn about_these_problems(contrast: &Contrast, columns: &str, plan: &Plan) -> Self {
        let mut claim = Self::new(contrast.status, contrast.to_string());
        let (rows, families) = contrast.shape();
        let is_decided = matches!(contrast.status, Status::Supported | Status::Harm);
        if !is_decided && contrast.is_of_undeveloped_programs(plan) {
            let reason =
                "Each final task has a program of its own, which no arm could test, so equal scores are no null.";
            let step = "Tasks that share one program, or a study of one task. `improvement_ability` needs neither.";
            return claim.overruled(Status::Inconclusive, reason, step);
        }
        if is_decided && contrast.holds_for == HoldsFor::MostRuns {
            claim.reasons.push(format!("With {rows} runs on each side, a rare one could still turn the mean round."));
        }
        if contrast.status == Status::NoMeaningfulEffect
            && (2..lineages_for_mean(plan.analysis.tested_alpha())).contains(&families)
        {
            claim.reasons[0] +=
                &format!(" That is on {families} {columns}, too few to rule out an effect on a rare one.");
        }
        if contrast.failures_capped_at.is_some() {
            claim
                .reasons
                .push("This counts a lead over a failure as no more than the largest lead over an answer.".into());
        }
        match contrast.status {
            Status::Inconclusive | Status::NotSupported => claim.settled_by(how_to_settle(contrast, columns, plan)),
            _ => {
                claim
                    .reasons
                    .extend((families == 1).then(|| "With one family, it speaks for that problem only.".into()));
                claim
            }
        }
    }

    /// A gain needs a lead over every control, so a further one can only weaken it.
    pub(super) fn with_further_control(mut self, contrast: &Contrast, columns: &str, plan: &Plan) -> Self {
        let reason = contrast.to_string();
        match (self.status, contrast.status) {
            (Status::Supported, Status::Inconclusive) => {
                self.overruled(Status::Inconclusive, reason, how_to_settle(contrast, columns, plan))
            }
            (
                Status::Supported | Status::Inconclusive,
                Status::NoMeaningfulEffect | Status::Harm | Status::NotSupported,
            ) => {
                self.overruled(Status::NotSupported, reason, format!("A system that does better than {}.", contrast.b))
            }
            _ => {
                self.reasons.push(reason);
                self
            }
        }
    }

    /// A gain is never shown without it.
    pub(super) fn with_caveat(mut self, caveat: impl AsRef<str>) -> Self {
        match self.status {
            Status::Supported => self.reasons[0] += &format!(" {}", caveat.as_ref()),
            _ => self.reasons.push(caveat.as_ref().to_owned()),
        }
        self
    }

    pub(super) fn settled_by(self, step: impl Into<String>) -> Self {
        Self { would_settle: Some(step.into()), ..self }
    }

    pub(super) fn with_evidence(mut self, events: impl IntoIterator<Item = EventId>) -> Self {
        self.evidence.extend(events.into_iter().take(MAX_EVIDENCE.saturating_sub(self.evidence.len())));
        self
    }

    pub(super) fn with_contrasts(self, contrasts: Vec<Contrast>) -> Self {
        let claim = self.with_evidence(contrasts.iter().flat_map(|contrast| contrast.evidence.iter().copied()));
        Self { contrasts, ..claim }
    }

    /// Replaces the status, and keeps what was said before as further reasons.
    pub(super) fn overruled(mut self, status: Status, reason: impl Into<String>, step: impl Into<String>) -> Self {
        self.reasons.insert(0, reason.into());
        Self { status, ..self.settled_by(step) }
    }

    /// By objections in their order. One that finds something absent outranks one that cannot tell.
    pub(super) fn overruled_by(mut self, objections: Vec<Objection>) -> Self {
        let Some(first) = objections.first() else { return self };
        let is_refuted = objections.iter().any(|objection| objection.status == Status::NotSupported);
        let status =
            if is_refuted || self.status == Status::NotSupported { Status::NotSupported } else { first.status };
        let (reasons, steps): (Vec<_>, Vec<_>) = objections.into_iter().map(|it| (it.reason, it.step)).unzip();
        self.reasons.splice(0..0, reasons);
        Self { status, ..self.settled_by(steps.join(" ")) }
    }
}

fn how_to_settle(contrast: &Contrast, columns: &str, plan: &Plan) -> String {
    let (lineages, families) = contrast.shape();
    let alpha = plan.analysis.tested_alpha();
    let for_mean = lineages_for_mean(alpha);
    match contrast.size_to_settle {
        _ if contrast.failure_fault == Some(FailureFault::FailingPays) => {
            "A failure score that is no better than the worst outcome.".to_owned()
        }
        _ if contrast.failure_fault == Some(FailureFault::NothingEarned) => {
            "Cases on which something can be earned: see that their answers or tests work, with a known solution."
                .to_owned()
        }
        _ if contrast.rests_on_failures => {
            "Programs that run on these cases: `rsilab show` has their errors.".to_owned()
        }
        _ if !contrast.leans() && contrast.range_of_scales().is_some_and(|range| range > MIXED_SCALES) => format!(
            "Scores on one scale. The same side leads on all {columns}, but the largest leads swamp the others in the mean."
        ),
        _ if contrast.is_of_fixed_programs() => format!("More {columns}, or more repeats if the scores are noisy."),
        _ if contrast.low.is_some() && contrast.leans() => {
            format!("More lineages, such as {}: these lean one way, but are too few.", for_mean.max(2 * lineages))
        }
        _ if families == 1 && lineages < for_mean => format!("{for_mean} lineages or more."),
        Some(size) if size.lineages > lineages || size.families > families => format!(
            "About {} lineages and {} {columns} would detect an effect of the margin's size.",
            size.lineages, size.families
        ),
        Some(_) => format!(
            "The effect lies near the edge of what this size can tell: repeat with more lineages and new {columns}."
        ),
        None if contrast.margin.is_none() => {
            format!("A margin and {for_mean} lineages or more, so that a null can be told from too small a study.")
        }
        None if contrast.low.is_none() => {
            format!("{} lineages and {} {columns}.", for_mean.max(lineages), samples_for_sign_test(alpha).max(families))
        }
        None => {
            "A larger margin, or less noise: no study of a sensible size would detect an effect of the margin's size."
                .to_owned()
        }
    }
}
