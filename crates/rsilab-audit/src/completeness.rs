//! Checks that need the whole record: its chains are those that its phases call for, and its ledger entries agree.

use std::collections::BTreeSet;

use rsilab_record::{Chain, EventId, EvidenceLevel, Exposure, FindingCode};

use crate::finding_log::FindingLog;
use crate::phases::Opened;
use crate::record::Record;
use crate::standing::is_confirming;

/// A plan that asks for more chains than this is no plan that rsilab would lock.
const MAX_CHAINS: u64 = 50_000_000;

pub fn check(record: &Record<'_>, findings: &mut FindingLog) {
    match record.phases.locked {
        None => findings.add_single(FindingCode::RecordMismatch, "The study has no lock.".to_owned(), None),
        Some(locked) if is_too_large(record) => {
            findings.mismatch("The plan is larger than any that rsilab locks", Chain::Study, locked);
        }
        Some(_) => check_chains(record, findings),
    }
    if let Some(opened) = &record.phases.opened {
        check_opening(record, opened, findings);
    }
}

/// Listing the chains of such a plan would exhaust memory.
fn is_too_large(record: &Record<'_>) -> bool {
    let plan = record.plan;
    let workspaces = plan.ability.as_ref().map_or(0, |ability| ability.workspaces.len());
    let pairs_per_lineage = (plan.arms.len() + workspaces + 1) as u64;
    let repeats: u64 = record.phases.branches.iter().map(|(_, branch)| u64::from(branch.repeats)).sum();
    3 * (u64::from(plan.lineages) * pairs_per_lineage + repeats) > MAX_CHAINS
}

fn check_chains(record: &Record<'_>, findings: &mut FindingLog) {
    let plan = record.plan;
    let phases = &record.phases;
    let development = [plan.baseline_chains(), plan.development_chains()].concat();
    let assessment = [plan.assessment_chains(), plan.ability_chains()].concat();

    // Branches need not be finished: a later command may seal a study whose last branch was stopped.
    if let Some(frozen) = phases.frozen {
        require_finished(record, &development, frozen.event, findings);
    }
    if let Some(assessed) = phases.assessed {
        require_finished(record, &assessment, assessed, findings);
    }

    let mut planned: BTreeSet<Chain> = development.into_iter().chain(assessment).collect();
    for ((_, branch), number) in phases.branches.iter().zip(0..) {
        planned.extend(branch.chains(number));
    }
    planned.extend((0..phases.omissions.len() as u32).map(|omission| Chain::Without { omission }));
    let with_attempts = record.lineages.iter().map(|(chain, lineage)| (*chain, lineage.first));
    let only_scored = record.scorings.iter().filter_map(|(chain, scores)| Some((*chain, scores.first()?.event)));
    for (chain, event) in with_attempts.chain(only_scored) {
        // Follow-ups need not be there, since leaving one out can only lose a gain.
        if !planned.contains(&chain.follows_up(plan).unwrap_or(chain)) {
            findings.mismatch("A chain is not in the plan", chain, event);
        } else if chain.is_final() && phases.opened.is_none() {
            findings.breach("Final families were scored without being opened in the ledger", chain, event);
        }
    }

    let heads = record.lineages.iter().map(|(chain, lineage)| (*chain, lineage.last));
    if let Some(frozen) = phases.frozen
        && frozen.lineages != plan.digest_of_lineages(heads)
    {
        findings.mismatch("The lineages are not those that were frozen", Chain::Study, frozen.event);
    }
}

fn require_finished(record: &Record<'_>, chains: &[Chain], phase_end: EventId, findings: &mut FindingLog) {
    for &chain in chains {
        if record.scores(chain).is_none() {
            findings.mismatch("A lineage or scoring that the plan calls for is missing or cut short", chain, phase_end);
        }
    }
}

fn check_opening(record: &Record<'_>, opened: &Opened, findings: &mut FindingLog) {
    let plan = record.plan;
    if record.withheld.contains(&plan.held_out.dataset) && !record.withheld.contains(&plan.development.dataset) {
        findings.mismatch("Only the final outcomes are withheld, though they were opened", Chain::Study, opened.event);
    }

    // The side log has the study's entry for its lock first, and then the ledger's entries in the ledger's order.
    let frozen = record.phases.frozen.map(|frozen| frozen.lineages);
    let is_own_assessment = |entry: &Exposure| frozen.is_some_and(|lineages| entry.is_assessment_of(lineages));
    let earlier = record.exposures.iter().skip(1).take_while(|entry| !is_own_assessment(entry));
    let exposed: BTreeSet<&String> = earlier.flat_map(|entry| &entry.families).collect();
    let may_be_picked = !record.earlier_plans.is_empty() && !is_confirming(record);
    let is_fresh = |family: &String| plan.prior_exposure.is_empty() && !may_be_picked && !exposed.contains(family);
    let lists_all_as_unexposed = opened.unexposed.iter().map(String::as_str).eq(plan.held_out.families());
    let is_borne_out = opened.unexposed.iter().all(is_fresh)
        && (opened.standing != EvidenceLevel::Confirmatory || lists_all_as_unexposed)
        && record.exposures.iter().any(is_own_assessment);
    if !is_borne_out {
        let message = "The study's standing is not borne out by its own ledger entries";
        findings.mismatch(message, Chain::Study, opened.event);
    }
}
