//! The verdict on one claim, with its reasons and evidence.

use rsilab_record::EventId;
use rsilab_stats::MIN_LINEAGES;
use serde::Serialize;

use crate::contrasts::Contrast;
use crate::status::Status;

const MAX_EVIDENCE: usize = 24;

#[derive(Debug, Serialize)]
pub struct Claim {
    pub status: Status,
    /// The one that decided the status comes first.
    pub reasons: Vec<String>,
    /// What the verdict speaks for.
    pub scope: String,
    pub would_settle: Option<String>,
    pub evidence: Vec<EventId>,
    pub contrasts: Vec<Contrast>,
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
        }
    }

    /// Takes its status from one contrast. `columns` says what the columns of its table are, such as "workspaces".
    pub(super) fn from_contrast(contrast: &Contrast, columns: &str) -> Self {
        let mut claim = Self::new(contrast.status, contrast.to_string());
        let (lineages, families) = contrast.shape();
        if lineages < MIN_LINEAGES {
            claim.reasons.push(format!(
                "With fewer than {MIN_LINEAGES} lineages, false positives can exceed their stated rate."
            ));
        }
        if families == 1 {
            claim.reasons.push("With one family, the result speaks for that one problem only.".to_owned());
        }
        if contrast.rests_on_failures {
            claim.settled_by("A failure score that is no better than the worst outcome.")
        } else if contrast.status == Status::Inconclusive {
            claim.settled_by(how_to_settle(contrast, columns))
        } else {
            claim
        }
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
}

fn how_to_settle(contrast: &Contrast, columns: &str) -> String {
    let (lineages, families) = contrast.shape();
    match contrast.size_to_settle {
        Some(size) if size.lineages > lineages || size.families > families => format!(
            "About {} lineages and {} {columns} would detect an effect of the margin's size.",
            size.lineages, size.families
        ),
        Some(_) => format!(
            "The effect lies near the edge of what this size can tell: repeat with more lineages and new {columns}."
        ),
        None if contrast.margin.is_none() => {
            "Declare a margin, so that a null can be told from too small a study.".to_owned()
        }
        None => format!("At least {MIN_LINEAGES} lineages whose results differ, on several {columns}."),
    }
}
