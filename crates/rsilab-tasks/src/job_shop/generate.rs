//! Draws classes of instances from a seed. A class is a way to route jobs, a way to draw times, and a size.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rsilab_record::{Random, Seed};
use strum::{Display, VariantArray};

use super::instance::Operation;
use super::load::Entry;

const CLASSES: usize = 40;
const INSTANCES_PER_CLASS: usize = 4;
const JOBS: RangeInclusive<u32> = 10..=24;
const MACHINES: RangeInclusive<u32> = 8..=15;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
enum Routing {
    /// Any order, as in Taillard's instances.
    Random,
    /// One half of the machines and then the other, as in those of Storer, Wu and Vaccari.
    Staged,
    /// Roughly one order for all jobs.
    Flowing,
}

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
    routing: Routing,
    times: Times,
    jobs: u32,
    machines: u32,
}

pub fn generate(seed: u64) -> Vec<Entry> {
    let mut random = Seed::new(seed).named("job shop").stream();
    let mut classes = BTreeSet::new();
    while classes.len() < CLASSES {
        let routing = Routing::VARIANTS[random.below(Routing::VARIANTS.len())];
        let times = Times::VARIANTS[random.below(Times::VARIANTS.len())];
        classes.insert(Class { routing, times, jobs: draw(&mut random, JOBS), machines: draw(&mut random, MACHINES) });
    }
    let mut entries = Vec::new();
    for class in classes {
        let source = format!("{}-{}", class.routing, class.times);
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
            let route = self.route(random);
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

    fn route(&self, random: &mut Random) -> Vec<u32> {
        let mut route = Vec::from_iter(0..self.machines);
        random.shuffle(&mut route);
        match self.routing {
            Routing::Random => {}
            Routing::Staged => route.sort_by_key(|machine| 2 * machine >= self.machines),
            Routing::Flowing => {
                let places = Vec::from_iter((0..self.machines).map(|it| it + draw(random, 0..=self.machines)));
                route.sort_by_key(|machine| places[*machine as usize]);
            }
        }
        route
    }
}
