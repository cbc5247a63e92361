//! What was observed of one generation of the improver while its lineage ran.

use rsilab_record::{Change, ContentId, EventId, Probe, ProbeOutcome, Revision};

pub struct GenerationLog {
    pub hash: ContentId,
    pub parent: u32,
    /// `None` for the starting improver.
    pub revision: Option<Box<(EventId, Revision)>>,
    /// Whether its lineage had had any feedback when it was installed.
    pub follows_feedback: bool,
    /// Whether the attempt that installed it changed the program or the history too.
    pub came_with_other_changes: bool,
    pub rolled_back: bool,
    pub attempts: u64,
    /// Attempts that changed the program or the improver.
    pub installs: u64,
    /// The ancestor whose changed logic it still has, if it changed none itself.
    pub logic_origin: Option<u32>,
    /// Its own, or that of a descendant with the same logic.
    pub last_install: Option<AttemptEvent>,
    /// Probes that found it equal to its predecessor, or different.
    pub conclusive_probes: u32,
    pub changed_code_ran: bool,
    is_nondeterministic: bool,
    pub first_difference: Option<AttemptEvent>,
}

#[derive(Clone, Copy)]
pub struct AttemptEvent {
    pub attempt: u64,
    pub event: EventId,
}

impl GenerationLog {
    pub fn new(hash: ContentId, parent: u32, revision: Option<(EventId, Revision)>) -> Self {
        Self {
            hash,
            parent,
            revision: revision.map(Box::new),
            follows_feedback: false,
            came_with_other_changes: false,
            rolled_back: false,
            attempts: 0,
            installs: 0,
            logic_origin: None,
            last_install: None,
            conclusive_probes: 0,
            changed_code_ran: false,
            is_nondeterministic: false,
            first_difference: None,
        }
    }

    pub fn add_attempt(&mut self, event: EventId, attempt: u64, changed_code: bool) {
        self.attempts += 1;
        if changed_code {
            self.installs += 1;
            self.last_install = Some(AttemptEvent { attempt, event });
        }
    }

    pub fn add_probe(&mut self, event: EventId, probe: &Probe) {
        self.changed_code_ran |= !probe.changed_ran.is_empty() || !probe.deleted_ran.is_empty();
        match probe.outcome {
            // Code that has once differed from itself may agree with itself by luck, so its later probes do not count.
            _ if self.is_nondeterministic => {}
            ProbeOutcome::Nondeterministic {} => {
                self.is_nondeterministic = true;
                self.conclusive_probes = 0;
            }
            ProbeOutcome::Unfinished(_) => {}
            ProbeOutcome::Equal {} => self.conclusive_probes += 1,
            ProbeOutcome::Differs { in_prompt, .. } => {
                self.conclusive_probes += 1;
                // Changed text is only a constant, unless it reaches a model.
                if in_prompt || self.change() != Some(Change::Text) {
                    self.first_difference.get_or_insert(AttemptEvent { attempt: probe.attempt, event });
                }
            }
        }
    }

    /// Code that reads the same and acts differently was not understood.
    pub fn change(&self) -> Option<Change> {
        let (_, revision) = self.revision.as_deref()?;
        Some(match revision.difference.as_ref()?.change {
            Change::Cosmetic if self.first_difference.is_some() => Change::Unknown,
            change => change,
        })
    }
}
