//! `cargo bench -p rsilab-labs [-- speed|optimum|cores]`: whole searches beside the plain probe loop.
//!
//! Figures for one core are in CPU time, and rates are the best of several short runs: other work on the machine
//! disturbs those least.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use rsilab_labs::{Kernel, Method, Progress, Search, SearchError};
use rsilab_record::Seed;

const RUNS: usize = 7;
const RUN: Duration = Duration::from_millis(60);
const SEEDS: u64 = 21;
const METHODS: [Method; 2] = [Method::Walk, Method::Memetic];

fn main() -> Result<(), SearchError> {
    let chosen = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    for (name, part) in [("speed", speed as fn() -> _), ("optimum", optimum), ("cores", cores)] {
        if chosen.as_ref().is_none_or(|chosen| chosen == name) {
            part()?;
        }
    }
    Ok(())
}

fn search(length: usize, skew: bool, method: Method) -> Search {
    Search { length, skew, method, seed: 0, target: None, kernel: Kernel::default(), jobs: 1 }
}

/// Millions of probes a second, with starts, restarts and all bookkeeping: by CPU time, and by the clock.
fn rates(search: Search) -> Result<[f64; 2], SearchError> {
    (0..RUNS).try_fold([0.0; 2], |[by_cpu, by_clock], _| {
        let cpu = ProcessTime::now();
        let clock = Instant::now();
        let watch =
            |_: &Progress| if clock.elapsed() < RUN { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let millions = search.run(Progress::default(), watch)?.probes as f64 / 1e6;
        Ok([
            (millions / cpu.elapsed().as_secs_f64()).max(by_cpu),
            (millions / clock.elapsed().as_secs_f64()).max(by_clock),
        ])
    })
}

/// The probe of the published solvers: the correlations are kept, and each is adjusted and squared.
fn plain_probe(signs: &[i32], correlations: &[i32], position: usize) -> i32 {
    let mut energy = 0;
    for lag in 1..signs.len() {
        let ahead = if position + lag < signs.len() { signs[position + lag] } else { 0 };
        let behind = if lag <= position { signs[position - lag] } else { 0 };
        energy += (correlations[lag] - 2 * signs[position] * (ahead + behind)).pow(2);
    }
    energy
}

/// Millions of probes a second, with no search around them.
fn plain_rate(length: usize) -> f64 {
    let mut random = Seed::new(1).stream();
    let signs: Vec<i32> = (0..length).map(|_| [1, -1][random.below(2)]).collect();
    let correlations: Vec<i32> =
        (0..length).map(|lag| signs.iter().zip(&signs[lag..]).map(|(a, b)| a * b).sum()).collect();
    let flipped: Vec<i8> =
        signs.iter().enumerate().map(|(place, &sign)| if place == 7 { -sign } else { sign } as i8).collect();
    assert_eq!(plain_probe(&signs, &correlations, 7) as u64, rsilab_labs::energy(&flipped));
    let run = |_| {
        let started = ProcessTime::now();
        let probes = 30_000_000 / length;
        for position in (0..length).cycle().take(probes) {
            black_box(plain_probe(black_box(&signs), black_box(&correlations), position));
        }
        probes as f64 / started.elapsed().as_secs_f64() / 1e6
    };
    (0..RUNS).map(run).fold(0.0, f64::max)
}

fn speed() -> Result<(), SearchError> {
    println!("millions of probes a second on one core; the targets are 40 times the plain loop at 64, and 200 at 451");
    for (length, skew) in [(64, false), (451, false), (2048, false), (101, true), (451, true)] {
        let plain = (!skew).then(|| plain_rate(length));
        println!("N = {length}, {}", plain.map_or("skew-symmetric".into(), |plain| format!("plain loop {plain:.2}")));
        for kernel in Kernel::available() {
            print!("  {kernel:<9}");
            for method in METHODS {
                let [rate, _] = rates(Search { kernel, ..search(length, skew, method) })?;
                let times = plain.map(|plain| format!("({:.0} times)", rate / plain)).unwrap_or_default();
                print!("  {method:?} {rate:>5.0} {times:<13}");
            }
            println!();
        }
    }
    Ok(())
}

fn optimum() -> Result<(), SearchError> {
    println!(
        "seconds to the proven optimum on one core, over the seeds 0 to {}; the target is a median under 1",
        SEEDS - 1
    );
    for (length, skew, optimum) in [(48, false, 140), (101, true, 578)] {
        for method in METHODS {
            let mut seconds = Vec::new();
            let mut probes = 0;
            for seed in 0..SEEDS {
                let search = Search { seed, target: Some(optimum), ..search(length, skew, method) };
                let started = ProcessTime::now();
                probes += search.run(Progress::default(), |_| ControlFlow::Continue(()))?.probes;
                seconds.push(started.elapsed().as_secs_f64());
            }
            seconds.sort_by(f64::total_cmp);
            let median = seconds[seconds.len() / 2];
            let mean = seconds.iter().sum::<f64>() / SEEDS as f64;
            let millions = probes / SEEDS / 1_000_000;
            println!(
                "  N = {length}, skew {skew}, {method:?}: median {median:.3}, mean {mean:.3}, mean probes {millions} million"
            );
        }
    }
    Ok(())
}

fn cores() -> Result<(), SearchError> {
    println!("two jobs against one; the target is 1.8, and it needs two idle cores");
    for length in [64, 451] {
        let [one, two] = [1, 2].map(|jobs| rates(Search { jobs, ..search(length, false, Method::Walk) }));
        println!("  N = {length}: {:.2} times", two?[1] / one?[1]);
    }
    Ok(())
}
