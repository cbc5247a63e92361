//! Whether the runs of a file, taken together, can carry what any of them claims.

use rsilab_input::document::{Node, Place};
use rsilab_input::wording::count;
use rsilab_record::FindingCode::{self, AssessmentInterference, RecordMismatch, UnsupportedClaim};

use super::size::StatedSize;
use super::statements::{self, Statement};
use super::tuning::Subject;
use super::{RUN_KEYS, Run, arm, assessment, omissions, tuning};
use crate::check::Findings;
use crate::defaults::MIN_FINAL_FAMILIES;

const MIN_LINEAGES: usize = 3;
const AS_DESCRIPTIVE: &str = "Mark the claim as descriptive, or run a larger study.";

#[derive(Default)]
pub struct Support {
    // Where each kind of claim is first made.
    overall_effect: Option<Place>,
    comparison: Option<Place>,
    needs_unseen_problems: bool,
    has_control: bool,
    has_assessed_control: bool,
    revising_runs: usize,
    size: StatedSize,
    tunings: Vec<Place>,
    /// With whether that run makes a claim of its own.
    omissions: Vec<(Place, bool)>,
}

impl Support {
    /// What a file says beside its list of runs.
    pub fn add_preamble(&mut self, root: &Node) {
        self.add_statements(&statements_beside("runs", root), false);
    }

    pub fn add(&mut self, run: &Run, findings: &mut Findings) {
        let said = statements_beside("attempts", run.root);
        self.add_statements(&said, run.claims.has_any());
        self.size.add_assessment(run);
        for attempt in run.attempts.iter().filter(|_| !run.is_own) {
            let read = |keys: &[&str]| -> Vec<Statement> {
                keys.iter().filter_map(|key| attempt.node.get(key)).flat_map(statements::read).collect()
            };
            let selection = read(&["selection_rule_version", "decision_and_installation"]);
            self.tunings.extend(tuning::admission(&selection, Subject::Attempt).map(|node| node.place.clone()));
            let omission = omissions::admission(&read(&["outputs_failures_and_costs", "note", "notes"]));
            self.omissions.extend(omission.map(|node| (node.place.clone(), run.claims.has_any())));
        }
        if let Some((stated, node)) = omissions::stated_count(&said).filter(|(stated, _)| *stated > run.attempts.len())
        {
            let listed = run.attempts.len();
            let message = format!("the run made {stated} attempts, and lists {listed}. Record every attempt.");
            findings.fault(RecordMismatch, &node.place, message);
        }

        let is_assessed = assessment::is_assessed(run);
        let is_control = arm::is_primary_control(run);
        self.has_control |= is_control;
        self.has_assessed_control |= is_control && is_assessed;
        self.revising_runs += usize::from(!is_control && !run.is_control());
        self.needs_unseen_problems |= run.claims.needs_unseen_problems();
        let Some(scope) = run.root.get("claim_scope").filter(|_| run.claims.has_comparison()) else { return };
        self.comparison.get_or_insert(scope.place.clone());
        if run.claims.has_overall_effect() {
            self.overall_effect.get_or_insert(scope.place.clone());
        }
        if !is_assessed {
            let message = "`claim_scope` compares scores on unseen problems, and this run has no assessment. Add its \
                           result, or drop the claim.";
            findings.fault(UnsupportedClaim, run.root.place_of("independent_assessment"), message);
        }
    }

    fn add_statements(&mut self, said: &[Statement], has_claim: bool) {
        self.tunings.extend(tuning::admission(said, Subject::Study).map(|node| node.place.clone()));
        self.omissions.extend(omissions::admission(said).map(|node| (node.place.clone(), has_claim)));
        self.size.add(said);
    }

    pub fn finish(self, findings: &mut Findings) {
        for place in &self.tunings {
            let cure = "Mark each claim on unseen problems as exploratory, or assess on new final families.";
            let cause = "the final results guided tuning or selection, so those problems are not unseen.";
            report(AssessmentInterference, place, cause, self.needs_unseen_problems.then_some(cure), findings);
        }
        for (place, has_claim) in &self.omissions {
            let cure = (*has_claim || self.comparison.is_some()).then_some("Record every attempt, or drop the claims.");
            report(RecordMismatch, place, "attempts are left out, so the record can carry no claim.", cure, findings);
        }
        if let Some(place) = self.overall_effect.as_ref().filter(|_| !self.has_assessed_control) {
            let lack = if self.has_control { "none of them is assessed" } else { "this file has none" };
            let message = format!(
                "an overall effect needs runs of a control whose improver is frozen, and {lack}. Add assessed runs of \
                 that arm, or drop the claim."
            );
            findings.fault(UnsupportedClaim, place, message);
        }
        if let Some(place) = &self.comparison {
            self.check_size(place, findings);
        }
    }

    fn check_size(&self, place: &Place, findings: &mut Findings) {
        if self.size.families().is_some_and(|families| families < MIN_FINAL_FAMILIES) {
            let cause = "a result on one final family is descriptive, since new seeds are not new problems.";
            report(UnsupportedClaim, place, cause, Some(AS_DESCRIPTIVE), findings);
        }
        let lineages = self.revising_runs.max(self.size.lineages.unwrap_or(0));
        if lineages < MIN_LINEAGES {
            // Unless the records state the number, other files may hold more of them.
            let cure = self.size.lineages.map(|_| AS_DESCRIPTIVE);
            let cause = format!("a result from {} is descriptive.", count(lineages, "lineage"));
            report(UnsupportedClaim, place, &cause, cure, findings);
        }
    }
}

/// The contract's own keys are left out of the statements, since one of them speaks of missing records in every run.
fn statements_beside<'a>(list: &str, root: &'a Node) -> Vec<Statement<'a>> {
    let entries = root.entries().iter().filter(|entry| entry.key != list);
    let key = |key: &'a String| if RUN_KEYS.contains(&key.as_str()) { "" } else { key.as_str() };
    entries.flat_map(|entry| statements::read_under(key(&entry.key), &entry.value)).collect()
}

/// With a cure it is a fault, and otherwise only listed.
fn report(code: FindingCode, place: &Place, cause: &str, cure: Option<&str>, findings: &mut Findings) {
    match cure {
        Some(cure) => findings.fault(code, place, format!("{cause} {cure}")),
        None => findings.listed.add_coded(code, place, cause),
    }
}
