//! Whether the controls had what the recursive arm had. Equal attempts are not enough.

use rsilab_record::{ArmRole, FindingCode, Resource};

use super::Faults;
use crate::{Record, arms};

const CONTROLS: [ArmRole; 5] =
    [ArmRole::Frozen, ArmRole::Memory, ArmRole::FixedSearch, ArmRole::NoInstall, ArmRole::ExternalTuning];
const RESOURCES: [Resource; 3] = [Resource::Queries, Resource::Steps, Resource::Tokens];
/// A budget counts as used up from here: an improver cannot spend a remainder smaller than one test.
const USED_UP: f64 = 0.98;
const MATCHED: f64 = 0.9;
/// Steps miss work inside built-in functions. This many times a control's CPU time for each unit charged, and this many
/// more seconds in each lineage, is more than noise.
const HIDDEN_WORK: f64 = 10.0;
const HIDDEN_SECONDS: f64 = 0.5;
/// A smaller gap in a lineage's CPU time is within what starting processes costs.
const NOISE_SECONDS: f64 = 0.2;

pub fn compare(record: &Record<'_>, faults: &mut Faults) {
    let Some(recursive) = record.name_in_role(ArmRole::Recursive) else { return };
    let (budget, ours) = (record.plan.budget, arms::summary(record, recursive));
    for arm in record.plan.arms.iter().filter(|arm| CONTROLS.contains(&arm.role)).map(|arm| arm.name) {
        let theirs = arms::summary(record, arm);
        let used_up = record.arm(arm).all(|(_, lineage)| {
            RESOURCES
                .iter()
                .any(|&r| budget.get(r) > 0 && lineage.spent.get(r) as f64 >= USED_UP * budget.get(r) as f64)
        });
        let share = |resource| theirs.spent.get(resource) as f64 / ours.spent.get(resource) as f64;
        let short = RESOURCES.into_iter().find(|&resource| share(resource) < MATCHED).filter(|_| !used_up);

        let [(our_cpu, our_rate), (their_cpu, their_rate)] =
            [(recursive, &ours), (arm, &theirs)].map(|(arm, summary)| {
                let cpu = record.cpu.get(&arm).copied().unwrap_or_default();
                (cpu, cpu / (summary.spent.steps as f64 + summary.spent.queries as f64).max(1.0))
            });
        let hidden = our_rate > HIDDEN_WORK * their_rate && our_cpu - their_cpu > HIDDEN_SECONDS * ours.lineages as f64;

        // Outside Starlark there are no steps, so CPU time stands in for them.
        let idled = record.plan.sandbox.is_some()
            && !used_up
            && their_cpu < MATCHED * our_cpu
            && our_cpu - their_cpu > NOISE_SECONDS * ours.lineages as f64;

        let message = match short {
            Some(resource) => format!(
                "Budgets do not match: {arm} spent {:.0}% of the {resource} that {recursive} spent, and had budget left.",
                100.0 * share(resource)
            ),
            None if hidden => format!(
                "Budgets do not match: {recursive} took over {HIDDEN_WORK} times the CPU time of {arm} for each step charged, \
                 so it did work that steps do not count."
            ),
            None if idled => format!(
                "Budgets do not match: {arm} used under 90% of the CPU time that {recursive} used, and had budget left."
            ),
            None => continue,
        };
        faults.unmatched.insert(arm);
        faults.tell(
            FindingCode::UnmeteredResources,
            message,
            ours.lineage_hashes.iter().zip(&theirs.lineage_hashes).flat_map(|(a, b)| [*a, *b]),
        );
    }
}
