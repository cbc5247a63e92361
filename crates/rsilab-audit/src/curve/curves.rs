//! The curves of a study's arms, which its summaries and claims share.

use std::collections::BTreeMap;

use rsilab_record::{ArmName, Plan};

use super::Curve;
use crate::record::Record;

pub struct Curves<'a> {
    pub(super) plan: &'a Plan,
    by_arm: BTreeMap<ArmName, Curve>,
}

impl<'a> Curves<'a> {
    /// Of a record whose failures have their last scores.
    pub fn of(record: &Record<'a>) -> Self {
        let curves = record.plan.arms.iter().filter_map(|arm| Some((arm.name, Curve::of(record, arm.name)?)));
        Self { plan: record.plan, by_arm: curves.collect() }
    }

    /// `None` until every lineage of the arm has ended.
    pub(super) fn finished(&self, arm: ArmName) -> Option<&Curve> {
        self.by_arm.get(&arm).filter(|curve| curve.end().is_some() && curve.lineages == self.plan.lineages as usize)
    }

    pub fn take(&mut self, arm: ArmName) -> Option<Curve> {
        self.by_arm.remove(&arm)
    }
}
