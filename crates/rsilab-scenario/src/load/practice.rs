//! What a plan says of terminal tasks: which are rehearsed, which are kept back, and what a retry may spend.

use rsilab_record::Plan;

use crate::Error;
use crate::format::{CommandSource, Role};

pub fn complete(plan: &mut Plan, cases: &[CommandSource], place: &str, faults: &mut Error) {
    let terminals = || cases.iter().filter_map(|case| Some((&case.id, case.terminal.as_ref()?)));
    if terminals().count() == 0 {
        return;
    }
    let with_role = |role: Role| {
        let has_it = |id: &&String| terminals().any(|(own, terminal)| own == *id && terminal.role == role);
        plan.development.cases.keys().filter(has_it).cloned().collect::<Vec<_>>()
    };
    let (targets, reserved) = (with_role(Role::Target), with_role(Role::Changed));
    if terminals().count() < cases.len() || targets.is_empty() {
        faults
            .add(place, "with terminal tasks, every case needs `terminal`, and some development case `role: target`.");
    }
    // Without memory, what practice would have cost is shared among the final tasks, for retries.
    let tasks = Some(plan.held_out.cases.len()).filter(|count| *count > 0).unwrap_or(plan.development.cases.len());
    let share = plan.budget.tokens / tasks.max(1) as u64;
    if let Some(models) = &mut plan.models {
        plan.task.settings.insert("tokens_per_try".into(), models.tokens_per_case.into());
        models.tokens_per_case = models.tokens_per_case.saturating_add(share);
    }
    plan.task.settings.insert("targets".into(), targets.into());
    plan.development.reserved = reserved;
    plan.sandbox.get_or_insert_default().needs_adapter = terminals().any(|(_, own)| own.needs_adapter);
}
