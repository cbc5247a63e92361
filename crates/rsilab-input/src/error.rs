//! Faults in what a user wrote, each with its place, cause and hint.
//!
//! Invariant: no message quotes a cell of an outcome column, because that cell may belong to a final family.

use std::fmt;

use rsilab_record::FindingCode;

use crate::bounds;

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub code: FindingCode,
    /// Such as `scenario.yaml:12:3` or `data.csv, row 7, column "yield"`.
    pub place: String,
    pub message: String,
}

/// Every fault that one pass found. Its `Display` is the whole message, one fault a line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Error {
    pub faults: Vec<Fault>,
    /// How many more there were than are worth listing.
    pub unlisted: usize,
    /// A file could not be read at all, as opposed to being read and found faulty.
    pub unreadable: bool,
}

impl Error {
    pub fn new(place: impl fmt::Display, message: impl Into<String>) -> Self {
        let mut error = Self::default();
        error.add(place, message);
        error
    }

    pub fn unreadable(place: impl fmt::Display, message: impl Into<String>) -> Self {
        Self { unreadable: true, ..Self::new(place, message) }
    }

    pub fn add(&mut self, place: impl fmt::Display, message: impl Into<String>) {
        self.add_coded(FindingCode::InvalidFormat, place, message);
    }

    pub fn add_coded(&mut self, code: FindingCode, place: impl fmt::Display, message: impl Into<String>) {
        // A flood of one kind must not hide the first fault of another.
        if self.faults.len() < bounds::LISTED_FAULTS || self.faults.iter().all(|fault| fault.code != code) {
            self.faults.push(Fault { code, place: place.to_string(), message: message.into() });
        } else {
            self.unlisted += 1;
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.unlisted += other.unlisted;
        for fault in other.faults {
            self.add_coded(fault.code, fault.place, fault.message);
        }
    }

    /// Notes the faults of one step, so that the steps that do not need its value can still run.
    pub fn keep<T>(&mut self, result: Result<T, Self>) -> Option<T> {
        result.map_err(|error| self.absorb(error)).ok()
    }

    /// `value`, unless there is a fault.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.faults.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        let lines: Vec<String> = self.faults.iter().take(SHOWN).map(Fault::to_string).collect();
        f.write_str(&lines.join("\n"))?;
        match self.faults.len() - lines.len() + self.unlisted {
            0 => Ok(()),
            more => write!(f, "\nand {more} more"),
        }
    }
}

impl std::error::Error for Error {}
