//! What one run's calls to models have used, against what they may use.

use rsilab_record::{Cost, Failure, Resource};

#[derive(Default)]
pub struct Account {
    pub spent: Cost,
    /// By the calls in flight.
    pub reserved: Cost,
    /// Of the budget. A call is refused once this is reached.
    pub limit: Cost,
    /// For a program.
    pub tokens_per_case: Option<u64>,
}

impl Account {
    /// Why the run may make no further call, if it may not. A resource for which `budget` has nothing is not in use.
    pub fn refusal(&self, budget: &Cost) -> Option<Failure> {
        let is_spent = |resource: &Resource| budget.get(*resource) > 0 && self.left().get(*resource) == 0;
        let per_case = self.tokens_per_case.filter(|limit| *limit > 0 && self.spent.tokens >= *limit);
        let per_case = per_case
            .map(|limit| Failure::limit(format!("a program may use {limit} tokens of a language model on a case")));
        let spent = [Resource::Tokens, Resource::Money].into_iter().find(is_spent).map(Failure::over_budget);
        self.overdraft().or(per_case).or(spent)
    }

    pub fn overdraft(&self) -> Option<Failure> {
        self.spent.exceeds(&self.limit).map(Failure::over_budget)
    }

    /// Whether a call that may use this much can go out beside those in flight.
    pub fn has_room_for(&self, wanted: Cost) -> bool {
        let total = self.spent + self.reserved + wanted;
        total.exceeds(&self.limit).is_none() && self.tokens_per_case.is_none_or(|limit| total.tokens <= limit)
    }

    pub fn left(&self) -> Cost {
        self.limit.less(self.spent)
    }
}
