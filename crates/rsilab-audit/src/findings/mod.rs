//! Findings that take the whole study to see. Those about single events are made as the events stream past.

mod budgets;
mod mechanism;
mod regression;

use rsilab_record::FindingCode;

use crate::controls::{arm_fault, has_standard_code};
use crate::finding_log::FindingLog;
use crate::generations::Generation;
use crate::record::Record;

pub fn gather(record: &Record<'_>, generations: &[Generation], findings: &mut FindingLog) {
    check_arms(record, findings);
    check_leaks(record, findings);
    if record.phases.frozen.is_some() {
        mechanism::check(record, generations, findings);
        budgets::check(record, findings);
        if !record.scores_withheld {
            regression::check(record, findings);
        }
    }
}

fn check_arms(record: &Record<'_>, findings: &mut FindingLog) {
    if let Some(fault) = arm_fault(record.plan) {
        findings.add_single(FindingCode::RecordMismatch, fault, record.phases.locked);
    }
    // A redacted plan has other ids for its code.
    for arm in record.plan.arms.iter().filter(|arm| !has_standard_code(arm) && !record.scores_withheld) {
        let message = format!(
            "The code of {} is not a standard control that this rsilab knows. A newer rsilab wrote it, or it was \
             changed.",
            arm.name
        );
        findings.add_single(FindingCode::UnknownControl, message, record.phases.locked);
    }
}

fn check_leaks(record: &Record<'_>, findings: &mut FindingLog) {
    let Some((leak, others)) = record.phases.leaks.split_first() else { return };
    let mut message = format!(
        "{:?}, on the development side, and the final group {:?} are related: {}.",
        leak.development,
        leak.held_out,
        leak.cause.trim_end_matches('.')
    );
    if !others.is_empty() {
        message += &format!(" {} more pairs are related.", others.len());
    }
    findings.add_single(FindingCode::GroupLeakage, message, record.phases.locked);
}
