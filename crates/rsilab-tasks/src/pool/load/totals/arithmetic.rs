//! Whether some cells are the sums, means or other statistics of others, and how far chance could explain that.

use super::word::Meaning;

/// Programs that compute in single precision are off by about this share.
const PRECISION: f64 = 1e-6;
/// One cell in this many may disagree, and each that does takes this much from the evidence.
const CELLS_FOR_A_MISS: usize = 4;
const BITS_FOR_A_MISS: f64 = 12.0;

/// A number as the table shows it.
#[derive(Clone, Copy)]
pub struct Figure {
    pub value: f64,
    /// The most that rounding can have moved it.
    pub rounding: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Sum,
    Mean,
    Median,
    Minimum,
    Maximum,
    Deviation,
    PopulationDeviation,
    StandardError,
    Count,
}

impl Statistic {
    const ALL: [Self; 9] = [
        Self::Sum,
        Self::Mean,
        Self::Median,
        Self::Minimum,
        Self::Maximum,
        Self::Deviation,
        Self::PopulationDeviation,
        Self::StandardError,
        Self::Count,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::Median => "median",
            Self::Minimum => "minimum",
            Self::Maximum => "maximum",
            Self::Deviation | Self::PopulationDeviation => "standard deviation",
            Self::StandardError => "standard error",
            Self::Count => "count",
        }
    }
}

/// The outcomes that one cell may summarise.
pub struct Parts {
    /// Ascending, each with its position among them.
    sorted: Vec<(f64, usize)>,
    sum: f64,
    /// Of the differences from the mean.
    squares: f64,
    rounding: f64,
}

impl Parts {
    /// `None` for fewer than two.
    pub fn of(figures: impl Iterator<Item = Figure>) -> Option<Self> {
        let mut rounding = 0.0;
        let values = figures.inspect(|figure| rounding += figure.rounding).map(|figure| figure.value);
        let mut sorted: Vec<(f64, usize)> = values.zip(0..).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let sum: f64 = sorted.iter().map(|part| part.0).sum();
        let squares = sorted.iter().map(|part| (part.0 - sum / sorted.len() as f64).powi(2)).sum();
        (sorted.len() > 1).then_some(Self { sorted, sum, squares, rounding })
    }

    fn quantile(&self, share: f64) -> f64 {
        let position = share * (self.sorted.len() - 1) as f64;
        self.sorted[position.floor() as usize].0.midpoint(self.sorted[position.ceil() as usize].0)
    }

    /// The statistic, and how far the rounding of the parts can have moved it.
    fn get(&self, statistic: Statistic) -> (f64, f64) {
        let count = self.sorted.len() as f64;
        let deviation = (self.squares / (count - 1.0)).sqrt();
        let value = match statistic {
            Statistic::Sum => return (self.sum, self.rounding),
            Statistic::Count => return (count, 0.0),
            Statistic::Minimum => return (self.quantile(0.0), 0.0),
            Statistic::Maximum => return (self.quantile(1.0), 0.0),
            Statistic::Mean => self.sum / count,
            Statistic::Median => self.quantile(0.5),
            Statistic::Deviation => deviation,
            Statistic::PopulationDeviation => (self.squares / count).sqrt(),
            Statistic::StandardError => deviation / count.sqrt(),
        };
        (value, self.rounding / count)
    }

    /// The positions of up to two parts that have this value.
    fn holders(&self, value: f64) -> Vec<usize> {
        let from = self.sorted.partition_point(|part| part.0 < value);
        self.sorted[from..].iter().take(2).take_while(|part| part.0 == value).map(|part| part.1).collect()
    }

    /// Whether a summary of this kind could have the value, if it is out of date or computed in another way.
    fn could_give(&self, meaning: Meaning, Figure { value, rounding }: Figure) -> bool {
        let (least, most) = (self.quantile(0.0), self.quantile(1.0));
        let (mean, deviation) = (self.get(Statistic::Mean).0, self.get(Statistic::Deviation).0);
        let is_near = |centre: f64| (value - centre).abs() <= deviation / 2.0 + rounding;
        let is_central = is_near(mean) || is_near(self.quantile(0.5));
        let is_like_sum = (value - self.sum).abs() <= self.sum.abs() / 2.0;
        match meaning {
            Meaning::Total | Meaning::All => is_like_sum || is_central,
            Meaning::Sum => is_like_sum,
            Meaning::Centre => is_central,
            Meaning::Least => self.holders(value).len() == 1 && value <= least,
            Meaning::Most => self.holders(value).len() == 1 && value >= most,
            Meaning::Spread => (0.0..=1.5 * deviation + rounding).contains(&value),
            Meaning::Other => false,
        }
    }
}

/// How well one statistic has agreed so far.
#[derive(Clone, Copy)]
struct Agreement {
    statistic: Statistic,
    /// Chance would agree as well about once in 2 to the power of this.
    bits: f64,
    /// The last value that counted, and the position of the part that was equal to it.
    last: (f64, Option<usize>),
    /// A total is often left as it was when a cell is corrected.
    misses: usize,
}

/// Compares the cells of one row or column with their parts, one after another.
pub struct Fit {
    agreeing: Vec<Agreement>,
    meaning: Option<Meaning>,
    /// Nothing but arithmetic sets the cells apart from data.
    has_ordinary_name: bool,
    pub compared: usize,
    plausible: usize,
}

impl Fit {
    pub fn new(meaning: Option<Meaning>, has_ordinary_name: bool) -> Self {
        let start = |statistic| Agreement { statistic, bits: 0.0, last: (f64::NAN, None), misses: 0 };
        Self { agreeing: Statistic::ALL.map(start).into(), meaning, has_ordinary_name, compared: 0, plausible: 0 }
    }

    pub fn add(&mut self, figure: Figure, parts: &Parts) {
        self.compared += 1;
        self.plausible += usize::from(self.meaning.is_some_and(|meaning| parts.could_give(meaning, figure)));
        self.agreeing.retain_mut(|agreement| {
            let (expected, slack) = parts.get(agreement.statistic);
            let error = (figure.value - expected).abs();
            let resolution = figure.rounding + PRECISION * expected.abs();
            if error <= resolution + slack {
                agreement.weigh(figure.value, error.max(resolution), parts, self.has_ordinary_name);
            } else {
                agreement.misses += 1;
                agreement.bits -= BITS_FOR_A_MISS;
            }
            agreement.misses <= 1 + self.compared / CELLS_FOR_A_MISS
        });
    }

    /// Whether further cells can change nothing.
    pub fn is_refuted(&self) -> bool {
        const FAIR_TRIAL: usize = 30;
        self.agreeing.is_empty() && (self.meaning.is_none() || self.compared >= FAIR_TRIAL && !self.is_plausible())
    }

    /// The statistic that every cell agrees with, or nearly every, and the evidence for it in bits.
    pub fn best(&self, is_exact: bool) -> Option<(Statistic, f64)> {
        let allowed = if is_exact { 0 } else { self.compared / CELLS_FOR_A_MISS };
        let best = self
            .agreeing
            .iter()
            .filter(|agreement| agreement.misses <= allowed)
            .rev()
            .max_by(|a, b| a.bits.total_cmp(&b.bits))?;
        (self.compared > 0).then_some((best.statistic, best.bits))
    }

    /// Whether nearly every cell is about what its label would make it.
    pub fn is_plausible(&self) -> bool {
        self.compared > 0 && 5 * self.plausible >= 4 * self.compared
    }
}

impl Agreement {
    /// Honest tables are full of ties, zeros and even steps, so an agreement that one of those explains counts for nothing.
    fn weigh(&mut self, value: f64, error: f64, parts: &Parts, has_ordinary_name: bool) {
        let holders = parts.holders(value);
        let is_tie = holders.len() > 1 || holders.len() == 1 && holders.first().copied() == self.last.1;
        let is_midway = (value - parts.quantile(0.0).midpoint(parts.quantile(1.0))).abs() <= error;
        let is_few = parts.sorted.iter().filter(|part| part.0 != 0.0).nth(2).is_none();
        let is_spread =
            [Statistic::Deviation, Statistic::PopulationDeviation, Statistic::StandardError].contains(&self.statistic);
        let is_rough = is_spread && error > value / 50.0;
        if value == self.last.0 || is_tie || has_ordinary_name && (is_midway || is_few || is_rough) {
            return;
        }
        let usual_distance = (value - parts.quantile(0.25)).abs().midpoint((value - parts.quantile(0.75)).abs());
        let bits = (usual_distance / error).log2().max(0.0);
        // Two columns that are copies of each other agree to any precision.
        self.bits += if holders.is_empty() { bits } else { bits.min(4.0) };
        self.last = (value, holders.first().copied());
    }
}
