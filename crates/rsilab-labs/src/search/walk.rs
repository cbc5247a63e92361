//! The self-avoiding walk of Bošković, Brglez and Brest.

use super::round::Round;

const STEPS_PER_MOVE: usize = 8;

pub(super) fn run(round: &mut Round) {
    let moves = round.walker.moves();
    // A sequence is known by the XOR of the keys of the moves that lead to it from the start.
    let keys: Vec<u64> = (0..moves).map(|_| round.bits()).collect();
    let mut visited = Visited::new(STEPS_PER_MOVE * moves);
    let mut tabu = Vec::new();
    loop {
        let start = round.random_signs();
        round.start_from(&start);
        let mut here = visited.restart(round.bits());
        tabu.clear();
        for _ in 0..STEPS_PER_MOVE * moves {
            let unvisited = loop {
                match round.walker.best_move(0) {
                    Some((position, _)) if !visited.insert(here ^ keys[position]) => {
                        round.walker.set_tabu(position, true);
                        tabu.push(position);
                    }
                    found => break found,
                }
            };
            let Some((position, energy)) = unvisited else { break };
            for position in tabu.drain(..) {
                round.walker.set_tabu(position, false);
            }
            // The way back is often the best move, and forbidding it now saves probing all moves twice.
            round.walker.set_tabu(position, true);
            tabu.push(position);
            here ^= keys[position];
            round.step(position, energy);
        }
        if round.is_over() {
            return;
        }
    }
}

/// Keys by open addressing, with 0 for an empty slot. It is kept nearly empty, so that a look-up rarely branches.
struct Visited(Vec<u64>);

impl Visited {
    fn new(steps: usize) -> Self {
        Self(vec![0; (4 * steps).next_power_of_two()])
    }

    /// Forgets all but `start`, and returns it.
    fn restart(&mut self, start: u64) -> u64 {
        self.0.fill(0);
        self.insert(start);
        start
    }

    /// Whether the key is new.
    #[inline]
    fn insert(&mut self, key: u64) -> bool {
        let mask = self.0.len() - 1;
        let mut slot = key as usize & mask;
        while self.0[slot] != 0 {
            if self.0[slot] == key {
                return false;
            }
            slot = (slot + 1) & mask;
        }
        self.0[slot] = key;
        true
    }
}
