//! The cells of outcome columns: numbers, and the texts that stand for a missing or a censored one.

use std::collections::HashMap;

use rsilab_input::table::{Decimal, Table, number};
use rsilab_input::wording::{folded, quoted};
use rsilab_input::{Error, bounds};

use crate::pool::PoolSource;

#[derive(Clone, Copy, PartialEq)]
pub enum Marker {
    Missing,
    Censored(f64),
}

/// The texts that the user gave a meaning, whatever their letter case and spacing.
pub struct Markers {
    texts: HashMap<String, Marker>,
    /// Those like `-999`, which a program may have written as `-999.0`.
    numbers: Vec<(f64, Marker)>,
}

impl Markers {
    pub fn of(pool: &PoolSource) -> Result<Self, Error> {
        let missing = pool.cleaning.missing.iter().map(|text| (text, Marker::Missing));
        let censored = pool.censored.iter().map(|(text, value)| (text, Marker::Censored(value + 0.0)));
        let mut markers = Self { texts: HashMap::new(), numbers: Vec::new() };
        for (text, marker) in missing.chain(censored) {
            let refuse = |cause: &str| Err(Error::new("--censored", format!("{} {cause}", quoted(text))));
            if matches!(marker, Marker::Censored(value) if value.is_nan() || value.abs() > bounds::MAGNITUDE) {
                return refuse("is given no finite number. Give one, or name the text with --missing.");
            }
            if text.trim().is_empty() {
                return refuse("is an empty cell, which is always missing. Name a text.");
            }
            if markers.texts.insert(spelling(text), marker).is_some_and(|other| other != marker) {
                return refuse("is given two meanings. Name it once, as missing or as censored.");
            }
            markers.numbers.extend(number::parse(text, Decimal::Point).map(|number| (number, marker)));
        }
        Ok(markers)
    }

    pub fn find(&self, cell: &str) -> Option<Marker> {
        if self.texts.is_empty() {
            return None;
        }
        match cell.parse::<f64>().ok().filter(|number| number.is_finite()) {
            Some(number) => self.find_number(number),
            None => self.texts.get(&spelling(cell)).copied(),
        }
    }

    fn find_number(&self, number: f64) -> Option<Marker> {
        self.numbers.iter().find(|(marked, _)| *marked == number).map(|(_, marker)| *marker)
    }

    /// The number that was measured, or else what the user says of the cell.
    pub fn read(&self, cell: &str, decimal: Decimal) -> Result<f64, Option<Marker>> {
        match number::parse(cell, decimal) {
            Some(number) => self.find(cell).or(self.find_number(number)).map_or(Ok(number), |marker| Err(Some(marker))),
            None => Err(self.find(cell)),
        }
    }
}

fn spelling(text: &str) -> String {
    folded(text).replace(' ', "")
}

/// Reads the outcomes of one table.
pub struct Outcomes<'a> {
    table: &'a Table,
    markers: &'a Markers,
    decimal: Decimal,
    /// The first row with an outcome other than zero, and whether that has a percent sign.
    first: Option<(usize, bool)>,
    pub censored_cells: usize,
}

impl<'a> Outcomes<'a> {
    pub fn new(table: &'a Table, markers: &'a Markers, decimal: Decimal) -> Self {
        Self { table, markers, decimal, first: None, censored_cells: 0 }
    }

    /// `None` for a missing or faulty cell.
    pub fn read(&mut self, row: usize, column: usize, faults: &mut Error) -> Option<f64> {
        let cell = self.table.cell(row, column);
        match self.markers.read(cell, self.decimal) {
            Ok(number) => {
                if number != 0.0 {
                    self.check_percent_sign(row, column, faults);
                }
                return Some(number);
            }
            Err(Some(Marker::Censored(value))) => {
                self.censored_cells += 1;
                return Some(value);
            }
            Err(None) if !number::is_missing(cell) => {
                faults.add(self.table.place(row, column), self.not_a_number(row, cell))
            }
            Err(_) => {}
        }
        None
    }

    fn not_a_number(&self, row: usize, cell: &str) -> String {
        if cell.parse::<f64>().is_ok_and(|number| number.is_finite() && number.abs() > bounds::MAGNITUDE) {
            return format!(
                "this outcome passes the limit of {:e} in size. Use a larger unit, or a logarithm. If it marks a missing \
                 result, give --missing TEXT.",
                bounds::MAGNITUDE
            );
        }
        let mut message = String::from(
            "this outcome is not a number. Write one, or give --missing TEXT if there is no result, or --censored \
             TEXT=NUMBER if it is beyond a limit (`missing` and `censored` in a scenario).",
        );
        if row == 0 && self.table.rows().len() > 1 {
            message += &format!(" If the row is part of the header, give --data-row {}.", self.table.row_number(1));
        }
        message
    }

    fn check_percent_sign(&mut self, row: usize, column: usize, faults: &mut Error) {
        let has_sign = self.table.cell(row, column).ends_with('%');
        let (above, had_sign) = *self.first.get_or_insert((row, has_sign));
        if had_sign != has_sign {
            let other = self.table.row_number(above);
            let cause = format!("only one of this outcome and that of row {other} has a percent sign");
            faults.add(self.table.place(row, column), format!("{cause}, so their units may differ. Use one form."));
        }
    }
}
