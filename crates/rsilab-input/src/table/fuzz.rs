//! Seeded mutations of true tables.

use rsilab_record::fuzz;

use super::*;

const DELIMITED: [&str; 6] = [
    "plate,dose,yield\np1,1,2.5\np1,2,\"1,000\"\n\"p\n2\",1,<0.1\n",
    "sep=;\nA title\n\nplate;dose;yield\r\n;mM;%\r\np1;1;2,5\r\np2;2;n/a\r\n",
    "dose yield\nr1   1  2.5\nr2   2  3e1\n",
    ",yield,yield\n,mean,std\nplate,,\np1,1,0.1\np2,2,0.2\n",
    "| plate | dose | yield |\n|---|---|---|\n| p1 | 1 | 2 |\n| p2 | 2 | 3 |\n",
    "\tUnnamed: 1\tb\nx\t1\t2\ny\t3\t\n",
];
const RECORDS: [&str; 4] = [
    "{\"plate\": \"p1\", \"yield\": 1}\n{\"plate\": \"p2\", \"dose\": [1, {\"a\": null}]}\n",
    r#"{"data": [{"plate": "p1", "yield": 1}, {"plate": "p2", "yield": 2}]}"#,
    r#"{"plate": {"0": "p1", "1": "p2"}, "yield": {"0": 1, "1": 2}, "dose": [1, 2]}"#,
    r#"{"a": {"yield": 1}, "b": {"yield": 2, "id": "c"}}"#,
];

/// A table that is read has tidy cells in rows that go down the file, and a refusal names the file.
fn is_read(path: &Path, bytes: &[u8], header: &Header) -> bool {
    std::fs::write(path, bytes).unwrap();
    let table = match Table::read(path, None, header) {
        Ok(table) => table,
        Err(error) => {
            assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}");
            return false;
        }
    };
    assert!(!table.rows().is_empty() && table.rows().map(|row| table.row_number(row)).is_sorted());
    for cell in (0..table.names.len()).flat_map(|column| table.cells(column)) {
        assert_eq!(tidy(cell), cell);
        let numbers = [Decimal::Point, Decimal::Comma].map(|mark| number::parse(cell, mark));
        assert!(numbers.iter().flatten().all(|number| number.abs() <= bounds::MAGNITUDE), "{cell}");
    }
    true
}

#[test]
fn delimited_text_is_read_or_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    fuzz::bytes(&DELIMITED, &[";", "|", "sep=", "\r\n", "\"\"\"", "%", "±", "−", "(mM)", "yield"], 100, |bytes| {
        let headers = [
            Header::default(),
            Header { holds_numbers: true, expected: vec!["yield"], ..Header::default() },
            Header { holds_numbers: true, wide: true, ..Header::default() },
            Header { holds_numbers: true, row: Some(bytes.len() as u32 % 4), ..Header::default() },
        ];
        headers.map(|header| is_read(&folder.path().join("a.csv"), bytes, &header)).contains(&true)
    });
}

#[test]
fn records_are_read_or_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let samples =
        RECORDS.map(|text| serde_json::Deserializer::from_str(text).into_iter().map(Result::unwrap).collect());
    // Each item of a list is one value of the file.
    fuzz::values(&samples.map(serde_json::Value::Array), 400, |values| {
        let text: String = values.as_array().into_iter().flatten().map(|value| format!("{value}\n")).collect();
        is_read(&folder.path().join("a.json"), text.as_bytes(), &Header::default())
    });
}
