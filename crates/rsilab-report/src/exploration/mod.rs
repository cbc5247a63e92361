//! What a study of terminal tasks adds to the report: rehearsed, changed and unseen tasks, each on its own.
//!
//! Invariant: a result that is missing stays missing. No other score stands in for it.

mod families;
mod memory;
mod runs;

use std::fmt;

use rsilab_audit::{Contrast, Scope};
use rsilab_record::{ArmName, ArmRole, Chain, Plan};
use rsilab_stats::mean;
use rsilab_store::Evidence;
use serde::Serialize;
use serde_json::Value;

use self::families::{differences, family_means};
pub(crate) use self::memory::entries;
pub use self::memory::{EntryTimeline, memory_table, timeline};
use self::runs::{Run, last_scoring};
use crate::text::{count, estimate, paragraph, row, table};
use crate::{AuditedStudy, Error};

#[derive(Serialize)]
pub struct Exploration {
    /// The idle arm, or without one the starting program.
    pub control: String,
    pub results: Vec<Row>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tasks {
    Rehearsed,
    Changed,
    Unseen,
}

/// One arm on one kind of task.
#[derive(Serialize)]
pub struct Row {
    pub tasks: Tasks,
    pub arm: String,
    pub mean: f64,
    pub contrast: Option<Contrast>,
    /// `None` in a bundle that withholds the stored calls.
    pub verifier: Option<Agreement>,
    pub tokens_per_task: Option<f64>,
    /// For one lineage.
    pub practice_tokens: f64,
    /// After this many tasks, practice and use together have cost fewer tokens for each unit of reward than the
    /// control's. `None` if they never do, or if runs of the control failed. It is a point estimate.
    pub uses_to_repay: Option<f64>,
}

/// The agent's verifier against the judge, whose reward of 1 or more counts as a pass.
#[derive(Default, Serialize)]
pub struct Agreement {
    pub runs: usize,
    pub false_passes: usize,
    pub false_fails: usize,
    pub without_verdict: usize,
    /// Of those, runs in which the program failed, and got the failure score.
    pub failed: usize,
}

impl Tasks {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rehearsed => "rehearsed targets",
            Self::Changed => "changed instances",
            Self::Unseen => "unseen families",
        }
    }

    fn include(self, plan: &Plan, case: &String) -> bool {
        match self {
            Self::Rehearsed => plan
                .task
                .settings
                .get("targets")
                .and_then(Value::as_array)
                .is_some_and(|ids| ids.iter().any(|id| id == case)),
            Self::Changed => plan.development.is_reserved(case),
            Self::Unseen => true,
        }
    }
}

/// By lineage and family, with all the runs behind them.
struct Sample {
    means: Vec<Vec<f64>>,
    runs: Vec<Run>,
}

impl Sample {
    /// `None` for an arm means the starting program. The result is `None` until every lineage is there.
    fn of(evidence: &dyn Evidence, plan: &Plan, arm: Option<ArmName>, tasks: Tasks) -> Result<Option<Self>, Error> {
        let mut sample = Self { means: Vec::new(), runs: Vec::new() };
        let is_final = tasks == Tasks::Unseen;
        let partition = if is_final { &plan.held_out } else { &plan.development };
        for lineage in 0..plan.lineages {
            let Some(scoring) = last_scoring(evidence, Chain::scoring(arm, lineage, is_final), partition)? else {
                return Ok(None);
            };
            sample.means.push(family_means(partition, &scoring.scores, |case| tasks.include(plan, case)));
            sample.runs.extend(scoring.runs.into_iter().filter(|run| tasks.include(plan, &run.case)));
        }
        Ok(Some(sample).filter(|sample| sample.mean().is_some()))
    }

    fn mean(&self) -> Option<f64> {
        mean(self.means.iter().flatten().copied())
    }

    fn tokens(&self) -> Option<f64> {
        mean(self.runs.iter().map(|run| run.tokens as f64))
    }

    fn failed(&self) -> usize {
        self.runs.iter().filter(|run| run.reward.is_none()).count()
    }

    fn agreement(&self) -> Option<Agreement> {
        let count_runs = |test: fn(Option<&str>, bool) -> bool| {
            self.runs.iter().filter(|run| test(run.verdict.as_deref(), run.reward >= Some(1.0))).count()
        };
        (!self.runs.is_empty()).then(|| Agreement {
            runs: self.runs.len(),
            false_passes: count_runs(|verdict, is_right| verdict == Some("PASS") && !is_right),
            false_fails: count_runs(|verdict, is_right| verdict == Some("FAIL") && is_right),
            without_verdict: count_runs(|verdict, _| !matches!(verdict, Some("PASS" | "FAIL"))),
            failed: self.failed(),
        })
    }

    fn uses_to_repay(&self, control: &Self, practice_tokens: f64) -> Option<f64> {
        let reward = self.mean()?;
        let their_reward = control.mean()?;
        let saving = reward * control.tokens()? / their_reward - self.tokens()?;
        (practice_tokens > 0.0 && saving > 0.0 && their_reward >= 0.0 && control.failed() == 0)
            .then(|| (practice_tokens / saving).ceil().max(1.0))
    }
}

impl Exploration {
    /// `None` for any other kind of study, and for a record that does not reconcile or has no scores.
    pub fn of(evidence: &dyn Evidence, study: &AuditedStudy) -> Result<Option<Self>, Error> {
        let plan = &study.plan;
        if !plan.task.has_workspace || study.is_damaged() || study.audit.scores_withheld {
            return Ok(None);
        }
        let control = plan.arm_in_role(ArmRole::Idle).map(|arm| arm.name);
        let name = |arm: Option<ArmName>| arm.map_or("baseline".to_owned(), |arm| arm.to_string());
        let mut results = Vec::new();
        for tasks in [Tasks::Rehearsed, Tasks::Changed, Tasks::Unseen] {
            let theirs = Sample::of(evidence, plan, control, tasks)?;
            for arm in plan.arms.iter().map(|arm| Some(arm.name)).chain(control.is_none().then_some(None)) {
                let Some(ours) = Sample::of(evidence, plan, arm, tasks)? else { continue };
                let theirs = theirs.as_ref().filter(|_| arm != control);
                let scope = if tasks == Tasks::Unseen { Scope::Final } else { Scope::Development };
                let contrast = theirs.and_then(|theirs| {
                    let table: Vec<_> =
                        ours.means.iter().zip(&theirs.means).map(|(a, b)| differences(plan, a, b)).collect();
                    Contrast::of(plan, [&name(arm), &name(control)], scope, &table)
                });
                let spent =
                    arm.and_then(|arm| study.audit.arms.get(&arm)).map_or(0, |summary| summary.spent.cost.tokens);
                let practice_tokens = spent as f64 / f64::from(plan.lineages);
                results.push(Row {
                    tasks,
                    arm: name(arm),
                    mean: ours.mean().unwrap_or_default(),
                    contrast,
                    verifier: ours.agreement(),
                    tokens_per_task: ours.tokens(),
                    practice_tokens,
                    uses_to_repay: theirs.and_then(|theirs| ours.uses_to_repay(theirs, practice_tokens)),
                });
            }
        }
        Ok(Some(Self { control: name(control), results }))
    }

    pub(crate) const REMARK: &str = "Only unseen families speak of new problems. \"Verifier wrong\" counts its false passes \
        and false fails against the judge. \"Repaid after\" is the number of tasks at which practice has paid for its tokens.";

    /// Of the columns of [`Self::rows`].
    pub(crate) const ALIGNMENT: &str = "<<><>>>>>";

    /// With a first row of headings.
    pub(crate) fn rows(&self) -> Vec<Vec<String>> {
        let gain = format!("gain on {}", self.control);
        let mut rows = vec![row([
            "",
            "arm",
            "reward",
            &gain,
            "verifier wrong",
            "no verdict",
            "failed",
            "tokens a task",
            "repaid after",
        ])];
        for (index, result) in self.results.iter().enumerate() {
            let is_first = index == 0 || self.results[index - 1].tasks != result.tasks;
            let [wrong, without_verdict, failed] = match &result.verifier {
                Some(verifier) => [
                    format!("{} + {} of {}", verifier.false_passes, verifier.false_fails, verifier.runs),
                    verifier.without_verdict.to_string(),
                    verifier.failed.to_string(),
                ],
                None => Default::default(),
            };
            rows.push(vec![
                if is_first { result.tasks.name() } else { "" }.to_owned(),
                result.arm.clone(),
                format!("{:.3}", result.mean),
                result.contrast.as_ref().map(estimate).unwrap_or_default(),
                wrong,
                without_verdict,
                failed,
                result.tokens_per_task.map(|tokens| count(tokens as u64)).unwrap_or_default(),
                self.repaid_after(result),
            ]);
        }
        rows
    }

    /// Empty if the arm did not practise, or there is no sound control to compare its costs with.
    fn repaid_after(&self, result: &Row) -> String {
        let control = self.results.iter().find(|other| other.tasks == result.tasks && other.arm == self.control);
        let is_sound = control.and_then(|control| control.verifier.as_ref()).is_some_and(|runs| runs.failed == 0);
        if is_sound && result.contrast.is_some() && result.tokens_per_task.is_some() && result.practice_tokens > 0.0 {
            result.uses_to_repay.map_or("never".to_owned(), |uses| count(uses as u64))
        } else {
            String::new()
        }
    }
}

impl fmt::Display for Exploration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "By kind of task\n{}{}", table(Self::ALIGNMENT, &self.rows()), paragraph("  ", Self::REMARK))
    }
}
