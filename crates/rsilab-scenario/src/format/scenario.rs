//! `scenario.yaml` as types, once it conforms. `None` stands for `auto`, `unknown` or an absent key.

use std::collections::BTreeMap;
use std::str::FromStr;

use rsilab_record::{Api, Arm, Direction, Launch};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::defaults;

pub type FreeForm = BTreeMap<String, Value>;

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
    #[serde(default)]
    pub settings: FreeForm,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub pool: Option<PoolSource>,
    pub labs: Option<LabsSource>,
    pub answers: Option<AnswersSource>,
    pub command: Option<Vec<CommandSource>>,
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

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandSource {
    pub id: String,
    pub family: Option<String>,
    pub features: FreeForm,
    pub folder: Option<String>,
    pub files: Vec<String>,
    pub run: Option<String>,
    pub openevolve: Option<EvaluatorSource>,
    pub shinka: Option<EvaluatorSource>,
    pub terminal: Option<TerminalSource>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TerminalSource {
    pub role: Role,
    pub workdir: Option<String>,
    pub test_seconds: Option<f64>,
    pub variables: BTreeMap<String, String>,
    pub image: Option<String>,
    pub needs_adapter: bool,
}

/// What a terminal task is for, if its family is a development family.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Target,
    Check,
    Changed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EvaluatorSource {
    pub script: String,
    pub program: String,
    pub together: bool,
    pub cascade_thresholds: Option<Vec<f64>>,
    pub feature_dimensions: Option<Vec<String>>,
    pub arguments: FreeForm,
    pub text_feedback: bool,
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
    pub runtime: Option<Runtime>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Runtime {
    pub python: Option<String>,
    pub program: Option<Launch>,
    pub improver: Option<Launch>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reset {
    pub history: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Feedback {
    pub queries_per_case: Option<u64>,
    pub steps_per_case: Option<u64>,
    pub steps_per_attempt: u64,
    pub history_megabytes: u64,
    pub seconds_per_case: Option<f64>,
    pub seconds_per_attempt: f64,
    pub memory_megabytes: Option<u64>,
}

impl Default for Feedback {
    fn default() -> Self {
        Self {
            queries_per_case: None,
            steps_per_case: None,
            steps_per_attempt: defaults::STEPS_PER_ATTEMPT,
            history_megabytes: defaults::HISTORY_MEGABYTES,
            seconds_per_case: None,
            seconds_per_attempt: defaults::SECONDS_PER_ATTEMPT,
            memory_megabytes: None,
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
    pub arms: Option<Vec<Arm>>,
    #[serde(default)]
    pub budget: Budget,
    #[serde(default)]
    pub models: Vec<ModelSource>,
    pub model_calls: Option<ModelCalls>,
    #[serde(default)]
    pub tuning: TuningPlan,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelSource {
    pub name: String,
    pub weight: Option<f64>,
    pub api: Option<Api>,
    pub url: Option<String>,
    pub key_variable: Option<String>,
    pub parameters: FreeForm,
    pub input_price: Option<f64>,
    pub output_price: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelCalls {
    pub timeout_seconds: f64,
    pub retries: u32,
    pub concurrency: u32,
    pub tokens_per_case: u64,
    pub most_cost: Option<f64>,
}

impl Default for ModelCalls {
    fn default() -> Self {
        Self {
            timeout_seconds: defaults::MODEL_TIMEOUT_SECONDS,
            retries: defaults::MODEL_RETRIES,
            concurrency: defaults::MODEL_CONCURRENCY,
            tokens_per_case: defaults::TOKENS_PER_CASE,
            most_cost: None,
        }
    }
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
