//! Collects findings, so that each is reported once however often it occurs.

use std::collections::{BTreeMap, BTreeSet};

use rsilab_record::{ArmName, Chain, EventId, Finding, FindingCode, Plan};

const MAX_EVIDENCE: usize = 12;
const MAX_CHAINS_NAMED: usize = 3;

#[derive(Default)]
pub struct FindingLog {
    /// Those that can occur many times, by their code and message.
    repeated: BTreeMap<(FindingCode, &'static str), Occurrences>,
    /// Those about the study as a whole.
    single: Vec<Finding>,
    /// Held-out outcomes got out. A request that was refused is not this.
    pub is_breached: bool,
}

#[derive(Default)]
struct Occurrences {
    chains: BTreeSet<Chain>,
    events: Vec<EventId>,
}

impl FindingLog {
    /// `message` is a sentence without its full stop. The chains in which it occurs are added to it.
    pub fn add(&mut self, code: FindingCode, message: &'static str, chain: Chain, event: EventId) {
        let occurrences = self.repeated.entry((code, message)).or_default();
        occurrences.chains.insert(chain);
        if occurrences.events.len() < MAX_EVIDENCE {
            occurrences.events.push(event);
        }
    }

    pub fn mismatch(&mut self, message: &'static str, chain: Chain, event: EventId) {
        self.add(FindingCode::RecordMismatch, message, chain, event);
    }

    /// No honest runner writes such a record, so it is a mismatch too.
    pub fn unmetered(&mut self, message: &'static str, chain: Chain, event: EventId) {
        self.add(FindingCode::UnmeteredResources, message, chain, event);
        self.mismatch("The costs do not reconcile", chain, event);
    }

    pub fn breach(&mut self, message: &'static str, chain: Chain, event: EventId) {
        self.is_breached = true;
        self.add(FindingCode::AssessmentInterference, message, chain, event);
        self.mismatch("The record shows what the runner would have refused", chain, event);
    }

    pub fn add_single(&mut self, code: FindingCode, message: String, events: impl IntoIterator<Item = EventId>) {
        let evidence = events.into_iter().take(MAX_EVIDENCE).map(|id| id.to_string()).collect();
        self.push(Finding { code, message, evidence });
    }

    pub fn push(&mut self, finding: Finding) {
        self.single.push(finding);
    }

    pub fn has(&self, code: FindingCode) -> bool {
        self.repeated.keys().any(|(found, _)| *found == code) || self.single.iter().any(|finding| finding.code == code)
    }

    pub fn has_in(&self, code: FindingCode, arm: ArmName) -> bool {
        let with_code = self.repeated.iter().filter(|((found, _), _)| *found == code);
        let mut chains = with_code.flat_map(|(_, occurrences)| &occurrences.chains);
        chains.any(|chain| matches!(chain, Chain::Develop { arm: found, .. } if *found == arm))
    }

    pub fn into_findings(mut self, plan: &Plan) -> Vec<Finding> {
        for ((code, message), Occurrences { chains, events }) in std::mem::take(&mut self.repeated) {
            self.add_single(code, format!("{message}, in {}.", list_chains(chains, plan)), events);
        }
        self.single.sort_by_key(|finding| finding.code);
        self.single
    }
}

fn list_chains(chains: BTreeSet<Chain>, plan: &Plan) -> String {
    let mut chains = Vec::from_iter(chains);
    chains.sort_by_key(|chain| plan.chain_order(*chain));
    let names: Vec<String> = chains.iter().take(MAX_CHAINS_NAMED).map(Chain::to_string).collect();
    match chains.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
