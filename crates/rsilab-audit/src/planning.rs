//! What a plan can detect, judged from a pilot's scores.

use rsilab_record::{Analysis, Plan};
use rsilab_stats::{Size, Spread};
use serde::Serialize;

pub const POWER: f64 = 0.8;

#[derive(Debug, Serialize)]
pub struct Forecast {
    pub spread: Spread,
    pub power: f64,
    /// The smallest effect that the plan, as it stands, finds with that power.
    pub detectable_effect: Option<f64>,
    /// The smallest study that finds an effect of the margin's size.
    pub recommended: Option<Size>,
    pub underpowered: bool,
}

/// The tables hold the two arms' scores by lineage and development family.
pub fn forecast(plan: &Plan, recursive: &[Vec<f64>], frozen: &[Vec<f64>]) -> Option<Forecast> {
    let paired: Vec<Vec<f64>> =
        recursive.iter().zip(frozen).map(|(a, b)| a.iter().zip(b).map(|(a, b)| a - b).collect()).collect();
    let paired = Spread::of(&paired)?;
    let a = Spread::of(recursive)?;
    let b = Spread::of(frozen)?;
    // In a short pilot the arms are still much alike, so their paired differences vary less than a whole study's.
    // Treat the arms as independent wherever that gives the larger spread.
    let spread =
        Spread { lineage: paired.lineage.max(a.lineage + b.lineage), cell: paired.cell.max(a.cell + b.cell), ..paired };
    let families = plan.held_out.families().len();
    let Analysis { alpha, margin, .. } = plan.analysis;
    let detectable_effect = spread.detectable_effect(plan.lineages as usize, families, alpha, POWER);
    Some(Forecast {
        spread,
        power: POWER,
        detectable_effect,
        recommended: margin.and_then(|margin| spread.size_for(margin, families, alpha, POWER)),
        underpowered: detectable_effect.is_none_or(|effect| margin.is_some_and(|margin| effect > margin)),
    })
}
