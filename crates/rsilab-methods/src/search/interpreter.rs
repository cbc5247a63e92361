//! Runs a search program. This file is the definition of the language: a change in behaviour needs a new `protocol`.
//!
//! Invariant: a run asks for exactly `budget` energies, repeats included, and learns of the task in no other way.

use rsilab_record::{Random, Seed};

use super::{Acceptance, Landscape, Neighbourhood, Order, Restart, SearchProgram, Stage, Start};
use crate::proposal::Budget;

const START_SAMPLES: usize = 16;
const KICK_FLIPS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SearchResult {
    /// The first candidate that reached the lowest energy.
    pub bits: Vec<bool>,
    pub energy: u64,
    /// Every energy asked for, in order.
    pub trace: Vec<u64>,
}

#[derive(Clone)]
struct Point {
    bits: Vec<bool>,
    energy: u64,
}

/// The bits to flip: the one that the stage's order picks, and a second if its neighbourhood adds one.
type Move = (usize, Option<usize>);

pub fn run(program: &SearchProgram, landscape: &mut Landscape, budget: Budget) -> SearchResult {
    let random = Seed::new(program.seed.into()).named(&landscape.task_id().to_string()).stream();
    let best = Point { bits: vec![false; landscape.free_bits()], energy: u64::MAX };
    let mut search = Search { landscape, random, best, trace: Vec::new(), stage_end: 0 };
    let shares: u32 = program.stages.iter().map(|stage| *stage.share).sum();
    let mut shares_so_far = 0;
    for stage in &program.stages {
        shares_so_far += *stage.share;
        search.stage_end = (*budget * shares_so_far / shares) as usize;
        search.run_stage(stage);
    }
    SearchResult { bits: search.best.bits, energy: search.best.energy, trace: search.trace }
}

/// Methods that ask for energies return `None` once the stage's part of the budget is spent.
struct Search<'a> {
    landscape: &'a mut Landscape,
    random: Random,
    best: Point,
    trace: Vec<u64>,
    stage_end: usize,
}

impl Search<'_> {
    fn run_stage(&mut self, stage: &Stage) -> Option<()> {
        let stage_length = self.stage_end - self.trace.len();
        let mut start = match stage.start {
            Start::Best if !self.trace.is_empty() => self.best.clone(),
            Start::Origin => self.point(vec![false; self.best.bits.len()])?,
            Start::Best | Start::Random => self.best_of_random(1)?,
            Start::Sampled => self.best_of_random(START_SAMPLES)?,
        };
        loop {
            self.walk(stage, stage_length, start)?;
            start = match stage.restart {
                Restart::Kick => self.kick()?,
                Restart::Never | Restart::Random => self.best_of_random(1)?,
            };
        }
    }

    /// Walks until a restart is due.
    fn walk(&mut self, stage: &Stage, stage_length: usize, mut current: Point) -> Option<()> {
        let free = current.bits.len();
        let tries = match stage.acceptance {
            Acceptance::BestOfFour => 4,
            Acceptance::Steepest => free,
            Acceptance::Improving | Acceptance::Threshold | Acceptance::Always => 1,
        };
        let mut moves = MoveGenerator::new(stage, free);
        let mut lowest = current.energy;
        let mut lowest_at = self.trace.len();
        while stage.restart == Restart::Never || self.trace.len() - lowest_at < free {
            let mut chosen = (u64::MAX, (0, None));
            for _ in 0..tries {
                let tried = moves.next(&mut self.random);
                flip(&mut current.bits, tried);
                let energy = self.evaluate(&current.bits)?;
                flip(&mut current.bits, tried);
                moves.changes[tried.0] = energy as i64 - current.energy as i64;
                if energy < chosen.0 {
                    chosen = (energy, tried);
                }
            }
            let (energy, taken) = chosen;
            let accepted = match stage.acceptance {
                Acceptance::Improving => energy < current.energy,
                Acceptance::Threshold => {
                    let left = (self.stage_end - self.trace.len()) as u64;
                    energy <= current.energy + current.energy * left / (free * stage_length) as u64
                }
                Acceptance::BestOfFour | Acceptance::Steepest | Acceptance::Always => true,
            };
            if accepted {
                flip(&mut current.bits, taken);
                current.energy = energy;
                moves.record_taken(taken);
            }
            if current.energy < lowest {
                lowest = current.energy;
                lowest_at = self.trace.len();
            }
        }
        Some(())
    }

    fn kick(&mut self) -> Option<Point> {
        let mut bits = self.best.bits.clone();
        for _ in 0..KICK_FLIPS {
            let bit = self.random.below(bits.len());
            bits[bit] ^= true;
        }
        self.point(bits)
    }

    fn best_of_random(&mut self, count: usize) -> Option<Point> {
        let draw = |_| {
            let bits = (0..self.best.bits.len()).map(|_| self.random.below(2) == 1).collect();
            self.point(bits)
        };
        (0..count).map(draw).collect::<Option<Vec<Point>>>()?.into_iter().min_by_key(|point| point.energy)
    }

    fn point(&mut self, bits: Vec<bool>) -> Option<Point> {
        Some(Point { energy: self.evaluate(&bits)?, bits })
    }

    fn evaluate(&mut self, bits: &[bool]) -> Option<u64> {
        if self.trace.len() >= self.stage_end {
            return None;
        }
        let energy = self.landscape.energy(bits);
        self.trace.push(energy);
        if energy < self.best.energy {
            self.best = Point { bits: bits.to_vec(), energy };
        }
        Some(energy)
    }
}

fn flip(bits: &mut [bool], (first, second): Move) {
    bits[first] ^= true;
    if let Some(second) = second {
        bits[second] ^= true;
    }
}

/// Yields the moves that one walk tries.
struct MoveGenerator {
    neighbourhood: Neighbourhood,
    order: Order,
    tenure: usize,
    /// The bits still to try in this pass, in reverse order.
    pass: Vec<usize>,
    /// For each bit, the change in energy of the last move that started with it.
    changes: Vec<i64>,
    /// For each bit, the count of taken moves from which a move may start with it again.
    tabu_until: Vec<usize>,
    taken: usize,
}

impl MoveGenerator {
    fn new(stage: &Stage, free: usize) -> Self {
        Self {
            neighbourhood: stage.neighbourhood,
            order: stage.order,
            // A move flips at most two bits, so half of them always stay open.
            tenure: (*stage.tabu as usize).min(free / 4),
            pass: Vec::new(),
            changes: vec![i64::MIN; free],
            tabu_until: vec![0; free],
            taken: 0,
        }
    }

    fn next(&mut self, random: &mut Random) -> Move {
        let free = self.changes.len();
        let first = loop {
            match self.pass.pop() {
                Some(bit) if self.tabu_until[bit] <= self.taken => break bit,
                Some(_) => {}
                None => self.start_pass(random),
            }
        };
        let distance = match self.neighbourhood {
            Neighbourhood::Single => None,
            Neighbourhood::Adjacent => Some(1),
            Neighbourhood::Pair => Some(1 + random.below(free - 1)),
        };
        (first, distance.map(|distance| (first + distance) % free))
    }

    fn start_pass(&mut self, random: &mut Random) {
        self.pass.extend((0..self.changes.len()).filter(|&bit| self.tabu_until[bit] <= self.taken));
        match self.order {
            Order::Cyclic => {}
            Order::Shuffled => random.shuffle(&mut self.pass),
            Order::Promising => {
                self.pass.sort_by_key(|&bit| self.changes[bit]);
                self.pass.truncate(self.changes.len() / 2);
            }
        }
        self.pass.reverse();
    }

    fn record_taken(&mut self, (first, second): Move) {
        self.taken += 1;
        // Flipping the same bits again would undo the move.
        self.changes[first] = -self.changes[first];
        self.tabu_until[first] = self.taken + self.tenure;
        if let Some(second) = second {
            self.tabu_until[second] = self.taken + self.tenure;
        }
    }
}
