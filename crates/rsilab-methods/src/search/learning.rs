//! Learning which choices pay. Another model plugs in by implementing [`Trainer`].

use std::collections::HashMap;

use rsilab_record::{Random, Seed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SearchProgram;
use super::vocabulary::{self, CHOICES, Row};
use crate::Id;
use crate::utility::utilities;

const BACKFITTING_SWEEPS: usize = 32;
/// Each option is fitted as if this many more evaluations had shown no effect, so that thin evidence moves little.
const SHRINKAGE: i64 = 16;
const BEST_WEIGHT: u32 = 1024;
/// An option's weight halves with each such step by which its effect trails the best one.
const HALVING_PPM: i64 = 10_000;

/// One evaluation. All evidence given to a trainer has one budget, and no (task, program) twice.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub task_id: Id,
    pub program: SearchProgram,
    pub energy: u64,
}

/// Writes programs. It sees a task's id and nothing else of it, and equal arguments must give equal programs.
pub trait Proposer {
    fn propose(&self, task_id: Id, seed: u32) -> SearchProgram;
}

pub trait Trainer {
    fn train(&self, evidence: &[Evidence]) -> Box<dyn Proposer>;
}

/// The built-in trainer: see [`Preferences::learn`].
pub struct AdditiveTrainer;

impl Trainer for AdditiveTrainer {
    fn train(&self, evidence: &[Evidence]) -> Box<dyn Proposer> {
        Box::new(Preferences::learn(evidence))
    }
}

/// Draws every choice evenly: the policy that has seen no evidence.
pub struct Uniform(Preferences);

impl Default for Uniform {
    fn default() -> Self {
        Self(Preferences::learn(&[]))
    }
}

impl Proposer for Uniform {
    fn propose(&self, task_id: Id, seed: u32) -> SearchProgram {
        self.0.propose(task_id, seed)
    }
}

/// A table that a person can read: for each choice, what each option is worth and how often it is drawn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Preferences(pub Vec<Choice>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    pub choice: String,
    pub options: Vec<Preference>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Preference {
    pub option: String,
    pub evaluations: u32,
    /// What the option adds to the share of rivals on the same task that a program beats.
    pub effect_ppm: i64,
    pub weight: u32,
}

impl Preferences {
    /// Fits each evaluation's utility as the sum of an effect of its task and one of each option, by backfitting.
    ///
    /// Plain means would do for uniform evidence. A model's own proposals take its favourite options together, and
    /// means would then credit each with the merit of the others.
    pub fn learn(evidence: &[Evidence]) -> Self {
        let names = vocabulary::names();
        let rows: Vec<Row> = evidence.iter().map(|each| vocabulary::read(&each.program)).collect();
        let mut numbers = HashMap::new();
        let mut number = |task_id: Id| {
            let next = numbers.len();
            *numbers.entry(task_id).or_insert(next)
        };
        let task_numbers: Vec<usize> = evidence.iter().map(|each| number(each.task_id)).collect();
        let ranked: Vec<(Id, u64)> = evidence.iter().map(|each| (each.task_id, each.energy)).collect();
        let mut residuals: Vec<i64> = utilities(&ranked).into_iter().map(|utility| utility as i64).collect();

        let mut tasks = Factor::new(numbers.len(), task_numbers, 0);
        let column = |choice: usize| rows.iter().map(|row| usize::from(row[choice])).collect();
        let mut factors: Vec<Factor> =
            (0..CHOICES).map(|choice| Factor::new(names[choice].1.len(), column(choice), SHRINKAGE)).collect();
        for _ in 0..BACKFITTING_SWEEPS {
            tasks.refit(&mut residuals);
            for factor in &mut factors {
                factor.refit(&mut residuals);
            }
        }
        Self(
            names
                .into_iter()
                .zip(factors)
                .map(|((choice, options), factor)| factor.describe(choice, options))
                .collect(),
        )
    }
}

impl Proposer for Preferences {
    fn propose(&self, task_id: Id, seed: u32) -> SearchProgram {
        let mut random = Seed::new(seed.into()).named("policy").named(&task_id.to_string()).stream();
        let mut row = [0; CHOICES];
        for ((taken, choice), option_count) in row.iter_mut().zip(&self.0).zip(vocabulary::option_counts()) {
            let options = &choice.options[..option_count.min(choice.options.len())];
            *taken = draw_by_weight(options, &mut random) as u8;
        }
        vocabulary::write(row, seed)
    }
}

/// The index of an option, drawn in proportion to its weight.
fn draw_by_weight(options: &[Preference], random: &mut Random) -> usize {
    let mut rest = random.below(options.iter().map(|option| option.weight as usize).sum());
    for (index, option) in options.iter().enumerate() {
        if rest < option.weight as usize {
            return index;
        }
        rest -= option.weight as usize;
    }
    0
}

/// One term of the sum: an effect for each of its levels.
struct Factor {
    level_of: Vec<usize>,
    counts: Vec<i64>,
    effects: Vec<i64>,
    shrinkage: i64,
}

impl Factor {
    fn new(levels: usize, level_of: Vec<usize>, shrinkage: i64) -> Self {
        let mut counts = vec![0; levels];
        for &level in &level_of {
            counts[level] += 1;
        }
        Self { level_of, counts, effects: vec![0; levels], shrinkage }
    }

    fn refit(&mut self, residuals: &mut [i64]) {
        let mut steps = vec![0; self.effects.len()];
        for (&level, residual) in self.level_of.iter().zip(&*residuals) {
            steps[level] += residual;
        }
        for ((step, effect), count) in steps.iter_mut().zip(&mut self.effects).zip(&self.counts) {
            *step = (*step - self.shrinkage * *effect) / (count + self.shrinkage);
            *effect += *step;
        }
        for (&level, residual) in self.level_of.iter().zip(residuals) {
            *residual -= steps[level];
        }
    }

    fn describe(self, choice: String, options: Vec<String>) -> Choice {
        let best = self.effects.iter().copied().max().unwrap_or(0);
        let preference = |(level, option): (usize, String)| Preference {
            option,
            evaluations: self.counts[level] as u32,
            effect_ppm: self.effects[level],
            // No option is ruled out, so a child can still find that its parent was wrong.
            weight: BEST_WEIGHT >> ((best - self.effects[level]) / HALVING_PPM).min(BEST_WEIGHT.ilog2().into()),
        };
        Choice { choice, options: options.into_iter().enumerate().map(preference).collect() }
    }
}
