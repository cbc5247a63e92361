//! A sequence that knows the energy of each of its neighbours.
//!
//! Beside the correlations `C` it keeps `V[m] = Σ s[i]·s[m−i]` and `T[j] = Σ C[j−i]·s[i]` (with `C[0] = N`). Flipping
//! `j` then changes the energy by `4·(2N − 2 + V[2j] − s[j]·T[j])`: a probe takes constant time, and a flip O(N).

#[derive(Clone, Debug, Default)]
pub struct Walker {
    signs: Vec<i8>,
    energy: u64,
    /// `C[k]` at index `N − 1 + k`, for k of either sign.
    correlations: Vec<i32>,
    convolutions: Vec<i32>,
    fields: Vec<i32>,
}

impl Walker {
    /// Signs are +1 or −1, and at most [`MAX_LENGTH`](crate::MAX_LENGTH) of them.
    pub fn new(signs: &[i8]) -> Self {
        let mut walker = Self::default();
        walker.reset(signs);
        walker
    }

    pub fn reset(&mut self, signs: &[i8]) {
        let length = signs.len();
        self.signs = signs.iter().map(|&sign| if sign < 0 { -1 } else { 1 }).collect();
        self.energy = crate::energy(signs);
        self.correlations = vec![0; 2 * length];
        self.convolutions = vec![0; 2 * length];
        for (i, &first) in self.signs.iter().enumerate() {
            for (j, &second) in self.signs.iter().enumerate() {
                self.correlations[length - 1 - i + j] += i32::from(first * second);
                self.convolutions[i + j] += i32::from(first * second);
            }
        }
        let field = |j: usize| {
            self.correlations[length - 1 - j..].iter().zip(&self.signs).map(|(c, &s)| c * i32::from(s)).sum()
        };
        self.fields = (0..length).map(field).collect();
    }

    pub fn signs(&self) -> &[i8] {
        &self.signs
    }

    pub fn energy(&self) -> u64 {
        self.energy
    }

    /// The energy after flipping `position`, which must be below the length.
    pub fn probe(&self, position: usize) -> u64 {
        let pull = i32::from(self.signs[position]) * self.fields[position];
        let change = 2 * self.signs.len() as i32 - 2 + self.convolutions[2 * position] - pull;
        self.energy.wrapping_add_signed(4 * i64::from(change))
    }

    /// Overwrites `out` with the energy after each single flip.
    pub fn neighbours(&self, out: &mut Vec<u64>) {
        out.clear();
        out.extend((0..self.signs.len()).map(|position| self.probe(position)));
    }

    /// `position` must be below the length.
    pub fn flip(&mut self, position: usize) {
        self.energy = self.probe(position);
        let (length, step) = (self.signs.len(), -2 * i32::from(self.signs[position]));
        let sign = |index: usize| self.signs.get(index).map_or(0, |&sign| i32::from(sign));
        for j in 0..length {
            self.fields[j] += step
                * (self.convolutions[j + position] + 2 * self.correlations[length - 1 + j - position])
                + 8 * sign(j)
                + 4 * sign((2 * position).wrapping_sub(j));
        }
        self.fields[position] += 4 * step;
        for j in (0..length).filter(|&j| j != position) {
            self.convolutions[j + position] += 2 * step * sign(j);
            self.correlations[length - 1 + j - position] += step * sign(j);
            self.correlations[length - 1 + position - j] += step * sign(j);
        }
        self.signs[position] *= -1;
    }
}
