//! A methods paragraph and a table of claims, to paste into a paper.

use rsilab_record::EvidenceLevel;

use crate::text::{count, estimate, one_line};
use crate::{Examined, Exploration, wording};

/// Names come from users, and must not turn into links, markup or mathematics.
fn plain(text: &str) -> String {
    let escape = |letter: char| "\\`*_[]<>|$&~#@".contains(letter).then_some('\\').into_iter().chain([letter]);
    one_line(text).chars().flat_map(escape).collect()
}

fn table(rows: &[Vec<String>]) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut lines: Vec<String> = rows.iter().map(|row| line(row.iter().map(|cell| plain(cell)).collect())).collect();
    lines.insert(1, line(vec!["---".to_owned(); rows[0].len()]));
    lines.concat()
}

pub fn markdown(study: &Examined, exploration: Option<&Exploration>) -> String {
    let mut claims = vec![["Claim", "Verdict", "Reason"].map(str::to_owned).to_vec()];
    claims.extend(wording::QUESTIONS.iter().filter_map(|(name, question)| {
        let claim = study.audit.claims.get(name)?;
        Some(vec![format!("{question} ({name})"), claim.status.to_string().replace('_', " "), claim.reasons.join(" ")])
    }));
    let mut sections = Vec::from_iter(wording::alarm(study).map(|alarm| format!("**{alarm}**\n")));
    sections
        .extend([format!("## Methods\n\n{}\n", plain(&methods(study))), format!("## Claims\n\n{}", table(&claims))]);
    let contrasts = wording::main_contrasts(study);
    if let Some(first) = contrasts.first() {
        let mut rows = vec![vec!["Contrast".to_owned(), "Gain".to_owned()]];
        rows.extend(contrasts.iter().map(|contrast| vec![wording::versus(contrast), estimate(contrast)]));
        sections.push(format!("{}:\n\n{}", wording::gains(study, first), table(&rows)));
    }
    sections.extend(exploration.map(|exploration| table(&exploration.rows())));
    let findings = study.audit.findings.iter().map(|found| format!("- `{}`: {}\n", found.code, plain(&found.message)));
    sections
        .extend((!study.audit.findings.is_empty()).then(|| format!("## Findings\n\n{}", findings.collect::<String>())));
    sections.join("\n")
}

fn methods(study: &Examined) -> String {
    let (plan, audit) = (&study.plan, &study.audit);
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
    sentences.push(audit.standing_reasons.join(" "));
    sentences.push(format!(
        "Differences were averaged within families, and {}% intervals treat lineages and families as crossed samples.",
        wording::level(study)
    ));
    sentences.extend(
        plan.analysis
            .margin
            .map(|margin| format!("The smallest meaningful effect, {margin}, was locked with the plan.")),
    );
    let models = audit.models.keys().cloned().collect::<Vec<_>>().join(", ");
    sentences
        .extend((!models.is_empty()).then(|| format!("The language models were {models}, and every reply is stored.")));
    sentences.extend(audit.disclosures.clone());
    sentences.join(" ")
}
