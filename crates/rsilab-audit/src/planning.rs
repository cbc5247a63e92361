//! What a plan can detect, judged from a pilot's scores.

use rsilab_record::{ArmRole, ArmSpec, Plan};
use rsilab_stats::{Size, Spread, lineages_for_mean, mean, samples_for_sign_test};
use serde::Serialize;

use crate::contrasts::POWER;
use crate::curve::{Curve, Curves, Levelling};
use crate::failures;
use crate::record::Record;
use crate::scores::Scope;

#[derive(Debug, Serialize)]
pub struct Forecast {
    pub spread: Spread,
    pub power: f64,
    /// The smallest effect that the plan, as it stands, finds with that power.
    pub detectable_effect: Option<f64>,
    /// The smallest study that finds an effect of the margin's size.
    pub recommended: Option<Size>,
    pub underpowered: bool,
    /// Of `recursive` over `frozen`, in the pilot.
    pub lead: f64,
    /// Of `frozen`, in the pilot.
    pub curve: Option<Curve>,
    pub levelling: Option<Levelling>,
}

/// What a study's size lets it show, whatever its results. `None` if it has no final families.
pub fn what_size_can_show(plan: &Plan) -> Option<String> {
    let alpha = plan.analysis.tested_alpha();
    let (for_gain, for_mean) = (samples_for_sign_test(alpha), lineages_for_mean(alpha));
    let lineages = plan.lineages as usize;
    let is_comparison = !plan.compared.is_empty();
    // Holm's correction divides the level among the contrasts.
    let for_gain = for_gain.max(samples_for_sign_test(alpha / plan.compared.len().saturating_sub(1).max(1) as f64));
    Some(match plan.held_out.families().len() {
        families @ 2.. if is_comparison && plan.arms.iter().all(ArmSpec::is_fixed) => {
            format!("Fixed programs have no lineages to vary, so they are compared over the {families} final families.")
        }
        0 if !is_comparison => return None,
        1 if !is_comparison => {
            "With one final family, the results are descriptive: a verdict takes two or more.".to_owned()
        }
        _ if lineages < for_gain => format!(
            "With fewer than {for_gain} lineages, the results are descriptive. It takes {for_gain} to show a gain in \
             most runs, and {for_mean} to speak of the mean or to show that there is no meaningful effect."
        ),
        _ if lineages < for_mean => format!(
            "{lineages} lineages can show a gain or a loss in most runs. It takes {for_mean} to speak of the mean, or to \
             show that there is no meaningful effect."
        ),
        _ if plan.analysis.margin.is_none() => format!(
            "{lineages} lineages can show a gain or a loss on average. To show that there is no meaningful effect, \
             declare a margin."
        ),
        families if (2..for_mean).contains(&families) => format!(
            "{lineages} lineages can show a gain, a loss or no meaningful effect, on average. With {families} final \
             families, an effect on a rare kind of family may be missed."
        ),
        _ => format!("{lineages} lineages can show a gain, a loss or no meaningful effect, on average."),
    })
}

/// `pilot` has observed a short study of `recursive` and `frozen`.
pub fn forecast(plan: &Plan, mut pilot: Record<'_>) -> Option<Forecast> {
    failures::rescale(&mut pilot);
    let table = |role| {
        let scores = pilot.arm_scores(Some(pilot.name_in_role(role)?), Scope::Development)?;
        Some(Vec::from_iter(scores.iter().map(|scores| scores.families.clone())))
    };
    let (recursive, frozen) = (&table(ArmRole::Recursive)?, &table(ArmRole::Frozen)?);
    let paired: Vec<Vec<f64>> =
        recursive.iter().zip(frozen).map(|(a, b)| a.iter().zip(b).map(|(a, b)| a - b).collect()).collect();
    let lead = mean(paired.iter().flatten())?;
    let paired = Spread::of(&paired)?;
    let a = Spread::of(recursive)?;
    let b = Spread::of(frozen)?;
    // In a short pilot the arms are still much alike, so their paired differences vary less than a whole study's.
    // Treat the arms as independent wherever that gives the larger spread.
    let spread =
        Spread { lineage: paired.lineage.max(a.lineage + b.lineage), cell: paired.cell.max(a.cell + b.cell), ..paired };
    let families = plan.held_out.families().len();
    let (alpha, margin) = (plan.analysis.tested_alpha(), plan.analysis.margin);
    let detectable_effect = spread.detectable_effect(plan.lineages as usize, families, alpha, POWER);
    let mut curves = Curves::of(&pilot);
    let levelling = Levelling::of_study(&curves);
    Some(Forecast {
        spread,
        power: POWER,
        detectable_effect,
        recommended: margin.and_then(|margin| spread.size_for(margin, families, alpha, POWER)),
        underpowered: detectable_effect.is_none_or(|effect| margin.is_some_and(|margin| effect > margin)),
        lead,
        curve: curves.take(pilot.name_in_role(ArmRole::Frozen)?),
        levelling,
    })
}
