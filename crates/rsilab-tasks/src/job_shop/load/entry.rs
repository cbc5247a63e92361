//! One instance as a file gives it, and what must hold of it in any format.

use std::collections::BTreeSet;

use rsilab_job_shop::{MAX_MACHINES, MAX_SIZE, MAX_TIME, Operation, lower_bound, size};
use rsilab_record::Case;
use serde::Serialize;

use crate::job_shop::instance::Instance;

/// In JSON it is a line of the file that `init` writes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub name: String,
    pub source: String,
    /// Only where the operations leave many unused, which would otherwise look like a slip.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machines: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best_known: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lower_bound: Option<u64>,
    pub operations: Vec<Vec<Operation>>,
}

impl Entry {
    pub fn new(name: String, source: String, operations: Vec<Vec<Operation>>) -> Self {
        Self { name, source, machines: None, best_known: None, lower_bound: None, operations }
    }

    /// Counts the machines from 0, however the file did. The error is a message.
    pub fn checked(mut self, declared_machines: Option<u64>) -> Result<Self, String> {
        let machines = || self.operations.iter().flatten().map(|(machine, _)| *machine);
        if size(&self.operations) > MAX_SIZE {
            let (jobs, operations) = (self.operations.len(), machines().count());
            return Err(format!("with {jobs} jobs and {operations} operations, {}", too_large()));
        }
        let (first, last) = (machines().min().unwrap_or(0).min(1), machines().max().unwrap_or(0));
        if last - first >= MAX_MACHINES {
            return Err(format!("the instance has over {MAX_MACHINES} machines, which is the limit. Leave it out."));
        }
        if let Some(count) = declared_machines.filter(|count| u64::from(last - first) >= *count) {
            return Err(format!(
                "the instance has {count} machines, but uses those from {first} to {last}. Correct it."
            ));
        }
        let used = BTreeSet::from_iter(machines()).len();
        let is_sparse = 2 * used <= (last - first) as usize;
        if is_sparse && declared_machines.is_none() {
            return Err(format!(
                "the instance uses only {used} of the machines from {first} to {last}. Put the machine before the time \
                 in each pair, or give `machines`."
            ));
        }
        self.machines = declared_machines.filter(|_| is_sparse);
        self.operations.iter_mut().flatten().for_each(|(machine, _)| *machine -= first);
        let work: u64 = self.operations.iter().flatten().map(|(_, time)| u64::from(*time)).sum();
        if work == 0 {
            return Err("no operation of the instance takes any time. Give it some, or leave it out.".into());
        }
        let bound = self.best_bound();
        match self.best_known {
            Some(best) if best < bound => Err(format!(
                "the best known makespan, {best}, is below the lower bound of {bound}. Correct it, or leave it out."
            )),
            best if best.unwrap_or(bound) > work => Err(format!(
                "a makespan of {} is given, but all operations together take only {work}. Correct it, or leave it out.",
                best.unwrap_or(bound)
            )),
            _ => Ok(self),
        }
    }

    /// Where machine 0 is idle, the machines are counted from 1, since a reader will take them to be.
    pub fn json_line(&self) -> String {
        let mut entry = self.clone();
        if self.operations.iter().flatten().all(|(machine, _)| *machine > 0) {
            entry.operations.iter_mut().flatten().for_each(|(machine, _)| *machine += 1);
        }
        serde_json::to_string(&entry).unwrap_or_default() + "\n"
    }

    /// The higher of the given lower bound and the computed one.
    fn best_bound(&self) -> u64 {
        lower_bound(&self.operations).max(self.lower_bound.unwrap_or(0))
    }

    pub fn instance(&self) -> Instance {
        let jobs = self.operations.len();
        let machines = self.operations.iter().flatten().map(|(machine, _)| machine + 1).max().unwrap_or(0);
        let case = Case {
            id: self.name.clone(),
            family: format!("{}-{jobs}x{machines}", self.source),
            features: [("jobs".into(), jobs.into()), ("machines".into(), machines.into())].into(),
        };
        Instance { case, jobs: self.operations.clone(), target: self.best_known.unwrap_or_else(|| self.best_bound()) }
    }
}

pub fn too_large() -> String {
    format!(
        "the instance takes too long to schedule: its operations, times the sum of its jobs, its machines and its \
         longest job's length, pass {MAX_SIZE}. Leave it out."
    )
}

/// Where a file names no source, it is the letters that the name starts with: `la` for `la01`.
pub fn source_in_name(name: &str) -> String {
    let last_part = name.rsplit('/').next().unwrap_or(name);
    let letters: String = last_part.chars().take_while(|letter| letter.is_alphabetic()).collect();
    if letters.is_empty() { "unnamed".into() } else { letters.to_lowercase() }
}

/// Also one that a spreadsheet or NumPy wrote with a point.
pub fn whole_number(text: &str) -> Option<u64> {
    let number: f64 = text.trim().parse().ok()?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
}

/// The error is a message.
pub fn operation(machine: u64, time: u64) -> Result<Operation, String> {
    if machine > MAX_MACHINES.into() {
        return Err(format!("this names machine {machine}, and the limit is {MAX_MACHINES}. Put the machine first."));
    }
    if time > MAX_TIME.into() {
        return Err(format!("this has a time of {time}, and the limit is {MAX_TIME}. Use a larger unit."));
    }
    Ok((machine as u32, time as u32))
}
