//! The searches against proven optima (Packebusch and Mertens, 2016).

use std::ops::ControlFlow;

use rsilab_labs::{Kernel, Method, Progress, Search, Walker, energy, is_skew_symmetric};

fn search(length: usize, skew: bool, method: Method, target: u64) -> Search {
    Search { length, skew, method, seed: 1, target: Some(target), kernel: Kernel::default(), jobs: 1 }
}

/// A search that cannot find its target fails the test instead of hanging.
fn finish(search: Search, from: Progress) -> Progress {
    let watch = |progress: &Progress| {
        if progress.probes < 1 << 32 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    search.run(from, watch).unwrap()
}

#[test]
fn both_methods_reach_the_optima_by_the_same_steps_on_every_kernel() {
    let optima =
        [(2, false, 1), (3, true, 1), (5, false, 2), (13, false, 6), (33, false, 64), (13, true, 6), (67, true, 241)];
    for (length, skew, optimum) in optima {
        for method in [Method::Walk, Method::Memetic] {
            let run = |kernel| finish(Search { kernel, ..search(length, skew, method, optimum) }, Progress::default());
            let runs: Vec<Progress> = Kernel::available().into_iter().map(run).collect();
            let (found, signs) = runs[0].best.clone().unwrap();
            assert_eq!((found, energy(&signs), signs.len()), (optimum, optimum, length));
            assert!(!skew || is_skew_symmetric(&signs));
            assert!(runs.iter().all(|run| *run == runs[0]) && runs[0].probes > 0);
        }
    }
}

#[test]
fn a_stopped_search_goes_on_with_new_rounds() {
    let endless = Search { target: None, jobs: 2, ..search(34, false, Method::Walk, 0) };
    let first = endless.run(Progress::default(), |_| ControlFlow::Break(())).unwrap();
    let (lowest, signs) = first.best.clone().unwrap();
    assert_eq!(energy(&signs), lowest);
    let second = endless.run(first.clone(), |_| ControlFlow::Break(())).unwrap();
    assert!(second.rounds >= first.rounds + 2 && second.probes > first.probes && second.best.unwrap().0 <= lowest);
    assert_eq!(finish(Search { target: Some(lowest), ..endless }, first.clone()), first);

    let from = |rounds| finish(search(30, false, Method::Walk, 59), Progress { rounds, ..Progress::default() }).probes;
    assert_ne!(from(0), from(1));
}

#[test]
fn bad_settings_are_refused() {
    let sound = search(9, true, Method::Walk, 99);
    for bad in [
        Search { length: 1, ..sound },
        Search { length: 4097, ..sound },
        Search { length: 8, ..sound },
        Search { jobs: 0, ..sound },
    ] {
        assert!(bad.run(Progress::default(), |_| ControlFlow::Break(())).is_err());
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_published_sequence_recomputes() {
    let mut sequences = 0;
    for name in ["optimal_energies", "skew_optimal", "best_known"] {
        let text =
            std::fs::read_to_string(format!("{}/../../../shared/labs/{name}.csv", env!("CARGO_MANIFEST_DIR"))).unwrap();
        for row in text.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
            let end_edit = row.get(6).zip(row.get(7)).filter(|(energy, _)| !energy.is_empty());
            for (stated, hex) in [(&row[1], &row[4])].into_iter().chain(end_edit) {
                let digits: Vec<u32> = hex.chars().rev().map(|digit| digit.to_digit(16).unwrap()).collect();
                let sign = |bit: usize| {
                    if digits.get(bit / 4).is_some_and(|digit| digit >> (bit % 4) & 1 == 1) { 1 } else { -1 }
                };
                let signs: Vec<i8> = (0..row[0].parse().unwrap()).rev().map(sign).collect();
                let on_kernels = Kernel::available()
                    .into_iter()
                    .map(|kernel| Walker::with_kernel(&signs, name == "skew_optimal", kernel).energy());
                assert!(
                    on_kernels.chain([energy(&signs)]).all(|energy| energy.to_string() == *stated),
                    "{name}: {row:?}"
                );
                sequences += 1;
            }
        }
    }
    assert_eq!(sequences, 64 + 59 + 280 + 60);
}
