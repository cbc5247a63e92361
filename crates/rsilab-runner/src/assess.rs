//! Opens the final families, and scores on them what each lineage ended with.

use rsilab_record::{Body, ContentId};
use rsilab_store::Home;

use crate::error::Error;
use crate::executor::Executor;
use crate::exposure::{self, Families, Intent, Opening, Subject};
use crate::study::{FollowUps, Study};

impl Study {
    /// On a study that is assessed already, it only notes what has been admitted since.
    pub fn assess(
        &self,
        intent: Intent,
        home: &Home,
        executor: &Executor<'_>,
        follow_ups: FollowUps,
    ) -> Result<(), Error> {
        self.require_frozen()?;
        let done = self.plan.held_out.cases.is_empty()
            || self.find(|body| matches!(body, Body::Assessed { .. }).then_some(()))?.is_some();
        if done {
            self.note_admissions(home)?;
            return self.seal_if_open(home);
        }
        // Before anything is written, so that a wrong option or a refusal leaves the study sealed.
        let resources = self.resources(home, executor)?;
        let families = self.families()?;
        let opening = Opening::decide(&Subject::of(self.evidence())?, &families, intent, home)?;
        self.command("assess", home, || {
            // Read again, since it now holds this command's id.
            let subject = Subject::of(self.evidence())?;
            let (opened, notes) = opening.record(&subject, &families, home)?;
            if !subject.is_opened {
                self.add(|journal| {
                    notes.into_iter().for_each(|note| journal.note(note));
                    journal.log(opened).map(drop)
                })?;
            }
            let context = self.context(&resources);
            executor.write("assessing", &self.plan.assessment_chains(), &context, &self.database)?;
            executor.write("testing ability", &self.plan.ability_chains(), &context, &self.database)?;
            let mut chains = follow_ups(self.evidence())?;
            chains.retain(|chain| chain.is_final());
            executor.write("explaining the gain", &chains, &context, &self.database)?;
            self.log(exposure::close(&subject, &families, self.digest_of_results()?, home)?)?;
            self.note_admissions(home)
        })
    }

    /// Why a plain assessment of this frozen study would be refused now, with the cures.
    pub fn refusal_to_assess(&self, home: &Home) -> Result<Option<String>, Error> {
        exposure::refusal_to_open(&Subject::of(self.evidence())?, &self.families()?, home)
    }

    fn families(&self) -> Result<Families, Error> {
        let load = |id| self.evidence().load(id);
        Ok(Families::of(&load(self.plan.development.dataset)?, &load(self.plan.held_out.dataset)?))
    }

    /// Commits to the last event of every chain that met the final families.
    fn digest_of_results(&self) -> Result<ContentId, Error> {
        let heads = self.database.heads()?.into_iter().filter(|(chain, _)| chain.is_final());
        Ok(heads.fold(ContentId::of(b""), |digest, (_, head)| digest.then(head.id.0)))
    }

    fn note_admissions(&self, home: &Home) -> Result<(), Error> {
        if self.plan.held_out.cases.is_empty() {
            return Ok(());
        }
        let notes = exposure::additions(self.evidence(), home)?.notes;
        if notes.is_empty() {
            return Ok(());
        }
        self.add(|journal| {
            notes.into_iter().for_each(|note| journal.note(note.body));
            Ok(())
        })
    }
}
