//! One instance as a study stores it.

use rsilab_job_shop::{Operation, machine_loads};
use rsilab_record::Case;
use serde::{Deserialize, Serialize};

use crate::leakage::{Fingerprint, hash};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Instance {
    /// Its features are `jobs` and `machines`.
    pub case: Case,
    /// For each job, its operations in their order.
    pub jobs: Vec<Vec<Operation>>,
    /// The makespan that scores 0: the best known, or else a lower bound.
    pub target: u64,
}

impl Instance {
    pub fn operations(&self) -> usize {
        self.jobs.iter().map(Vec::len).sum()
    }

    /// In percent.
    pub fn excess(&self, makespan: u64) -> f64 {
        100.0 * (makespan as f64 - self.target as f64) / self.target as f64
    }

    /// It outlasts another order of the jobs, other numbers for the machines, and times in a smaller unit.
    pub fn fingerprint(&self) -> Fingerprint {
        let unit = self.jobs.iter().flatten().fold(0, |unit, (_, time)| num_integer::gcd(unit, *time)).max(1);
        let loads = machine_loads(&self.jobs);
        let scaled = |&(machine, time): &Operation| (loads[machine as usize] / u64::from(unit), time / unit);
        let mut jobs: Vec<Vec<_>> = self.jobs.iter().map(|job| job.iter().map(scaled).collect()).collect();
        jobs.sort_unstable();
        vec![hash(format!("job shop {}", serde_json::json!(jobs)).as_bytes())]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fingerprint(jobs: &[&[Operation]]) -> Fingerprint {
        let case = Case { id: "a".into(), family: "f".into(), features: Default::default() };
        Instance { case, jobs: jobs.iter().map(|job| job.to_vec()).collect(), target: 1 }.fingerprint()
    }

    #[test]
    fn an_instance_is_known_after_reordering_renumbering_and_rescaling() {
        let original = fingerprint(&[&[(0, 3), (1, 2)], &[(1, 4), (0, 1)]]);
        assert_eq!(original, fingerprint(&[&[(0, 240), (1, 60)], &[(1, 180), (0, 120)]]));
        assert_ne!(original, fingerprint(&[&[(0, 3), (1, 2)], &[(0, 4), (1, 1)]]));
    }
}
