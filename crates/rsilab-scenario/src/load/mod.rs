//! Turns a scenario folder into the plan that a study locks.
//!
//! Invariant: the plan depends on what the files say, never on their names, their format or the order of their rows.

mod sides;
mod start;

use std::path::{Path, PathBuf};

use rsilab_record::{
    AbilityPlan, Analysis, Arm, Artifact, Cost, FORMAT_VERSION, Limits, Material, Partition, Plan, Provenance, Task,
    Tuning, Unknown,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use sides::{Sides, derivations, split_sentence, transfer_limit};

use crate::document::{self, Node};
use crate::format::conform::{Conformed, conform};
use crate::format::{Assessment, Budget, FILE_NAME, Field, Kind, Manifest, Scenario, fields};
use crate::source::{self, Source};
use crate::{Error, bounds, defaults, files};

/// What the command line may change without an edit to the scenario.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub arms: Option<Vec<Arm>>,
    pub lineages: Option<u32>,
    pub attempts: Option<u64>,
    pub seed: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Package {
    pub plan: Plan,
    pub provenance: Provenance,
    pub development: Material,
    pub protected: Material,
    /// Everything that the plan names, once each.
    pub artifacts: Vec<Artifact>,
    pub warnings: Vec<String>,
}

/// Reads the scenario in a folder, or the one that a path to its file names.
pub fn load(dir: &Path, overrides: &Overrides) -> Result<Package, Error> {
    let path = scenario_file(dir)?;
    let text = files::read_text(&path, bounds::DOCUMENT_BYTES)?;
    let (mut roots, mut faults) = (Vec::new(), Error::default());
    document::each_value(&path, &text, &mut faults, |root, _| roots.push(root))?;
    let [root] = &roots[..] else {
        let cause = format!("the file holds {} documents, not one. `rsilab init` writes a scenario.", roots.len());
        return Err(Error::new(path.display(), cause));
    };
    let mut draft = Draft::read(&path, root, fields::SCENARIO);
    faults.absorb(std::mem::take(&mut draft.faults));
    match draft.finish(text, overrides, &mut faults) {
        Some(package) => faults.or(package),
        None => Err(faults),
    }
}

pub fn scenario_file(path: &Path) -> Result<PathBuf, Error> {
    if path.is_file() {
        return Ok(path.into());
    }
    let found =
        [FILE_NAME, "scenario.yml", "scenario.json"].map(|name| path.join(name)).into_iter().find(|path| path.exists());
    found.ok_or_else(|| {
        let cause = if path.is_dir() { "this folder has no scenario.yaml" } else { "there is no such file or folder" };
        Error::unreadable(path.display(), format!("{cause}. Check the path, or make a scenario with `rsilab init`."))
    })
}

/// As much of a scenario as could be read. Each part is read even if another is faulty, so one pass finds all faults.
pub struct Draft<'a> {
    folder: &'a Path,
    root: &'a Node,
    value: Value,
    pub unknowns: Vec<Unknown>,
    pub source: Option<Source>,
    pub sides: Option<Sides>,
    pub derivations: Vec<(String, String)>,
    pub faults: Error,
}

impl<'a> Draft<'a> {
    pub fn read(path: &'a Path, root: &'a Node, fields: &'static [Field]) -> Self {
        let folder = path.parent().unwrap_or(Path::new(""));
        let Conformed { value, unknowns, mut faults } = conform(root, fields);
        // A source that is declared wrongly would only be read wrongly.
        let misdeclared = fields::SOURCE.iter().any(|field| match (field.kind, root.get("source_manifest")) {
            (Kind::Section(keys), Some(manifest)) => {
                manifest.get(field.key).is_some_and(|node| node.is_map() && conform(node, keys).faults.or(()).is_err())
            }
            _ => false,
        });
        let manifest: Option<Manifest> = typed(&value["source_manifest"]).filter(|_| !misdeclared);
        let source = manifest.as_ref().and_then(|manifest| faults.keep(Source::read(folder, root, manifest)));
        let mut draft = Self { folder, root, value, unknowns, source, sides: None, derivations: Vec::new(), faults };
        if let (Some(source), Some(manifest)) = (&draft.source, &manifest) {
            draft.derivations = derivations(root, source, manifest, &mut draft.faults);
            let assessment = &draft.value["assessment"];
            let listed = ["improver_development_and_selection", "final_partition_and_evaluator"];
            let both_listed = listed.iter().all(|side| assessment[side]["families"].is_array());
            let assessment: Option<Assessment> = typed(assessment).filter(|_| both_listed);
            draft.sides = assessment.map(|assessment| Sides::read(root, source, &assessment, &mut draft.faults));
        }
        draft
    }

    /// `None` only if there is a fault, found here or before.
    pub fn finish(self, text: String, overrides: &Overrides, faults: &mut Error) -> Option<Package> {
        check_overrides(overrides, faults);
        let scenario = match serde_json::from_value::<Scenario>(self.value) {
            Ok(scenario) => scenario,
            Err(error) if faults.faults.is_empty() => {
                return faults.keep(Err(Error::new(&self.root.place, error.to_string())));
            }
            Err(_) => return None,
        };
        let mut artifacts = Artifacts::default();
        let (start, optimizer) = start::read(self.folder, self.root, &scenario, &mut artifacts, faults);
        let (source, sides) = (self.source?, self.sides?);
        let Scenario { scientific_problem: problem, source_manifest: manifest, feedback_contract: feedback, .. } =
            &scenario;
        let (controls, analysis) = (&scenario.controls_and_total_resources, &scenario.analysis_plan);
        let repetitions = &analysis.independent_group_count_and_repetitions;
        let (judge, queries) = (source.judge(), feedback.queries_per_case);

        let chosen = overrides.arms.as_ref().unwrap_or(&controls.arms);
        if chosen.is_empty() {
            faults
                .add(self.root.place_of("controls_and_total_resources.arms"), "there are no arms. Name at least one.");
        }
        let share = defaults::queries_share(judge, queries, sides.development.cases().len() as u64);
        let attempts = overrides.attempts.or(controls.budget.attempts).unwrap_or(defaults::ATTEMPTS);
        let ability = &scenario.assessment.improvement_test_workspaces.budget;
        let ability_attempts = ability.attempts.unwrap_or(defaults::ABILITY_ATTEMPTS);
        let ability_shares = (ability_attempts * defaults::ABILITY_SHARES).div_ceil(defaults::ABILITY_ATTEMPTS);
        let candidates = source::most_candidates(&sides.development);
        let plan = Plan {
            version: FORMAT_VERSION,
            task: Task {
                judge,
                description: problem.description.clone().unwrap_or_default(),
                outcome: problem.outcome.clone(),
                unit: problem.unit.clone(),
                direction: problem.direction,
                failure_score: problem.failure_score,
            },
            seed: overrides.seed.or(repetitions.seed).unwrap_or(defaults::SEED),
            arms: Arm::ALL.into_iter().filter(|arm| chosen.contains(arm)).collect(),
            lineages: overrides.lineages.or(repetitions.lineages).unwrap_or(defaults::LINEAGES),
            budget: cost(&controls.budget, attempts, attempts.max(defaults::FEWEST_SHARES), share),
            limits: Limits {
                queries_per_case: queries,
                steps_per_case: feedback.steps_per_case.unwrap_or(defaults::steps_per_case(judge, queries, candidates)),
                steps_per_attempt: feedback.steps_per_attempt,
                history_bytes: feedback.history_megabytes * bounds::MEGABYTE,
                seconds_per_case: feedback.seconds_per_case,
                seconds_per_attempt: feedback.seconds_per_attempt,
                memory_megabytes: feedback.memory_megabytes,
            },
            start,
            tuning: Tuning { optimizer, every: controls.tuning.every.unwrap_or(defaults::TUNING_EVERY) },
            development: partition(&sides.development, &mut artifacts),
            protected: partition(&sides.protected, &mut artifacts),
            ability: (!sides.workspaces.is_empty()).then(|| AbilityPlan {
                budget: cost(ability, ability_attempts, ability_shares, share),
                workspaces: sides.workspaces,
            }),
            analysis: Analysis {
                margin: analysis.smallest_meaningful_effect,
                alpha: analysis.analysis_unit_and_uncertainty.alpha.unwrap_or(defaults::ALPHA),
                repeats: repetitions.repeats.unwrap_or(defaults::repeats(judge)),
                replay_tolerance: scenario.acceptance_checks.replay_tolerance.unwrap_or(defaults::REPLAY_TOLERANCE),
            },
            derivations: self.derivations,
            prior_exposure: scenario.assessment.human_team_exposure_ledger.clone(),
            // The others concern labels, which must not change the plan.
            unknowns: self.unknowns.into_iter().filter(|unknown| !unknown.blocks.is_empty()).collect(),
        };
        let known = |text: &Option<String>| text.clone().unwrap_or("unknown".into());
        let provenance = Provenance {
            scenario_id: scenario.scenario_id.clone(),
            scenario: text,
            data_file: source.data_file,
            origin: known(&manifest.origin),
            credit: known(&manifest.credit),
            rights: known(&manifest.rights),
            limitations: manifest.limitations.clone(),
            restricted: manifest.restricted,
        };
        let warnings = warnings(&plan, &source, &sides.development);
        let (development, protected) = (sides.development, sides.protected);
        Some(Package { plan, provenance, development, protected, artifacts: artifacts.0, warnings })
    }
}

#[derive(Default)]
struct Artifacts(Vec<Artifact>);

impl Artifacts {
    fn add(&mut self, value: &impl Serialize) -> rsilab_record::ContentId {
        let artifact = Artifact::json(value).expect("files, entries and material have only text keys");
        let id = artifact.id;
        if self.0.iter().all(|other| other.id != id) {
            self.0.push(artifact);
        }
        id
    }
}

fn typed<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

fn partition(material: &Material, artifacts: &mut Artifacts) -> Partition {
    let cases = material.cases().into_iter().map(|case| (case.id.clone(), case.family.clone())).collect();
    Partition { material: artifacts.add(material), cases }
}

fn cost(budget: &Budget, attempts: u64, shares: u64, queries_share: u64) -> Cost {
    let auto = |share: u64| share.saturating_mul(shares).min(Cost::MAX);
    Cost {
        queries: budget.queries.unwrap_or(auto(queries_share)),
        steps: budget.steps.unwrap_or(auto(defaults::STEPS_SHARE)),
        tokens: budget.tokens.unwrap_or(defaults::TOKENS),
        attempts,
    }
}

fn check_overrides(overrides: &Overrides, faults: &mut Error) {
    for (flag, value, least, most) in [
        ("--lineages", overrides.lineages.map(u64::from), 1, bounds::LINEAGES),
        ("--attempts", overrides.attempts, 1, bounds::ATTEMPTS),
        ("--seed", overrides.seed, 0, Cost::MAX),
    ] {
        if let Some(value) = value.filter(|value| !(least..=most).contains(value)) {
            faults.add(flag, format!("{value} is out of range. Give a number from {least} to {most}."));
        }
    }
}

fn warnings(plan: &Plan, source: &Source, development: &Material) -> Vec<String> {
    let mut warnings = source.warnings.clone();
    warnings.extend(transfer_limit(source, plan.protected.families().len()));
    let signed = |outcome| plan.task.direction.signed(outcome);
    if source::outcomes(development).any(|outcome| signed(outcome) < signed(plan.task.failure_score)) {
        warnings
            .push("`failure_score` is better than some development outcomes, so a program can gain by failing.".into());
    }
    warnings
}
