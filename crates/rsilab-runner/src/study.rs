//! A study's phases: lock, develop, freeze, assess; and the branches and reviews that may follow. Each can be run again
//! after any interruption, and does only what is left.

use std::path::Path;

use rsilab_record::{
    Access, ArmRole, Artifact, Body, Branch, Chain, ContentId, EvidenceLevel, NoteBody, Omission, Plan, Review, Signed,
};
use rsilab_scenario::Package;
use rsilab_store::{Database, Evidence, Home, check_seal, read_access, write_access};

use crate::chains::StudyContext;
use crate::error::Error;
use crate::executor::Executor;
use crate::journal::Journal;
use crate::machine::require_hidden;
use crate::replay::require_engine;
use crate::resources::Resources;
use crate::start::{StartResult, check_start, try_start};
use crate::{exposure, plan_change};

/// A study that this process alone may write to.
pub struct Study {
    database: Database,
    plan: Plan,
    plan_id: ContentId,
}

pub struct BranchRequest {
    pub lineage: u32,
    pub generation: u32,
    pub repeats: u32,
    pub attempts: u64,
}

impl Study {
    /// Locks the package into a new study, or opens the study that it is already locked into. The package is consumed:
    /// from here on, the final outcomes exist only on disk until [`Study::assess`].
    pub fn lock(
        mut package: Package,
        scenario: &Path,
        folder: &Path,
        home: &Home,
        executor: &Executor<'_>,
    ) -> Result<Self, Error> {
        let resources = executor.resources_for(&package, scenario, home)?;
        let mut access = resources.access.clone();
        if let Some(arm) = package.arm_needing_model.filter(|_| package.plan.models.is_none()) {
            return Err(Error::Refused(format!("the arm {arm} needs a language model: give --model and --model-url")));
        }
        require_hidden(folder, &resources)?;
        if let Some((locked, sandbox)) = package.plan.sandbox.as_mut().zip(resources.sandbox.as_ref()) {
            locked.python.clone_from(&sandbox.python.version);
            locked.packages.clone_from(&sandbox.python.packages);
            access.python = Some(sandbox.python.installation.path().to_owned());
        }
        if let Some(fault) = check_start(&package, &resources)?.first() {
            return Err(Error::Refused(format!("{fault}; mend it, then run the command again")));
        }
        let plan = Artifact::json(&package.plan)?;
        // Before the folder exists, so that an evaluator can be mended and the same command run again.
        if !folder.join(Database::FILE).exists() {
            let results = try_start(&package, &resources, executor)?;
            if !results.is_empty() {
                exposure::record_development(home, &package, plan.id)?;
            }
            for line in results.iter().flat_map(StartResult::lines) {
                executor.progress.tell(&line);
            }
        }
        let study = Self { database: Database::create_or_open(folder)?, plan: package.plan.clone(), plan_id: plan.id };
        match study.evidence().plan_id()? {
            Some(locked) if locked == plan.id => study.check_unchanged()?,
            Some(_) => {
                require_engine(study.evidence(), &study.evidence().plan()?.1, "resume")?;
                return Err(plan_change::refusal(study.evidence(), &package)?);
            }
            None => {
                let leaks = package.leaks();
                let exposure = exposure::record_development(home, &package, plan.id)?;
                study.add(|journal| {
                    journal.log(Body::Locked {
                        plan: plan.id,
                        leaks,
                        leak_check: Some(rsilab_tasks::leakage::leak_check_id()),
                    })?;
                    journal.note(NoteBody::Provenance(package.provenance));
                    journal.note(NoteBody::Exposure(exposure));
                    for artifact in package.artifacts.into_values().chain([plan]) {
                        journal.keep(artifact);
                    }
                    Ok(())
                })?;
            }
        }
        study.remember(access, home, executor)?;
        // Said now, while there is time to mend the ledger before the assessment.
        if let Err(fault) = home.check_ledger() {
            executor.progress.warn(&fault.to_string());
        }
        Ok(study)
    }

    /// The plan locks the interpreter's packages, so that is also kept by plan, for replaying the study's bundles.
    fn remember(&self, mut access: Access, home: &Home, executor: &Executor<'_>) -> Result<(), Error> {
        if self.plan.sandbox.is_none() && self.plan.models.is_none() {
            return Ok(());
        }
        let key = home.key()?;
        let earlier = read_access(self.database.path(), self.plan_id, &key)?;
        if earlier.has_given_address && !access.has_given_address {
            access.has_given_address = true;
            for (endpoint, given) in access.endpoints.iter_mut().zip(earlier.endpoints) {
                endpoint.url = given.url;
            }
        }
        access.key_permissions = earlier.key_permissions;
        rsilab_model::permit_keys(&mut access, &executor.key_variables).map_err(Error::Refused)?;
        write_access(self.database.path(), self.plan_id, &access, &key)?;
        let Access { python, environment, .. } = access;
        Ok(home.remember_access(self.plan_id, &Access { python, environment, ..Access::default() })?)
    }

    pub fn open(folder: &Path) -> Result<Self, Error> {
        let database = Database::open_to_write(folder)?;
        let (plan_id, plan) = (&database as &dyn Evidence).plan()?;
        let study = Self { database, plan, plan_id };
        study.check_unchanged()?;
        Ok(study)
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn evidence(&self) -> &dyn Evidence {
        &self.database
    }

    /// Runs the baseline and every lineage on the development families, then freezes the study.
    pub fn develop(&self, home: &Home, executor: &Executor<'_>) -> Result<(), Error> {
        if self.frozen()?.is_some() {
            return self.seal_if_open(home);
        }
        let resources = self.resources(home, executor)?;
        self.command("run", home, || {
            let context = self.context(&resources);
            executor.write("baseline", &self.plan.baseline_chains(), &context, &self.database)?;
            self.warn_of_failing_start(executor)?;
            executor.write("developing", &self.plan.development_chains(), &context, &self.database)?;
            let heads = self.database.heads()?.into_iter().map(|(chain, head)| (chain, head.id));
            self.log(Body::Frozen { lineages: self.plan.digest_of_lineages(heads) })
        })
    }

    fn warn_of_failing_start(&self, executor: &Executor<'_>) -> Result<(), Error> {
        for body in self.evidence().bodies(Chain::Baseline { lineage: 0 })? {
            if let Body::Scored(scoring) = body? {
                if let Some((_, first)) = scoring.failures.first() {
                    let (case, message) = (&first.case, &first.failure.message);
                    executor.progress.warn(&format!("the starting program fails on {case:?}: {message}"));
                }
                break;
            }
        }
        Ok(())
    }

    /// Opens the final families, if there are any, and scores what each lineage ended with.
    pub fn assess(&self, home: &Home, executor: &Executor<'_>) -> Result<EvidenceLevel, Error> {
        let lineages = self.require_frozen()?;
        let standing =
            || self.find(|body| if let Body::Opened { standing, .. } = body { Some(standing) } else { None });
        let done = self.plan.held_out.cases.is_empty()
            || self.find(|body| matches!(body, Body::Assessed {}).then_some(()))?.is_some();
        if done {
            self.seal_if_open(home)?;
            return Ok(standing()?.unwrap_or(EvidenceLevel::Development));
        }
        // Before anything is written, so that a wrong option leaves the study sealed.
        let resources = self.resources(home, executor)?;
        self.command("assess", home, || {
            let context = self.context(&resources);
            if standing()?.is_none() {
                let scenario = self.evidence().provenance()?.scenario_id;
                let (opened, entries) = exposure::open(home, &context, scenario, lineages)?;
                self.add(|journal| {
                    for entry in entries {
                        journal.note(NoteBody::Exposure(entry));
                    }
                    journal.log(opened).map(drop)
                })?;
            }
            executor.write("assessing", &self.plan.assessment_chains(), &context, &self.database)?;
            executor.write("testing ability", &context.ability_chains()?, &context, &self.database)?;
            self.log(Body::Assessed {})
        })?;
        Ok(standing()?.unwrap_or(EvidenceLevel::Development))
    }

    /// Runs old against new improver from the moment that a generation was installed. Returns the branch's number.
    pub fn branch(&self, request: &BranchRequest, home: &Home, executor: &Executor<'_>) -> Result<u32, Error> {
        self.require_frozen()?;
        let &BranchRequest { lineage, generation, repeats, attempts } = request;
        let resources = self.resources(home, executor)?;
        let context = self.context(&resources);
        let arm = self.plan.arm_in_role(ArmRole::Recursive);
        let arm = arm
            .ok_or_else(|| Error::Refused("only a recursive arm can be branched, and the study has none".to_owned()))?;
        let Some(state) = context.at_installation(arm, lineage, generation)? else {
            let hint = "`rsilab review STUDY` lists the generations";
            return Err(Error::Refused(format!(
                "{}/{lineage} has no revised generation {generation}; {hint}",
                arm.name
            )));
        };
        let branch = Branch { lineage, generation, repeats, budget: self.plan.budget.for_attempts(attempts) };
        let earlier = context.branches()?;
        let known = earlier.iter().position(|known| *known == branch);
        let number = known.unwrap_or(earlier.len()) as u32;
        self.command("branch", home, || {
            if known.is_none() {
                self.log(Body::Branched(branch))?;
            }
            executor.write(
                "branching",
                &branch.chains(number, state.retuned_parent().is_some()),
                &context,
                &self.database,
            )
        })?;
        Ok(number)
    }

    /// Scores a lineage's last system again, with the same seeds and without one entry of its history.
    pub fn omit(&self, omission: &Omission, home: &Home, executor: &Executor<'_>) -> Result<(), Error> {
        self.require_frozen()?;
        let resources = self.resources(home, executor)?;
        let context = self.context(&resources);
        let Omission { arm, lineage, entry } = omission;
        if context.without(omission)?.1 == 0 {
            let hint = format!("`rsilab show STUDY {arm}/{lineage}` lists them");
            return Err(Error::Refused(format!("the memory of {arm}/{lineage} has no entry {entry:?}; {hint}")));
        }
        let earlier = context.omissions()?;
        let known = earlier.iter().position(|known| known == omission);
        self.command("worth", home, || {
            if known.is_none() {
                self.log(Body::Omitted(omission.clone()))?;
            }
            let chain = Chain::Without { omission: known.unwrap_or(earlier.len()) as u32 };
            executor.write("scoring", &[chain], &context, &self.database)
        })
    }

    pub fn review(&self, review: Review, home: &Home) -> Result<(), Error> {
        self.require_frozen()?;
        self.command("review", home, || self.log(Body::Reviewed(Signed::new(review, &home.key()?)?)))
    }

    /// What the study remembers, with what the command line changes.
    fn resources(&self, home: &Home, executor: &Executor<'_>) -> Result<Resources, Error> {
        require_engine(self.evidence(), &self.plan, "finish")?;
        let folder = self.database.path();
        let key = home.key()?;
        let remembered = read_access(folder, self.plan_id, &key)?;
        let mut access = executor.overridden(remembered.clone(), &self.plan)?;
        if self.plan.models.is_some() && access.endpoints.is_empty() {
            let folder = folder.display();
            return Err(Error::Refused(format!("{folder} does not say where its models are: give --model-url")));
        }
        if access.endpoints != remembered.endpoints || access.key_permissions != remembered.key_permissions {
            let moved = Access { python: remembered.python, environment: remembered.environment, ..access.clone() };
            write_access(folder, self.plan_id, &moved, &key)?;
        }
        let by_plan = home.access(self.plan_id);
        access.python = access.python.or(by_plan.python);
        access.environment = access.environment.or(by_plan.environment);

        let resources = executor.resources(&self.plan, &access)?;
        if let Some(change) = resources.environment_change(&self.plan) {
            return Err(Error::Refused(format!("{change}; name the study's own interpreter with --python")));
        }
        for line in resources.describe_models() {
            executor.progress.tell(&line);
        }
        Ok(resources)
    }

    fn context<'a>(&'a self, resources: &'a Resources) -> StudyContext<'a> {
        StudyContext::new(&self.plan, self.plan_id, &self.database, resources)
    }

    /// Notes the command in the side log, does its work, and seals the study.
    fn command(&self, name: &str, home: &Home, work: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        let key = home.key()?;
        let sealed = self.database.root()?.is_some();
        let begun =
            self.evidence().notes()?.any(|note| note.is_ok_and(|note| matches!(note.body, NoteBody::Command { .. })));
        let note = NoteBody::Command {
            name: name.to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            resumed: begun && !sealed,
        };
        self.add(|journal| {
            journal.note(note);
            Ok(())
        })?;
        work()?;
        Ok(self.database.seal(self.plan_id, &key)?)
    }

    /// For a command that has nothing left to do, and may have been stopped just before it sealed the study.
    fn seal_if_open(&self, home: &Home) -> Result<(), Error> {
        if self.database.root()?.is_none() {
            self.database.seal(self.plan_id, &home.key()?)?;
        }
        Ok(())
    }

    /// Sealing again would put this user's signature on whatever was changed.
    fn check_unchanged(&self) -> Result<(), Error> {
        let damage = check_seal(self.evidence(), &self.plan, &mut |_, _| {})?.findings.into_iter().next();
        damage.map_or(Ok(()), |damage| Err(Error::damaged(self.database.path().display(), damage.message)))
    }

    fn frozen(&self) -> Result<Option<ContentId>, Error> {
        self.find(|body| if let Body::Frozen { lineages } = body { Some(lineages) } else { None })
    }

    fn require_frozen(&self) -> Result<ContentId, Error> {
        let folder = self.database.path().display();
        self.frozen()?.ok_or_else(|| {
            Error::Refused(format!("{folder} is still developing; finish it first, with the same `rsilab run` command"))
        })
    }

    fn find<T>(&self, pick: impl Fn(Body) -> Option<T>) -> Result<Option<T>, Error> {
        Ok(self.evidence().bodies(Chain::Study)?.find_map(|body| body.map(&pick).transpose()).transpose()?)
    }

    fn log(&self, body: Body) -> Result<(), Error> {
        self.add(|journal| journal.log(body).map(drop))
    }

    fn add(&self, write: impl FnOnce(&mut Journal<'_>) -> Result<(), Error>) -> Result<(), Error> {
        let mut journal = Journal::appending(Chain::Study, &self.database)?;
        write(&mut journal)?;
        journal.commit()
    }
}
