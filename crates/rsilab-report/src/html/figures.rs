//! The figures, as SVG that stands on its own. Everything is labelled in place, so that nothing rests on colour.

use std::fmt;

use maud::{Markup, PreEscaped, html};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use rsilab_audit::{Contrast, CurvePoint, Generation, decimals};
use rsilab_record::{ArmName, ArmRole, Chain};

use crate::text::estimate;
use crate::{AuditedStudy, escape_controls, wording};

const WIDTH: f64 = 440.0;
const MAX_LABEL_CHARS: usize = 24;
const IN_URL: &AsciiSet = &CONTROLS.add(b'#').add(b'%').add(b'"').add(b' ').add(b'?');
const STYLE: &str = "svg text{font:13px system-ui,sans-serif;fill:var(--ink,#111)}svg .soft{font-size:12px;fill:var(--soft,#555)}\
svg .rule{stroke:var(--rule,#ccc)}svg .line{stroke:var(--ink,#111)}svg .solid{fill:var(--ink,#111)}\
svg .hollow{fill:var(--paper,#fff);stroke:var(--ink,#111)}svg .band{fill:var(--soft,#555);opacity:.16}\
svg .mark{fill:var(--link,#0b5cad)}svg .trace{fill:none;stroke:var(--link,#0b5cad);stroke-width:2.5}\
svg .control{fill:none;stroke:var(--soft,#555);stroke-width:1.5;stroke-dasharray:4 3}";

/// From values to places along one side of a figure.
#[derive(Clone, Copy)]
struct Scale {
    values: (f64, f64),
    places: (f64, f64),
}

impl Scale {
    fn over(values: impl Iterator<Item = f64>, places: (f64, f64)) -> Self {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let room = if high > low { 0.04 * (high - low) } else { low.abs().max(1.0) / 10.0 };
        Self { values: (low - room, high + room), places }
    }

    fn at(self, value: f64) -> f64 {
        let share = (value - self.values.0) / (self.values.1 - self.values.0);
        (10.0 * (self.places.0 + share * (self.places.1 - self.places.0))).round() / 10.0
    }

    /// Round values, each as its place and its label.
    fn ticks(self, max_ticks: f64) -> Vec<(f64, String)> {
        let rough = (self.values.1 - self.values.0) / max_ticks;
        let power = 10_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|step| *step >= rough)
            .unwrap_or(10.0 * power);
        let places = decimals(step).saturating_sub(2);
        let label = |value: f64| match value {
            _ if step >= 1e5 && (1e6..1e9).contains(&value) => format!("{}M", value / 1e6),
            _ if step >= 1e3 && (1e3..1e6).contains(&value) => format!("{}k", value / 1e3),
            _ if value.abs() >= 1e6 => format!("{value:.1e}"),
            _ => format!("{:.places$}", value + 0.0),
        };
        let values = (0..12).map(|index| ((self.values.0 / step).ceil() + f64::from(index)) * step);
        values.take_while(|value| *value <= self.values.1).map(|value| (self.at(value), label(value))).collect()
    }
}

/// `key` stands beside the drawing, and is no part of the saved file.
fn figure(name: &str, height: f64, drawing: Markup, caption: &str, key: Markup) -> Markup {
    let svg = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(WIDTH) height=(height) viewBox=(format!("0 0 {WIDTH} {height}"))
            role="group" aria-label=(caption) {
            style { (PreEscaped(STYLE)) }
            (drawing)
        }
    };
    let file = format!("data:image/svg+xml,{}", utf8_percent_encode(&escape_controls(&svg.0), IN_URL));
    html! { figure id=(name) {
        (svg)
        figcaption { p { (caption) " " a.save href=(file) download=(format!("{name}.svg")) { "Save as SVG" } } (key) }
    } }
}

fn outcome_label(study: &AuditedStudy) -> String {
    study.plan.task.outcome.chars().take(MAX_LABEL_CHARS).collect()
}

pub fn forest(study: &AuditedStudy, contrasts: &[&Contrast], key: Markup) -> Option<Markup> {
    const ROW: f64 = 38.0;
    let first = contrasts.first()?;
    let margin = first.margin.unwrap_or(0.0);
    let ends = contrasts.iter().flat_map(|contrast| [Some(contrast.estimate), contrast.low, contrast.high]).flatten();
    let x = Scale::over(ends.chain([-margin, margin]), (215.0, WIDTH - 14.0));
    let bottom = ROW * contrasts.len() as f64;
    let drawing = html! {
        rect.band x=(x.at(-margin)) width=(x.at(margin) - x.at(-margin)) y="0" height=(bottom) {}
        line.line x1=(x.at(0.0)) x2=(x.at(0.0)) y1="0" y2=(bottom) {}
        @for (place, label) in x.ticks(5.0) {
            line.line x1=(place) x2=(place) y1=(bottom) y2=(bottom + 4.0) {}
            text.soft x=(place) y=(bottom + 17.0) text-anchor="middle" { (label) }
        }
        text.soft x=(x.places.1) y=(bottom + 33.0) text-anchor="end" { "gain in " (outcome_label(study)) " →" }
        @for (contrast, y) in contrasts.iter().zip((0..).map(|row| ROW * (f64::from(row) + 0.5))) {
            text x="0" y=(y - 3.0) { (wording::versus(contrast)) }
            text.soft x="0" y=(y + 12.0) { (estimate(contrast)) }
            line.rule x1="0" x2=(x.places.1) y1=(y + ROW / 2.0) y2=(y + ROW / 2.0) {}
            @if let Some((low, high)) = contrast.low.zip(contrast.high) { line.trace x1=(x.at(low)) x2=(x.at(high)) y1=(y) y2=(y) {} }
            circle.mark cx=(x.at(contrast.estimate)) cy=(y) r="4.5" {}
        }
    };
    let mut caption = format!("{}. Right of the line, the first of the two is better.", wording::gains(study, first));
    if margin > 0.0 {
        caption += &format!(" The grey band is the margin, ±{margin}: a gain inside it does not matter.");
    }
    Some(figure("contrasts", bottom + 38.0, drawing, &caption, key))
}

/// One panel for each arm, on common scales.
pub fn curves(study: &AuditedStudy) -> Markup {
    const LEFT: f64 = 56.0;
    const PANEL: (f64, f64) = ((WIDTH - LEFT) / 3.0, 132.0);

    let arms = || study.audit.arms.iter().map(|(arm, summary)| (*arm, summary.curve.as_ref()));
    let Some(resource) = arms().find_map(|(_, curve)| Some(curve?.resource)) else {
        return html! { p.soft { "No lineage has been scored yet." } };
    };
    let curves: Vec<(ArmName, &[CurvePoint])> =
        arms().map(|(arm, curve)| (arm, curve.map_or(&[][..], |curve| &curve.points))).collect();
    let points = || curves.iter().flat_map(|(_, curve)| *curve);
    let frozen = study.plan.arm_in_role(ArmRole::Frozen).map(|arm| arm.name);
    let control = curves.iter().find(|(arm, curve)| Some(*arm) == frozen && curve.len() > 1 && curves.len() > 1);
    let x = Scale::over(points().map(|point| point.spent), (4.0, PANEL.0 - 14.0));
    let y = Scale::over(points().flat_map(|point| [point.low, point.high]), (PANEL.1 - 28.0, 22.0));
    let path = |points: &mut dyn Iterator<Item = (f64, f64)>| {
        points.map(|(spent, score)| format!("{},{} ", x.at(spent), y.at(score))).collect::<String>()
    };
    let bottom = PANEL.1 * curves.len().div_ceil(3) as f64;
    let drawing = html! {
        text.soft transform=(format!("translate(10 {}) rotate(-90)", bottom / 2.0)) text-anchor="middle" { (outcome_label(study)) }
        text.soft x=(LEFT + 4.0) y=(bottom + 5.0) { (resource) " spent by a lineage →" }
        @for (index, (arm, curve)) in curves.iter().enumerate() {
            g transform=(format!("translate({} {})", LEFT + PANEL.0 * (index % 3) as f64, PANEL.1 * (index / 3) as f64)) {
                text x=(x.places.0) y="14" font-weight="600" { (arm) }
                @for (place, label) in y.ticks(5.0) {
                    line.rule x1=(x.places.0) x2=(x.places.1) y1=(place) y2=(place) {}
                    @if index % 3 == 0 { text.soft x="0" y=(place + 4.0) text-anchor="end" { (label) } }
                }
                @for (place, label) in x.ticks(3.0).into_iter().filter(|(_, label)| !label.starts_with('-')) {
                    text.soft x=(place) y=(PANEL.1 - 13.0) text-anchor="middle" { (label) }
                }
                polygon.band points=(path(&mut curve.iter().map(|p| (p.spent, p.low)).chain(curve.iter().rev().map(|p| (p.spent, p.high))))) {}
                @if let Some((_, control)) = control.filter(|(control, _)| control != arm) {
                    polyline.control points=(path(&mut control.iter().map(|p| (p.spent, p.mean)))) {}
                }
                polyline.trace points=(path(&mut curve.iter().map(|p| (p.spent, p.mean)))) {}
                @for point in *curve { circle.mark cx=(x.at(point.spent)) cy=(y.at(point.mean)) r="3" {} }
            }
        }
    };
    let dashed = control.map_or(String::new(), |(control, _)| format!(" The dashed line is {control}."));
    let caption = format!(
        "The score on the development families ({}) against the {resource} spent. Each dot is a mean over lineages, and the \
         band holds at least 80% of them.{dashed} The system had seen these families, so a gain here supports no claim.",
        wording::outcome(study)
    );
    figure("spending", bottom + 10.0, drawing, &caption, html! {})
}

/// A generation's symbol in a figure, by how much it was shown to do.
#[derive(Clone, Copy)]
pub enum GenerationMarker {
    ShowsRecursion,
    ChangedMechanism,
    Unproven,
}

impl GenerationMarker {
    pub fn of(generation: &Generation) -> Self {
        match (generation.shows_recursion, generation.is_real()) {
            (true, _) => Self::ShowsRecursion,
            (false, true) => Self::ChangedMechanism,
            (false, false) => Self::Unproven,
        }
    }

    pub fn sign(self) -> char {
        match self {
            Self::ShowsRecursion => '◆',
            Self::ChangedMechanism => '●',
            Self::Unproven => '○',
        }
    }

    fn at(self, x: f64, y: f64) -> Markup {
        match self {
            Self::ShowsRecursion => html! { path.mark d=(format!("M{x} {}l7 7-7 7-7-7z", y - 7.0)) {} },
            Self::ChangedMechanism => html! { circle.solid cx=(x) cy=(y) r="4" {} },
            Self::Unproven => html! { circle.hollow cx=(x) cy=(y) r="3.5" {} },
        }
    }
}

impl fmt::Display for GenerationMarker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ShowsRecursion => "changed the mechanism, then got a change installed",
            Self::ChangedMechanism => "changed the mechanism",
            Self::Unproven => "was not shown to change the mechanism",
        })
    }
}

/// `link` gives the place on the page that has a generation's diff.
pub fn lineages(
    rows: &[(Chain, u64)],
    generations: &[Generation],
    link: impl Fn(&Generation) -> Option<String>,
) -> Markup {
    const MAX_MARKERS: usize = 100;
    const ROW: f64 = 20.0;
    let longest = rows.iter().map(|(chain, _)| chain.to_string().len()).max().unwrap_or(0);
    let x = Scale::over(rows.iter().map(|row| row.1 as f64).chain([0.0]), (7.0 * longest as f64, WIDTH - 10.0));
    let bottom = ROW * rows.len() as f64 + 6.0;
    let drawing = html! {
        @for ((chain, attempts), y) in rows.iter().zip((0..).map(|row| 13.0 + ROW * f64::from(row))) {
            text x="0" y=(y + 4.0) { (chain) }
            line.rule x1=(x.at(0.0)) x2=(x.at(*attempts as f64)) y1=(y) y2=(y) stroke-width="2" {}
            @let own: Vec<&Generation> = generations.iter().filter(|generation| generation.lineage == *chain).collect();
            @for generation in own.iter().step_by(own.len().div_ceil(MAX_MARKERS).max(1)) {
                a href=[link(generation)] {
                    title { "Generation " (generation.generation) ", after attempt " (generation.installed_at) ": " (generation.class) }
                    (GenerationMarker::of(generation).at(x.at(generation.installed_at as f64), y))
                }
            }
        }
        @for (place, label) in x.ticks(8.0).into_iter().filter(|(_, label)| !label.contains(['-', '.']) || label.ends_with('M')) {
            text.soft x=(place) y=(bottom + 12.0) text-anchor="middle" { (label) }
        }
        text.soft x="0" y=(bottom + 12.0) { "attempt" }
        @for (marker, row) in [GenerationMarker::ShowsRecursion, GenerationMarker::ChangedMechanism, GenerationMarker::Unproven].into_iter().zip(0..) {
            @let y = bottom + 32.0 + 17.0 * f64::from(row);
            (marker.at(8.0, y))
            text.soft x="22" y=(y + 4.0) { (marker) }
        }
    };
    let mut caption =
        "Each line is a lineage, and each mark a new improver taking over from the one before it. It links to its diff, if that is here."
            .to_owned();
    if generations.iter().any(|generation| generation.generation as usize > MAX_MARKERS) {
        caption += &format!(" Of a lineage's generations, at most {MAX_MARKERS} are marked, evenly spaced.");
    }
    figure("lineages", bottom + 76.0, drawing, &caption, html! {})
}
