//! Draws classes of instances from a seed. A class is a way to draw times, and a size. As in Taillard's instances, each
//! job visits every machine once, in a random order.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rsilab_record::{Random, Seed};
use strum::{Display, VariantArray};

use super::instance::Operation;
use super::load::Entry;

const CLASSES: usize = 48;
const INSTANCES_PER_CLASS: usize = 5;
const JOBS: RangeInclusive<u32> = 10..=24;
const MACHINES: RangeInclusive<u32> = 8..=15;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
enum Times {
    Uniform,
    Narrow,
    /// Many short operations and a few long ones.
    Skewed,
    /// Some jobs are long throughout.
    ByJob,
    /// Some machines are slow for every job.
    ByMachine,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    times: Times,
    jobs: u32,
    machines: u32,
}

pub fn generate(seed: u64) -> Vec<Entry> {
    let mut random = Seed::new(seed).named("job shop").stream();
    let mut classes = BTreeSet::new();
    while classes.len() < CLASSES {
        let times = Times::VARIANTS[random.below(Times::VARIANTS.len())];
        classes.insert(Class { times, jobs: draw(&mut random, JOBS), machines: draw(&mut random, MACHINES) });
    }
    let mut entries = Vec::new();
    for class in classes {
        let source = class.times.to_string();
        for number in 1..=INSTANCES_PER_CLASS {
            let name = format!("{source}-{}x{}-{number}", class.jobs, class.machines);
            entries.push(Entry::new(name, source.clone(), class.instance(&mut random)));
        }
    }
    entries
}

fn draw(random: &mut Random, range: RangeInclusive<u32>) -> u32 {
    range.start() + random.below((range.end() - range.start() + 1) as usize) as u32
}

impl Class {
    fn instance(&self, random: &mut Random) -> Vec<Vec<Operation>> {
        let [job_times, machine_times] =
            [self.jobs, self.machines].map(|count| Vec::from_iter((0..count).map(|_| draw(random, 0..=30))));
        let job = |job_time: u32| {
            let mut route = Vec::from_iter(0..self.machines);
            random.shuffle(&mut route);
            let time = |machine: u32| match self.times {
                Times::Uniform => draw(random, 1..=99),
                Times::Narrow => draw(random, 25..=75),
                Times::Skewed => 1 + draw(random, 0..=99) * draw(random, 0..=99) / 50,
                Times::ByJob => job_time + draw(random, 1..=69),
                Times::ByMachine => machine_times[machine as usize] + draw(random, 1..=69),
            };
            route.iter().copied().zip(route.iter().copied().map(time)).collect()
        };
        job_times.into_iter().map(job).collect()
    }
}
