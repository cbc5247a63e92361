//! Giffler and Thompson's procedure: find the operation that can end first, and of those on its machine that can start
//! before then, start the one with the highest priority. Every schedule that it builds is active.

use super::features::Feature;
use super::formula::{Formula, LANES};
use super::jobs::{MAX_MACHINES, Operation, machine_loads};

const MACHINE_BITS: u32 = MAX_MACHINES.ilog2() + 1;
const NOTHING_WAITS: u64 = u64::MAX;

/// An instance in the form that the scheduler reads.
pub struct Shop {
    /// Job after job.
    operations: Vec<Step>,
    first_operations: Vec<usize>,
    loads: Vec<u64>,
    /// The reciprocal of the mean time of an operation.
    scale: f64,
}

struct Step {
    machine: usize,
    time: u64,
    /// Both count this operation too.
    work_left: u64,
    operations_left: usize,
}

/// An operation whose job has nothing left before it.
#[derive(Clone, Copy)]
struct Waiting {
    operation: usize,
    ready: u64,
    time: u64,
}

#[derive(Clone, Default)]
struct Machine {
    free: u64,
    load: u64,
    /// The sum of the times in the queue.
    queued: u64,
    queue: Vec<Waiting>,
}

/// It keeps its lists from run to run.
#[derive(Default)]
pub struct Scheduler {
    machines: Vec<Machine>,
    /// For each machine, the first time at which an operation can end there, above the machine's number.
    first_ends: Vec<u64>,
    /// Positions in one machine's queue.
    conflict: Vec<usize>,
    /// Operations in the order in which they were placed, each with its start.
    placed: Vec<(usize, u64)>,
}

impl Shop {
    pub fn new(jobs: &[Vec<Operation>]) -> Self {
        let (mut operations, mut first_operations) = (Vec::new(), Vec::new());
        for job in jobs.iter().filter(|job| !job.is_empty()) {
            first_operations.push(operations.len());
            let mut work_left = job.iter().map(|(_, time)| u64::from(*time)).sum();
            for (&(machine, time), operations_left) in job.iter().zip((1..=job.len()).rev()) {
                operations.push(Step { machine: machine as usize, time: time.into(), work_left, operations_left });
                work_left -= u64::from(time);
            }
        }
        let loads = machine_loads(jobs);
        let scale = operations.len() as f64 / loads.iter().sum::<u64>() as f64;
        Self { operations, first_operations, loads, scale }
    }

    /// `None` unless each operation is placed once, after the one before it in its job and on its machine.
    fn checked_makespan(&self, placed: &[(usize, u64)]) -> Option<u64> {
        let mut ends = vec![None; self.operations.len()];
        let mut free = vec![0; self.loads.len()];
        for &(operation, start) in placed {
            let Step { machine, time, .. } = self.operations[operation];
            let before = operation.checked_sub(1).filter(|before| self.operations[*before].operations_left > 1);
            let ready = before.map_or(Some(0), |before| ends[before])?;
            if start < ready || start < free[machine] || ends[operation].replace(start + time).is_some() {
                return None;
            }
            free[machine] = start + time;
        }
        free.into_iter().max().filter(|_| placed.len() == self.operations.len())
    }
}

impl Scheduler {
    pub fn makespan(&mut self, shop: &Shop, formula: &mut Formula) -> Result<u64, &'static str> {
        self.reset(shop);
        while let Some(first) = self.first_ends.iter().copied().min().filter(|first| *first != NOTHING_WAITS) {
            let (end, number) = (first >> MACHINE_BITS, (first % (1 << MACHINE_BITS)) as usize);
            let Machine { free, queue, .. } = &self.machines[number];
            // An operation of no length starts and ends at once.
            let competes = |it: &Waiting| it.ready.max(*free) + it.time.min(1) <= end;
            self.conflict.clear();
            self.conflict.extend((0..queue.len()).filter(|position| competes(&queue[*position])));
            let position = if let [only] = self.conflict[..] { only } else { self.choose(shop, formula, number)? };
            self.place(shop, number, position);
        }
        shop.checked_makespan(&self.placed).ok_or("the schedule is not feasible")
    }

    fn reset(&mut self, shop: &Shop) {
        self.machines.resize(shop.loads.len(), Machine::default());
        for (machine, load) in self.machines.iter_mut().zip(&shop.loads) {
            (machine.free, machine.load, machine.queued) = (0, *load, 0);
            machine.queue.clear();
        }
        self.first_ends.clear();
        self.first_ends.resize(shop.loads.len(), NOTHING_WAITS);
        self.placed.clear();
        shop.first_operations.iter().for_each(|operation| self.enqueue(shop, *operation, 0));
    }

    fn enqueue(&mut self, shop: &Shop, operation: usize, ready: u64) {
        let Step { machine: number, time, .. } = shop.operations[operation];
        let machine = &mut self.machines[number];
        machine.queue.push(Waiting { operation, ready, time });
        machine.queued += time;
        let end = (ready.max(machine.free) + time) << MACHINE_BITS | number as u64;
        self.first_ends[number] = end.min(self.first_ends[number]);
    }

    fn place(&mut self, shop: &Shop, number: usize, position: usize) {
        let machine = &mut self.machines[number];
        let Waiting { operation, ready, time } = machine.queue.swap_remove(position);
        let end = ready.max(machine.free) + time;
        (machine.free, machine.load, machine.queued) = (end, machine.load - time, machine.queued - time);
        let ends =
            machine.queue.iter().map(|other| (other.ready.max(end) + other.time) << MACHINE_BITS | number as u64);
        self.first_ends[number] = ends.min().unwrap_or(NOTHING_WAITS);
        self.placed.push((operation, end - time));
        if shop.operations[operation].operations_left > 1 {
            self.enqueue(shop, operation + 1, end);
        }
    }

    /// Of equal priorities, that of the job which is listed first wins.
    fn choose(&self, shop: &Shop, formula: &mut Formula, number: usize) -> Result<usize, &'static str> {
        let machine = &self.machines[number];
        let (mut highest, mut its_operation, mut its_position) = (f64::NEG_INFINITY, usize::MAX, 0);
        for positions in self.conflict.chunks(LANES) {
            for (lane, position) in positions.iter().enumerate() {
                formula.set_lane(lane, |feature| self.feature(feature, shop, machine, machine.queue[*position]));
            }
            for (priority, &position) in formula.evaluate().into_iter().zip(positions) {
                if priority.is_nan() {
                    return Err("the formula gave NaN, as 0 / 0 or the root of a negative number does");
                }
                let operation = machine.queue[position].operation;
                if priority > highest || (priority == highest && operation < its_operation) {
                    (highest, its_operation, its_position) = (priority, operation, position);
                }
            }
        }
        Ok(its_position)
    }

    #[inline(always)]
    fn feature(&self, feature: Feature, shop: &Shop, machine: &Machine, waiting: Waiting) -> f64 {
        let step = &shop.operations[waiting.operation];
        let later = || &shop.operations[waiting.operation + 1..waiting.operation + step.operations_left];
        let of_next =
            |value: &dyn Fn(&Machine) -> u64| later().first().map_or(0, |it| value(&self.machines[it.machine]));
        let time = match feature {
            Feature::Time => waiting.time,
            Feature::WorkLeft => step.work_left,
            Feature::Idle => waiting.ready.saturating_sub(machine.free),
            Feature::Wait => machine.free.saturating_sub(waiting.ready),
            Feature::MachineLoad => machine.load,
            Feature::NextTime => later().first().map_or(0, |next| next.time),
            Feature::NextLoad => of_next(&|next| next.load),
            Feature::NextWait => of_next(&|next| next.free.saturating_sub(waiting.ready.max(machine.free) + step.time)),
            Feature::NextQueue => of_next(&|next| next.queued),
            Feature::LoadAhead => later().iter().map(|it| self.machines[it.machine].load).max().unwrap_or(0),
            Feature::PeakLoad => self.machines.iter().map(|it| it.load).max().unwrap_or(0),
            Feature::OperationsLeft => return step.operations_left as f64,
            Feature::Progress => return self.placed.len() as f64 / shop.operations.len() as f64,
            Feature::Jobs => return shop.first_operations.len() as f64,
            Feature::Machines => return shop.loads.len() as f64,
        };
        time as i64 as f64 * shop.scale
    }
}

#[cfg(test)]
mod tests;
