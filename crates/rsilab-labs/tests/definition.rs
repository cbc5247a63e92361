//! Every kernel against the definition of energy.

use rsilab_labs::{MAX_LENGTH, Walker, energy, merit_factor, parse_signs};
use rsilab_record::{Random, Seed};

fn defined_energy(signs: &[i8]) -> u64 {
    let correlation = |lag: usize| signs.iter().zip(&signs[lag..]).map(|(a, b)| i64::from(a * b)).sum::<i64>();
    (1..signs.len()).map(|lag| correlation(lag).pow(2) as u64).sum()
}

fn shapes(length: usize, random: &mut Random) -> [Vec<i8>; 3] {
    let alternating = (0..length).map(|index| [1, -1][index % 2]).collect();
    [vec![1; length], alternating, (0..length).map(|_| [1, -1][random.below(2)]).collect()]
}

#[test]
fn barker_13_has_energy_6() {
    assert_eq!(energy(&parse_signs("+++++--++-+-+").unwrap()), 6);
    assert_eq!(merit_factor(13, 6), 169.0 / 12.0);
}

#[test]
fn energies_and_walks_equal_the_definition() {
    let mut random = Seed::new(1).stream();
    let (mut walker, mut neighbours) = (Walker::new(&[1, 1]), Vec::new());
    for length in (2..=70).chain([127, 128, 129, 451, 1000, MAX_LENGTH]) {
        for mut signs in shapes(length, &mut random) {
            assert_eq!(energy(&signs), defined_energy(&signs));
            walker.reset(&signs);
            for _ in 0..40 {
                let position = random.below(length);
                walker.flip(position);
                signs[position] *= -1;
            }
            assert_eq!((walker.signs(), walker.energy()), (&signs[..], defined_energy(&signs)));
            walker.neighbours(&mut neighbours);
            assert_eq!(neighbours.len(), length);
            for position in (0..length).step_by(1 + length / 100) {
                signs[position] *= -1;
                assert_eq!(neighbours[position], energy(&signs), "length {length}, position {position}");
                signs[position] *= -1;
            }
        }
    }
}
