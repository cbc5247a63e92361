//! A methods paragraph and a table of claims, to paste into a paper.

use rsilab_record::{ArmRole, ArmSpec, EvidenceLevel, Plan, Resource, RuntimeSpec};

use crate::text::{count, counted, estimate, money, one_line, row};
use crate::{AuditedStudy, Exploration, arm_tables, wording};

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
    // It is the only part that holds scores, and this text is for publishing.
    let curves = arm_tables::curves(study).filter(|_| !study.is_restricted());
    sections.extend(curves.map(|curves| format!("{}:\n\n{}", curves.title, table(&curves.rows))));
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

fn caps(plan: &Plan) -> String {
    let counted = [
        (Resource::Attempts, "attempts"),
        (Resource::Queries, "queries"),
        (Resource::Tokens, "model tokens"),
        (Resource::Steps, "interpreter steps"),
    ];
    let used = counted.into_iter().filter(|(resource, _)| *resource != Resource::Tokens || plan.models.is_some());
    let mut caps = Vec::from_iter(
        used.filter_map(|(resource, noun)| Some(format!("{} {noun}", count(plan.budget.cap(resource)?)))),
    );
    caps.extend(plan.budget.cap(Resource::Money).map(|_| format!("{} in money", money(plan.budget.in_currency()))));
    match caps.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => caps.concat(),
    }
}

/// Of the package that a built-in rival drives, as the plan locked it.
fn published_version<'p>(plan: &'p Plan, arm: &ArmSpec) -> Option<&'p String> {
    let is_built_in = arm.start.improver.runtime == RuntimeSpec::OwnLoop(format!("python run_{}.py", arm.name));
    let is_its_own = |package: &&String| {
        let name = package.split(['=', ' ']).next().unwrap_or_default().to_lowercase();
        name.strip_prefix(arm.name.as_str()).is_some_and(|rest| matches!(rest, "" | "-evolve" | "_evolve"))
    };
    plan.sandbox.as_ref().filter(|_| is_built_in)?.packages.iter().find(is_its_own)
}

fn methods(study: &AuditedStudy) -> String {
    let AuditedStudy { plan, audit, .. } = study;
    let arms = plan.arms.iter().map(|arm| arm.name.as_str()).collect::<Vec<_>>().join(", ");
    let mut sentences = vec![
        format!(
            "We ran the scenario {} under rsilab (plan {}); the outcome is {}.",
            wording::name(study),
            audit.study.short(),
            wording::outcome(study)
        ),
        if plan.arms.iter().all(|arm| arm.is_fixed()) {
            format!("The arms ({arms}) were fixed programs, run with shared seeds.")
        } else {
            format!(
                "Each arm ({arms}) ran {}, with seeds shared between arms and the same caps: {}.",
                counted(plan.lineages.into(), "independent lineage"),
                caps(plan)
            )
        },
        match audit.standing {
            EvidenceLevel::Development if plan.compares_on_one_task() => "All results are on one task.".to_owned(),
            EvidenceLevel::Development => format!(
                "All results are on the {} development families, and are descriptive only.",
                audit.families.development.len()
            ),
            standing if plan.arms.iter().all(|arm| arm.is_fixed()) => {
                format!(
                    "They were scored on {} final families. The standing is {standing}.",
                    audit.families.held_out.len()
                )
            }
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
    for arm in plan.arms.iter().filter(|arm| arm.role == ArmRole::System) {
        sentences.extend(published_version(plan, arm).map(|package| format!("{} was {package}.", arm.name)));
    }
    sentences.extend(crate::standing::notes(study));
    sentences.join(" ")
}
