//! The study's own chain: its lock, freeze and assessment, and what was added afterwards.

use rsilab_record::{Body, Branch, Chain, ContentId, EventId, EvidenceLevel, Leak, Omission, Review, Signed};

use crate::finding_log::FindingLog;

#[derive(Default)]
pub struct Phases {
    pub locked: Option<EventId>,
    pub leaks: Vec<Leak>,
    pub frozen: Option<Frozen>,
    pub opened: Option<Opened>,
    pub assessed: Option<EventId>,
    /// Why the finished assessment confirms nothing, whatever its standing was when it was opened.
    pub doubts_at_end: Vec<String>,
    pub branches: Vec<(EventId, Branch)>,
    pub omissions: Vec<Omission>,
    pub reviews: Vec<(EventId, Signed<Review>)>,
    /// Those signed after the final families were opened.
    pub late_reviews: Vec<(EventId, Signed<Review>)>,
}

#[derive(Clone, Copy)]
pub struct Frozen {
    pub event: EventId,
    /// The digest of the lineages' last events.
    pub lineages: ContentId,
}

pub struct Opened {
    pub event: EventId,
    pub standing: EvidenceLevel,
    pub reasons: Vec<String>,
    pub unexposed: Vec<String>,
}

impl Phases {
    pub fn observe(&mut self, id: EventId, body: Body, plan_id: ContentId, findings: &mut FindingLog) {
        let is_frozen = self.frozen.is_some();
        match body {
            Body::Locked { plan, leaks, .. } if self.locked.is_none() && plan == plan_id => {
                self.locked = Some(id);
                self.leaks = leaks;
            }
            Body::Frozen { lineages } if self.locked.is_some() && !is_frozen => {
                self.frozen = Some(Frozen { event: id, lineages })
            }
            Body::Opened { standing, reasons, unexposed } if is_frozen && self.opened.is_none() => {
                self.opened = Some(Opened { event: id, standing, reasons, unexposed });
            }
            Body::Assessed { reasons } if self.opened.is_some() && self.assessed.is_none() => {
                self.assessed = Some(id);
                self.doubts_at_end = reasons;
            }
            Body::Branched(branch) if is_frozen => self.branches.push((id, branch)),
            Body::Omitted(omission) if is_frozen => self.omissions.push(omission),
            Body::Reviewed(review) if review.is_valid() && self.opened.is_some() => {
                self.late_reviews.push((id, review))
            }
            Body::Reviewed(review) if review.is_valid() => self.reviews.push((id, review)),
            Body::Reviewed(_) => findings.mismatch("A review's signature does not match it", Chain::Study, id),
            _ => findings.mismatch("The study's phases are out of order, or name another plan", Chain::Study, id),
        }
    }
}
