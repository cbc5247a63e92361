//! Completes a draft with the defaults and overrides, into the plan and its artifacts.

use std::path::Path;

use rsilab_record::{
    AbilityPlan, Access, Analysis, ClaimName, Cost, Dataset, ENGINE_VERSION, FORMAT_VERSION, JudgeKind, Limits,
    Partition, Plan, Provenance, SandboxSpec, Task,
};

use super::arms::{ArmResolver, ArmSource};
use super::models::Gateway;
use super::start::StartReader;
use super::{Artifacts, Draft, Overrides, Package, practice, transfer_limit};
use crate::format::{Budget, Scenario};
use crate::source::{self, Source, command};
use crate::{Error, bounds, defaults, files};

const TOKENS: &str = "controls_and_total_resources.budget.tokens";
const ABILITY_TOKENS: &str = "assessment.improvement_test_workspaces.budget.tokens";

impl Draft<'_> {
    /// `None` only if there is a fault, found here or before.
    pub fn finish(self, text: String, overrides: &Overrides, faults: &mut Error) -> Option<Package> {
        check_overrides(overrides, faults);
        let evaluator_paths = self.source.as_ref().map(|source| source.evaluator_paths.clone()).unwrap_or_default();
        let data_file = self.source.as_ref().and_then(|source| source.data_file);
        let mut reader = StartReader::new(self.folder, self.root, &self.value, data_file, evaluator_paths);
        let is_loaded_by_evaluators = self
            .source
            .as_ref()
            .is_some_and(|source| command::evaluators(&source.dataset).count() == source.dataset.cases().len());
        let system = reader.system(&self.value, is_loaded_by_evaluators, faults);
        let scenario = match serde_json::from_value::<Scenario>(self.value) {
            Ok(scenario) => scenario,
            Err(error) if faults.faults.is_empty() => {
                return faults.keep(Err(Error::new(&self.root.place, error.to_string())));
            }
            Err(_) => return None,
        };
        let gateway = Gateway::read(self.root, &scenario.controls_and_total_resources, overrides, faults);
        let (system, source, sides) = (system?, self.source?, self.sides?);
        let Scenario { scientific_problem: problem, source_manifest: manifest, feedback_contract: feedback, .. } =
            &scenario;
        let (controls, analysis) = (&scenario.controls_and_total_resources, &scenario.analysis_plan);
        let repetitions = &analysis.independent_group_count_and_repetitions;
        let judge = source.judge();
        let queries = feedback.queries_per_case.unwrap_or(defaults::queries_per_case(judge));
        command::check_programs(self.root, &source.dataset, &system.program_paths, faults);
        let runtime = scenario.initial_workspace.runtime.clone().unwrap_or_default();
        let replay_is_unknown = self.unknowns.iter().any(|field| field.blocks.contains(&ClaimName::ScientificReplay));
        let replay_tolerance = scenario.acceptance_checks.replay_tolerance.unwrap_or(defaults::REPLAY_TOLERANCE);

        let cases = manifest.command.as_deref().unwrap_or_default();
        let has_workspace = cases.iter().any(|case| case.terminal.is_some());
        let listed = controls.arms.clone().unwrap_or_else(|| defaults::arms(judge));
        let listed: Vec<ArmSource> = listed.iter().map(ArmSource::named).collect();
        let tuning_every = controls.tuning.every.unwrap_or(defaults::TUNING_EVERY);
        let mut resolver = ArmResolver { reader: &mut reader, system: &system, judge, has_workspace, tuning_every };
        let arms = resolver.resolve(&listed, overrides.arms.as_deref(), faults);
        let mut artifacts = reader.artifacts;
        let starts = arms.specs.iter().map(|arm| &arm.start).chain([&system.start]);
        let optimizers = arms.specs.iter().filter_map(|arm| Some(&arm.tuning.as_ref()?.optimizer));
        let code: Vec<_> = starts.flat_map(|start| [&start.program, &start.improver]).chain(optimizers).collect();
        let is_outside = judge == JudgeKind::Command || code.iter().any(|code| code.runtime.needs_sandbox());
        let share = defaults::queries_share(judge, queries, sides.development.cases().len() as u64);
        let attempts = overrides.attempts.or(controls.budget.attempts).unwrap_or(defaults::ATTEMPTS);
        let ability = &scenario.assessment.improvement_test_workspaces.budget;
        let ability_attempts = ability.attempts.unwrap_or(defaults::ABILITY_ATTEMPTS);
        let ability_shares = (ability_attempts * defaults::ABILITY_SHARES).div_ceil(defaults::ABILITY_ATTEMPTS);
        let candidates = source::most_candidates(&sides.development);
        let mut cost = |budget: &Budget, key: &str, attempts: u64, shares: u64| {
            let auto = |share: u64| share.saturating_mul(shares).min(Cost::MAX);
            Cost {
                queries: budget.queries.unwrap_or(auto(share)),
                steps: budget.steps.unwrap_or(auto(defaults::STEPS_SHARE)),
                tokens: gateway.tokens(budget.tokens, auto(defaults::TOKENS_SHARE), &self.root.place_of(key), faults),
                attempts,
            }
        };
        let mut plan = Plan {
            version: FORMAT_VERSION,
            engine: ENGINE_VERSION,
            task: Task {
                judge,
                description: problem.description.clone().unwrap_or_default(),
                outcome: problem.outcome.clone(),
                unit: problem.unit.clone(),
                direction: problem.direction,
                failure_score: problem.failure_score,
                is_unisolated: command::evaluators(&source.dataset).any(|(_, evaluator)| evaluator.together),
                has_own_evaluator: judge == JudgeKind::Command,
                has_workspace,
                settings: problem.settings.clone(),
            },
            seed: overrides.seed.or(repetitions.seed).unwrap_or(defaults::SEED),
            arms: arms.specs,
            lineages: overrides.lineages.or(repetitions.lineages).unwrap_or(defaults::LINEAGES),
            budget: cost(&controls.budget, TOKENS, attempts, attempts.max(defaults::MIN_SHARES)),
            // Scoring a terminal task takes a whole episode of a model, which is too dear to do often.
            checkpoints: if has_workspace { 1 } else { defaults::CHECKPOINTS },
            limits: Limits {
                queries_per_case: queries,
                steps_per_case: feedback.steps_per_case.unwrap_or(defaults::steps_per_case(judge, queries, candidates)),
                steps_per_attempt: feedback.steps_per_attempt,
                history_bytes: feedback.history_megabytes * bounds::MEGABYTE,
                seconds_per_case: feedback.seconds_per_case.unwrap_or(defaults::seconds_per_case(is_outside)),
                seconds_per_attempt: feedback.seconds_per_attempt,
                memory_megabytes: feedback.memory_megabytes.unwrap_or(defaults::memory_megabytes(is_outside)),
            },
            start: system.start,
            pinned: system.pinned,
            shared: system.shared,
            sandbox: is_outside.then(SandboxSpec::default),
            models: gateway.models.clone(),
            development: partition(&sides.development, &mut artifacts),
            held_out: partition(&sides.held_out, &mut artifacts),
            ability: (!sides.workspaces.is_empty()).then(|| AbilityPlan {
                budget: cost(ability, ABILITY_TOKENS, ability_attempts, ability_shares),
                workspaces: sides.workspaces,
            }),
            analysis: Analysis {
                margin: analysis.smallest_meaningful_effect,
                alpha: analysis.analysis_unit_and_uncertainty.alpha.unwrap_or(defaults::ALPHA),
                repeats: repetitions.repeats.unwrap_or(defaults::repeats(judge)),
                replay_tolerance: (!replay_is_unknown).then_some(replay_tolerance),
            },
            derivations: self.derivations,
            prior_exposure: scenario.assessment.human_team_exposure_ledger.clone(),
            // The others concern labels, which must not change the plan.
            unknowns: self.unknowns.into_iter().filter(|unknown| !unknown.blocks.is_empty()).collect(),
        };
        practice::complete(&mut plan, cases, &self.root.place_of("source_manifest.command"), faults);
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
        let python = match &overrides.python {
            Some(path) => Some(files::interpreter(Path::new(""), path)),
            None => runtime.python.map(|path| files::interpreter(self.folder, path.as_ref())),
        };
        let access =
            Access { python, endpoints: gateway.endpoints, concurrency: gateway.concurrency, ..Access::default() };
        let warnings = warnings(&plan, &source, &sides.development);
        let (development, held_out) = (sides.development, sides.held_out);
        Some(Package {
            plan,
            provenance,
            access,
            development,
            held_out,
            artifacts: artifacts.0,
            arm_needing_model: arms.needing_model,
            warnings,
        })
    }
}

fn partition(dataset: &Dataset, artifacts: &mut Artifacts) -> Partition {
    let cases = dataset.cases().into_iter().map(|case| (case.id.clone(), case.family.clone())).collect();
    Partition { dataset: artifacts.add(dataset), cases, reserved: Vec::new() }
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

fn warnings(plan: &Plan, source: &Source, development: &Dataset) -> Vec<String> {
    let mut warnings = source.warnings.clone();
    warnings.extend(transfer_limit(source, plan.held_out.families().len()));
    let signed = |outcome| plan.task.direction.signed(outcome);
    if source::outcomes(development).any(|outcome| signed(outcome) < signed(plan.task.failure_score)) {
        warnings
            .push("`failure_score` is better than some development outcomes, so a program can gain by failing.".into());
    }
    warnings
}
