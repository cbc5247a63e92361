use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::lower_bound;

fn makespan(jobs: &[Vec<Operation>], formula: &str) -> Result<u64, &'static str> {
    Scheduler::default().makespan(&Shop::new(jobs), &mut Formula::compile(formula).unwrap())
}

/// The procedure as a textbook states it, for the priority of work left less idle time.
fn plain_makespan(jobs: &[Vec<Operation>]) -> u64 {
    let (mut done, mut ready, mut free) = (vec![0; jobs.len()], vec![0; jobs.len()], [0u64; 4]);
    loop {
        let open: Vec<(usize, u32, u64, u64)> = (0..jobs.len())
            .filter_map(|job| jobs[job].get(done[job]).map(|&(machine, time)| (job, machine, u64::from(time))))
            .map(|(job, machine, time)| (job, machine, free[machine as usize].max(ready[job]), time))
            .collect();
        let Some((end, machine)) = open.iter().map(|(_, machine, start, time)| (start + time, *machine)).min() else {
            return ready.into_iter().max().unwrap();
        };
        let conflict =
            open.iter().filter(|(_, on, start, time)| *on == machine && (*start < end || start + time == end));
        let work_left = |job: usize| jobs[job][done[job]..].iter().map(|(_, time)| i64::from(*time)).sum::<i64>();
        let &(job, _, start, time) = conflict.min_by_key(|(job, _, start, _)| *start as i64 - work_left(*job)).unwrap();
        (ready[job], free[machine as usize]) = (start + time, start + time);
        done[job] += 1;
    }
}

#[test]
fn the_priority_decides_the_schedule() {
    let jobs = [vec![(0, 5), (1, 1)], vec![(0, 1), (1, 5)]];
    assert_eq!(makespan(&jobs, "-time"), Ok(7));
    assert_eq!(makespan(&jobs, "time"), Ok(11));
    assert_eq!(makespan(&jobs, "-1 / 0"), Ok(11));
    assert!(makespan(&jobs, "idle / idle").unwrap_err().contains("NaN"));
}

#[test]
fn each_feature_is_what_the_manual_says() {
    let shop = Shop::new(&[vec![(0, 1), (1, 2), (2, 1), (3, 4)], vec![(2, 5), (3, 1)], vec![(2, 1), (1, 1)]]);
    let mut scheduler = Scheduler::default();
    scheduler.reset(&shop);
    scheduler.place(&shop, 0, 0);
    scheduler.place(&shop, 2, 0);
    let of = |feature, machine: usize| {
        let machine = &scheduler.machines[machine];
        scheduler.feature(feature, &shop, machine, machine.queue[0])
    };
    let expected = [1.0, 3.5, 3.0, 0.5, 0.0, 1.0 + 0.5, 0.5, 1.0, 1.0, 0.5, 2.5, 2.5, 0.25, 3.0, 4.0];
    assert_eq!(<Feature as strum::VariantArray>::VARIANTS.iter().map(|it| of(*it, 1)).collect::<Vec<_>>(), expected);
    assert_eq!(of(Feature::Wait, 2), 2.5);
}

#[test]
fn the_check_refuses_an_overlap_a_wrong_order_and_a_missing_operation() {
    let shop = Shop::new(&[vec![(0, 2), (1, 2)], vec![(0, 3)]]);
    assert_eq!(shop.checked_makespan(&[(0, 0), (1, 2), (2, 2)]), Some(5));
    assert_eq!(shop.checked_makespan(&[(0, 0), (1, 2), (2, 1)]), None);
    assert_eq!(shop.checked_makespan(&[(0, 0), (1, 1), (2, 2)]), None);
    assert_eq!(shop.checked_makespan(&[(0, 0), (1, 2)]), None);
    assert_eq!(shop.checked_makespan(&[(0, 0), (1, 2), (1, 4)]), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The jobs have any length, may come back to a machine, and have times of 0.
    #[test]
    fn it_agrees_with_the_plain_procedure(jobs in vec(vec((0..4u32, 0..9u32), 1..6), 1..12)) {
        prop_assume!(lower_bound(&jobs) > 0);
        // Whole units again, so that rounding breaks no tie.
        let mut whole = Shop::new(&jobs);
        whole.scale = 1.0;
        let found = Scheduler::default().makespan(&whole, &mut Formula::compile("work_left - idle").unwrap());
        prop_assert_eq!(found, Ok(plain_makespan(&jobs)));
        prop_assert!(found.unwrap() >= lower_bound(&jobs));
    }
}
