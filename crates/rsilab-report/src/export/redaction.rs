//! Takes from a plan, an event or a note everything that could give a recorded outcome away.
//!
//! That is every score; every text that a program, an improver or a person wrote, since it may quote one; the numbers
//! that an improver is free to choose; and every id, since a hash confirms a guess at what was hashed.

use rsilab_record::{
    Admission, ArmRole, Attempt, Body, CodeSpec, ContentId, Cost, Decision, DeniedAccess, Difference, FORMAT_VERSION,
    Failure, Lines, NoteBody, Plan, ProbeOutcome, Provenance, RuntimeSpec, SecretKey, Signed, Start, System,
};

/// Stands in for a text.
const WITHHELD: &str = "(withheld)";

/// Replaces an id by one that only the key's owner can connect with it. Equal ids stay equal, which is all that the
/// audit needs of them.
#[derive(Clone, Copy)]
pub struct Mask(ContentId);

impl Mask {
    /// An Ed25519 signature is the same each time and cannot be made without the key, so one that is never published
    /// serves as a secret, and the same export gives the same bytes.
    pub fn new(key: &SecretKey, plan: ContentId) -> Self {
        Self(ContentId::of(&key.sign(format!("rsilab-withheld-ids {plan}").as_bytes())))
    }

    fn id(self, id: &mut ContentId) {
        *id = self.0.then(*id);
    }

    fn ids<'a>(self, ids: impl IntoIterator<Item = &'a mut ContentId>) {
        ids.into_iter().for_each(|id| self.id(id));
    }

    fn system(self, system: &mut System) {
        self.ids([&mut system.program, &mut system.improver, &mut system.history]);
    }

    /// An improver names its files as it likes.
    fn paths(self, lines: &mut Lines) {
        let masked = |path: String| self.0.then(ContentId::of(path.as_bytes())).short();
        *lines = std::mem::take(lines).into_iter().map(|(path, numbers)| (masked(path), numbers)).collect();
    }

    /// The failure score is left for the caller, since the type has no way to say that it is missing.
    pub fn plan(self, mut plan: Plan) -> Plan {
        plan.version = FORMAT_VERSION;
        self.ids([&mut plan.development.dataset, &mut plan.held_out.dataset]);
        self.start(&mut plan.start);
        for arm in &mut plan.arms {
            self.start(&mut arm.start);
            if let Some(tuning) = &mut arm.tuning {
                self.code(&mut tuning.optimizer);
            }
            arm.settings.clear();
            arm.variables.values_mut().for_each(text);
            if arm.role == ArmRole::Other {
                text(&mut arm.description);
            }
        }
        text(&mut plan.task.description);
        texts(&mut plan.prior_exposure);
        plan.task.settings.clear();
        plan.analysis.margin = None;
        for model in plan.models.iter_mut().flat_map(|models| &mut models.choices) {
            model.parameters.clear();
        }
        plan
    }

    fn difference(self, difference: &mut Difference) {
        self.id(&mut difference.control);
        self.paths(&mut difference.changed);
        self.paths(&mut difference.deleted);
        texts(&mut difference.unloaded);
    }

    fn start(self, start: &mut Start) {
        self.code(&mut start.program);
        self.code(&mut start.improver);
        self.id(&mut start.history);
    }

    fn code(self, spec: &mut CodeSpec) {
        self.id(&mut spec.code);
        if let RuntimeSpec::Command(launch) = &mut spec.runtime {
            texts(launch.build.iter_mut().chain([&mut launch.run]));
        }
    }
}

pub struct Redaction<'a> {
    pub mask: Mask,
    pub plan: &'a Plan,
    /// The ids that a reader works out, each with what it is once redacted: the plan's and the frozen lineages'.
    pub recomputed: Vec<(ContentId, ContentId)>,
    /// Signs the reviews, whose own signatures cover what is withheld.
    pub key: &'a SecretKey,
}

impl Redaction<'_> {
    fn recompute(&self, id: &mut ContentId) {
        match self.recomputed.iter().find(|(old, _)| old == id) {
            Some((_, new)) => *id = *new,
            None => self.mask.id(id),
        }
    }

    pub fn body(&self, body: &mut Body) -> serde_json::Result<()> {
        let mask = self.mask;
        match body {
            Body::Locked { plan, leaks, leak_check } => {
                *leak_check = None;
                self.recompute(plan);
                texts(leaks.iter_mut().map(|leak| &mut leak.cause));
            }
            Body::Frozen { lineages } => self.recompute(lineages),
            Body::Opened { reasons, .. } | Body::Assessed { reasons } => {
                reasons.truncate(1);
                reasons.fill("The reasons are withheld.".to_owned());
            }
            Body::Branched(_) => {}
            Body::Omitted(omission) => text(&mut omission.entry),
            Body::Reviewed(signed) => {
                let mut review = signed.body.clone();
                mask.ids([&mut review.old, &mut review.new]);
                text(&mut review.reason);
                *signed = Signed::new(review, self.key)?;
            }
            Body::Started(started) => {
                self.recompute(&mut started.plan);
                mask.system(&mut started.system);
                mask.id(&mut started.improver_hash);
            }
            Body::Called(called) => {
                mask.ids([&mut called.key.0, &mut called.record]);
                // A run's id derives from the request that set it off.
                called.run = None;
            }
            Body::Evaluated(receipt) => {
                mask.ids([&mut receipt.program, &mut receipt.history, &mut receipt.queries]);
                receipt.seed = 0;
                receipt.scores.clear();
                failures(receipt.failures.iter_mut().map(|failed| &mut failed.failure));
            }
            Body::Tried(trial) => {
                mask.ids([&mut trial.improver, &mut trial.program]);
                trial.seed = 0;
                trial.budget = Cost::default();
                failures(&mut trial.failure);
            }
            Body::TimedOut(time_out) => mask.id(&mut time_out.run.0),
            Body::Refused(refusal) => match &mut refusal.wanted {
                DeniedAccess::Case(case) if self.plan.held_out.cases.contains_key(case) => {}
                DeniedAccess::Case(name) | DeniedAccess::Edit(name) => text(name),
            },
            Body::Attempted(attempt) => self.attempt(attempt),
            Body::Revised(revision) => {
                mask.ids([&mut revision.improver, &mut revision.improver_hash, &mut revision.replaced]);
                revision.difference.iter_mut().for_each(|difference| mask.difference(difference));
            }
            Body::Compared(difference) => mask.difference(difference),
            Body::Probed(probe) => {
                mask.paths(&mut probe.changed_ran);
                mask.paths(&mut probe.deleted_ran);
                match &mut probe.outcome {
                    ProbeOutcome::Differs { at, .. } => text(at),
                    ProbeOutcome::Unfinished(failure) => failures([failure]),
                    ProbeOutcome::Equal {} | ProbeOutcome::Nondeterministic {} => {}
                }
            }
            Body::RolledBack(rollback) => mask.id(&mut rollback.improver),
            Body::Scored(scoring) => {
                mask.ids([&mut scoring.program, &mut scoring.history, &mut scoring.queries]);
                scoring.scores.clear();
                failures(scoring.failures.iter_mut().map(|(_, failed)| &mut failed.failure));
            }
            Body::Ended(ending) => mask.system(&mut ending.system),
        }
        Ok(())
    }

    fn attempt(&self, attempt: &mut Attempt) {
        let mask = self.mask;
        mask.id(&mut attempt.acting);
        mask.system(&mut attempt.system);
        attempt.log.truncate(1);
        texts(&mut attempt.log);
        if let Some(candidate) = &mut attempt.candidate {
            mask.ids([&mut candidate.program, &mut candidate.improver].into_iter().flatten());
            mask.ids(candidate.history.iter_mut().flat_map(|delta| [&mut delta.added, &mut delta.result]));
            texts([&mut candidate.parent, &mut candidate.hypothesis, &mut candidate.failure].into_iter().flatten());
        }
        match &mut attempt.decision {
            Decision::Invalid { reason } => text(reason),
            Decision::Failed(failure) => failures([failure]),
            Decision::Installed { .. } | Decision::Unchanged {} => {}
        }
    }

    pub fn note(&self, note: &mut NoteBody) {
        match note {
            // The credit and the rights stay, since a licence may ask for them wherever the work goes.
            NoteBody::Provenance(Provenance { scenario, data_file, origin, limitations, preregistration, .. }) => {
                texts(preregistration);
                texts([scenario, origin]);
                texts(limitations);
                *data_file = None;
            }
            NoteBody::Exposure(entry) | NoteBody::EarlierPlan(entry) | NoteBody::Admission(Admission { entry, .. }) => {
                let ids = [&mut entry.study, &mut entry.lineages, &mut entry.results];
                ids.into_iter().flatten().for_each(|id| self.recompute(id));
                texts(&mut entry.note);
            }
            // A server's refusal may quote the prompt.
            NoteBody::Requests { outcomes, .. } => texts(outcomes),
            NoteBody::Branches { .. } | NoteBody::Command { .. } | NoteBody::Cpu { .. } => {}
        }
    }
}

fn text(text: &mut String) {
    WITHHELD.clone_into(text);
}

fn texts<'a>(texts: impl IntoIterator<Item = &'a mut String>) {
    texts.into_iter().for_each(text);
}

fn failures<'a>(failures: impl IntoIterator<Item = &'a mut Failure>) {
    texts(failures.into_iter().map(|failure| &mut failure.message));
}
