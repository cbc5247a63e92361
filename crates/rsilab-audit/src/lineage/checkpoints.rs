//! What a lineage had spent as it passed each quarter of its budget.

use rsilab_record::{ContentId, Cost, System};

pub const QUARTERS: u32 = 4;

/// The end of an attempt that passed one quarter or more.
pub struct Checkpoint {
    quarters: u32,
    pub spent: Cost,
    /// Whether the latest score by then, or else the start's, is of the program and history that it had.
    pub is_scored: bool,
}

#[derive(Default)]
pub struct Checkpoints {
    passed: Vec<Checkpoint>,
    scored: Option<[ContentId; 2]>,
}

impl Checkpoints {
    pub fn observe_attempt(&mut self, before: System, after: System, spent: Cost, budget: &Cost) {
        let scored = *self.scored.get_or_insert([before.program, before.history]);
        let quarters = ((spent.share_of(budget) * f64::from(QUARTERS)) as u32).min(QUARTERS);
        if quarters > self.quarters() {
            self.passed.push(Checkpoint { quarters, spent, is_scored: scored == [after.program, after.history] });
        }
    }

    pub fn observe_scoring(&mut self, system: System, spent: Cost) {
        self.scored = Some([system.program, system.history]);
        if let Some(last) = self.passed.last_mut().filter(|last| last.spent == spent) {
            last.is_scored = true;
        }
    }

    pub fn shrink_to_fit(&mut self) {
        self.passed.shrink_to_fit();
    }

    /// How many it has passed.
    pub fn quarters(&self) -> u32 {
        self.passed.last().map_or(0, |last| last.quarters)
    }

    pub fn first_after(&self, quarters: u32) -> Option<&Checkpoint> {
        self.passed.iter().find(|checkpoint| checkpoint.quarters >= quarters)
    }
}
