//! A shop's jobs: their limits, and what follows from them alone.

/// The scheduler packs a machine's number and a time into 64 bits, which these leave room for.
pub const MAX_MACHINES: u32 = 1000;
pub const MAX_TIME: u32 = 1_000_000_000;
/// Of [`size`]. A larger instance could use up a case's time in the judge, whatever the formula.
pub const MAX_SIZE: usize = 200_000_000;

/// A machine, counted from 0, and the time that the job takes on it.
pub type Operation = (u32, u32);

/// It bounds the scheduler's work: for each operation it may look at every job, every machine and the rest of one job.
pub fn size(jobs: &[Vec<Operation>]) -> usize {
    let lengths = || jobs.iter().map(Vec::len);
    lengths().sum::<usize>().saturating_mul(jobs.len() + machine_loads(jobs).len() + lengths().max().unwrap_or(0))
}

/// For each machine, the sum of its times.
pub fn machine_loads(jobs: &[Vec<Operation>]) -> Vec<u64> {
    let machines = jobs.iter().flatten().map(|(machine, _)| *machine as usize + 1).max().unwrap_or(0);
    let mut loads = vec![0; machines];
    for &(machine, time) in jobs.iter().flatten() {
        loads[machine as usize] += u64::from(time);
    }
    loads
}

/// Taillard's: the longest job, or a machine's load with the least work that must come before it and after it.
pub fn lower_bound(jobs: &[Vec<Operation>]) -> u64 {
    let loads = machine_loads(jobs);
    let mut margins = vec![(u64::MAX, u64::MAX); loads.len()];
    let mut longest = 0;
    for job in jobs {
        let length: u64 = job.iter().map(|(_, time)| u64::from(*time)).sum();
        longest = length.max(longest);
        let mut done = 0;
        for &(machine, time) in job {
            let (before, after) = &mut margins[machine as usize];
            *before = done.min(*before);
            done += u64::from(time);
            *after = (length - done).min(*after);
        }
    }
    let used = loads.iter().zip(margins).filter(|(_, (before, _))| *before != u64::MAX);
    used.map(|(load, (before, after))| before + load + after).fold(longest, u64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_is_the_longer_of_a_job_and_a_machine_with_its_margins() {
        assert_eq!(lower_bound(&[vec![(0, 2), (1, 5)], vec![(0, 3), (1, 5)]]), 12);
        assert_eq!(lower_bound(&[vec![(0, 9), (3, 9)], vec![(3, 1), (0, 1)]]), 18);
    }
}
