//! A sequence that knows the energy of each of its neighbours: a probe takes constant time, and a move O(N).

use crate::kernel::{BestMove, Flip, Load, Operation, Tables};
use crate::{Kernel, MAX_LENGTH, is_skew_symmetric};

#[derive(Clone, Debug)]
pub struct Walker {
    kernel: Kernel,
    skew: bool,
    signs: Vec<i8>,
    energy: u64,
    tabu: Vec<bool>,
    /// Above this energy a change may not fit in 16 bits.
    narrow_limit: u64,
    narrow: Tables<i16>,
    /// 32-bit tables, used instead of `narrow` while the energy is too high for those.
    wide: Option<Tables<i32>>,
}

impl Default for Walker {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl Walker {
    /// Each move flips one sign. A negative value counts as −1, and any other as +1.
    ///
    /// # Panics
    /// With more than [`MAX_LENGTH`] signs.
    pub fn new(signs: &[i8]) -> Self {
        Self::with_kernel(signs, false, Kernel::default())
    }

    /// If `skew`, move `j` flips sign `j` and its mirror image, and the moves end at the centre.
    ///
    /// # Panics
    /// With more than [`MAX_LENGTH`] signs, or if `skew` is asked of signs that are not skew-symmetric.
    pub fn with_kernel(signs: &[i8], skew: bool, kernel: Kernel) -> Self {
        let length = signs.len();
        assert!(length <= MAX_LENGTH, "a sequence has at most {MAX_LENGTH} signs");
        let mut walker = Self {
            kernel,
            skew,
            signs: vec![1; length],
            energy: 0,
            tabu: vec![false; if skew { length.div_ceil(2) } else { length }],
            narrow_limit: Tables::<i16>::energy_limit(length, skew),
            narrow: Tables::new(length, skew),
            wide: None,
        };
        walker.reset(signs);
        walker
    }

    /// Starts again from `signs`, which may have another length, with no move tabu. It panics as the constructors do.
    pub fn reset(&mut self, signs: &[i8]) {
        if signs.len() != self.signs.len() {
            *self = Self::with_kernel(signs, self.skew, self.kernel);
            return;
        }
        for (own, &sign) in self.signs.iter_mut().zip(signs) {
            *own = if sign < 0 { -1 } else { 1 };
        }
        assert!(!self.skew || is_skew_symmetric(&self.signs), "the signs are not skew-symmetric");
        self.tabu.fill(false);
        self.load();
    }

    pub fn signs(&self) -> &[i8] {
        &self.signs
    }

    pub fn energy(&self) -> u64 {
        self.energy
    }

    /// How many moves there are. Each method that takes a move panics unless it is below this.
    pub fn moves(&self) -> usize {
        self.tabu.len()
    }

    /// The energy after a move.
    #[inline]
    pub fn probe(&self, position: usize) -> u64 {
        assert!(position < self.moves());
        self.energy_after(self.wide.as_ref().map_or_else(|| self.narrow.change(position), |wide| wide.change(position)))
    }

    /// Overwrites `out` with the energy after each move.
    pub fn neighbours(&self, out: &mut Vec<u64>) {
        out.clear();
        out.extend((0..self.moves()).map(|position| self.probe(position)));
    }

    /// Takes a move.
    #[inline]
    pub fn flip(&mut self, position: usize) {
        self.apply_move(position, self.probe(position));
    }

    /// Keeps a move out of [`best_move`](Self::best_move), or lets it in again.
    #[inline]
    pub fn set_tabu(&mut self, position: usize, tabu: bool) {
        self.tabu[position] = tabu;
        match &mut self.wide {
            None => self.narrow.set_tabu(position, tabu),
            Some(wide) => wide.set_tabu(position, tabu),
        }
    }

    /// The first move that reaches the lowest energy, and that energy. A tabu move counts only if it leads below
    /// both `aspiration` and the present energy.
    #[inline]
    pub fn best_move(&mut self, aspiration: u64) -> Option<(usize, u64)> {
        let needed_drop = self.energy.saturating_sub(aspiration) / 4;
        let aspiration = -i32::try_from(needed_drop).unwrap_or(i32::MAX);
        self.run(BestMove { aspiration }).map(|(position, change)| (position, self.energy_after(change)))
    }

    /// `energy` is the one that a probe gave for this move.
    #[inline]
    pub(crate) fn apply_move(&mut self, position: usize, energy: u64) {
        self.run(Flip(position));
        self.energy = energy;
        let mirror = self.signs.len() - 1 - position;
        self.signs[position] *= -1;
        if self.skew && mirror != position {
            self.signs[mirror] *= -1;
        }
        // Hysteresis: with one limit, a walk near it would rebuild the tables at every step.
        let needs_other_width =
            if self.wide.is_some() { energy < self.narrow_limit / 2 } else { energy > self.narrow_limit };
        if needs_other_width {
            self.load();
        }
    }

    fn load(&mut self) {
        self.kernel.run(Load(&self.signs), &mut self.narrow);
        self.energy = self.narrow.energy();
        self.wide = (self.energy > self.narrow_limit).then(|| {
            let mut wide = Tables::new(self.signs.len(), self.skew);
            self.kernel.run(Load(&self.signs), &mut wide);
            wide
        });
        for position in 0..self.moves() {
            self.set_tabu(position, self.tabu[position]);
        }
    }

    #[inline]
    fn energy_after(&self, change: i32) -> u64 {
        self.energy.wrapping_add_signed(4 * i64::from(change))
    }

    #[inline]
    fn run<O: Operation>(&mut self, operation: O) -> O::Output {
        match &mut self.wide {
            None => self.kernel.run(operation, &mut self.narrow),
            Some(wide) => self.kernel.run(operation, wide),
        }
    }
}
