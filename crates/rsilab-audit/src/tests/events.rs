//! The events that an honest runner would write for a described study, and their audit.

use std::collections::BTreeMap;

use rsilab_record::*;

use super::study::{Action, BUDGET, Behaviour, DEVELOPMENT, Events, Phase, Setup, Study, id, names};
use crate::{Audit, Record, SealCheck};

const START_SCORE: f64 = 50.0;

pub fn audit(setup: Setup) -> Audit {
    let study = Study::new(setup);
    let plan = &study.plan;
    let mut writer = Writer { study: &study, events: Vec::new() };
    writer.phases();
    let mut events = Events(writer.events);
    (study.forgery)(&mut events);

    // The audit trusts the seal for ids and links, so a position serves as an id.
    let ids = (0..).map(|position: u64| EventId(id(&position.to_string())));
    let events: Vec<(EventId, (Chain, Body))> = ids.zip(events.0).collect();
    let heads: BTreeMap<Chain, EventId> = events.iter().map(|(id, (chain, _))| (*chain, *id)).collect();
    let digest = plan.digest_of_lineages(heads.into_iter());

    let mut record = Record::new(plan, id("plan"), study.scores_withheld);
    for (event_id, (chain, mut body)) in events {
        if body == (Body::Frozen { lineages: id("to be computed") }) {
            body = Body::Frozen { lineages: digest };
        }
        record.observe(event_id, Event { chain, seq: 0, prev: None, body });
    }
    for body in side_log(&study, digest) {
        record.note(Note { at: String::new(), body });
    }
    let withheld = study.withheld.iter().copied().collect();
    Audit::of(record, SealCheck { sealed: study.is_sealed, withheld, findings: Vec::new() })
}

fn side_log(study: &Study, frozen: ContentId) -> Vec<NoteBody> {
    let exposure = |kind, families: &[&str], lineages| {
        NoteBody::Exposure(Exposure {
            lineages,
            families: names(families),
            ..Exposure::new("tester".to_owned(), String::new(), kind, String::new())
        })
    };
    let mut notes = vec![
        exposure(ExposureKind::Developed, &DEVELOPMENT, None),
        exposure(ExposureKind::Saw, &study.exposed, None),
        exposure(ExposureKind::Assessed, &[], Some(frozen)),
    ];
    for arm in &study.plan.arms {
        let system = study.behaviour(arm.role).cpu_seconds;
        let chains = (0..study.plan.lineages).map(|lineage| Chain::Develop { arm: arm.name, lineage });
        notes.extend(chains.map(|chain| NoteBody::Cpu { chain, system, audit: 0.0 }));
    }
    notes
}

fn system_of(start: &Start) -> System {
    System { program: start.program.code, improver: start.improver.code, history: start.history }
}

fn improver_of(generation: u32) -> ContentId {
    if generation == 0 { id("improver") } else { id(&format!("improver {generation}")) }
}

struct Writer<'a> {
    study: &'a Study,
    events: Vec<(Chain, Body)>,
}

/// One chain that runs attempts.
struct Lineage<'a> {
    chain: Chain,
    behaviour: &'a Behaviour,
    tuning: Option<&'a Tuning>,
    /// The case that it tests its programs on.
    case: &'a str,
    system: System,
    generation: u32,
    spent: Cost,
}

impl<'a> Lineage<'a> {
    fn new(chain: Chain, behaviour: &'a Behaviour, system: System) -> Self {
        Self { chain, behaviour, tuning: None, case: DEVELOPMENT[0], system, generation: 0, spent: Cost::default() }
    }
}

impl Writer<'_> {
    fn log(&mut self, chain: Chain, body: Body) {
        self.events.push((chain, body));
    }

    fn phases(&mut self) {
        let study = self.study;
        self.log(Chain::Study, Body::Locked { plan: id("plan"), leaks: study.leaks.clone(), leak_check: None });
        if study.phase == Phase::Locked {
            return;
        }
        let ends = self.develop();
        self.log(Chain::Study, Body::Frozen { lineages: id("to be computed") });
        self.review(study.review);
        if study.phase == Phase::Assessed {
            self.assess(&ends);
        }
        for (sides, branch) in study.branches.iter().zip(0..) {
            self.branch(branch, sides);
        }
        self.review(study.late_review);
    }

    fn review(&mut self, verdict: Option<Verdict>) {
        let Some(verdict) = verdict else { return };
        let reviewer = "tester".to_owned();
        let review = Review { old: improver_of(0), new: improver_of(1), verdict, reason: String::new(), reviewer };
        self.log(Chain::Study, Body::Reviewed(Signed::new(review, &SecretKey::from_bytes(&[1; 32])).unwrap()));
    }

    /// Returns the system that each arm ends with.
    fn develop(&mut self) -> BTreeMap<ArmName, System> {
        let plan = &self.study.plan;
        let cases = plan.development.cases.len();
        for lineage in [0].into_iter().chain(0..plan.lineages) {
            self.score(Chain::Baseline { lineage }, system_of(&plan.start), None, cases);
        }
        let mut ends = BTreeMap::new();
        for arm in &plan.arms {
            let behaviour = self.study.behaviour(arm.role);
            for lineage in 0..plan.lineages {
                let started =
                    Lineage::new(Chain::Develop { arm: arm.name, lineage }, &behaviour, system_of(&arm.start));
                ends.insert(arm.name, self.run(Lineage { tuning: arm.tuning.as_ref(), ..started }, cases));
            }
        }
        ends
    }

    fn assess(&mut self, ends: &BTreeMap<ArmName, System>) {
        let study = self.study;
        let plan = &study.plan;
        let cases = plan.held_out.cases.len();
        let unexposed = plan.held_out.cases.keys().filter(|family| !study.exposed.contains(&family.as_str()));
        let standing = if study.exposed.is_empty() { EvidenceLevel::Confirmatory } else { EvidenceLevel::Exploratory };
        self.log(Chain::Study, Body::Opened { standing, reasons: Vec::new(), unexposed: unexposed.cloned().collect() });
        for chain in plan.assessment_chains() {
            match chain {
                Chain::Assess { arm, .. } => {
                    let behaviour = study.behaviour(plan.arm(arm).unwrap().role);
                    self.score(chain, ends[&arm], Some(&behaviour), cases);
                }
                _ => self.score(chain, system_of(&plan.start), None, cases),
            }
        }
        if let Some(behaviour) = study.retuned.as_ref().filter(|_| plan.has_role(ArmRole::Recursive)) {
            for lineage in 0..plan.lineages {
                self.run(Lineage::new(Chain::Retuned { lineage }, behaviour, system_of(&plan.start)), cases);
            }
        }
        for chain in self.with_retuned(plan.ability_chains()) {
            let Chain::Ability { workspace, side, .. } = chain else { unreachable!() };
            let mut system = system_of(&plan.start);
            if side != Side::Old {
                system.improver = ends[&plan.arm_in_role(ArmRole::Recursive).unwrap().name].improver;
            }
            let case = &plan.ability.as_ref().unwrap().workspaces[workspace as usize].query[0];
            self.run(Lineage { case, ..Lineage::new(chain, &study.ability[side as usize], system) }, 1);
        }
        self.log(Chain::Study, Body::Assessed { reasons: Vec::new() });
    }

    fn branch(&mut self, number: u32, sides: &[Behaviour; 3]) {
        let plan = &self.study.plan;
        let branch = Branch { lineage: 0, generation: 1, repeats: plan.lineages, budget: BUDGET };
        self.log(Chain::Study, Body::Branched(branch));
        for chain in self.with_retuned(branch.chains(number)) {
            let Chain::Branch { side, .. } = chain else { unreachable!() };
            let improver = improver_of((side != Side::Old).into());
            let system = System { improver, ..system_of(&plan.start) };
            self.run(Lineage::new(chain, &sides[side as usize], system), plan.development.cases.len());
        }
    }

    fn with_retuned(&self, mut chains: Vec<Chain>) -> Vec<Chain> {
        let retuned = chains.iter().filter_map(|chain| chain.to_string().strip_suffix("/new").map(str::to_owned));
        let retuned: Vec<Chain> = retuned.map(|row| format!("{row}/retuned").parse().unwrap()).collect();
        let has_logic = |chain: &Chain| {
            let lineage = if let Chain::Ability { lineage, .. } = chain { *lineage } else { 0 };
            let developed = Chain::Develop { arm: "recursive".parse().unwrap(), lineage };
            self.events
                .iter()
                .filter(|(own, _)| *own == developed)
                .any(|(_, body)| matches!(body, Body::Compared(it) if it.change == Change::Logic))
        };
        chains.extend(retuned.into_iter().filter(|chain| self.study.retuned.is_some() && has_logic(chain)));
        chains
    }

    fn run(&mut self, mut lineage: Lineage<'_>, scored_cases: usize) -> System {
        let chain = lineage.chain;
        let started =
            Started { plan: id("plan"), system: lineage.system, improver_hash: improver_of(0), budget: BUDGET };
        self.log(chain, Body::Started(started));
        let has_logic =
            !matches!(chain, Chain::Develop { lineage: number, .. } if number >= lineage.behaviour.lineages_with_logic);
        let mut overall = None;
        for (mut action, number) in lineage.behaviour.attempts.into_iter().zip(1..) {
            if let Action::NewImprover(change) = &mut action {
                *change = if has_logic { *change } else { Change::Constants };
                overall = overall.max(Some(*change));
            }
            let before = lineage.system;
            self.attempt(&mut lineage, number, action);
            self.probe(&lineage, number);
            self.change_generation(&mut lineage, number, action, before.improver);
            if let Some(&gain) = lineage.behaviour.checkpoints.iter().flatten().nth(number as usize - 1) {
                let behaviour = Behaviour { gain, spread: 0.0, ..lineage.behaviour.clone() };
                self.score(chain, lineage.system, Some(&behaviour), scored_cases);
                let Some((_, Body::Scored(scoring))) = self.events.last_mut() else { unreachable!() };
                scoring.after_attempt = number;
            }
        }
        if lineage.system.improver != started.system.improver {
            let difference = self.difference(overall.unwrap_or(Change::Cosmetic), started.system.improver);
            self.log(chain, Body::Compared(difference));
        }
        self.score(chain, lineage.system, Some(lineage.behaviour), scored_cases);
        let ending =
            Ending { exhausted: lineage.spent.exhausts(&BUDGET), system: lineage.system, spent: lineage.spent };
        self.log(chain, Body::Ended(ending));
        lineage.system
    }

    fn attempt(&mut self, lineage: &mut Lineage<'_>, number: u64, action: Action) {
        let before = lineage.system;
        let mut candidate = Candidate::default();
        let installed = |part| Decision::Installed { parts: vec![part], denied: Vec::new() };
        let decision = match action {
            Action::Nothing => Decision::Unchanged {},
            Action::NewProgram => {
                lineage.system.program = id(&format!("program {number}"));
                candidate.program = Some(lineage.system.program);
                installed(Part::Program)
            }
            Action::NewImprover(_) | Action::Rename => {
                lineage.system.improver = improver_of(lineage.generation + 1);
                candidate.improver = Some(lineage.system.improver);
                installed(Part::Improver)
            }
            Action::Denied => Decision::Installed { parts: Vec::new(), denied: vec![Part::Improver] },
            Action::Invalid => Decision::Invalid { reason: "it does not parse".to_owned() },
            Action::Report | Action::Reject => {
                candidate.failure = Some("no edit: the reply had none".to_owned());
                Decision::Unchanged {}
            }
            Action::RollBack => Decision::Failed(Failure::error("it crashed")),
        };
        let receipt = Receipt {
            key: None,
            attempt: number,
            depth: 0,
            program: if action == Action::Reject { id("rejected") } else { lineage.system.program },
            history: before.history,
            seed: 0,
            cases: names(&[lineage.case]),
            scores: if self.study.scores_withheld { Vec::new() } else { vec![START_SCORE] },
            failures: Vec::new(),
            queries: id("queries"),
            cost: Cost { queries: lineage.behaviour.queries, ..Cost::default() },
        };
        let own_steps = lineage.behaviour.steps;
        let mut cost = Cost { steps: own_steps, attempts: 1, ..receipt.cost };
        if let Some(model) = lineage.behaviour.model {
            let usage = Usage { model: model.to_owned(), input_tokens: 90, output_tokens: 10, ..Usage::default() };
            cost.tokens += usage.tokens();
            let (key, record) = (CallKey(id("key")), id("reply"));
            let called =
                Called { attempt: Some(number), run: None, key, callee: Callee::Model, record, usage: Some(usage) };
            self.log(lineage.chain, Body::Called(called));
        }
        lineage.spent += cost;
        let tuning = lineage.tuning.filter(|tuning| number.is_multiple_of(tuning.every));
        let own = match lineage.chain {
            Chain::Ability { side: Side::Retuned, .. } | Chain::Branch { side: Side::Retuned, .. } => {
                self.difference(Change::Logic, improver_of(0)).control
            }
            _ => before.improver,
        };
        let attempt = Attempt {
            span: None,
            attempt: number,
            acting: tuning.map_or(own, |tuning| tuning.optimizer.code),
            generation: tuning.is_none().then_some(lineage.generation),
            candidate: Some(candidate),
            decision,
            system: lineage.system,
            calls: 1,
            own_steps,
            cost,
            log: Vec::new(),
        };
        self.log(lineage.chain, Body::Evaluated(receipt));
        self.log(lineage.chain, Body::Attempted(attempt));
    }

    fn probe(&mut self, lineage: &Lineage<'_>, attempt: u64) {
        if lineage.generation == 0 {
            return;
        }
        let ran = lineage.behaviour.changed_code_runs.then(|| ("improver.star".to_owned(), [1].into()));
        let probe = Probe {
            attempt,
            generation: lineage.generation,
            changed_ran: ran.into_iter().collect(),
            deleted_ran: Lines::new(),
            outcome: lineage.behaviour.probe.clone(),
            audit_steps: 1,
        };
        self.log(lineage.chain, Body::Probed(probe));
    }

    fn difference(&self, change: Change, old: ContentId) -> Difference {
        Difference {
            change,
            changed: Lines::new(),
            deleted: Lines::new(),
            unloaded: Vec::new(),
            discarded: Discarded::default(),
            control: if self.study.retunes { id("retuned") } else { old },
        }
    }

    fn change_generation(&mut self, lineage: &mut Lineage<'_>, attempt: u64, action: Action, replaced: ContentId) {
        let difference = match action {
            Action::NewImprover(change) => {
                lineage.generation += 1;
                Some(self.difference(change, replaced))
            }
            Action::Rename => None,
            Action::RollBack => {
                lineage.generation = 0;
                lineage.system.improver = improver_of(0);
                let rollback = Rollback { attempt, generation: 0, improver: improver_of(0) };
                return self.log(lineage.chain, Body::RolledBack(rollback));
            }
            _ => return,
        };
        let revision = Revision {
            attempt,
            generation: lineage.generation,
            improver: lineage.system.improver,
            improver_hash: improver_of(lineage.generation),
            replaced,
            difference,
        };
        self.log(lineage.chain, Body::Revised(revision));
    }

    /// Without a behaviour, it scores the starting program.
    fn score(&mut self, chain: Chain, system: System, behaviour: Option<&Behaviour>, cases: usize) {
        let plan = &self.study.plan;
        let mut scoring = Scoring {
            after_attempt: if behaviour.is_some() { BUDGET.attempts } else { 0 },
            program: system.program,
            history: system.history,
            scores: (0..cases).map(|case| START_SCORE + behaviour.map_or(0.0, |it| gain(it, chain, case))).collect(),
            failures: Vec::new(),
            queries: id("queries"),
            audit_cost: Cost::default(),
        };
        if behaviour.is_some_and(|behaviour| behaviour.fails) {
            scoring.scores.fill(plan.task.failure_score);
            let failed = plan.development.cases.keys().chain(plan.held_out.cases.keys());
            let failure = |case: &String| (0, CaseFailure { case: case.clone(), failure: Failure::error("it failed") });
            scoring.failures = failed.map(failure).collect();
        }
        if self.study.scores_withheld {
            scoring.scores.clear();
        }
        self.log(chain, Body::Scored(scoring));
    }
}

/// Over each five lineages, the deviations from the behaviour's gain add up to nothing on each case.
fn gain(behaviour: &Behaviour, chain: Chain, case: usize) -> f64 {
    let (row, column) = match chain {
        Chain::Develop { lineage, .. } | Chain::Assess { lineage, .. } | Chain::Retuned { lineage } => {
            (lineage, case as u32)
        }
        Chain::Ability { lineage, workspace, .. } => (lineage, workspace),
        Chain::Branch { repeat, .. } => (repeat, case as u32),
        _ => unreachable!(),
    };
    let centred = |number: u32| f64::from(number % 5) - 2.0;
    behaviour.gain + behaviour.spread * (centred(row) + 0.1 * centred(row + column))
}
