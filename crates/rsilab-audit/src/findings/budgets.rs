//! Whether the controls had what the recursive arm had. Equal attempts are not enough.

use rsilab_record::{ArmName, ArmRole, FindingCode, Resource};

use crate::arms::{self, ArmSummary};
use crate::finding_log::FindingLog;
use crate::record::Record;

const CONTROLS: [ArmRole; 5] =
    [ArmRole::Frozen, ArmRole::Memory, ArmRole::FixedSearch, ArmRole::NoInstall, ArmRole::ExternalTuning];
const RESOURCES: [Resource; 3] = [Resource::Queries, Resource::Steps, Resource::Tokens];
/// A budget counts as used up from this share: an improver cannot spend a remainder smaller than one test.
const USED_UP_SHARE: f64 = 0.98;
/// A control that has budget left must have spent this share of what the recursive arm did.
const MATCHED_SHARE: f64 = 0.9;
/// Steps miss work inside built-in functions. The recursive arm is taken to have done such work if its CPU time for
/// each unit charged is this many times a control's, and it also used this many more seconds in each lineage.
const HIDDEN_WORK_RATIO: f64 = 10.0;
const HIDDEN_WORK_SECONDS: f64 = 0.5;
/// A smaller gap in a lineage's CPU time is within what starting processes costs.
const NOISE_SECONDS: f64 = 0.2;

struct Spending {
    arm: ArmName,
    summary: ArmSummary,
    cpu_seconds: f64,
}

impl Spending {
    fn of(record: &Record<'_>, arm: ArmName) -> Self {
        let cpu_seconds = record.cpu_seconds().get(&arm).copied().unwrap_or_default();
        Self { arm, summary: arms::summary(record, arm), cpu_seconds }
    }

    fn seconds_per_unit_charged(&self) -> f64 {
        let spent = self.summary.spent;
        self.cpu_seconds / (spent.steps as f64 + spent.queries as f64).max(1.0)
    }
}

pub fn check(record: &Record<'_>, findings: &mut FindingLog) {
    let Some(recursive) = record.name_in_role(ArmRole::Recursive) else { return };
    let ours = Spending::of(record, recursive);
    for control in record.plan.arms.iter().filter(|arm| CONTROLS.contains(&arm.role)) {
        let theirs = Spending::of(record, control.name);
        if let Some(reason) = mismatch(record, &ours, &theirs) {
            let pairs = ours.summary.lineage_hashes.iter().zip(&theirs.summary.lineage_hashes);
            let evidence = pairs.flat_map(|(ours, theirs)| [*ours, *theirs]);
            findings.unmatched_budgets.insert(control.name);
            findings.add_single(FindingCode::UnmeteredResources, format!("Budgets do not match: {reason}."), evidence);
        }
    }
}

fn mismatch(record: &Record<'_>, ours: &Spending, theirs: &Spending) -> Option<String> {
    let recursive = ours.arm;
    let control = theirs.arm;
    let has_budget_left = has_budget_left(record, control);
    for resource in RESOURCES {
        let share = theirs.summary.spent.get(resource) as f64 / ours.summary.spent.get(resource) as f64;
        if has_budget_left && share < MATCHED_SHARE {
            let percent = 100.0 * share;
            return Some(format!(
                "{control} spent {percent:.0}% of the {resource} that {recursive} spent, and had budget left"
            ));
        }
    }

    let lineages = ours.summary.lineages as f64;
    let extra_seconds = ours.cpu_seconds - theirs.cpu_seconds;
    if ours.seconds_per_unit_charged() > HIDDEN_WORK_RATIO * theirs.seconds_per_unit_charged()
        && extra_seconds > HIDDEN_WORK_SECONDS * lineages
    {
        return Some(format!(
            "{recursive} took over {HIDDEN_WORK_RATIO} times the CPU time of {control} for each step charged, so it \
             did work that steps do not count"
        ));
    }

    // Outside Starlark there are no steps, so CPU time stands in for them.
    let was_idle = record.plan.sandbox.is_some()
        && has_budget_left
        && theirs.cpu_seconds < MATCHED_SHARE * ours.cpu_seconds
        && extra_seconds > NOISE_SECONDS * lineages;
    was_idle.then(|| format!("{control} used under 90% of the CPU time that {recursive} used, and had budget left"))
}

/// Whether some lineage of the arm used up none of its resources.
fn has_budget_left(record: &Record<'_>, arm: ArmName) -> bool {
    record.arm(arm).any(|(_, lineage)| {
        !RESOURCES.into_iter().any(|resource| {
            let cap = record.plan.budget.get(resource);
            cap > 0 && lineage.spent.get(resource) as f64 >= USED_UP_SHARE * cap as f64
        })
    })
}
