//! Draws classes of instances from a seed. A class is a size, a range of times and a way to draw them. There are so many
//! that two seeds seldom share one. As in Taillard's instances, each job visits every machine once, in a random order.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rsilab_job_shop::Operation;
use rsilab_record::{Random, Seed};
use strum::{Display, VariantArray};

use super::load::Entry;

const CLASSES: usize = 48;
const INSTANCES_PER_CLASS: usize = 5;
const JOBS: RangeInclusive<u32> = 10..=24;
const MACHINES: RangeInclusive<u32> = 8..=15;
const SHORTEST_TIME: RangeInclusive<u32> = 1..=25;
const LONGEST_TIME: RangeInclusive<u32> = 75..=200;
/// Of a time, where it depends on its job or its machine.
const SHARED_PART: f64 = 0.3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
enum Times {
    Uniform,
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
    shortest: u32,
    longest: u32,
    jobs: u32,
    machines: u32,
}

pub fn generate(seed: u64) -> Vec<Entry> {
    let mut random = Seed::new(seed).named("job shop").stream();
    let mut classes = BTreeSet::new();
    while classes.len() < CLASSES {
        let times = Times::VARIANTS[random.below(Times::VARIANTS.len())];
        let [shortest, longest, jobs, machines] =
            [SHORTEST_TIME, LONGEST_TIME, JOBS, MACHINES].map(|range| draw(&mut random, range));
        classes.insert(Class { times, shortest, longest, jobs, machines });
    }
    let mut entries = Vec::new();
    for class in classes {
        let source = format!("{}-{}-{}", class.times, class.shortest, class.longest);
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
        let [job_levels, machine_levels] =
            [self.jobs, self.machines].map(|count| Vec::from_iter((0..count).map(|_| random.unit())));
        let job = |job_level: f64| {
            let mut route = Vec::from_iter(0..self.machines);
            random.shuffle(&mut route);
            let operation = |machine: u32| {
                let level = match self.times {
                    Times::Uniform => random.unit(),
                    Times::Skewed => random.unit() * random.unit(),
                    Times::ByJob => SHARED_PART * job_level + (1.0 - SHARED_PART) * random.unit(),
                    Times::ByMachine => {
                        SHARED_PART * machine_levels[machine as usize] + (1.0 - SHARED_PART) * random.unit()
                    }
                };
                (machine, self.shortest + (level * f64::from(self.longest - self.shortest + 1)) as u32)
            };
            route.into_iter().map(operation).collect()
        };
        job_levels.into_iter().map(job).collect()
    }
}
