//! Every kernel that this processor has, against the definition of energy.

use rsilab_labs::{Kernel, MAX_LENGTH, Walker, energy, merit_factor, parse_signs, subspace_energies};
use rsilab_record::{Random, Seed};

fn defined_energy(signs: &[i8]) -> u64 {
    let correlation = |lag: usize| signs.iter().zip(&signs[lag..]).map(|(a, b)| i32::from(a * b)).sum::<i32>();
    (1..signs.len()).map(|lag| i64::from(correlation(lag)).pow(2) as u64).sum()
}

fn random_signs(length: usize, random: &mut Random) -> Vec<i8> {
    (0..length).map(|_| [1, -1][random.below(2)]).collect()
}

/// All ones, alternating, and random: the first two have the highest energy there is.
fn shapes(length: usize, skew: bool, random: &mut Random) -> [Vec<i8>; 3] {
    let alternating = (0..length).map(|index| [1, -1][index % 2]).collect();
    [vec![1; length], alternating, random_signs(length, random)].map(|mut signs| {
        let centre = length / 2;
        (1..=centre).filter(|_| skew).for_each(|i| signs[centre + i] = [1, -1][i % 2] * signs[centre - i]);
        signs
    })
}

fn moved(signs: &[i8], position: usize, skew: bool) -> Vec<i8> {
    let flips = |place: usize| place == position || (skew && place == signs.len() - 1 - position);
    signs.iter().enumerate().map(|(place, &sign)| if flips(place) { -sign } else { sign }).collect()
}

/// Checks the walker's energy and `probes` of its probes by `energy`, and its best move by all of its probes.
#[track_caller]
fn check(walker: &mut Walker, skew: bool, probes: usize, random: &mut Random) {
    let signs = walker.signs().to_vec();
    let mut neighbours = Vec::new();
    assert_eq!(walker.energy(), energy(&signs));
    walker.neighbours(&mut neighbours);
    assert_eq!(neighbours.len(), if skew { signs.len().div_ceil(2) } else { signs.len() });
    let first = random.below(neighbours.len());
    for position in (0..neighbours.len()).cycle().skip(first).take(probes.min(neighbours.len())) {
        assert_eq!(neighbours[position], energy(&moved(&signs, position, skew)), "{}, {position}", signs.len());
    }
    let share = random.below(4);
    let tabu: Vec<bool> = neighbours.iter().map(|_| random.below(3) < share).collect();
    tabu.iter().enumerate().for_each(|(position, &tabu)| walker.set_tabu(position, tabu));
    for aspiration in [0, neighbours[first], neighbours[first] + 1, u64::MAX] {
        let counts = |&(position, energy): &(usize, u64)| !tabu[position] || energy < aspiration.min(walker.energy());
        let expected = neighbours.iter().copied().enumerate().filter(counts).min_by_key(|&(_, energy)| energy);
        assert_eq!(walker.best_move(aspiration), expected, "length {}", signs.len());
    }
}

fn check_walks(lengths: impl IntoIterator<Item = usize>, starts_per_length: usize, probes: usize) {
    let mut random = Seed::new(1).stream();
    for length in lengths {
        for skew in [false, true].into_iter().take(1 + length % 2) {
            let starts = shapes(length, skew, &mut random).into_iter().cycle().skip(length % 3);
            for start in starts.take(starts_per_length) {
                for kernel in Kernel::available() {
                    let mut walker = Walker::with_kernel(&start, skew, kernel);
                    let mut signs = start.clone();
                    check(&mut walker, skew, probes, &mut random);
                    let last = walker.moves() - 1;
                    for position in [0, last, last / 2].into_iter().chain((0..9).map(|_| random.below(last + 1))) {
                        walker.flip(position);
                        signs = moved(&signs, position, skew);
                    }
                    assert_eq!(walker.signs(), signs);
                    check(&mut walker, skew, probes, &mut random);
                }
            }
        }
    }
}

#[test]
fn barker_13_has_energy_6() {
    assert_eq!(energy(&parse_signs("+++++--++-+-+").unwrap()), 6);
    assert_eq!(merit_factor(13, 6), 169.0 / 12.0);
}

#[test]
fn energy_equals_the_definition() {
    let mut random = Seed::new(1).stream();
    for length in (2..=200).chain([451, 1023, 1024, 1025, MAX_LENGTH - 1, MAX_LENGTH]) {
        for signs in shapes(length, false, &mut random) {
            assert_eq!(energy(&signs), defined_energy(&signs), "length {length}");
        }
    }
}

#[test]
fn short_walks_equal_the_definition() {
    check_walks(2..=131, 3, usize::MAX);
}

/// `EVERY_LENGTH=1` tries them all, which takes minutes.
#[test]
fn long_walks_equal_the_definition() {
    println!("kernels: {:?}", Kernel::available());
    if std::env::var_os("EVERY_LENGTH").is_some() {
        check_walks(2..=1100, 3, 1);
        // The shapes take turns, since the cost grows with the square of the length.
        check_walks(1101..=MAX_LENGTH, 1, 1);
    }
    let mut random = Seed::new(2).stream();
    let drawn = [(); 4].map(|()| 132 + random.below(MAX_LENGTH - 132));
    check_walks([255, 256, 257, 451, 1023, MAX_LENGTH - 1, MAX_LENGTH].into_iter().chain(drawn), 3, 8);
}

/// The way down from the highest energy, and back up, changes the width of the lanes twice.
#[test]
fn a_walk_stays_exact_across_the_limit_of_16_bits() {
    let mut random = Seed::new(3).stream();
    for (kernel, skew) in Kernel::available().into_iter().flat_map(|kernel| [(kernel, false), (kernel, true)]) {
        let [ones, ..] = shapes(301, skew, &mut random);
        let mut walker = Walker::with_kernel(&ones, skew, kernel);
        let mut path = Vec::new();
        for _ in 0..walker.moves() / 3 {
            (0..walker.moves()).for_each(|position| walker.set_tabu(position, path.contains(&position)));
            path.push(walker.best_move(0).unwrap().0);
            walker.flip(path[path.len() - 1]);
            assert!(walker.best_move(0).is_some_and(|(position, _)| !path[..path.len() - 1].contains(&position)));
            check(&mut walker, skew, 4, &mut random);
        }
        // At this length the lanes narrow below half of 1,718,000, or of 383,000 if skew-symmetric.
        let limit = if skew { 383_000 } else { 1_718_000 };
        assert!(walker.energy() < limit / 2 && energy(&ones) > limit, "{}", walker.energy());
        for position in path.into_iter().rev() {
            walker.flip(position);
            check(&mut walker, skew, 4, &mut random);
        }
        assert_eq!(walker.signs(), ones);
    }
}

#[test]
fn a_walker_resets_to_any_length() {
    let mut walker = Walker::default();
    let mut random = Seed::new(4).stream();
    for length in [1, 40, 40, 900, 3] {
        walker.reset(&random_signs(length, &mut random));
        assert!(walker.best_move(0).is_some());
        assert_eq!(walker.energy(), defined_energy(walker.signs()));
        (0..length).for_each(|position| walker.set_tabu(position, true));
    }
}

#[test]
fn a_subspace_equals_its_sequences() {
    let mut random = Seed::new(5).stream();
    for (length, count) in [(2, 1), (9, 0), (12, 6), (40, 8), (573, 16)] {
        for signs in shapes(length, false, &mut random) {
            let mut toggle =
                |_| Some(random.below(length.min(64))).filter(|&number| number < count).map(|number| number as u8);
            let toggles: Vec<Option<u8>> = (0..length).map(&mut toggle).collect();
            let energies = subspace_energies(&signs, &toggles, count);
            assert_eq!(energies.len(), 1 << count);
            for mask in (0..energies.len()).step_by(1 + energies.len() / 300) {
                let toggled = |(&sign, toggle): (&i8, &Option<u8>)| {
                    if toggle.is_some_and(|bit| mask >> bit & 1 == 1) { -sign } else { sign }
                };
                assert_eq!(energies[mask], energy(&signs.iter().zip(&toggles).map(toggled).collect::<Vec<_>>()));
            }
        }
    }
}
