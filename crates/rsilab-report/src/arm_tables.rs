//! The arms side by side: what their last programs score and cost, and what their lineages spent.

use rsilab_audit::{Curve, ModelUse, ProgramSummary, decimals};
use rsilab_record::{Cost, Resource};

use crate::text::{count, counted, money, row};
use crate::{AuditedStudy, wording};

pub struct ArmTable {
    pub title: String,
    /// It has `<` or `>` for each column that applies to the study. Further cells are not shown.
    pub alignment: String,
    pub rows: Vec<Vec<String>>,
}

impl ArmTable {
    /// The last two columns are of tokens and of money.
    fn new(study: &AuditedStudy, title: &'static str, rows: Vec<Vec<String>>) -> Self {
        let has_prices = study.audit.arms.values().any(|arm| arm.spent.money.is_some());
        let unused = usize::from(study.plan.models.is_none()) + usize::from(!has_prices);
        Self { title: title.to_owned(), alignment: "<".to_owned() + &">".repeat(rows[0].len() - 1 - unused), rows }
    }
}

pub fn all(study: &AuditedStudy) -> Vec<ArmTable> {
    [Some(scores(study)), curves(study), Some(spending(study))].into_iter().flatten().collect()
}

fn score_decimals(study: &AuditedStudy) -> usize {
    decimals(study.plan.analysis.margin.or(study.audit.baseline.development_mean).unwrap_or(1.0))
}

fn scores(study: &AuditedStudy) -> ArmTable {
    let audit = &study.audit;
    let places = score_decimals(study);
    let score = |mean: Option<f64>| mean.map_or("-".to_owned(), |mean| format!("{mean:.places$}"));
    let cells = |name: &str, program: &ProgramSummary| {
        let mut cells = row([name, &score(program.development_mean), &score(program.final_mean)]);
        cells.extend(program.failure_rate.map(percentage));
        if let Some(cost) = &program.cost_per_case {
            cells.extend([cost.queries, cost.steps, cost.tokens].map(average));
            cells.extend(cost.money.map(money));
        }
        cells
    };
    let mut rows = vec![
        row(["", "development", "final", "failed runs", "queries", "steps", "tokens", "money"]),
        cells("starting program", &audit.baseline),
    ];
    rows.extend(audit.arms.iter().map(|(arm, summary)| cells(arm.as_str(), &summary.program)));
    ArmTable::new(study, "Mean scores of the last programs, and their cost for one case", rows)
}

/// `None` unless some arm was scored on its way, since the other tables have the start and the end.
pub fn curves(study: &AuditedStudy) -> Option<ArmTable> {
    const HEADINGS: [&str; 6] = ["", "start", "a quarter", "half", "three quarters", "end"];
    let curves = || study.audit.arms.iter().filter_map(|(arm, summary)| Some((arm, summary.curve.as_ref()?)));
    let has_checkpoint = |curve: &&Curve| curve.points.iter().any(|point| (1..Curve::END).contains(&point.quarter));
    let resource = curves().map(|(_, curve)| curve).find(has_checkpoint)?.resource;
    let places = score_decimals(study);
    let cell = |curve: &Curve, quarter| match curve.points.iter().find(|point| point.quarter == quarter) {
        None => "-".to_owned(),
        Some(point) if quarter == 0 => format!("{:.places$}", point.mean),
        Some(point) => {
            let spent = if resource == Resource::Money { money(point.spent) } else { average(point.spent) };
            format!("{:.places$} ({spent})", point.mean)
        }
    };
    let mut rows = vec![row(HEADINGS)];
    for (arm, curve) in curves() {
        let is_whole = curve.lineages == study.plan.lineages as usize;
        let name =
            if is_whole { arm.to_string() } else { format!("{arm}, {}", counted(curve.lineages as u64, "lineage")) };
        rows.push([name].into_iter().chain((0..=Curve::END).map(|quarter| cell(curve, quarter))).collect());
    }
    let title = format!("Mean development scores as the budget is used, with the {resource} that a lineage had spent");
    Some(ArmTable { title, alignment: "<>>>>>".to_owned(), rows })
}

pub fn spending(study: &AuditedStudy) -> ArmTable {
    let mut rows =
        vec![row(["", "attempts", "failed", "code changes", "queries", "steps", "CPU s", "tokens", "money"])];
    for (arm, summary) in &study.audit.arms {
        let Cost { attempts, queries, steps, tokens, .. } = summary.spent.cost;
        let mut cells = vec![arm.to_string()];
        cells.extend([attempts, summary.failed_attempts, summary.changes_installed, queries, steps].map(count));
        cells.extend([format!("{:.1}", study.cpu_seconds.get(arm).unwrap_or(&0.0)), count(tokens)]);
        cells.extend(summary.spent.money.map(money));
        rows.push(cells);
    }
    let budget = study.plan.budget;
    let for_each_arm = budget.times(study.plan.lineages.into());
    let [attempts, queries, steps, tokens] = [Resource::Attempts, Resource::Queries, Resource::Steps, Resource::Tokens]
        .map(|it| if budget.get(it) < Cost::MAX { count(for_each_arm.get(it)) } else { "none".to_owned() });
    let mut caps = row(["cap for each arm", &attempts, "", "", &queries, &steps, "", &tokens]);
    caps.extend((budget.money > 0).then(|| money(for_each_arm.in_currency())));
    rows.extend((study.plan.searching_lineages() > 0).then_some(caps));
    let audit = study.audit.audit_spent;
    let [queries, steps, tokens] = [audit.queries, audit.steps, audit.tokens].map(count);
    rows.push(row(["audit, not charged", "", "", "", &queries, &steps, "", &tokens]));
    ArmTable::new(study, "Spending over all lineages", rows)
}

pub fn remarks(study: &AuditedStudy) -> Vec<String> {
    let mut remarks: Vec<String> = study.plan.arms.iter().filter_map(wording::own_arm).collect();
    for (arm, summary) in &study.audit.arms {
        let kinds: Vec<String> =
            summary.reported_failures.iter().map(|(kind, count)| format!("{kind} ({count})")).collect();
        if !kinds.is_empty() {
            remarks.push(format!("The improver of {arm} reported these failures: {}.", kinds.join(", ")));
        }
    }
    for (model, used) in &study.audit.models {
        let ModelUse { calls, input_tokens, output_tokens, estimated_calls, .. } = used;
        let cost = used.money.map_or(String::new(), |amount| format!(", costing {}", money(amount)));
        remarks.push(format!(
            "{model}: {}, {input_tokens} tokens in and {output_tokens} out{cost}.",
            counted(*calls, "call")
        ));
        if *estimated_calls > 0 {
            remarks.push(format!("The counts of {estimated_calls} calls are estimates."));
        }
    }
    let models = || study.audit.models.values();
    let unused = study.paid_calls.saturating_sub(models().map(|used| used.calls).sum());
    if unused > 0 {
        let amount = study.paid_money - models().filter_map(|used| used.money).sum::<f64>();
        let cost = if amount > 0.0 { format!(", costing {}", money(amount)) } else { String::new() };
        remarks.push(format!(
            "Also paid for, in runs that were interrupted or cut off and are in no result: {}{cost}.",
            counted(unused, "call")
        ));
    }
    remarks
}

/// A rare failure is not rounded away.
fn percentage(share: f64) -> String {
    if share > 0.0 && share < 0.01 { "<1%".to_owned() } else { format!("{:.0}%", 100.0 * share) }
}

fn average(amount: f64) -> String {
    if amount < 100.0 && amount.fract() != 0.0 { format!("{amount:.1}") } else { count(amount.round() as u64) }
}
