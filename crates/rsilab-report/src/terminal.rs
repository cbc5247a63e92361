//! The report for a terminal: scores and spending, contrasts, generations, and what may and may not be claimed.

use rsilab_audit::{Claim, Contrast, Status};
use rsilab_record::{ArmRole, ClaimName};

use crate::arm_tables::{self, ArmTable};
use crate::text::{interval, one_line, paragraph, table};
use crate::{AuditedStudy, Exploration, wording};

const PLOT_WIDTH: usize = 33;
const CLAIM_HEADINGS: [&str; 3] = ["You may claim", "You may report a null or a loss", "You may not claim"];

/// `full` gives every reason, the scope and the evidence of each claim.
pub fn report(study: &AuditedStudy, exploration: Option<&Exploration>, full: bool) -> String {
    let tasks = exploration.map(Exploration::to_string).unwrap_or_default();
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

/// What `run` ends with: the scores so far, and warnings if the final families would be spent in vain.
pub fn summary(study: &AuditedStudy) -> String {
    let warning = underpowered(study).map(|advice| paragraph("Underpowered: ", &advice)).unwrap_or_default();
    join([heading(study), arms(study), wrapped_generations(study), findings(study), warning, levelling(study)])
}

/// What `compare` ends with.
pub fn comparison(study: &AuditedStudy) -> String {
    let verdict = study.audit.claims.get(&ClaimName::Comparison).map(|claim| {
        let step = claim.would_settle.as_ref().map_or(String::new(), |step| format!(" To settle: {step}"));
        paragraph("comparison: ", &format!("{}. {}{step}", claim.status, claim.reasons.join(" ")))
    });
    join([
        heading(study),
        arms(study),
        contrasts(study),
        findings(study),
        levelling(study),
        verdict.unwrap_or_default(),
    ])
}

/// Only while the final families are unopened, since afterwards it is too late to act on it.
fn underpowered(study: &AuditedStudy) -> Option<String> {
    crate::export::unopened(study)?;
    let frozen = study.plan.arm_in_role(ArmRole::Frozen)?.name;
    let contrasts = &study.audit.claims.get(&ClaimName::OverallEffect)?.contrasts;
    let needed = contrasts.iter().find(|contrast| contrast.b == frozen.as_str())?.size_to_settle?;
    let lineages = study.plan.lineages as usize;
    let families = study.audit.families.held_out.len();
    (needed.lineages > lineages || needed.families > families).then(|| {
        format!(
            "by the spread on the development families, an effect of the margin's size needs about {} lineages and {} \
             final families to show. This study has {lineages} and {families}.",
            needed.lineages, needed.families
        )
    })
}

/// Only while the final families are unopened. Afterwards, a null carries it.
fn levelling(study: &AuditedStudy) -> String {
    let levelling = crate::export::unopened(study).and(study.audit.levelling.as_ref());
    levelling.map(|levelling| paragraph("", &format!("{levelling} {}", levelling.advice()))).unwrap_or_default()
}

fn join<const N: usize>(sections: [String; N]) -> String {
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn heading(study: &AuditedStudy) -> String {
    let audit = &study.audit;
    let mut text = wording::alarm(study).map_or(String::new(), |alarm| format!("{alarm}\n\n"));
    text += &paragraph("", &format!("{}: {}", wording::name(study), wording::design(study)));
    text += &paragraph("Standing: ", &format!("{}. {}", audit.standing, audit.standing_reasons.join(" ")));
    text + &crate::standing::notes(study).iter().map(|note| paragraph("Note: ", note)).collect::<String>()
}

fn arms(study: &AuditedStudy) -> String {
    let text = |ArmTable { title, alignment, rows }| format!("{title}\n{}", table(&alignment, &rows));
    let tables: Vec<String> = arm_tables::all(study).into_iter().map(text).collect();
    let remarks: String = arm_tables::remarks(study).iter().map(|remark| paragraph("  ", remark)).collect();
    tables.join("\n") + &remarks
}

fn contrasts(study: &AuditedStudy) -> String {
    let contrasts = wording::main_contrasts(study);
    let Some(first) = contrasts.first() else { return String::new() };
    let margin = first.margin.unwrap_or(0.0);
    let places = first.decimals();
    let ends = contrasts.iter().flat_map(|contrast| [Some(contrast.estimate), contrast.low, contrast.high]).flatten();
    let extent = ends.fold(1.5 * margin, |extent, end| extent.max(end.abs()));
    let line = |contrast: &&Contrast| {
        vec![
            wording::versus(contrast),
            format!("{:+.places$}", contrast.estimate),
            interval(contrast),
            plot(contrast, margin, extent),
        ]
    };
    let legend = if margin > 0.0 { format!(", and : is the margin, ±{margin}") } else { String::new() };
    let heading = format!("{}; | is zero{legend}", wording::gains(study, first));
    paragraph("", &heading) + &table("<>><", &contrasts.iter().map(line).collect::<Vec<_>>())
}

fn plot(contrast: &Contrast, margin: f64, extent: f64) -> String {
    let half = (PLOT_WIDTH / 2) as f64;
    let column =
        |value: f64| ((half + half * value / extent.max(f64::MIN_POSITIVE)).round() as usize).min(PLOT_WIDTH - 1);
    let mut cells = [' '; PLOT_WIDTH];
    cells[column(-margin)] = ':';
    cells[column(margin)] = ':';
    if let Some((low, high)) = contrast.low.zip(contrast.high) {
        for cell in cells.iter_mut().take(column(high) + 1).skip(column(low)) {
            *cell = '-';
        }
    }
    cells[column(0.0)] = '|';
    cells[column(contrast.estimate)] = 'o';
    cells.iter().collect()
}

fn wrapped_generations(study: &AuditedStudy) -> String {
    if study.plan.has_role(ArmRole::Recursive) { paragraph("", &generations(study)) } else { String::new() }
}

pub(crate) fn generations(study: &AuditedStudy) -> String {
    let all: Vec<_> = study.audit.generations.iter().filter(|generation| generation.is_recursive()).collect();
    let real = all.iter().filter(|generation| generation.is_real()).count();
    let drove = all.iter().filter(|generation| generation.shows_recursion).count();
    let detail =
        format!(" Of those, {real} changed the mechanism, and {drove} of these then got a further change installed.");
    let detail = if all.is_empty() || study.audit.scores_withheld { "" } else { &detail };
    format!("Improver generations in the recursive arm: {}.{detail}", all.len())
}

fn claims(study: &AuditedStudy, full: bool) -> String {
    let heading_of = |claim: &Claim| match claim.status {
        Status::Supported => CLAIM_HEADINGS[0],
        Status::NoMeaningfulEffect | Status::Harm => CLAIM_HEADINGS[1],
        _ => CLAIM_HEADINGS[2],
    };
    join(CLAIM_HEADINGS.map(|heading| {
        let claims = study.audit.claims.iter().filter(|(_, claim)| heading_of(claim) == heading);
        let entries: String = claims.map(|(name, claim)| claim_entry(*name, claim, full)).collect();
        if entries.is_empty() { entries } else { format!("{heading}\n{entries}") }
    }))
}

fn claim_entry(name: ClaimName, claim: &Claim, full: bool) -> String {
    let mut verdict = if claim.status == Status::Supported { String::new() } else { format!("{}. ", claim.status) };
    verdict += &if full { claim.reasons.join(" ") } else { claim.reasons.first().cloned().unwrap_or_default() };
    if let Some(hint) = &claim.would_settle
        && (full || matches!(claim.status, Status::Inconclusive | Status::NotTested))
    {
        verdict += &format!(" To settle: {hint}");
    }
    let mut text = paragraph(&format!("  {:<22}", name.to_string()), &verdict);
    if full {
        let evidence: Vec<String> = claim.evidence.iter().take(6).map(|id| id.0.short()).collect();
        let events = if evidence.is_empty() { String::new() } else { format!(" Events: {}", evidence.join(" ")) };
        text += &paragraph(&" ".repeat(24), &format!("Scope: {}{events}", claim.scope));
    }
    text
}

fn findings(study: &AuditedStudy) -> String {
    let entry = |finding: &rsilab_record::Finding| {
        paragraph(&format!("  {:<21} ", finding.code.to_string()), &one_line(&finding.message))
    };
    let entries: String = study.audit.findings.iter().map(entry).collect();
    if entries.is_empty() { entries } else { format!("Findings\n{entries}") }
}
