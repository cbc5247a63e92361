//! Opens a question set's table. MMLU's files have no header, and must not lose their first question to one.

use std::path::Path;

use rsilab_input::Error;
use rsilab_input::table::{Header, Origin, Table};

use crate::answers::AnswersSource;
use crate::answers::lenient::{label, labels_in_key};

pub fn read_table(path: &Path, section: &AnswersSource) -> Result<Table, Error> {
    let lists = [&section.answer, &section.choices, &section.context].into_iter().flatten().flatten();
    let named: Vec<&str> =
        [&section.question, &section.id].into_iter().flatten().chain(lists).map(|it| &**it).collect();
    let expected = if named.is_empty() { vec!["question", "answer"] } else { named.clone() };
    let read = |row| {
        let header = Header { row, expected: expected.clone(), ..Header::default() };
        Table::read(path, section.table.sheet.as_deref(), &header)
    };
    let declared = section.table.header_row;
    let table = read(declared);
    if table.as_ref().is_ok_and(|table| table.origin == Origin::Records) || declared.is_some_and(|row| row > 0) {
        return table;
    }
    if let Some(mut bare) = read(Some(0)).ok().filter(is_question_options_and_key) {
        let options = (0..bare.names.len() - 2).map(|position| label(position).to_string());
        bare.names = ["question".to_owned()].into_iter().chain(options).chain(["answer".to_owned()]).collect();
        bare.notes =
            vec!["The table has no header, and is read as a question, its options and the right letter.".into()];
        return Ok(bare);
    }
    let table = table?;
    let is_by_position = !named.is_empty() && named.iter().all(|name| name.parse::<usize>().is_ok());
    if declared.is_none() && is_by_position && !table.names.iter().any(|name| super::columns::is_known(name)) {
        let hint = "Give --header-row 1 if it names the columns, and --header-row 0 if it is a question.";
        return Err(Error::new(&table.file, format!("the first row may be a header or data. {hint}")));
    }
    Ok(table)
}

fn is_question_options_and_key(table: &Table) -> bool {
    let width = table.names.len();
    let is_label = |key: &str| key.len() == 1 && labels_in_key(key).is_some_and(|labels| labels[0] + 2 < width);
    // A first column of ids or row numbers would be taken for the question.
    let length = |column| table.cells(column).map(str::len).sum::<usize>();
    let opens_with_question = || table.cells(0).any(|cell| cell.contains(' ')) || length(0) > length(1);
    (4..=12).contains(&width) && table.cells(width - 1).all(is_label) && opens_with_question()
}
