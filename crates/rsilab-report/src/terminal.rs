//! The report for a terminal: scores and spending, contrasts, generations, and what may and may not be claimed.

use rsilab_audit::{Claim, Contrast, ModelUse, Status, decimals};
use rsilab_record::{ArmRole, ClaimName};

use crate::text::{count, interval, one_line, paragraph, row, table};
use crate::{Examined, Exploration, wording};

const PLOT_WIDTH: usize = 33;

/// `full` gives every reason, the scope and the evidence of each claim.
pub fn report(study: &Examined, exploration: Option<&Exploration>, full: bool) -> String {
    let tasks = exploration.map(Exploration::in_words).unwrap_or_default();
    join([
        heading(study),
        arms(study),
        contrasts(study),
        tasks,
        wrapped_generations(study),
        claims(study, full),
        findings(study),
    ])
}

/// What `run` ends with: the scores so far, and a warning if the final families would be spent on too small a study.
pub fn summary(study: &Examined) -> String {
    let primary = study
        .audit
        .claims
        .get(&ClaimName::OverallEffect)
        .and_then(|claim| claim.contrasts.iter().find(|contrast| contrast.b == "frozen"));
    let (lineages, families) = (study.plan.lineages as usize, study.audit.families.held_out.len());
    let needed =
        primary.filter(|_| crate::export::unopened(study).is_some()).and_then(|contrast| contrast.size_to_settle);
    let warning = needed.filter(|size| size.lineages > lineages || size.families > families).map_or(String::new(), |size| {
        let advice = format!(
            "by the spread on the development families, an effect of the margin's size needs about {} lineages and {} final \
             families to show. This study has {lineages} and {families}.",
            size.lineages, size.families
        );
        paragraph("Underpowered: ", &advice)
    });
    join([heading(study), arms(study), wrapped_generations(study), findings(study), warning])
}

fn join<const N: usize>(sections: [String; N]) -> String {
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn heading(study: &Examined) -> String {
    let audit = &study.audit;
    let mut text = wording::alarm(study).map_or(String::new(), |alarm| format!("{alarm}\n\n"));
    text += &paragraph("", &format!("{}: {}", wording::name(study), wording::design(study)));
    text += &paragraph("Standing: ", &format!("{}. {}", audit.standing, audit.standing_reasons.join(" ")));
    text + &audit.disclosures.iter().map(|disclosure| paragraph("Note: ", disclosure)).collect::<String>()
}

fn arms(study: &Examined) -> String {
    let ((alignment, rows), remarks) = (arm_rows(study), remarks(study));
    let remarks: String = remarks.iter().map(|remark| paragraph("  ", remark)).collect();
    format!("Mean scores, and spending over all lineages\n{}{remarks}", table(alignment, &rows))
}

/// With the alignment of the columns that apply.
pub(crate) fn arm_rows(study: &Examined) -> (&'static str, Vec<Vec<String>>) {
    let places = decimals(study.plan.analysis.margin.or(study.audit.baseline.development_mean).unwrap_or(1.0));
    let score = |mean: Option<f64>| mean.map_or("-".to_owned(), |mean| format!("{mean:.places$}"));
    let baseline = &study.audit.baseline;
    let mut rows = vec![
        row(["", "development", "final", "attempts", "failed", "code changes", "queries", "steps", "CPU s", "tokens"]),
        row(["starting program", &score(baseline.development_mean), &score(baseline.final_mean)]),
    ];
    for (arm, summary) in &study.audit.arms {
        rows.push(vec![
            arm.to_string(),
            score(summary.development_mean),
            score(summary.final_mean),
            count(summary.attempts),
            count(summary.failed_attempts),
            count(summary.changes_installed),
            count(summary.spent.queries),
            count(summary.spent.steps),
            format!("{:.1}", study.cpu_seconds.get(arm).unwrap_or(&0.0)),
            count(summary.spent.tokens),
        ]);
    }
    let (budget, audit, lineages) = (study.plan.budget, study.audit.audit_spent, u64::from(study.plan.lineages));
    let caps = [budget.queries, budget.steps, budget.tokens].map(|cap| count(cap.saturating_mul(lineages)));
    rows.push(row([
        "cap for each arm",
        "",
        "",
        &count(budget.attempts.saturating_mul(lineages)),
        "",
        "",
        &caps[0],
        &caps[1],
        "",
        &caps[2],
    ]));
    rows.push(row([
        "audit, not charged",
        "",
        "",
        "",
        "",
        "",
        &count(audit.queries),
        &count(audit.steps),
        "",
        &count(audit.tokens),
    ]));
    (if study.plan.models.is_some() { "<>>>>>>>>>" } else { "<>>>>>>>>" }, rows)
}

pub(crate) fn remarks(study: &Examined) -> Vec<String> {
    let mut remarks = Vec::new();
    for (arm, summary) in &study.audit.arms {
        let kinds: Vec<String> =
            summary.reported_failures.iter().map(|(kind, count)| format!("{kind} ({count})")).collect();
        if !kinds.is_empty() {
            remarks.push(format!("The improver of {arm} reported these failures: {}.", kinds.join(", ")));
        }
        if let failed @ 1.. = summary.failed_runs {
            remarks
                .push(format!("{failed} runs of the last programs of {arm} failed, and count with the failure score."));
        }
    }
    for (model, used) in &study.audit.models {
        let ModelUse { calls, input_tokens, output_tokens, estimated_calls, money } = used;
        let money = money.map_or(String::new(), |money| format!(", costing {money:.2}"));
        remarks.push(format!(
            "{model}: {}, {input_tokens} tokens in and {output_tokens} out{money}.",
            crate::counted(*calls, "call")
        ));
        remarks.extend((*estimated_calls > 0).then(|| format!("The counts of {estimated_calls} calls are estimates.")));
    }
    remarks
}

fn contrasts(study: &Examined) -> String {
    let contrasts = wording::main_contrasts(study);
    let Some(first) = contrasts.first() else { return String::new() };
    let (margin, places) = (first.margin.unwrap_or(0.0), first.decimals());
    let ends = contrasts.iter().flat_map(|contrast| [Some(contrast.estimate), contrast.low, contrast.high]).flatten();
    let reach = ends.fold(1.5 * margin, |reach, end| reach.max(end.abs()));
    let line = |one: &&Contrast| {
        vec![wording::versus(one), format!("{:+.places$}", one.estimate), interval(one), plot(one, margin, reach)]
    };
    let marks = if margin > 0.0 { format!(", and : is the margin, ±{margin}") } else { String::new() };
    let heading = format!("{}; | is zero{marks}", wording::gains(study, first));
    paragraph("", &heading) + &table("<>><", &contrasts.iter().map(line).collect::<Vec<_>>())
}

fn plot(contrast: &Contrast, margin: f64, reach: f64) -> String {
    let half = (PLOT_WIDTH / 2) as f64;
    let column =
        |value: f64| ((half + half * value / reach.max(f64::MIN_POSITIVE)).round() as usize).min(PLOT_WIDTH - 1);
    let mut cells = [' '; PLOT_WIDTH];
    (cells[column(-margin)], cells[column(margin)]) = (':', ':');
    if let Some((low, high)) = contrast.low.zip(contrast.high) {
        cells.iter_mut().take(column(high) + 1).skip(column(low)).for_each(|cell| *cell = '-');
    }
    cells[column(0.0)] = '|';
    cells[column(contrast.estimate)] = 'o';
    cells.iter().collect()
}

fn wrapped_generations(study: &Examined) -> String {
    if study.plan.has_role(ArmRole::Recursive) { paragraph("", &generations(study)) } else { String::new() }
}

pub(crate) fn generations(study: &Examined) -> String {
    let all: Vec<_> = study.audit.generations.iter().filter(|generation| generation.is_recursive()).collect();
    let real = all.iter().filter(|generation| generation.is_real()).count();
    let drove = all.iter().filter(|generation| generation.shows_recursion).count();
    let detail =
        format!(" Of those, {real} changed the mechanism, and {drove} of these then got a further change installed.");
    let detail = if all.is_empty() || study.audit.scores_withheld { "" } else { &detail };
    format!("Improver generations in the recursive arm: {}.{detail}", all.len())
}

fn claims(study: &Examined, full: bool) -> String {
    let (supported, others): (Vec<_>, Vec<_>) =
        study.audit.claims.iter().partition(|(_, claim)| claim.status == Status::Supported);
    let entry = |(name, claim): &(&ClaimName, &Claim)| {
        let status = if claim.status == Status::Supported { String::new() } else { format!("{}. ", claim.status) };
        let reasons = if full { claim.reasons.join(" ") } else { claim.reasons.first().cloned().unwrap_or_default() };
        let is_open = full || matches!(claim.status, Status::Inconclusive | Status::NotTested);
        let step =
            claim.would_settle.as_ref().filter(|_| is_open).map_or(String::new(), |step| format!(" To settle: {step}"));
        let mut text = paragraph(&format!("  {:<22}", name.to_string()), &format!("{status}{reasons}{step}"));
        if full {
            let evidence: Vec<String> = claim.evidence.iter().take(6).map(|id| id.0.short()).collect();
            let events = if evidence.is_empty() { String::new() } else { format!(" Events: {}", evidence.join(" ")) };
            text += &paragraph(&" ".repeat(24), &format!("Scope: {}{events}", claim.scope));
        }
        text
    };
    let section = |(heading, claims): (&str, Vec<_>)| {
        (!claims.is_empty()).then(|| format!("{heading}\n{}", claims.iter().map(entry).collect::<String>()))
    };
    [("You may claim", supported), ("You may not claim", others)]
        .into_iter()
        .filter_map(section)
        .collect::<Vec<_>>()
        .join("\n")
}

fn findings(study: &Examined) -> String {
    let entry = |finding: &rsilab_record::Finding| {
        paragraph(&format!("  {:<21} ", finding.code.to_string()), &one_line(&finding.message))
    };
    let entries: String = study.audit.findings.iter().map(entry).collect();
    if entries.is_empty() { entries } else { format!("Findings\n{entries}") }
}
