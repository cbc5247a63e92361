//! `scenario.yaml` as types, once it conforms. `None` stands for `auto`, `unknown` or an absent key.

use std::str::FromStr;

use rsilab_record::{Arm, Direction};
use serde::{Deserialize, Serialize};

use crate::defaults;

#[derive(Debug, Serialize, Deserialize)]
pub struct Scenario {
    pub schema_version: u64,
    pub scenario_id: String,
    pub scientific_problem: Problem,
    pub source_manifest: Manifest,
    pub initial_workspace: InitialWorkspace,
    pub feedback_contract: Feedback,
    pub modification_contract: Modification,
    pub assessment: Assessment,
    pub analysis_plan: AnalysisPlan,
    pub controls_and_total_resources: Controls,
    #[serde(default)]
    pub acceptance_checks: Acceptance,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Problem {
    pub description: Option<String>,
    pub outcome: String,
    pub unit: Option<String>,
    pub direction: Direction,
    pub failure_score: f64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub pool: Option<PoolSource>,
    pub labs: Option<LabsSource>,
    pub answers: Option<AnswersSource>,
    pub same_family: Vec<Vec<String>>,
    pub derivations: Vec<Vec<String>>,
    pub origin: Option<String>,
    pub credit: Option<String>,
    pub rights: Option<String>,
    pub limitations: Vec<String>,
    pub restricted: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolSource {
    pub file: String,
    pub sheet: Option<String>,
    pub header_row: Option<u32>,
    pub decimal: Option<Decimal>,
    pub wide: bool,
    pub group: Vec<String>,
    pub family: Option<String>,
    pub candidate: Vec<String>,
    pub outcome: Option<String>,
    pub features: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LabsSource {
    pub lengths: Vec<u32>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AnswersSource {
    pub file: String,
    pub sheet: Option<String>,
    pub header_row: Option<u32>,
    pub decimal: Option<Decimal>,
}

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    Point,
    Comma,
}

impl FromStr for Decimal {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("the decimal mark is `point` or `comma`"),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct InitialWorkspace {
    pub scientific_program_ref: Vec<String>,
    pub improver_artifact_ref: Vec<String>,
    pub parent_improver_ref: Option<String>,
    pub environment_reset_and_history: Reset,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reset {
    pub history: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Feedback {
    pub queries_per_case: u64,
    pub steps_per_case: Option<u64>,
    pub steps_per_attempt: u64,
    pub history_megabytes: u64,
    pub seconds_per_case: f64,
    pub seconds_per_attempt: f64,
    pub memory_megabytes: u64,
}

impl Default for Feedback {
    fn default() -> Self {
        Self {
            queries_per_case: 0,
            steps_per_case: None,
            steps_per_attempt: defaults::STEPS_PER_ATTEMPT,
            history_megabytes: defaults::HISTORY_MEGABYTES,
            seconds_per_case: defaults::SECONDS_PER_CASE,
            seconds_per_attempt: defaults::SECONDS_PER_ATTEMPT,
            memory_megabytes: defaults::MEMORY_MEGABYTES,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Modification {
    pub editable_artifacts: Editable,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Editable {
    pub pinned: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Assessment {
    pub improver_development_and_selection: Side,
    pub improvement_test_workspaces: Workspaces,
    pub final_partition_and_evaluator: Side,
    pub human_team_exposure_ledger: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Side {
    pub families: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Workspaces {
    pub permitted_development_query_subcases: Vec<Vec<String>>,
    pub protected_audit_subcases: Vec<Vec<String>>,
    pub split_rationale: Option<String>,
    pub budget: Budget,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AnalysisPlan {
    pub smallest_meaningful_effect: Option<f64>,
    pub independent_group_count_and_repetitions: Repetitions,
    pub analysis_unit_and_uncertainty: Uncertainty,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Repetitions {
    pub lineages: Option<u32>,
    pub repeats: Option<u32>,
    pub seed: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Uncertainty {
    pub alpha: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Controls {
    pub arms: Vec<Arm>,
    #[serde(default)]
    pub budget: Budget,
    #[serde(default)]
    pub tuning: TuningPlan,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Budget {
    pub attempts: Option<u64>,
    pub queries: Option<u64>,
    pub steps: Option<u64>,
    pub tokens: Option<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TuningPlan {
    pub optimizer: Vec<String>,
    pub every: Option<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Acceptance {
    pub replay_tolerance: Option<f64>,
}
