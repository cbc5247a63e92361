//! The best program that a lineage tested while it had installed none, to see whether it let a better one go.

use std::collections::HashMap;

use rsilab_record::{Plan, Receipt};
use rsilab_stats::{mean, t_test_above};

use crate::scores::Scores;

const CHANCE: f64 = 0.05;

#[derive(Default)]
pub struct BestCandidate {
    /// Of the receipts with the most cases. The scores are signed so that higher is better.
    cases: Vec<String>,
    scores: Vec<f64>,
    receipts: u64,
}

impl BestCandidate {
    pub fn observe(&mut self, receipt: &Receipt, plan: &Plan) {
        self.receipts += 1;
        let scores = Vec::from_iter(receipt.scores.iter().map(|score| plan.task.direction.signed(*score)));
        if receipt.failures.is_empty() && (scores.len(), mean(&scores)) > (self.scores.len(), mean(&self.scores)) {
            (self.cases, self.scores) = (receipt.cases.clone(), scores);
        }
    }

    /// `kept` are the runner's scores of the program that the lineage ended with.
    pub fn seemed_better(&self, kept: &Scores, plan: &Plan) -> bool {
        mean(self.gains(kept, plan)).is_some_and(|gain| gain > plan.analysis.margin.unwrap_or_default())
    }

    /// Beyond the luck of being the best of many. One case cannot show that.
    pub fn was_better(&self, kept: &Scores, plan: &Plan) -> bool {
        let p = t_test_above(&self.gains(kept, plan), plan.analysis.margin.unwrap_or_default());
        p.is_some_and(|p| p * (self.receipts as f64) < CHANCE)
    }

    fn gains(&self, kept: &Scores, plan: &Plan) -> Vec<f64> {
        let kept: HashMap<_, _> = plan.development.cases.keys().zip(&kept.cases).collect();
        self.cases.iter().zip(&self.scores).filter_map(|(case, score)| Some(score - *kept.get(case)?)).collect()
    }
}
