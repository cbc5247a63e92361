//! Whether more was found than chance explains.

/// The evidence, in nats, that a text must show. It allows for many texts, groups and readings.
const NEEDED: f64 = 24.0;

/// How many of some things were found.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub found: usize,
    pub tried: usize,
}

impl Tally {
    pub fn note(&mut self, is_found: bool) {
        self.add(Self { found: is_found.into(), tried: 1 });
    }

    pub fn add(&mut self, other: Self) {
        self.found += other.found;
        self.tried += other.tried;
    }

    pub fn rate(self) -> f64 {
        self.found as f64 / self.tried.max(1) as f64
    }

    /// The rate of decoys, raised by its own uncertainty, so that it is never 0.
    pub fn chance(self) -> f64 {
        let found = self.found as f64;
        let tried = self.tried.max(1) as f64;
        ((found + 1.0 + 2.0 * (found * (1.0 - self.rate())).sqrt()) / tried).min(1.0)
    }

    /// By the Chernoff bound on finding this many at that chance.
    pub fn is_beyond(self, chance: f64) -> bool {
        let part = |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
        let rate = self.rate();
        rate > chance && self.tried as f64 * (part(rate, chance) + part(1.0 - rate, 1.0 - chance)) >= NEEDED
    }
}
