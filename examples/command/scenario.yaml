# A study with an evaluator of its own. `examples/ported.sh command FOLDER` adds the starting improver.
schema_version: 1
scenario_id: command
scientific_problem:
  description: Choose the dose for a body of the given mass.
  outcome: closeness
  direction: maximize
  failure_score: -100
source_manifest:
  command:
    - {id: a, features: {mass: 1}, files: [judge], run: python3 judge/score.py}
    - {id: b, features: {mass: 2}, files: [judge], run: python3 judge/score.py}
    - {id: c, features: {mass: 3}, files: [judge], run: python3 judge/score.py}
    - {id: d, features: {mass: 4}, files: [judge], run: python3 judge/score.py}
  derivations: []
  origin: Constructed.
initial_workspace:
  system_version: computed
  scientific_program_ref: [program.py]
  improver_artifact_ref: [improver.py, strategy.py, batches.py, edits.py]
  improver_hash: computed
  parent_improver_ref: none
  environment_reset_and_history: {history: null}
baseline_evidence: computed
feedback_contract: {queries_per_case: 0}
modification_contract:
  editable_artifacts: {pinned: []}
  immutable_checks: runner
  installation_and_call_identity: runner
assessment:
  improver_development_and_selection: {families: [a, c]}
  improvement_test_workspaces: unknown
  final_partition_and_evaluator: {families: [b, d]}
  human_team_exposure_ledger: [One formula scores every case.]
analysis_plan:
  smallest_meaningful_effect: 0.5
  independent_group_count_and_repetitions: {lineages: auto, repeats: 1}
  analysis_unit_and_uncertainty: {alpha: 0.05}
controls_and_total_resources:
  arms: [recursive, frozen]
  budget: {attempts: 8}
acceptance_checks: {replay_tolerance: 0}
