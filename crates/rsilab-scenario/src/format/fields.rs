//! Every key of `scenario.yaml`: its kind, its explanation, and the claims that `unknown` would block.

use rsilab_record::ClaimName::{
    self, ExternalTuning, ImprovementAbility, OverallEffect, RevisionEffect, ScientificProgress, ScientificReplay,
    Transfer,
};
use rsilab_record::Cost;

use super::Kind::{Arm, Choice, Flag, FreeForm, List, Name, Number, Section, Text, Version, Whole};
use super::{Field, Kind};
use crate::bounds;

/// The claims that rest on comparing scores with a margin.
pub const COMPARISONS: &[ClaimName] =
    &[ScientificProgress, ImprovementAbility, OverallEffect, Transfer, RevisionEffect, ExternalTuning];
/// The claims that need families which nobody has met.
pub const UNSEEN: &[ClaimName] = &[ImprovementAbility, Transfer];

const NAMES: Kind = List(&Name);
const COMPUTED: Kind = Choice(&["computed"]);
const RUNNER: Kind = Choice(&["runner"]);
const POSITIVE: Kind = Whole(1, Cost::MAX);
const MEGABYTES: Kind = Whole(1, 1 << 20);
const SECONDS: Kind = Number(0.01, 1e6);

#[rustfmt::skip]
pub const SCENARIO: &[Field] = &[
    Field::required("schema_version", Version, "The version of this file's format."),
    Field::required("scenario_id", Text, "A name for reports. It has no effect on results."),
    Field::required("scientific_problem", Section(PROBLEM), "What a program must achieve on one case."),
    Field::required("source_manifest", Section(SOURCE), "Where the truth comes from: one of pool, labs, answers and command."),
    Field::required("initial_workspace", Section(WORKSPACE), "The system that every lineage starts from."),
    Field::required("baseline_evidence", COMPUTED, "The runner scores the starting program when it locks a study.").or_unknown(&[]),
    Field::required("feedback_contract", Section(FEEDBACK), "What one run of the program, and one attempt of the improver, may use."),
    Field::required("modification_contract", Section(MODIFICATION), "What an improver may change."),
    Field::required("assessment", Section(ASSESSMENT), "The wall. Every family of the data is on one of its two sides."),
    Field::required("analysis_plan", Section(ANALYSIS), "How arms are compared. Settle it before you see a result."),
    Field::required("controls_and_total_resources", Section(CONTROLS), "The arms, and the one budget that each lineage of each arm gets."),
    Field::required("acceptance_checks", Section(ACCEPTANCE), "What a replay must reproduce.").or_unknown(&[ScientificReplay]),
];

/// A data set on its own: a scenario with only its source, and perhaps its split.
pub const DATASET: &[Field] = &[
    SCENARIO[0],
    Field { required: false, ..SCENARIO[1] },
    Field { required: false, ..SCENARIO[2] },
    SCENARIO[3],
    Field::optional("assessment", Section(DATASET_SPLIT), "The split."),
];

const DATASET_SPLIT: &[Field] = &[
    ASSESSMENT[0],
    Field { required: false, ..ASSESSMENT[1] },
    ASSESSMENT[2],
    Field { required: false, ..ASSESSMENT[3] },
];

#[rustfmt::skip]
const PROBLEM: &[Field] = &[
    Field::optional("description", Text, "The task in words. Program and improver read it.").or_unknown(&[]),
    Field::required("outcome", Name, "What reports call the outcome."),
    Field::optional("unit", Text, "The outcome's unit.").or_unknown(&[]),
    Field::required("direction", Choice(&["maximize", "minimize"]), "maximize or minimize."),
    Field::required("failure_score", Number(-bounds::MAGNITUDE, bounds::MAGNITUDE), "What a failed case scores. Keep it no better than the worst outcome, or failing pays."),
    Field::optional("settings", FreeForm, "Options for the improver, which reads them as ctx.task[\"settings\"]."),
];

#[rustfmt::skip]
pub const SOURCE: &[Field] = &[
    Field::optional("pool", Section(POOL), "A table of recorded experiments."),
    Field::optional("labs", Section(LABS), "Low-autocorrelation binary sequences, whose energy the judge computes."),
    Field::optional("answers", Section(ANSWERS), "Questions with known answers."),
    Field::optional("command", List(&Section(COMMAND)), "Cases that your own evaluator scores, each with one of run, openevolve, shinka and terminal."),
    Field::optional("same_family", List(&NAMES), "Lists of families that count as one, under the first name in each list."),
    Field::optional("derivations", List(&NAMES), "Pairs [derived, source] of groups or families. A chain across the split is a leak.").or_unknown(UNSEEN),
    Field::optional("origin", Text, "Measured, computed or simulated, and how.").or_unknown(&[]),
    Field::optional("credit", Text, "Who made the data, and what to cite.").or_unknown(&[]),
    Field::optional("rights", Text, "The licence or terms of use.").or_unknown(&[]),
    Field::optional("limitations", List(&Text), "Censoring, known errors and other things that a reader should know.").or_unknown(&[]),
    Field::optional("restricted", Flag, "true makes a bundle withhold the outcomes."),
];

const FILE: Field = Field::required("file", Name, "The data, relative to this file.");
const SHEET: Field = Field::optional("sheet", Name, "The sheet of a workbook that has several.");
const HEADER_ROW: Field =
    Field::optional("header_row", Whole(0, 1000), "The row that names the columns; 0 if none does.").or_auto();
const DECIMAL: Field =
    Field::optional("decimal", Choice(&["point", "comma"]), "The decimal mark: point or comma.").or_auto();

#[rustfmt::skip]
const POOL: &[Field] = &[
    FILE, SHEET, HEADER_ROW, DECIMAL,
    Field::optional("wide", Flag, "true if a row is a group and a column a candidate."),
    Field::optional("group", NAMES, "The columns that name one optimisation problem."),
    Field::optional("family", Name, "The column that ties related groups together. Without it, each group is a family."),
    Field::optional("candidate", NAMES, "The columns that describe one choice within a group."),
    Field::optional("outcome", Name, "The column of recorded outcomes."),
    Field::optional("features", NAMES, "Columns that describe a group, and that a program may see."),
];

#[rustfmt::skip]
const LABS: &[Field] = &[
    Field::required("lengths", List(&Whole(bounds::SHORTEST_LABS, bounds::LONGEST_LABS)), "Each length is a group and a family, named like N023."),
];

const ANSWERS: &[Field] = &[FILE, SHEET, HEADER_ROW, DECIMAL];

#[rustfmt::skip]
const COMMAND: &[Field] = &[
    Field::required("id", Name, "The case's name."),
    Field::optional("family", Name, "Ties related cases together. Without it, the case is its own family."),
    Field::optional("features", FreeForm, "What the program may see of the case."),
    Field::optional("folder", Name, "The folder that the files are relative to, if it is not the scenario's."),
    Field::required("files", NAMES, "The evaluator and its data, as files or folders. No program or improver sees them."),
    Field::optional("run", Name, "A shell command that reads {case, answer} and prints {score, feedback}, as JSON."),
    Field::optional("openevolve", Section(EVALUATOR), "An evaluator written for OpenEvolve."),
    Field::optional("shinka", Section(EVALUATOR), "An evaluator written for ShinkaEvolve."),
    Field::optional("terminal", Section(TERMINAL), "A terminal task: workspace/ is what the actor starts with, and tests/test.sh writes the reward."),
];

#[rustfmt::skip]
const TERMINAL: &[Field] = &[
    Field::optional("role", Choice(&["target", "check", "changed"]), "In a development family: a target is rehearsed, check tests rules, and changed is out of every improver's reach."),
    Field::optional("workdir", Name, "Where the workspace lies and commands run."),
    Field::optional("test_seconds", SECONDS, "How long the tests may take."),
    Field::optional("variables", FreeForm, "Environment variables, as text."),
    Field::optional("image", Name, "For an adapter."),
    Field::optional("needs_adapter", Flag, "true refuses to run without --environment."),
];

#[rustfmt::skip]
const EVALUATOR: &[Field] = &[
    Field::required("script", Name, "The evaluator, among the files."),
    Field::required("program", Name, "The candidate, among the program's files."),
    Field::optional("together", Flag, "true runs the candidate where it can read the evaluator, and forfeits assessment_integrity."),
    Field::optional("cascade_thresholds", List(&Number(-bounds::MAGNITUDE, bounds::MAGNITUDE)), "What each stage must score for the next to run. Without it there is no cascade."),
    Field::optional("feature_dimensions", NAMES, "Metrics left out of the mean that stands in for a missing combined_score."),
    Field::optional("arguments", FreeForm, "Passed to the evaluator."),
    Field::optional("text_feedback", Flag, "true shows the improver the evaluator's artifacts or text_feedback."),
];

#[rustfmt::skip]
const LAUNCH: &[Field] = &[
    Field::optional("build", Name, "A shell command that runs once for each version of the files."),
    Field::required("run", Name, "A shell command that starts it. It speaks ctx as JSON lines."),
];

#[rustfmt::skip]
const WORKSPACE: &[Field] = &[
    Field::required("system_version", COMPUTED, "The runner derives it from the files below.").or_unknown(&[]),
    Field::required("scientific_program_ref", NAMES, "The files of the program, which solves one case."),
    Field::required("improver_artifact_ref", NAMES, "The files of the improver, which edits the program and itself."),
    Field::required("improver_hash", COMPUTED, "The runner hashes the improver; a typed hash would prove nothing.").or_unknown(&[]),
    Field::required("parent_improver_ref", Text, "The improver that this one came from, or none.").or_unknown(&[]),
    Field::required("environment_reset_and_history", Section(&[
        Field::optional("history", Name, "A JSON file with an array of entries to start from; null for none."),
    ]), "Each lineage starts afresh from these files and this history."),
    Field::optional("runtime", Section(&[
        Field::optional("python", Name, "An interpreter or a virtual environment, relative to this file or absolute; null for python3."),
        Field::optional("program", Section(LAUNCH), "For a program that is neither Starlark nor Python."),
        Field::optional("improver", Section(LAUNCH), "For an improver that is neither Starlark nor Python."),
    ]), "How code that is not Starlark runs."),
];

#[rustfmt::skip]
const FEEDBACK: &[Field] = &[
    Field::optional("queries_per_case", Whole(0, bounds::QUERIES_PER_CASE), "How many outcomes a program may ask for on one case."),
    Field::optional("steps_per_case", POSITIVE, "Interpreter steps for one case. auto grows with queries and candidates.").or_auto(),
    Field::optional("steps_per_attempt", POSITIVE, "The improver's own steps, apart from those of programs that it tests."),
    Field::optional("history_megabytes", MEGABYTES, "How much the system may remember."),
    Field::optional("seconds_per_case", SECONDS, "A safety limit on CPU time. Outside Starlark, time asleep counts too."),
    Field::optional("seconds_per_attempt", SECONDS, "The same for the improver."),
    Field::optional("memory_megabytes", MEGABYTES, "For all the processes of one run of the program or the improver."),
];

#[rustfmt::skip]
const MODIFICATION: &[Field] = &[
    Field::required("editable_artifacts", Section(&[
        Field::optional("pinned", NAMES, "Files that no edit may change or remove."),
    ]), "Program, improver (its selection rule too) and history, as far as the arm allows."),
    Field::required("immutable_checks", RUNNER, "The judge, the split, validity and budgets are the runner's, and out of reach."),
    Field::required("installation_and_call_identity", RUNNER, "The runner installs what the improver selects, and logs which improver it calls."),
];

#[rustfmt::skip]
const ASSESSMENT: &[Field] = &[
    Field::required("improver_development_and_selection", Section(&[
        Field::required("families", NAMES, "Improvers test and select on these."),
    ]), "The development side."),
    Field::required("improvement_test_workspaces", Section(&[
        Field::required("permitted_development_query_subcases", List(&NAMES), "For each workspace, the final families that an improver works on."),
        Field::required("protected_audit_subcases", List(&NAMES), "For each workspace, the final families that its result is scored on."),
        Field::required("split_rationale", Text, "Why the audit families cannot guide selection.").or_unknown(&[ImprovementAbility]),
        Field::optional("budget", Section(BUDGET), "For each improver in each workspace.").or_auto(),
    ]), "The test of whether a revised improver improves better. Empty lists leave it out.").or_unknown(&[ImprovementAbility]),
    Field::required("final_partition_and_evaluator", Section(&[
        Field::required("families", NAMES, "Opened only by `rsilab assess`, after every lineage is frozen."),
    ]), "The final side."),
    Field::required("human_team_exposure_ledger", List(&Text), "What you or your team already know of the final families' outcomes. An empty list declares that you know nothing.").or_unknown(UNSEEN),
];

#[rustfmt::skip]
const ANALYSIS: &[Field] = &[
    Field::required("smallest_meaningful_effect", Number(f64::MIN_POSITIVE, bounds::MAGNITUDE), "The margin, in the outcome's unit. Replace the proposal with what matters in your field.").or_unknown(COMPARISONS),
    Field::required("independent_group_count_and_repetitions", Section(&[
        Field::optional("lineages", Whole(1, bounds::LINEAGES), "Independent runs of each arm."),
        Field::optional("repeats", Whole(1, 10_000), "How many seeds the runner averages when it scores a case."),
        Field::optional("seed", Whole(0, Cost::MAX), "The root of all randomness. It never moves a family across the wall."),
    ]), "The independent groups are the final families."),
    Field::required("analysis_unit_and_uncertainty", Section(&[
        Field::optional("alpha", Number(1e-6, 0.5), "Intervals miss the truth this often."),
    ]), "Lineages and families are crossed samples."),
];

#[rustfmt::skip]
const CONTROLS: &[Field] = &[
    Field::optional("arms", List(&Arm), "Out of recursive, frozen, memory, fixed-search, reference, no-install and external-tuning; for terminal tasks also broad-deep, broad, deep, no-memory and free-form."),
    Field::required("budget", Section(BUDGET), "A lineage runs until one of these is spent.").or_auto(),
    Field::optional("models", List(&Section(MODEL)), "The language models behind ctx.model. `run` also takes --model and --model-url."),
    Field::optional("model_calls", Section(MODEL_CALLS), "Limits on calls to them."),
    Field::optional("tuning", Section(&[
        Field::optional("optimizer", NAMES, "The files of the fixed optimiser; none means the starting improver."),
        Field::optional("every", Whole(2, bounds::ATTEMPTS), "It takes one attempt in this many."),
    ]), "For the external-tuning arm."),
];

#[rustfmt::skip]
const BUDGET: &[Field] = &[
    Field::optional("attempts", Whole(1, bounds::ATTEMPTS), "Calls of the improver."),
    Field::optional("queries", POSITIVE, "Outcomes revealed. auto grows with the attempts.").or_auto(),
    Field::optional("steps", POSITIVE, "Interpreter steps. auto grows with the attempts.").or_auto(),
    Field::optional("tokens", Whole(0, Cost::MAX), "Language-model tokens. auto grows with the attempts, and is 0 with no model.").or_auto(),
];

#[rustfmt::skip]
const MODEL: &[Field] = &[
    Field::required("name", Name, "What the server calls the model."),
    Field::optional("weight", Number(f64::MIN_POSITIVE, 1e9), "A call that names no model draws one by weight."),
    Field::optional("api", Choice(&["openai", "anthropic"]), "openai or anthropic. Without it, anthropic only at api.anthropic.com."),
    Field::optional("url", Name, "Up to and with the version, as in http://127.0.0.1:8080/v1. With api alone, the maker's."),
    Field::optional("key_variable", Name, "The environment variable that holds the key; never the key. Unless it is that provider's own, --key-variable must allow it."),
    Field::optional("parameters", FreeForm, "Sent with each call, as they are."),
    Field::optional("input_price", Number(0.0, 1e9), "For a million tokens sent."),
    Field::optional("output_price", Number(0.0, 1e9), "For a million tokens received."),
];

#[rustfmt::skip]
const MODEL_CALLS: &[Field] = &[
    Field::optional("timeout_seconds", SECONDS, "How long one request may take."),
    Field::optional("retries", Whole(0, bounds::RETRIES), "How often a failed request is sent again."),
    Field::optional("concurrency", Whole(1, 1024), "How many calls may wait at once."),
    Field::optional("tokens_per_case", POSITIVE, "What a program may use on one case."),
    Field::optional("most_cost", Number(f64::MIN_POSITIVE, 1e12), "The most that one lineage may cost. It lowers the tokens, at the highest price."),
];

#[rustfmt::skip]
const ACCEPTANCE: &[Field] = &[
    Field::optional("replay_tolerance", Number(0.0, bounds::MAGNITUDE), "How far a replayed score may lie from the recorded one.").or_unknown(&[ScientificReplay]),
];
