//! The figures, as SVG that stands on its own. Everything is labelled in place, so that nothing rests on colour.

use maud::{Markup, PreEscaped, html};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use rsilab_audit::{Contrast, Generation, decimals};
use rsilab_record::{Arm, Chain};

use super::survey::Survey;
use crate::text::{count, estimate};
use crate::{harmless, wording};

const WIDTH: f64 = 480.0;
const IN_URL: &AsciiSet = &CONTROLS.add(b'#').add(b'%').add(b'"').add(b' ').add(b'?');
const STYLE: &str = "svg text{font:12px system-ui,sans-serif;fill:var(--ink,#111)}svg .soft{font-size:11px;fill:var(--soft,#555)}\
svg .rule{stroke:var(--rule,#ccc)}svg .line{stroke:var(--ink,#111)}svg .solid{fill:var(--ink,#111)}\
svg .hollow{fill:var(--paper,#fff);stroke:var(--ink,#111)}svg .band{fill:var(--soft,#555);opacity:.16}\
svg .mark{fill:var(--link,#0b5cad)}svg .trace{fill:none;stroke:var(--link,#0b5cad);stroke-width:2.5}";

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
    fn ticks(self, most: f64) -> Vec<(f64, String)> {
        let rough = (self.values.1 - self.values.0) / most;
        let power = 10_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|step| *step >= rough)
            .unwrap_or(10.0 * power);
        let places = decimals(step).saturating_sub(2);
        let label = |value: f64| match value {
            _ if step >= 1e3 && (1e5..1e12).contains(&value) => count(value as u64),
            _ if value.abs() >= 1e6 => format!("{value:.1e}"),
            _ => format!("{:.places$}", value + 0.0),
        };
        let values = (0..12).map(|index| ((self.values.0 / step).ceil() + f64::from(index)) * step);
        values.take_while(|value| *value <= self.values.1).map(|value| (self.at(value), label(value))).collect()
    }
}

fn figure(name: &str, height: f64, drawing: Markup, caption: &str) -> Markup {
    let svg = html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox=(format!("0 0 {WIDTH} {height}")) role="group" aria-label=(caption) {
            style { (PreEscaped(STYLE)) }
            (drawing)
        }
    };
    let file = format!("data:image/svg+xml,{}", utf8_percent_encode(&harmless(&svg.0), IN_URL));
    html! { figure id=(name) { (svg) figcaption { (caption) " " a.save href=(file) download=(format!("{name}.svg")) { "Save as SVG" } } } }
}

pub fn forest(contrasts: &[&Contrast], heading: &str) -> Markup {
    let margin = contrasts.first().and_then(|first| first.margin).unwrap_or(0.0);
    let ends = contrasts.iter().flat_map(|one| [Some(one.estimate), one.low, one.high]).flatten();
    let (x, bottom) =
        (Scale::over(ends.chain([-margin, margin]), (205.0, WIDTH - 12.0)), 38.0 * contrasts.len() as f64 + 4.0);
    let drawing = html! {
        rect.band x=(x.at(-margin)) width=(x.at(margin) - x.at(-margin)) y="0" height=(bottom) {}
        line.line x1=(x.at(0.0)) x2=(x.at(0.0)) y1="0" y2=(bottom) {}
        line.rule x1=(x.places.0) x2=(x.places.1) y1=(bottom) y2=(bottom) {}
        @for (place, label) in x.ticks(5.0) { text.soft x=(place) y=(bottom + 15.0) text-anchor="middle" { (label) } }
        @for (contrast, y) in contrasts.iter().zip((0..).map(|row| 21.0 + 38.0 * f64::from(row))) {
            text x="0" y=(y - 3.0) { (wording::versus(contrast)) }
            text.soft x="0" y=(y + 11.0) { (estimate(contrast)) }
            @if let Some((low, high)) = contrast.low.zip(contrast.high) { line.trace x1=(x.at(low)) x2=(x.at(high)) y1=(y) y2=(y) {} }
            circle.mark cx=(x.at(contrast.estimate)) cy=(y) r="4.5" {}
        }
    };
    let band = if margin > 0.0 {
        format!(" The grey band is the margin, ±{margin}: a gain inside it does not matter.")
    } else {
        String::new()
    };
    figure("contrasts", bottom + 22.0, drawing, &format!("{heading}. Right of the line, the first is better.{band}"))
}

/// One panel for each arm, on common scales.
pub fn curves(survey: &Survey, arms: &[Arm], outcome: &str) -> Markup {
    const PANEL: (f64, f64) = (146.0, 132.0);
    let summary = |(spent, mut scores): (f64, Vec<f64>)| {
        scores.sort_by(f64::total_cmp);
        let cut = scores.len() / 10;
        (spent, scores.iter().sum::<f64>() / scores.len() as f64, scores[cut], scores[scores.len() - 1 - cut])
    };
    let curves: Vec<(Arm, Vec<_>)> =
        arms.iter().map(|&arm| (arm, survey.curve(arm).into_iter().map(summary).collect())).collect();
    let points = || curves.iter().flat_map(|(_, curve)| curve);
    if points().count() == 0 {
        return html! { p.soft { "No lineage has been scored yet." } };
    }
    let x = Scale::over(points().map(|point| point.0), (4.0, PANEL.0 - 16.0));
    let y = Scale::over(points().flat_map(|point| [point.2, point.3]), (PANEL.1 - 26.0, 20.0));
    let path = |points: &mut dyn Iterator<Item = (f64, f64)>| {
        points.map(|(spent, score)| format!("{},{} ", x.at(spent), y.at(score))).collect::<String>()
    };
    let drawing = html! {
        @for (index, (arm, curve)) in curves.iter().enumerate() {
            g transform=(format!("translate({} {})", 42.0 + PANEL.0 * (index % 3) as f64, PANEL.1 * (index / 3) as f64)) {
                text x=(x.places.0) y="13" font-weight="600" { (arm) }
                @for (place, label) in y.ticks(4.0) {
                    line.rule x1=(x.places.0) x2=(x.places.1) y1=(place) y2=(place) {}
                    @if index % 3 == 0 { text.soft x="0" y=(place + 4.0) text-anchor="end" { (label) } }
                }
                @for (place, label) in x.ticks(3.0).into_iter().filter(|(_, label)| !label.starts_with('-')) {
                    text.soft x=(place) y=(PANEL.1 - 12.0) text-anchor="middle" { (label) }
                }
                polygon.band points=(path(&mut curve.iter().map(|p| (p.0, p.2)).chain(curve.iter().rev().map(|p| (p.0, p.3))))) {}
                polyline.trace points=(path(&mut curve.iter().map(|p| (p.0, p.1)))) {}
                @for point in curve.iter().rev().take(1) { circle.mark cx=(x.at(point.0)) cy=(y.at(point.1)) r="3.5" {} }
            }
        }
    };
    let caption = format!(
        "The score on the development families ({outcome}) against the {} that a lineage had spent. The line is the mean over \
         lineages, and the band holds at least 80% of them. These families were seen in development, so this proves nothing.",
        survey.resource
    );
    figure("spending", PANEL.1 * curves.len().div_ceil(3) as f64, drawing, &caption)
}

/// `link` gives the place on the page that has a generation's diff.
pub fn lineages(
    rows: &[(Chain, u64)],
    generations: &[Generation],
    link: impl Fn(&Generation) -> Option<String>,
) -> Markup {
    const MOST_MARKS: usize = 100;
    let x = Scale::over(rows.iter().map(|row| row.1 as f64).chain([0.0]), (118.0, WIDTH - 10.0));
    let bottom = 20.0 * rows.len() as f64 + 6.0;
    let drawing = html! {
        @for ((chain, attempts), y) in rows.iter().zip((0..).map(|row| 13.0 + 20.0 * f64::from(row))) {
            text x="0" y=(y + 4.0) { (chain) }
            line.rule x1=(x.at(0.0)) x2=(x.at(*attempts as f64)) y1=(y) y2=(y) stroke-width="2" {}
            @let own: Vec<&Generation> = generations.iter().filter(|one| one.lineage == *chain).collect();
            @for one in own.iter().step_by(own.len().div_ceil(MOST_MARKS).max(1)) {
                @let at = x.at(one.installed_at as f64);
                a href=[link(one)] {
                    title { "Generation " (one.generation) ", after attempt " (one.installed_at) ": " (one.rung.in_words()) }
                    @if one.shows_recursion { path.mark d=(format!("M{at} {}l7 7-7 7-7-7z", y - 7.0)) {} }
                    @else if one.is_real() { circle.solid cx=(at) cy=(y) r="4" {} }
                    @else { circle.hollow cx=(at) cy=(y) r="3.5" {} }
                }
            }
        }
        @for (place, label) in x.ticks(8.0).into_iter().filter(|(_, label)| !label.contains(['-', '.']) || label.ends_with('M')) {
            text.soft x=(place) y=(bottom + 10.0) text-anchor="middle" { (label) }
        }
        text.soft x="0" y=(bottom + 10.0) { "attempt" }
    };
    let caption = "Each mark is a new improver taking over from the one before it. ◆ changed the mechanism, and then got a change \
                   installed. ● changed the mechanism. ○ was not shown to act differently.";
    figure("lineages", bottom + 16.0, drawing, caption)
}
