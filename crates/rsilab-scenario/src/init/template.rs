//! A scenario with every default written out.

use std::path::Path;

use rsilab_ctx::Role;
use rsilab_input::files;
use rsilab_input::table::tidy;
use rsilab_input::wording::is_placeholder;
use rsilab_record::{Analysis, Code, Files};
use rsilab_tasks::Dataset;
use rsilab_tasks::init::FrozenRival;

use super::Starter;
use super::split::Split;
use crate::defaults;
use crate::format::*;
use crate::load::language;

fn name_of(dir: &Path) -> String {
    let absolute = files::absolute(dir);
    let name = tidy(&absolute.file_name().unwrap_or_default().to_string_lossy()).into_owned();
    if name.is_empty() || is_placeholder(&name) { "scenario".into() } else { name }
}

fn rival_arm(rival: FrozenRival) -> ArmItem {
    let (description, improver) = (Some(rival.description.into()), Some(vec![rival.file_name()]));
    ArmItem::Own(Box::new(ArmSource { description, improver, ..ArmSource::named(rival.name) }))
}

pub fn scenario(
    dir: &Path,
    problem: Problem,
    manifest: SourceManifest,
    dataset: &Dataset,
    split: Split,
    starter: &Starter,
) -> Scenario {
    let kind_defaults = dataset.defaults();
    let is_sandboxed = |role, files: &Files| language(role, &Code::from_texts(files.clone())).needs_sandbox();
    let needs_sandbox = dataset.setup().has_own_evaluator
        || is_sandboxed(Role::Program, &starter.program)
        || is_sandboxed(Role::Improver, &starter.improver);
    let budget = |attempts| Budget { attempts: Some(attempts), ..Budget::default() };
    let is_listed = !split.is_auto;
    Scenario {
        schema_version: VERSION,
        scenario_id: name_of(dir),
        scientific_problem: problem,
        source_manifest: manifest,
        initial_workspace: InitialWorkspace {
            system_version: Some(Computed::Computed),
            scientific_program_ref: starter.program.keys().cloned().collect(),
            improver_artifact_ref: starter.improver.keys().cloned().collect(),
            improver_hash: Some(Computed::Computed),
            parent_improver_ref: Some("none".into()),
            environment_reset_and_history: Reset::default(),
            runtime: needs_sandbox.then(RuntimeSource::default),
        },
        baseline_evidence: Some(Computed::Computed),
        feedback_contract: Feedback {
            queries_per_case: Some(kind_defaults.queries_per_case),
            seconds_per_case: Some(defaults::seconds_per_case(needs_sandbox)),
            memory_megabytes: Some(defaults::memory_megabytes(needs_sandbox)),
            ..Feedback::default()
        },
        modification_contract: Modification::default(),
        assessment: Assessment {
            improver_development_and_selection: DevelopmentSide { families: is_listed.then_some(split.development) },
            improvement_test_workspaces: Workspaces {
                permitted_development_query_subcases: is_listed.then_some(split.query),
                protected_audit_subcases: is_listed.then_some(split.audit),
                split_rationale: Some("Whole families are dealt by name, so none is in two places.".into()),
                budget: budget(defaults::ABILITY_ATTEMPTS),
            },
            final_partition_and_evaluator: FinalSide { families: is_listed.then_some(split.held_out) },
            human_team_exposure_ledger: Vec::new(),
        },
        analysis_plan: AnalysisPlan {
            smallest_meaningful_effect: None,
            independent_group_count_and_repetitions: Repetitions {
                lineages: None,
                repeats: Some(kind_defaults.repeats),
                seed: Some(defaults::SEED),
            },
            analysis_unit_and_uncertainty: Uncertainty { alpha: Some(defaults::ALPHA) },
            preregistration: None,
        },
        controls_and_total_resources: Controls {
            arms: Some(ArmItem::presets(kind_defaults.arms).into_iter().chain(starter.rival.map(rival_arm)).collect()),
            budget: budget(defaults::ATTEMPTS),
            models: Vec::new(),
            model_calls: None,
            tuning: TuningPlan { optimizer: Vec::new(), every: Some(defaults::TUNING_EVERY) },
        },
        acceptance_checks: Acceptance {
            replay_tolerance: Some(defaults::REPLAY_TOLERANCE),
            replay_alpha: Some(Analysis::usual_replay_alpha()),
        },
    }
}
