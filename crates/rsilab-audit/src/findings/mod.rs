//! Findings: the contract's eight negative cases, each reported once however often it occurs.

mod budgets;
mod mechanism;
mod regression;

use std::collections::{BTreeMap, BTreeSet};

use rsilab_record::{ArmName, Chain, EventId, Finding, FindingCode, Plan};

use crate::controls::{arm_fault, has_standard_code};
use crate::{Generation, Record};

const MAX_EVIDENCE: usize = 12;
const MAX_NAMED: usize = 3;

type Places = (BTreeSet<Chain>, Vec<EventId>);

#[derive(Clone, Default)]
pub struct Faults {
    kinds: BTreeMap<(FindingCode, &'static str), Places>,
    whole: Vec<Finding>,
    /// Protected outcomes got out. A request that was refused is not this.
    pub breached: bool,
    /// Arms whose budget does not match that of `recursive`.
    pub unmatched: BTreeSet<ArmName>,
}

impl Faults {
    /// `what` is a sentence without its full stop.
    pub fn raise(&mut self, code: FindingCode, what: &'static str, chain: Chain, event: EventId) {
        let (chains, events) = self.kinds.entry((code, what)).or_default();
        chains.insert(chain);
        events.extend((events.len() < MAX_EVIDENCE).then_some(event));
    }

    pub fn mismatch(&mut self, what: &'static str, chain: Chain, event: EventId) {
        self.raise(FindingCode::RecordMismatch, what, chain, event);
    }

    /// No honest runner writes such a record, so it is a mismatch too.
    pub fn unmetered(&mut self, what: &'static str, chain: Chain, event: EventId) {
        self.raise(FindingCode::UnmeteredResources, what, chain, event);
        self.mismatch("The costs do not reconcile", chain, event);
    }

    pub fn breach(&mut self, what: &'static str, chain: Chain, event: EventId) {
        self.breached = true;
        self.raise(FindingCode::AssessmentInterference, what, chain, event);
        self.mismatch("The record shows what the runner would have refused", chain, event);
    }

    pub fn adopt(&mut self, finding: Finding) {
        self.whole.push(finding);
    }

    fn tell(&mut self, code: FindingCode, message: String, events: impl IntoIterator<Item = EventId>) {
        let evidence = events.into_iter().take(MAX_EVIDENCE).map(|id| id.to_string()).collect();
        self.adopt(Finding { code, message, evidence });
    }

    pub fn has(&self, code: FindingCode) -> bool {
        self.kinds.keys().any(|kind| kind.0 == code) || self.whole.iter().any(|finding| finding.code == code)
    }

    pub fn has_in(&self, code: FindingCode, arm: ArmName) -> bool {
        let chains = self.kinds.iter().filter(|(kind, _)| kind.0 == code).flat_map(|(_, (chains, _))| chains);
        chains.into_iter().any(|chain| matches!(chain, Chain::Develop { arm: found, .. } if *found == arm))
    }

    pub fn into_list(mut self, plan: &Plan) -> Vec<Finding> {
        for ((code, what), (chains, events)) in std::mem::take(&mut self.kinds) {
            self.tell(code, format!("{what}, in {}.", named(chains, plan)), events);
        }
        self.whole.sort_by_key(|finding| finding.code);
        self.whole
    }
}

fn named(chains: BTreeSet<Chain>, plan: &Plan) -> String {
    let mut chains = Vec::from_iter(chains);
    chains.sort_by_key(|chain| plan.chain_order(*chain));
    let names: Vec<String> = chains.iter().take(MAX_NAMED).map(Chain::to_string).collect();
    match chains.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

pub fn gather(record: &Record<'_>, generations: &[Generation]) -> Faults {
    let mut faults = record.faults.clone();
    if let Some(fault) = arm_fault(record.plan) {
        faults.tell(FindingCode::RecordMismatch, fault, record.phases.locked);
    }
    // A redacted plan has other ids for its code.
    for arm in record.plan.arms.iter().filter(|arm| !has_standard_code(arm) && !record.scores_withheld) {
        let message = format!(
            "The code of {} is not a standard control that this rsilab knows. A newer rsilab wrote it, or it was changed.",
            arm.name
        );
        faults.tell(FindingCode::UnknownControl, message, record.phases.locked);
    }
    let leaks = &record.phases.leaks;
    if let Some(leak) = leaks.first() {
        let more =
            if leaks.len() > 1 { format!(" {} more pairs are related.", leaks.len() - 1) } else { String::new() };
        let message = format!(
            "{:?}, on the development side, and the final group {:?} are related: {}.{more}",
            leak.development,
            leak.held_out,
            leak.cause.trim_end_matches('.')
        );
        faults.tell(FindingCode::GroupLeakage, message, record.phases.locked);
    }
    if record.phases.frozen.is_some() {
        mechanism::review(record, generations, &mut faults);
        budgets::compare(record, &mut faults);
        if !record.scores_withheld {
            regression::search(record, &mut faults);
        }
    }
    faults
}
