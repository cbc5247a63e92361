//! When a lineage ends with budget left, because its improver has stopped spending.

use crate::{Attempt, Cost, Decision, Resource};

/// Where attempts have no cap, this many in a row that use nothing with a cap end a lineage.
const MAX_IDLE_ATTEMPTS: u32 = 50;

/// A fold over a lineage's attempts.
#[derive(Clone, Copy, Default)]
pub struct Idleness {
    idle_attempts: u32,
    /// Whether the present process of a system with its own loop has spent anything.
    has_spent: bool,
    has_given_up: bool,
}

impl Idleness {
    pub fn observe(&mut self, attempt: &Attempt, budget: &Cost) {
        let paid = Resource::PAID.into_iter();
        let has_capped_attempts = budget.cap(Resource::Attempts).is_some();
        // Spending what has no cap brings the lineage no nearer to its end.
        let counts = |resource: &Resource| has_capped_attempts || budget.cap(*resource).is_some();
        let spends = paid.filter(counts).any(|resource| attempt.cost.get(resource) > 0);
        self.idle_attempts = if spends || has_capped_attempts { 0 } else { self.idle_attempts + 1 };

        let Some(span) = attempt.span else { return };
        self.has_spent = (self.has_spent && span.continues) || spends;
        // A revision that crashes is rolled back, and its parent goes on.
        let may_roll_back = matches!(attempt.decision, Decision::Failed(_)) && attempt.generation > Some(0);
        self.has_given_up = !span.commits && !self.has_spent && !may_roll_back;
    }

    pub fn ends_lineage(&self) -> bool {
        self.has_given_up || self.idle_attempts >= MAX_IDLE_ATTEMPTS
    }
}
