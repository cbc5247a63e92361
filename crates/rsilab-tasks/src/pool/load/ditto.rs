//! Ditto marks, which people write for the label above.

use rsilab_input::Error;
use rsilab_input::wording::quoted;

use super::labels::Labels;
use super::layout::Layout;
use super::rulings::{Rulings, shell_word};

const MARKS: [&str; 11] = ["\"", "\"\"", "''", "〃", "″", "”", "“", "„", "-\"-", "ditto", "idem"];

/// `named` are the columns that the user wants filled. In others a mark is a doubt, since it can be a setting too.
pub fn fill(labels: &mut Labels, layout: &Layout, named: &[String], rulings: &Rulings) -> Result<(), Error> {
    let table = labels.table;
    let mut faults = Error::default();
    for column in layout.all_labels() {
        let is_ditto = |&row: &usize| {
            let cell = table.cell(row, column);
            MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(cell)) && !rulings.has_cell(column, cell)
        };
        let mut rows = table.rows().skip(1).filter(is_ditto);
        if named.iter().any(|name| table.column(name).is_ok_and(|other| other == column)) {
            rows.for_each(|row| labels.repeat_above(row, column));
        } else if let Some(row) = rows.next() {
            let mark = table.cell(row, column);
            let cause = format!(
                "{} may be a ditto mark. Give --fill-down {} if it stands for the label above, or --keep {} if it is a \
                 name (`fill_down` and `keep` in a scenario).",
                quoted(mark),
                shell_word(&table.label(column)),
                shell_word(mark)
            );
            faults.add(table.place(row, column), cause);
        }
    }
    faults.or(())
}
