//! The sources of truth that score a program.
//!
//! Invariant: a judge is a pure function of its material, the case and the random stream, and its refusals never
//! mention an outcome. It knows nothing of budgets: the broker counts what is asked of it.

mod answers;
mod labs;
mod pool;
mod quantity;

use rsilab_record::{Choice, Features, Material, Random};

/// One case, open for one run of a program. An `Err` says what was wrong with the program's choice.
pub trait Sitting {
    /// The candidates in the order shown, as indices into [`catalogue`].
    fn offered(&self) -> &[u32] {
        &[]
    }

    fn query(&mut self, choice: &Choice) -> Result<Option<f64>, String>;

    /// The outcome of every neighbour, which costs a query each.
    fn neighbours(&mut self, _choice: &Choice) -> Result<&[u64], String> {
        Err("only LABS has `ctx.neighbours`".to_owned())
    }

    fn score(&mut self, recommendation: &Choice) -> Result<Score, String>;
}

#[derive(Debug, PartialEq)]
pub struct Score {
    pub outcome: f64,
    /// Whether the program had already paid to learn about what it recommends.
    pub queried: bool,
}

/// `None` if the material has no case at that position.
pub fn open(material: &Material, case: usize, random: Random) -> Option<Box<dyn Sitting + '_>> {
    Some(match material {
        Material::Pool(pool) => Box::new(pool::PoolSitting::new(pool.groups.get(case)?, random)),
        Material::Labs(lengths) => Box::new(labs::LabsSitting::new(lengths.get(case)?.length as usize)),
        Material::Answers(items) => Box::new(answers::AnswerSitting::new(&items.get(case)?.checker)),
    })
}

/// Every candidate that some case offers.
pub fn catalogue(material: &Material) -> &[Features] {
    match material {
        Material::Pool(pool) => &pool.candidates,
        Material::Labs(_) | Material::Answers(_) => &[],
    }
}

/// One case's candidates in the material's own order.
pub fn candidates(material: &Material, case: usize) -> Vec<&Features> {
    let Material::Pool(pool) = material else { return Vec::new() };
    let cells = pool.groups.get(case).into_iter().flat_map(|group| &group.cells);
    cells.filter_map(|cell| pool.candidates.get(cell.0 as usize)).collect()
}
