//! The memetic tabu search of Gallardo, Cotta and Fernández.

use super::round::Round;

const POPULATION: usize = 100;
const CROSSOVER_PERCENT: usize = 90;

struct Member {
    energy: u64,
    /// One for each move.
    signs: Vec<i8>,
}

pub(super) fn run(round: &mut Round) {
    let mut population: Vec<Member> = Vec::with_capacity(POPULATION);
    loop {
        if population.len() < POPULATION {
            let signs = round.random_signs();
            population.push(improve(round, signs));
        } else {
            let child = breed(round, &population);
            // Replacing the worst would soon fill the population with copies.
            population[round.below(POPULATION)] = improve(round, child);
        }
        if round.is_over() {
            return;
        }
    }
}

/// The better of two random members.
fn tournament<'a>(round: &mut Round, population: &'a [Member]) -> &'a Member {
    let first = &population[round.below(POPULATION)];
    let second = &population[round.below(POPULATION)];
    if first.energy <= second.energy { first } else { second }
}

fn breed(round: &mut Round, population: &[Member]) -> Vec<i8> {
    let mother = tournament(round, population);
    let father = tournament(round, population);
    let mut child = mother.signs.clone();
    if round.below(100) < CROSSOVER_PERCENT {
        for (own, other) in child.chunks_mut(64).zip(father.signs.chunks(64)) {
            let from_father = round.bits();
            for (bit, (own, &other)) in own.iter_mut().zip(other).enumerate() {
                *own = [*own, other][(from_father >> bit & 1) as usize];
            }
        }
    }
    let mutated = round.below(child.len());
    child[mutated] *= -1;
    child
}

/// Tabu search: a move that was taken is tabu for a few steps, unless it leads below all that this search has seen.
fn improve(round: &mut Round, signs: Vec<i8>) -> Member {
    round.start_from(&signs);
    let moves = signs.len();
    // Runs are longer than the paper's, since a step costs far less than a restart. The tenure holds for a whole run:
    // one drawn at each step finds no more, and costs a mispredicted branch.
    let steps = 2 * moves + round.below(4 * moves);
    let tenure = 3 + round.below(2 + moves / 50);
    let mut best = Member { energy: round.walker.energy(), signs };
    let mut taken = Vec::with_capacity(steps);
    for step in 0..steps {
        let Some((position, energy)) = round.walker.best_move(best.energy) else { break };
        taken.push(position);
        if let Some(expired) = step.checked_sub(tenure) {
            round.walker.set_tabu(taken[expired], false);
        }
        round.walker.set_tabu(position, true);
        round.step(position, energy);
        if energy < best.energy {
            best.energy = energy;
            best.signs.copy_from_slice(&round.walker.signs()[..moves]);
        }
    }
    best
}
