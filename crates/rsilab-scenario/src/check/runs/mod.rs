//! Run records from any runner. A field may have many shapes, but the fields must agree with each other.

mod arm;
mod assessment;
mod attempt;
mod claims;
mod conduct;
mod costs;
mod improvers;
mod lineage;
mod omissions;
mod size;
mod statements;
mod support;
mod tuning;

use std::collections::HashMap;
use std::path::Path;

use rsilab_input::document::{Content, Node, Place};
use rsilab_input::wording::{count, quoted};
use rsilab_record::ClaimName::{self, ActualExecution, AssessmentIntegrity, ScientificReplay};
use rsilab_record::{ArmRole, FindingCode, Part};

use self::attempt::Attempt;
use self::claims::Claims;
use self::support::Support;
use super::lenient::{is_nothing, mentions, name, placeholders_within, required};
use super::{CheckKind, Findings};
use crate::format::{COMPARISONS, UNSEEN};

pub const RUN_KEYS: [&str; 7] = [
    "run_id",
    "scenario_version",
    "condition_and_reset",
    "claim_scope",
    "attempts",
    "independent_assessment",
    "exposure_ledger_and_missing_records",
];
const BLOCKS: [&[ClaimName]; 7] = [
    &[ActualExecution],
    &[ScientificReplay, AssessmentIntegrity],
    &[ScientificReplay],
    &[],
    &[ActualExecution],
    COMPARISONS,
    UNSEEN,
];
const EXPORT_VERSION: f64 = 1.0;

#[derive(Default)]
pub struct Runs {
    places: HashMap<String, Place>,
    runs: usize,
    attempts: usize,
    shows_recursion: bool,
    /// A control's record may name its study's claim, which then needs some other run to bear it out.
    control_claiming_recursion: Option<Place>,
    /// One lineage's branch is enough for the study's claim of a revision effect.
    has_branches: bool,
    claiming_revision_effect: Option<Place>,
    support: Support,
}

struct Run<'a> {
    root: &'a Node,
    /// Written by `rsilab export`, whose fields have one known meaning.
    is_own: bool,
    arm: Option<ArmRole>,
    claims: Claims,
    attempts: Vec<Attempt<'a>>,
}

impl Runs {
    pub fn add(&mut self, root: &Node, findings: &mut Findings) {
        if root.get("runs").is_some() {
            self.support.add_preamble(root);
        }
        for root in root.get("runs").unwrap_or(root).items() {
            self.runs += 1;
            let Some(run) = Run::read(root, findings) else { continue };
            if let Some(id) = root.get("run_id").and_then(name)
                && let Some(first) = self.places.insert(id.into(), root.place.clone())
            {
                let message = format!("the run id {} is also used at {first}. Give each run its own.", quoted(id));
                findings.fault(FindingCode::RecordMismatch, root.place_of("run_id"), message);
            }
            self.attempts += run.attempts.len();
            lineage::check(&run, findings);
            self.shows_recursion |= improvers::check(&run, findings);
            costs::check(&run, findings);
            conduct::check(&run, findings);
            self.support.add(&run, findings);
            self.has_branches |= root.get("checkpoint_branch_refs").is_some_and(|branches| !is_nothing(branches));
            if run.claims.words.windows(2).any(|words| words == ["revision", "effect"]) {
                self.claiming_revision_effect.get_or_insert(root.place.clone());
            }
            if run.is_control()
                && mentions(&run.claims.words, &["mechanism", "recurs"])
                && !mentions(&run.claims.words, &["overall"])
            {
                self.control_claiming_recursion.get_or_insert(root.place.clone());
            }
        }
    }

    pub fn finish(self, path: &Path, findings: &mut Findings) -> CheckKind {
        if self.runs == 0 {
            findings.faults.add(path.display(), "there are no runs. Write one record for each.");
        }
        if let Some(place) = self.claiming_revision_effect.filter(|_| !self.has_branches) {
            findings
                .faults
                .add(place, "a revision effect needs `checkpoint_branch_refs`. Add them, or drop the claim.");
        }
        if let Some(place) = self.control_claiming_recursion.filter(|_| !self.shows_recursion) {
            let message =
                "`claim_scope` claims recursion, but this arm's improver is fixed and no run here revises one.";
            findings.fault(FindingCode::UnchangedImprover, place, message);
        }
        self.support.finish(findings);
        findings.lines.push(format!("{} with {}.", count(self.runs, "run"), count(self.attempts, "attempt")));
        findings.lines.push("Records speak for themselves alone, so they never support actual_execution.".into());
        CheckKind::Runs
    }
}

impl<'a> Run<'a> {
    fn read(root: &'a Node, findings: &mut Findings) -> Option<Self> {
        if !root.is_map() {
            findings.faults.add(
                &root.place,
                "a run must be an object with run_id, attempts and the other fields of a run record.",
            );
            return None;
        }
        let version = root.get("format_version").filter(|_| root.get("condition_and_reset.lineage").is_some());
        if let Some(version) = version.filter(|version| version.number() != Some(EXPORT_VERSION)) {
            findings
                .faults
                .add(&version.place, "this rsilab reads version 1 of its own run records. Use a newer rsilab.");
            return None;
        }
        let is_own = version.is_some();
        for (key, blocks) in RUN_KEYS.into_iter().zip(BLOCKS) {
            // A run that has not been assessed, or that claims nothing, may say so with null.
            if ["claim_scope", "independent_assessment"].contains(&key) && root.get(key).is_some_and(Node::is_blank) {
                continue;
            }
            if let Some(value) = required(root, key, key, blocks, findings).filter(|_| !is_own && key != "attempts") {
                placeholders_within(value, key, findings);
            }
        }
        let claims = Claims::read(root);
        let branches = root.get("checkpoint_branch_refs");
        if branches.is_some_and(|node| !node.is_blank()) {
            let value = required(
                root,
                "checkpoint_branch_refs",
                "checkpoint_branch_refs",
                &[ClaimName::RevisionEffect],
                findings,
            );
            if let Some(value) = value {
                placeholders_within(value, "checkpoint_branch_refs", findings);
            }
        }
        let attempts = match root.get("attempts") {
            Some(Node { content: Content::List(items), .. }) => items,
            Some(other) if name(other).is_some() || other.is_map() => {
                findings.faults.add(&other.place, "`attempts` must be a list, with one object for each attempt.");
                return None;
            }
            _ => return None,
        };
        let attempts = attempts.iter().filter_map(|node| Attempt::read(node, is_own, findings)).collect::<Vec<_>>();
        let arm = arm::role(root, &attempts);
        Some(Self { root, is_own, arm, claims, attempts })
    }

    /// Whether the arm keeps its improver fixed by design.
    fn is_control(&self) -> bool {
        self.arm.and_then(ArmRole::parts).is_some_and(|(_, installs)| !installs.contains(&Part::Improver))
    }

    /// Lists something that an honest run may show, or fails it if the run claims the opposite.
    fn observe(&self, code: FindingCode, place: &Place, message: &str, contradicts: bool, findings: &mut Findings) {
        let id = self.root.get("run_id").and_then(name).map_or(String::new(), |id| format!("in run {}, ", quoted(id)));
        if contradicts {
            findings.fault(code, place, format!("{id}{message}, against its `claim_scope`. Drop that claim."))
        } else {
            findings.listed.add_coded(code, place, format!("{id}{message}."))
        }
    }
}
