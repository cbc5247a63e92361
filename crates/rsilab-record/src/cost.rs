//! Budgets and spending, as vectors.

use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cost {
    pub queries: u64,
    pub steps: u64,
    pub tokens: u64,
    pub attempts: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Resource {
    Queries,
    Steps,
    Tokens,
    Attempts,
}

impl Resource {
    pub const ALL: [Self; 4] = [Self::Queries, Self::Steps, Self::Tokens, Self::Attempts];
}

impl Cost {
    /// The largest cap: canonical JSON holds integers exactly up to here.
    pub const MAX: u64 = (1 << 53) - 1;

    pub const UNLIMITED: Self = Self { queries: u64::MAX, steps: u64::MAX, tokens: u64::MAX, attempts: u64::MAX };

    pub fn get(&self, resource: Resource) -> u64 {
        match resource {
            Resource::Queries => self.queries,
            Resource::Steps => self.steps,
            Resource::Tokens => self.tokens,
            Resource::Attempts => self.attempts,
        }
    }

    pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            queries: combine(self.queries, other.queries),
            steps: combine(self.steps, other.steps),
            tokens: combine(self.tokens, other.tokens),
            attempts: combine(self.attempts, other.attempts),
        }
    }

    /// The share of this budget that goes with the given number of attempts.
    pub fn for_attempts(self, attempts: u64) -> Self {
        let share = |cap: u64| u128::from(cap) * u128::from(attempts) / u128::from(self.attempts.max(1));
        Self { attempts, ..self.zip(self, |cap, _| share(cap).min(Self::MAX.into()) as u64) }
    }

    /// What is left of this budget after `spent`.
    pub fn less(self, spent: Self) -> Self {
        self.zip(spent, u64::saturating_sub)
    }

    pub fn exceeds(&self, budget: &Self) -> Option<Resource> {
        Resource::ALL.into_iter().find(|&resource| self.get(resource) > budget.get(resource))
    }

    /// What it has spent over a quarter more of than any of its peers, if it has peers.
    pub fn outspends(&self, peers: &[Self]) -> Option<Resource> {
        [Resource::Queries, Resource::Tokens].into_iter().find(|&resource| {
            let most = peers.iter().map(|peer| peer.get(resource)).max();
            most.is_some_and(|most| self.get(resource) > most.saturating_add(most / 4))
        })
    }

    /// Of the resource that is nearest to its cap.
    pub fn share_of(&self, budget: &Self) -> f64 {
        let share = |resource| self.get(resource) as f64 / budget.get(resource).max(1) as f64;
        Resource::ALL.into_iter().map(share).fold(0.0, f64::max)
    }

    /// The first resource that is spent. A cap of zero queries or tokens means that the study has no use for them.
    pub fn exhausts(&self, budget: &Self) -> Option<Resource> {
        Resource::ALL.into_iter().find(|&resource| {
            let optional = matches!(resource, Resource::Queries | Resource::Tokens) && budget.get(resource) == 0;
            !optional && self.get(resource) >= budget.get(resource)
        })
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}
