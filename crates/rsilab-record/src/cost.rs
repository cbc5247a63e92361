//! Budgets and spending, as vectors.

use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::is_default;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cost {
    pub queries: u64,
    pub steps: u64,
    pub tokens: u64,
    pub attempts: u64,
    /// In billionths of the user's currency. It is counted only where a plan caps it.
    #[serde(default, rename = "money_billionths", skip_serializing_if = "is_default")]
    pub money: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Resource {
    Queries,
    Steps,
    Tokens,
    Attempts,
    Money,
}

impl Resource {
    pub const ALL: [Self; 5] = [Self::Queries, Self::Steps, Self::Tokens, Self::Money, Self::Attempts];
    /// What a search pays for its information.
    pub const PAID: [Self; 3] = [Self::Queries, Self::Tokens, Self::Money];
}

impl Cost {
    /// The largest cap: canonical JSON holds integers exactly up to here.
    pub const MAX: u64 = (1 << 53) - 1;

    pub const UNLIMITED: Self =
        Self { queries: u64::MAX, steps: u64::MAX, tokens: u64::MAX, attempts: u64::MAX, money: u64::MAX };

    /// How many of [`Cost::money`] make one of the user's currency.
    pub const MONEY_SCALE: f64 = 1e9;

    /// As `ctx` shows it.
    pub fn visible(&self) -> Value {
        let Self { queries, steps, tokens, attempts, money } = *self;
        let mut amounts = json!({ "queries": queries, "steps": steps, "tokens": tokens, "attempts": attempts });
        if money > 0 {
            amounts["money"] = json!(self.in_currency());
        }
        amounts
    }

    pub fn in_currency(&self) -> f64 {
        self.money as f64 / Self::MONEY_SCALE
    }

    /// Of a budget. `None` if the resource has no cap, or the study has no use for it.
    pub fn cap(&self, resource: Resource) -> Option<u64> {
        Some(self.get(resource)).filter(|cap| (1..Self::MAX).contains(cap))
    }

    /// Whether this budget could pay for `more`, after `spent`.
    pub fn can_pay(&self, spent: Self, more: Self) -> bool {
        Resource::PAID.into_iter().all(|paid| self.cap(paid).is_none_or(|cap| (spent + more).get(paid) <= cap))
    }

    /// The part that calls to a model use.
    pub fn of_models(self) -> Self {
        Self { tokens: self.tokens, money: self.money, ..Self::default() }
    }

    pub fn times(self, factor: u64) -> Self {
        self.zip(self, |amount, _| amount.saturating_mul(factor))
    }

    pub fn get(&self, resource: Resource) -> u64 {
        match resource {
            Resource::Queries => self.queries,
            Resource::Steps => self.steps,
            Resource::Tokens => self.tokens,
            Resource::Attempts => self.attempts,
            Resource::Money => self.money,
        }
    }

    pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            queries: combine(self.queries, other.queries),
            steps: combine(self.steps, other.steps),
            tokens: combine(self.tokens, other.tokens),
            attempts: combine(self.attempts, other.attempts),
            money: combine(self.money, other.money),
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

    /// The first resource that is spent. A cap of zero queries, tokens or money means that the study has no use for them.
    pub fn exhausts(&self, budget: &Self) -> Option<Resource> {
        Resource::ALL.into_iter().find(|&resource| {
            let optional = !matches!(resource, Resource::Steps | Resource::Attempts) && budget.get(resource) == 0;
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
