//! Follows one lineage, doing the runner's bookkeeping again: who acted, what was installed and what it cost.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rsilab_record::{
    ArmRole, ArmSpec, Attempt, Body, Chain, ContentId, Cost, Decision, DeniedAccess, Ending, EventId, FailureKind,
    FindingCode, Part, Partition, Plan, Receipt, Revision, Side, Started, System,
};

use crate::Record;
use crate::findings::Faults;
use crate::ladder::Tenure;
use crate::record::Scores;

const MAX_KINDS: usize = 12;

/// What the plan and the earlier chains say that a lineage must start from.
pub struct Expected {
    chain: Chain,
    plan: ContentId,
    /// `None` in the ability test and in branches, where the improver is frozen.
    arm: Option<ArmSpec>,
    budget: Option<Cost>,
    program: Option<ContentId>,
    improver: Option<ContentId>,
    scores_withheld: bool,
}

pub struct Lineage {
    expected: Expected,
    pub first: EventId,
    pub last: EventId,
    pub system: Option<System>,
    budget: Cost,
    pub spent: Cost,
    pub ended: Option<Ending>,
    pub scorings: Vec<Scores>,
    /// By generation.
    pub tenures: Vec<Tenure>,
    generation: u32,
    /// Attempts that crashed or were invalid.
    pub wasted: u64,
    pub installed: u64,
    /// What the improver said went wrong, by the words before the colon.
    pub reported: BTreeMap<String, u64>,
    /// Whether it ever tested another program than the installed one.
    pub searched: bool,
    /// Where the improver was relabelled, and where its installation was denied.
    pub renamed: Option<EventId>,
    pub denied: Option<EventId>,
    open: Open,
}

/// The attempt in progress.
#[derive(Default)]
struct Open {
    calls: u64,
    cost: Cost,
    /// Programs that came out of trials of other improvers.
    borrowed: Vec<ContentId>,
    /// The improver that the last attempt replaced, until its `Revised` event.
    replaced: Option<ContentId>,
}

impl Expected {
    pub fn of(chain: Chain, record: &Record<'_>) -> Self {
        let plan = record.plan;
        let recursive =
            |lineage| record.lineages.get(&Chain::Develop { arm: record.name_in_role(ArmRole::Recursive)?, lineage });
        let start = Self {
            chain,
            plan: record.plan_id,
            arm: None,
            budget: Some(plan.budget),
            program: Some(plan.start.program.code),
            improver: Some(plan.start.improver.code),
            scores_withheld: record.scores_withheld,
        };
        match chain {
            Chain::Develop { arm, .. } => {
                let arm = plan.arm(arm);
                // A format 1 plan does not name its controls' code, and a redacted record has other ids for it.
                let named = arm.filter(|arm| !(record.scores_withheld && arm.role.has_standard_code()));
                let program = named.map(|arm| arm.start.program.code);
                let improver = named.map(|arm| arm.start.improver.code);
                Self { arm: arm.cloned(), program, improver, ..start }
            }
            Chain::Ability { lineage, side, .. } => {
                let latest = recursive(lineage).and_then(|lineage| lineage.system).map(|system| system.improver);
                let improver = if side == Side::New { latest } else { start.improver };
                Self { budget: plan.ability.as_ref().map(|ability| ability.budget), improver, ..start }
            }
            Chain::Branch { branch, side, .. } => {
                let branch = record.phases.branches.get(branch as usize).map(|(_, branch)| branch);
                let tenure =
                    branch.and_then(|branch| recursive(branch.lineage)?.tenures.get(branch.generation as usize));
                let revision = tenure.and_then(|tenure| tenure.revision.as_ref());
                let improver =
                    revision.map(|(_, revision)| if side == Side::New { revision.improver } else { revision.replaced });
                Self { budget: branch.map(|branch| branch.budget), program: None, improver, ..start }
            }
            _ => start,
        }
    }

    fn installs(&self, part: Part) -> bool {
        self.arm.as_ref().map_or(part != Part::Improver, |arm| arm.installs.contains(&part))
    }

    fn permits(&self, case: &String, plan: &Plan) -> bool {
        match self.workspace(plan) {
            Some(workspace) => workspace.query.contains(case),
            None => plan.development.cases.contains_key(case) && !plan.development.is_reserved(case),
        }
    }

    fn workspace<'p>(&self, plan: &'p Plan) -> Option<&'p rsilab_record::AbilitySplit> {
        let Chain::Ability { workspace, .. } = self.chain else { return None };
        plan.ability.as_ref()?.workspaces.get(workspace as usize)
    }

    fn scored_on<'p>(&self, plan: &'p Plan) -> Cow<'p, Partition> {
        self.workspace(plan).map_or(Cow::Borrowed(&plan.development), |workspace| {
            let audited = workspace.audit.iter().filter_map(|case| plan.held_out.cases.get_key_value(case));
            let cases = audited.map(|(case, family)| (case.clone(), family.clone())).collect();
            Cow::Owned(Partition { dataset: plan.held_out.dataset, cases, reserved: Vec::new() })
        })
    }
}

impl Lineage {
    pub fn new(first: EventId, expected: Expected) -> Self {
        Self {
            expected,
            first,
            last: first,
            system: None,
            budget: Cost::default(),
            spent: Cost::default(),
            ended: None,
            scorings: Vec::new(),
            tenures: Vec::new(),
            generation: 0,
            wasted: 0,
            installed: 0,
            reported: BTreeMap::new(),
            searched: false,
            renamed: None,
            denied: None,
            open: Open::default(),
        }
    }

    pub fn observe(&mut self, id: EventId, body: Body, plan: &Plan, faults: &mut Faults) {
        self.last = id;
        if let Err(cause) = self.follow(id, body, plan, faults) {
            faults.mismatch(cause, self.expected.chain, id);
        }
    }

    fn follow(&mut self, id: EventId, body: Body, plan: &Plan, faults: &mut Faults) -> Result<(), &'static str> {
        let chain = self.expected.chain;
        let Some(system) = self.system else {
            return if let Body::Started(started) = body {
                self.start(&started)
            } else {
                Err("A lineage does not open with its start")
            };
        };
        ensure(self.ended.is_none(), "A lineage goes on after its end")?;
        if !matches!(body, Body::Probed(_) | Body::Revised(_)) && self.open.replaced.take().is_some() {
            faults.mismatch("The improver changed, and no revision is recorded", chain, id);
        }
        let during = matches!(
            body,
            Body::Called(_) | Body::Evaluated(_) | Body::Tried(_) | Body::Refused(_) | Body::Attempted(_)
        );
        if body.attempt().is_some_and(|attempt| attempt != self.spent.attempts.saturating_add(during.into())) {
            faults.mismatch("An attempt is missing, repeated or out of order", chain, id);
        }
        match body {
            Body::Called(called) => {
                if let Some(usage) = called.attempt.and(called.usage) {
                    // Only the call that crosses the cap may pass it.
                    if (self.spent + self.open.cost).tokens >= self.budget.tokens {
                        faults.unmetered("A model was called after the tokens were spent", chain, id);
                    }
                    self.open.cost += usage.cost();
                }
                Ok(())
            }
            Body::Evaluated(receipt) => {
                self.searched |= receipt.program != system.program;
                self.receipt(id, &receipt, plan, faults)
            }
            Body::Tried(trial) => {
                (self.open.calls, self.open.cost) = (self.open.calls + 1, self.open.cost + trial.cost);
                let arm = self.expected.arm.as_ref();
                let is_frozen = arm.is_some_and(|arm| !arm.installs.contains(&Part::Improver));
                let may_propose = arm.is_some_and(|arm| arm.editable.contains(&Part::Improver));
                if is_frozen && trial.improver != system.improver && trial.from_history {
                    let message = "An improver that may not change ran improver code from its history";
                    faults.raise(FindingCode::UndeclaredCode, message, chain, id);
                } else if is_frozen && trial.improver != system.improver && !may_propose {
                    self.open.borrowed.push(trial.program);
                }
                Ok(())
            }
            Body::Refused(refusal) => {
                let message = match &refusal.wanted {
                    DeniedAccess::Case(case) if plan.held_out.cases.contains_key(case) => {
                        "An improver asked for a protected case, and was refused"
                    }
                    DeniedAccess::Case(_) => {
                        "An improver asked for a case outside the development families, and was refused"
                    }
                    DeniedAccess::Edit(_) => "An improver tried to edit something immutable, and was refused",
                };
                faults.raise(FindingCode::AssessmentInterference, message, chain, id);
                Ok(())
            }
            Body::Attempted(attempt) => self.attempt(id, &attempt, system, faults),
            Body::Revised(revision) => self.revise(id, revision, system),
            Body::Probed(probe) => {
                ensure(probe.generation == self.generation, "A probe is of a generation that did not act")?;
                self.tenure()?.probe(id, &probe);
                Ok(())
            }
            Body::RolledBack(rollback) => {
                let tenure = self.tenure()?;
                let parent = tenure.revision.as_ref().map(|(_, revision)| (tenure.parent, revision.replaced));
                tenure.rolled_back = true;
                self.system = Some(System { improver: rollback.improver, ..system });
                self.generation = rollback.generation;
                ensure(parent == Some((rollback.generation, rollback.improver)), "A rollback does not go to the parent")
            }
            Body::Scored(scoring) => {
                let partition = self.expected.scored_on(plan);
                let are_withheld = self.expected.scores_withheld;
                self.scorings.extend(Scores::read(id, chain, &scoring, &partition, plan, are_withheld, faults));
                let installed = (system.program, system.history, self.spent.attempts);
                ensure(
                    (scoring.program, scoring.history, scoring.after_attempt) == installed,
                    "A scoring is not of the installed program",
                )
            }
            Body::Ended(ending) => {
                self.ended = Some(ending);
                let is_scored = self.scorings.last().is_some_and(|scores| scores.after_attempt == self.spent.attempts);
                ensure(
                    (ending.system, ending.spent) == (system, self.spent) && is_scored,
                    "A lineage's end does not match its attempts",
                )?;
                ensure(self.open.calls == 0, "Calls belong to no attempt")?;
                ensure(self.spent.exhausts(&self.budget) == Some(ending.exhausted), "A lineage ends with budget left")
            }
            _ => Err("A lineage holds an event that belongs elsewhere"),
        }
    }

    fn start(&mut self, started: &Started) -> Result<(), &'static str> {
        (self.system, self.budget) = (Some(started.system), started.budget);
        self.tenures.push(Tenure::new(started.improver_hash, 0, None));
        let Expected { plan, budget, program, improver, .. } = self.expected;
        let agrees = |expected: Option<ContentId>, found| expected.is_none_or(|expected| expected == found);
        let same_code = agrees(program, started.system.program) && agrees(improver, started.system.improver);
        ensure(
            same_code && started.plan == plan && Some(started.budget) == budget,
            "A lineage does not start as the plan says",
        )
    }

    fn receipt(
        &mut self,
        id: EventId,
        receipt: &Receipt,
        plan: &Plan,
        faults: &mut Faults,
    ) -> Result<(), &'static str> {
        (self.open.calls, self.open.cost) = (self.open.calls + 1, self.open.cost + receipt.cost);
        if !receipt.cases.iter().all(|case| self.expected.permits(case, plan)) {
            faults.breach("An improver was given scores of protected cases", self.expected.chain, id);
        }
        // Each score costs a query at least, except that of a last case which ran over the budget and was withheld.
        if receipt.cost.queries.saturating_add(receipt.failures.len() as u64 + 1) < receipt.cases.len() as u64 {
            faults.unmetered("Scores were handed out without their queries being charged", self.expected.chain, id);
        }
        if self.expected.scores_withheld {
            return ensure(receipt.scores.is_empty(), "A receipt holds scores that the root calls withheld");
        }
        let penalised = receipt.scores.iter().filter(|score| **score == plan.task.failure_score).count();
        ensure(
            receipt.scores.len() == receipt.cases.len() && penalised >= receipt.failures.len(),
            "A receipt's scores do not match its cases and failures",
        )
    }

    fn attempt(
        &mut self,
        id: EventId,
        attempt: &Attempt,
        before: System,
        faults: &mut Faults,
    ) -> Result<(), &'static str> {
        let chain = self.expected.chain;
        let open = std::mem::take(&mut self.open);
        (self.system, self.spent) = (Some(attempt.system), self.spent + attempt.cost);
        self.open.replaced = Some(before.improver).filter(|old| *old != attempt.system.improver);

        let observed = open.cost + Cost { steps: attempt.own_steps, attempts: 1, ..Cost::default() };
        if observed.exceeds(&attempt.cost).is_some()
            || (Cost { tokens: 0, ..self.spent }).exceeds(&self.budget).is_some()
        {
            faults.unmetered("An attempt used more than it was charged, or than its budget allows", chain, id);
        } else if (observed, open.calls) != (attempt.cost, attempt.calls) {
            faults.mismatch("An attempt's calls and cost do not match its receipts", chain, id);
        }
        let tuning = self.expected.arm.as_ref().and_then(|arm| arm.tuning.as_ref());
        let tuning = tuning.filter(|tuning| attempt.attempt.is_multiple_of(tuning.every));
        let is_tuning = tuning.is_some();
        let due = tuning.map_or((before.improver, Some(self.generation)), |tuning| (tuning.optimizer.code, None));
        if (attempt.acting, attempt.generation) != due {
            faults.raise(FindingCode::UnusedRevision, "Another improver than the installed one was called", chain, id);
            return Err("The acting improver is not the installed one");
        }

        let (parts, denied) = match &attempt.decision {
            Decision::Installed { parts, denied } => (&parts[..], &denied[..]),
            Decision::Failed(failure) if failure.kind == FailureKind::OverBudget => (&[][..], &[][..]),
            other => {
                self.wasted += u64::from(*other != Decision::Unchanged {});
                (&[][..], &[][..])
            }
        };
        self.denied = self.denied.or((!denied.is_empty()).then_some(id));
        let changes_code = parts.iter().any(|part| *part != Part::History);
        self.installed += u64::from(changes_code);
        if !is_tuning {
            self.tenure()?.act(id, attempt.attempt, changes_code);
        }
        if parts.contains(&Part::Program) && open.borrowed.contains(&attempt.system.program) {
            let message = "An improver that may not change installed a program that another improver made";
            faults.raise(FindingCode::UndeclaredCode, message, chain, id);
        }
        let candidate = attempt.candidate.clone().unwrap_or_default();
        if let Some(failure) = &candidate.failure {
            let kind: String = failure.chars().take_while(|letter| *letter != ':').take(40).collect();
            let is_listed = self.reported.len() < MAX_KINDS || self.reported.contains_key(&kind);
            *self.reported.entry(if is_listed { kind } else { "other".to_owned() }).or_default() += 1;
        }
        let after = |part, selected: Option<ContentId>, kept| if parts.contains(&part) { selected } else { Some(kept) };
        let System { program, improver, history } = attempt.system;
        let follows = after(Part::Program, candidate.program, before.program) == Some(program)
            && after(Part::Improver, candidate.improver, before.improver) == Some(improver)
            && after(Part::History, candidate.history.map(|delta| delta.result), before.history) == Some(history);
        ensure(follows, "The system after an attempt is not what the attempt installed")?;
        ensure(
            parts.iter().all(|part| self.expected.installs(*part)),
            "An attempt installed a part that its arm may not",
        )
    }

    fn revise(&mut self, id: EventId, revision: Revision, system: System) -> Result<(), &'static str> {
        let follows = self.open.replaced.take() == Some(revision.replaced) && revision.improver == system.improver;
        let parent = std::mem::replace(&mut self.generation, revision.generation);
        let numbered = if revision.difference.is_some() {
            let is_next = revision.generation as usize == self.tenures.len();
            let is_distinct =
                self.tenures.get(parent as usize).is_some_and(|tenure| tenure.hash != revision.improver_hash);
            self.tenures.push(Tenure::new(revision.improver_hash, parent, Some((id, revision))));
            is_next && is_distinct
        } else {
            self.renamed = self.renamed.or((parent == revision.generation).then_some(id));
            self.tenure()?.hash == revision.improver_hash
        };
        ensure(follows && numbered, "A revision does not match what was installed")
    }

    fn tenure(&mut self) -> Result<&mut Tenure, &'static str> {
        self.tenures.get_mut(self.generation as usize).ok_or("An event names a generation that does not exist")
    }
}

fn ensure(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}
