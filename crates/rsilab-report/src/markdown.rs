//! A methods paragraph and a table of claims, to paste into a paper.

use rsilab_record::EvidenceLevel;

use crate::text::{count, estimate, one_line, row};
use crate::{AuditedStudy, Exploration, wording};

/// Names come from users, and must not turn into links, markup or mathematics.
fn escaped(text: &str) -> String {
    let escape = |letter: char| "\\`*_[]<>|$&~#@".contains(letter).then_some('\\').into_iter().chain([letter]);
    one_line(text).chars().flat_map(escape).collect()
}

fn table(rows: &[Vec<String>]) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut lines: Vec<String> = rows.iter().map(|row| line(row.iter().map(|cell| escaped(cell)).collect())).collect();
    lines.insert(1, line(vec!["---".to_owned(); rows[0].len()]));
    lines.concat()
}

pub fn markdown(study: &AuditedStudy, exploration: Option<&Exploration>) -> String {
    let mut sections = Vec::new();
    if let Some(alarm) = wording::alarm(study) {
        sections.push(format!("**{alarm}**\n"));
    }
    sections.push(format!("## Methods\n\n{}\n", escaped(&methods(study))));
    sections.push(format!("## Claims\n\n{}", table(&claim_rows(study))));
    let contrasts = wording::main_contrasts(study);
    if let Some(first) = contrasts.first() {
        let mut rows = vec![row(["Contrast", "Gain"])];
        rows.extend(contrasts.iter().map(|contrast| vec![wording::versus(contrast), estimate(contrast)]));
        sections.push(format!("{}:\n\n{}", wording::gains(study, first), table(&rows)));
    }
    if let Some(exploration) = exploration {
        sections.push(table(&exploration.rows()));
    }
    let findings =
        study.audit.findings.iter().map(|found| format!("- `{}`: {}\n", found.code, escaped(&found.message)));
    let findings: String = findings.collect();
    if !findings.is_empty() {
        sections.push(format!("## Findings\n\n{findings}"));
    }
    sections.join("\n")
}

fn claim_rows(study: &AuditedStudy) -> Vec<Vec<String>> {
    let mut rows = vec![row(["Claim", "Verdict", "Reason"])];
    for (name, question) in wording::QUESTIONS {
        if let Some(claim) = study.audit.claims.get(&name) {
            let verdict = claim.status.to_string().replace('_', " ");
            rows.push(vec![format!("{question} ({name})"), verdict, claim.reasons.join(" ")]);
        }
    }
    rows
}

fn methods(study: &AuditedStudy) -> String {
    let AuditedStudy { plan, audit, .. } = study;
    let arms = plan.arms.iter().map(|arm| arm.name.as_str()).collect::<Vec<_>>().join(", ");
    let tokens =
        if plan.models.is_some() { format!(", {} model tokens", count(plan.budget.tokens)) } else { String::new() };
    let mut sentences = vec![
        format!(
            "We ran the scenario {} under rsilab (plan {}); the outcome is {}.",
            wording::name(study),
            audit.study.short(),
            wording::outcome(study)
        ),
        format!(
            "Each arm ({arms}) ran {} independent lineages, with seeds shared between arms and the same caps: {} attempts, {} \
             queries{tokens} and {} interpreter steps.",
            plan.lineages,
            plan.budget.attempts,
            count(plan.budget.queries),
            count(plan.budget.steps)
        ),
        match audit.standing {
            EvidenceLevel::Development => format!(
                "All results are on the {} development families, and are descriptive only.",
                audit.families.development.len()
            ),
            standing => format!(
                "Lineages developed on {} families and were frozen before being scored on {} others. The standing is {standing}.",
                audit.families.development.len(),
                audit.families.held_out.len()
            ),
        },
    ];
    sentences.splice(2..2, plan.arms.iter().filter_map(wording::own_arm));
    sentences.push(audit.standing_reasons.join(" "));
    sentences.push(format!(
        "Differences were averaged within families, and {}% intervals treat lineages and families as crossed samples: \
         Student's t, widened where a Bayesian bootstrap shows skew.",
        wording::level(study)
    ));
    sentences.extend(rsilab_audit::what_size_can_show(plan));
    if let Some(margin) = plan.analysis.margin {
        sentences.push(format!("The smallest meaningful effect, {margin}, was locked with the plan."));
    }
    let models = audit.models.keys().cloned().collect::<Vec<_>>().join(", ");
    if !models.is_empty() {
        sentences.push(format!("The language models were {models}, and every reply is stored."));
    }
    sentences.extend(crate::standing::notes(study));
    sentences.join(" ")
}
