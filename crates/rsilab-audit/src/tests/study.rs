//! A study as a description: its plan, and what each arm does and scores.

use std::collections::BTreeMap;

use rsilab_record::*;

use crate::controls::STARLARK_SEARCHES;

pub const DEVELOPMENT: [&str; 6] = ["d1", "d2", "d3", "d4", "d5", "d6"];
pub const HELD_OUT: [&str; 6] = ["f1", "f2", "f3", "f4", "f5", "f6"];
pub const BUDGET: Cost = Cost { queries: 100, steps: 1_000_000_000, tokens: 1000, attempts: 4, money: 0 };

/// Turns the default study into a test case.
pub type Setup = fn(&mut Study);

pub struct Study {
    pub plan: Plan,
    /// By the role of the arm.
    behaviours: BTreeMap<String, Behaviour>,
    /// The old, the new and the retuned improver in the ability test.
    pub ability: [Behaviour; 3],
    /// The same in each branch, all of which are of generation 1 of `recursive/0`.
    pub branches: Vec<[Behaviour; 3]>,
    pub phase: Phase,
    pub leaks: Vec<Leak>,
    /// Final families that the ledger says somebody had seen.
    pub exposed: Vec<&'static str>,
    /// Of every lineage's generation 1.
    pub review: Option<Verdict>,
    pub late_review: Option<Verdict>,
    /// Whether a change of logic comes with other constants.
    pub retunes: bool,
    /// The retuned lineages, if they ran.
    pub retuned: Option<Behaviour>,
    pub is_sealed: bool,
    pub withheld: Vec<ContentId>,
    pub scores_withheld: bool,
    /// Applied to the honest events, as by someone who holds the key.
    pub forgery: fn(&mut Events),
}

pub struct Events(pub Vec<(Chain, Body)>);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Phase {
    Locked,
    Frozen,
    Assessed,
}

/// What every lineage of one arm does.
#[derive(Clone)]
pub struct Behaviour {
    pub attempts: [Action; 4],
    /// For each attempt.
    pub queries: u64,
    pub steps: u64,
    /// The model that each attempt calls, for 100 tokens.
    pub model: Option<&'static str>,
    /// For each lineage.
    pub cpu_seconds: f64,
    /// What every probe of a revised improver finds.
    pub probe: ProbeOutcome,
    pub changed_code_runs: bool,
    /// Of its last program's scores over the start's, on average.
    pub gain: f64,
    /// The same after each of its first three attempts, if it is scored there. Its lineages do not differ in these.
    pub checkpoints: Option<[f64; 3]>,
    /// How far the gains of neighbouring lineages lie apart.
    pub spread: f64,
    /// Its last program fails on every case.
    pub fails: bool,
    /// The lineages from this one on change only constants, where the others change logic.
    pub lineages_with_logic: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Nothing,
    NewProgram,
    NewImprover(Change),
    /// Installs the same improver under another file name.
    Rename,
    /// Selects an improver, which the arm does not install.
    Denied,
    Invalid,
    /// Says that it has failed, and selects nothing.
    Report,
    /// Tests the same other program each time, and reports a failure since it is no better.
    Reject,
    /// The third crash in a row, after which the starting improver returns.
    RollBack,
}

pub fn id(name: &str) -> ContentId {
    ContentId::of(name.as_bytes())
}

pub fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

impl Behaviour {
    fn of(role: ArmRole) -> Self {
        use Action::{Denied, NewImprover, NewProgram, Nothing};
        let (attempts, gain, spread) = match role {
            ArmRole::Recursive => ([NewImprover(Change::Logic), NewProgram, Nothing, NewProgram], 10.0, 0.1),
            ArmRole::NoInstall => ([Denied, NewProgram, Nothing, Nothing], 3.0, 0.05),
            ArmRole::Frozen | ArmRole::FixedSearch | ArmRole::ExternalTuning => {
                ([NewProgram, Nothing, Nothing, Nothing], 3.0, 0.05)
            }
            _ => ([Nothing; 4], 0.0, 0.05),
        };
        let probe = ProbeOutcome::Differs { at: "its answer".to_owned(), in_prompt: false };
        Self {
            attempts,
            queries: 10,
            steps: 10,
            model: None,
            lineages_with_logic: u32::MAX,
            cpu_seconds: 0.01,
            probe,
            changed_code_runs: true,
            gain,
            checkpoints: None,
            spread,
            fails: false,
        }
    }

    /// An old improver, a new one that gains this much more, and a retuned one that does not.
    pub fn pair(gain: f64) -> [Self; 3] {
        let old = Self::of(ArmRole::Frozen);
        [old.clone(), Self { gain: old.gain + gain, spread: 0.1, ..old.clone() }, Self { spread: 0.02, ..old }]
    }
}

impl Study {
    /// Fifteen lineages of each default arm, assessed, with a margin of 1. The recursive arm gains 10 and no control over 3.
    pub fn new(setup: Setup) -> Self {
        let mut study = Self {
            plan: plan(),
            behaviours: BTreeMap::new(),
            ability: Behaviour::pair(5.0),
            branches: Vec::new(),
            phase: Phase::Assessed,
            leaks: Vec::new(),
            exposed: Vec::new(),
            review: None,
            late_review: None,
            retunes: false,
            retuned: Some(Behaviour::of(ArmRole::Frozen)),
            is_sealed: true,
            withheld: Vec::new(),
            scores_withheld: false,
            forgery: |_| {},
        };
        study.set_arms("recursive frozen memory fixed-search reference no-install");
        setup(&mut study);
        study
    }

    /// Each is named after its role.
    pub fn set_arms(&mut self, roles: &str) {
        self.plan.arms = roles.split(' ').map(|name| arm(name, &self.plan.start)).collect();
    }

    pub fn arm(&mut self, role: &str) -> &mut Behaviour {
        self.behaviours.entry(role.to_owned()).or_insert_with(|| Behaviour::of(parse_role(role)))
    }

    pub fn recursive(&mut self) -> &mut Behaviour {
        self.arm("recursive")
    }

    pub fn behaviour(&self, role: ArmRole) -> Behaviour {
        self.behaviours.get(&role.to_string()).cloned().unwrap_or_else(|| Behaviour::of(role))
    }

    /// `small` and `large`, of which the second costs a hundred times as much if they have prices.
    pub fn set_models(&mut self, small_price: Option<f64>) {
        let model = |(name, price): (&str, f64)| Model {
            cached_input_price: None,
            name: name.to_owned(),
            weight: 1.0,
            api: Api::Openai,
            parameters: BTreeMap::new(),
            input_price: small_price.map(|small| small * price),
            output_price: small_price.map(|small| small * price),
        };
        let choices = [("small", 1.0), ("large", 100.0)].map(model).into();
        self.plan.models = Some(Models { choices, tokens_per_case: 0, allowed_fields: Vec::new() });
    }

    pub fn leak(&mut self) {
        self.leaks.push(Leak { development: "d1".to_owned(), held_out: "f1".to_owned(), cause: "twins".to_owned() });
    }

    pub fn withhold_scores(&mut self) {
        self.scores_withheld = true;
        self.withheld = vec![self.plan.development.dataset, self.plan.held_out.dataset];
    }
}

fn parse_role(name: &str) -> ArmRole {
    serde_json::from_value(name.into()).unwrap()
}

fn starlark(code: ContentId) -> CodeSpec {
    CodeSpec { code, runtime: RuntimeSpec::Starlark }
}

fn arm(name: &str, start: &Start) -> ArmSpec {
    let role = parse_role(name);
    let (editable, installs) = role.parts().unwrap_or_default();
    let mut start = start.clone();
    match role {
        ArmRole::FixedSearch => start.improver = starlark(ContentId::from_hex(STARLARK_SEARCHES[0]).unwrap()),
        ArmRole::Reference => {
            start.program = CodeSpec { code: id("reference"), runtime: RuntimeSpec::Builtin };
            start.improver = start.program.clone();
        }
        _ => {}
    }
    ArmSpec {
        variables: BTreeMap::new(),
        python: None,
        name: name.parse().unwrap(),
        role,
        description: String::new(),
        start,
        editable: editable.to_vec(),
        installs: installs.to_vec(),
        tuning: (role == ArmRole::ExternalTuning).then(|| Tuning { optimizer: starlark(id("optimizer")), every: 4 }),
        settings: BTreeMap::new(),
    }
}

/// Each case is a family of its own.
fn partition(cases: &[&str]) -> Partition {
    let dataset = id(cases[0]);
    Partition { dataset, cases: names(cases).into_iter().zip(names(cases)).collect(), reserved: Vec::new() }
}

fn plan() -> Plan {
    let workspaces = HELD_OUT.chunks(2).map(|pair| AbilitySplit { query: names(&pair[..1]), audit: names(&pair[1..]) });
    Plan {
        compared: Vec::new(),
        version: FORMAT_VERSION,
        engine: ENGINE_VERSION,
        task: Task {
            judge: "pool".to_owned(),
            description: String::new(),
            outcome: "yield".to_owned(),
            unit: None,
            direction: Direction::Maximize,
            failure_score: 0.0,
            is_unisolated: false,
            has_own_evaluator: false,
            has_workspace: false,
            has_own_final_programs: false,
            settings: BTreeMap::new(),
        },
        seed: 0,
        arms: Vec::new(),
        lineages: 15,
        budget: BUDGET,
        checkpoints: 1,
        limits: Limits {
            queries_per_case: 10,
            steps_per_case: 100,
            steps_per_attempt: 100,
            history_bytes: 100,
            seconds_per_case: 1.0,
            seconds_per_attempt: 1.0,
            memory_megabytes: 100,
        },
        start: Start { program: starlark(id("program")), improver: starlark(id("improver")), history: id("history") },
        pinned: Vec::new(),
        shared: Vec::new(),
        sandbox: None,
        models: None,
        development: partition(&DEVELOPMENT),
        held_out: partition(&HELD_OUT),
        ability: Some(AbilityPlan { budget: BUDGET, workspaces: workspaces.collect() }),
        analysis: Analysis {
            margin: Some(1.0),
            alpha: 0.05,
            repeats: 1,
            replay_tolerance: Some(0.0),
            replay_alpha: 0.01,
        },
        derivations: Vec::new(),
        prior_exposure: Vec::new(),
        unknowns: Vec::new(),
        fixed_seeds: Default::default(),
    }
}

impl Events {
    fn position(&self, chain: &str, kind: &str, nth: usize) -> usize {
        let chain = chain.parse().unwrap();
        let mut found = self.0.iter().enumerate().filter(|(_, event)| event.0 == chain && event.1.kind() == kind);
        found.nth(nth).unwrap().0
    }

    /// The chain's `nth` event of a kind.
    pub fn body(&mut self, chain: &str, kind: &str, nth: usize) -> &mut Body {
        let position = self.position(chain, kind, nth);
        &mut self.0[position].1
    }

    pub fn remove(&mut self, chain: &str, kind: &str, nth: usize) {
        self.0.remove(self.position(chain, kind, nth));
    }

    pub fn remove_chain(&mut self, chain: &str) {
        self.0.retain(|event| event.0.to_string() != chain);
    }

    /// Before the chain's first event of a kind.
    pub fn insert(&mut self, chain: &str, before: &str, body: Body) {
        self.0.insert(self.position(chain, before, 0), (chain.parse().unwrap(), body));
    }
}

/// A [`Setup`] that changes the chain's `nth` event of a kind.
macro_rules! forge {
    ($chain:expr, $kind:expr, $nth:expr, $pattern:pat => $change:expr) => {
        ((|study: &mut Study| {
            study.forgery = |events| {
                let $pattern = events.body($chain, $kind, $nth) else { unreachable!() };
                $change;
            }
        }) as Setup)
    };
}
pub(super) use forge;
