use rsilab_input::table::Decimal;
use rsilab_record::{Plan, Seed};
use rsilab_tasks::pool::{Cell, PoolRequest};
use rust_xlsxwriter::{Format, Workbook};
use serde_json::json;

use crate::fixture::*;

fn clean() -> Plan {
    package("table.csv", table(), request()).unwrap().plan
}

fn each_line(change: impl Fn(usize, &str) -> String) -> String {
    table().lines().enumerate().map(|(index, line)| change(index, line) + "\n").collect()
}

#[test]
fn the_plan_depends_on_the_records_alone() {
    let mut rows: Vec<String> = table().lines().map(|line| format!("{line}\n")).collect();
    Seed::new(2).stream().shuffle(&mut rows[1..]);
    let data =
        |suffix: &'static str| each_line(move |index, line| format!("{line}{}", if index > 0 { suffix } else { "" }));
    let expected = clean();
    for (change, text) in [
        ("row order", rows.concat()),
        ("column order", each_line(|_, line| line.split(',').rev().collect::<Vec<_>>().join(","))),
        ("tabs", table().replace(',', "\t")),
        ("decimal commas", table().replace(',', ";").replace('.', ",")),
        ("separator line", format!("sep=|\n{}", table().replace(',', "|"))),
        ("byte-order mark", format!("\u{feff}{}", table().replace('\n', "\r\n"))),
        ("old line ends", table().replace('\n', "\r")),
        ("title", format!("Screen of yields\nExported,today\n\n{},,,,\n\n", table())),
        ("header case", each_line(|index, line| if index == 0 { line.to_uppercase() } else { line.into() })),
        ("spaces", table().replace(',', " , ")),
        ("percent signs", data("%")),
        ("whole numbers", table().replace(",25,", ",25.0,")),
        ("separate accents", table().replacen('é', "e\u{301}", 3)),
        ("unused column", each_line(|index, line| format!("{index},{line},"))),
    ] {
        assert_eq!(package("Other name.CSV", text, request()).expect(change).plan, expected, "{change}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{}", table()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(package("table.txt", utf16, request()).unwrap().plan, expected);
}

fn workbook(sheets: &[&str], as_percent: bool) -> Vec<u8> {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().set_name("Read me").unwrap().write(0, 0, "Notes").unwrap();
    for name in sheets {
        let sheet = workbook.add_worksheet().set_name(*name).unwrap();
        sheet.write(0, 1, "A title").unwrap();
        for (line, row) in table().lines().zip(2..) {
            for (cell, column) in line.split(',').zip(1..) {
                match cell.parse::<f64>() {
                    Ok(number) if as_percent && column == 5 => {
                        sheet.write_with_format(row, column, number / 100.0, &Format::new().set_num_format("0.00%"))
                    }
                    Ok(number) => sheet.write(row, column, number),
                    Err(_) => sheet.write(row, column, cell),
                }
                .unwrap();
            }
        }
    }
    workbook.save_to_buffer().unwrap()
}

#[test]
fn a_workbook_gives_the_same_plan() {
    assert_eq!(package("table.xlsx", workbook(&["one"], false), request()).unwrap().plan, clean());
    assert_eq!(package("table.xlsx", workbook(&["one"], true), request()).unwrap().plan, clean());
    assert_says(package("table.xlsx", workbook(&["one", "two"], false), request()), &["\"one\", \"two\"", "--sheet"]);
    let named = PoolRequest { sheet: Some("Two".into()), ..request() };
    assert_eq!(package("table.xlsx", workbook(&["one", "two"], false), named).unwrap().plan, clean());
    assert_says(package("table.xlsx", "not a zip", request()), &["not a readable xlsx"]);
}

#[test]
fn a_time_in_a_workbook_has_no_date() {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["g", "c", "y"]).unwrap();
    for (row, (hours, format)) in (1..).zip([(15.5, "h:mm"), (0.51, "h:mm:ss"), (36.0, "[h]:mm")]) {
        sheet.write(row, 0, "s").unwrap().write(row, 2, row * row).unwrap();
        sheet.write_with_format(row, 1, hours / 24.0, &Format::new().set_num_format(format)).unwrap();
    }
    let read = package("t.xlsx", workbook.save_to_buffer().unwrap(), columns("g", "c", "y")).unwrap();
    assert_eq!(json!(pool(&read.development).candidates), json!([{"c": "00:30:36"}, {"c": "15:30"}, {"c": "36:00"}]));
}

#[test]
fn a_faulty_table_is_named_by_place_and_cause() {
    let plain = || columns("g", "c", "y");
    for (text, parts) in [
        ("g,c,yeild\na,b,1\n", &["no column \"y\"", "\"g\", \"c\", \"yeild\""][..]),
        ("g,c,y\r\na,b,1\r\n\r\na,c,high\r\na,d,inf\r\n", &["row 4, column \"y\"", "row 5", "not a number"]),
        ("g,c,y\na,b,1,5\n", &["row 2", "4 cells"]),
        ("g,c,y\na,b,1\na,c\n", &["row 3", "2 cells"]),
        ("g,c,y,note\na,b,1,\"open\na,c,2,x\n", &["row 2", "quotation mark"]),
        ("g,c,y\na,b,1\n\",c,2\n\",d,4\n", &["row 3", "ditto mark"]),
        ("g,c,y\na,b,1\nTotal,,1\n", &["row 3", "totals", "--drop Total"]),
        ("g;c;y\na;b;1,234\n", &["row 2", "--decimal"]),
        ("g;c;y\na;b;1,5\na;c;2.5\n", &["decimal comma", "row 3"]),
        ("g,c,y\na,b,87%\na,c,0.87\n", &["row 3", "percent"]),
        ("g,c,y,y\na,b,1,2\n", &["columns 3 and 4"]),
        ("g,c,y\na,b,NA\n", &["no row has both"]),
        ("g,c,y\n", &["no rows"]),
        ("", &["no rows"]),
    ] {
        assert_says(package("t.csv", text, plain()), parts);
    }
    assert_says(package("t.csv", b"g,c,y\n\xe9,b,1\n", plain()), &["t.csv:2", "UTF-8"]);
    assert_says(package("t.csv", "g,c,y\na,b,1\n", columns("g", "c,y", "y")), &["\"y\" is given two parts"]);
    assert_says(package("t.csv", "g,h,c,y\na/b,c,x,1\na,b/c,x,2\n", columns("g,h", "c", "y")), &["joined by `/`"]);
    assert_says(package("t.csv", table().replacen("s0,f0", "s0,f9", 1), request()), &["row 3", "same group"]);
}

#[test]
fn no_message_quotes_an_outcome() {
    for (text, request) in [
        ("g,c,y\na,b,about 73.219\n", columns("g", "c", "y")),
        ("g;c;y\na;b;73,219\n", columns("g", "c", "y")),
        ("a,b,73.219\na,c,2\n", columns("g", "c", "y")),
        ("a,b,73.219\na,c,2\n", PoolRequest { header_row: Some(1), ..columns("g", "c", "y") }),
    ] {
        assert!(!assert_says(package("t.csv", text, request), &[]).contains("219"));
    }
}

#[test]
fn the_decimal_option_settles_an_ambiguous_mark() {
    for (decimal, expected) in [(Decimal::Comma, 1.234), (Decimal::Point, 1234.0)] {
        let request = PoolRequest { decimal: Some(decimal), ..columns("g", "c", "y") };
        let package = package("t.csv", "g;c;y\na;b;1,234\n", request).unwrap();
        assert_eq!(pool(&package.development).groups[0].cells, [Cell(0, vec![expected])]);
    }
}

#[test]
fn repeats_missing_cells_controls_and_empty_levels_are_kept_apart() {
    let lab = Lab::new();
    let text = "g,dose,salt,y\n007,2,,5\n007,2.0,,3\n007,10,KCl,NA\n,2,,0\n007,1.5,KCl,-4\n";
    let lines = lab.init_pool("t.csv", text, columns("g", "dose,salt", "y")).unwrap().lines.join("\n");
    for part in
        ["1 cell measured more than once", "1 missing cell", "1 control row", "cannot support a claim of transfer"]
    {
        assert!(lines.contains(part), "{part} not in {lines}");
    }
    let package = lab.load().unwrap();
    let pool = pool(&package.development);
    let candidates = json!([{"dose": 1.5, "salt": "KCl"}, {"dose": 2, "salt": ""}, {"dose": 10, "salt": "KCl"}]);
    assert_eq!(json!(pool.candidates), candidates);
    assert_eq!(pool.groups[0].case.id, "007");
    assert_eq!(pool.groups[0].cells, [Cell(0, vec![-4.0]), Cell(1, vec![3.0, 5.0]), Cell(2, vec![])]);
    assert_eq!((package.plan.task.failure_score, package.plan.limits.queries_per_case), (-4.0, 3));
}

#[test]
fn wide_and_headerless_tables_need_no_more_flags() {
    let wide = || PoolRequest { wide: true, ..PoolRequest::default() };
    let expected = package("t.csv", ",knn,svm\n003,0.5,\n", wide()).unwrap();
    assert_eq!(json!(pool(&expected.development).candidates), json!([{"candidate": "knn"}, {"candidate": "svm"}]));
    assert_eq!(pool(&expected.development).groups[0].cells, [Cell(0, vec![0.5]), Cell(1, vec![])]);
    assert_eq!(package("t.csv", "Errors\nsvm,knn,\n,0.5,003\n", wide()).unwrap().plan, expected.plan);
    assert_says(package("t.csv", "id,20,40\na,1,2\nb,3,4\n", wide()), &["--header-row 1"]);

    let headerless = package("t.csv", "0.1,7,4\n0.2,7,5\n", columns("", "1,2", "3")).unwrap();
    assert_eq!(json!(pool(&headerless.development).candidates), json!([{"1": 0.1, "2": 7}, {"1": 0.2, "2": 7}]));
}

#[test]
fn final_outcomes_and_candidates_reach_nothing_on_the_development_side() {
    let before = clean();
    let is_final = |line: &str| before.held_out.cases.contains_key(line.split(',').next().unwrap());
    let changed = each_line(|index, line| match is_final(line) {
        true => {
            format!("{},-{}", line.rsplit_once(',').unwrap().0.replace("XPhos", "APhos"), index * index * 997 % 7919)
        }
        false => line.into(),
    });
    let after = package("table.csv", changed, request()).unwrap().plan;
    assert_ne!(after.held_out.dataset, before.held_out.dataset);
    assert_eq!(Plan { held_out: before.held_out.clone(), ..after }, before);
}

#[test]
fn labels_that_look_like_yaml_stay_text() {
    let labels =
        ["no", "null", "007", "1e3", "a: b", "#x", "[y", "<z>", "unknown", "q\"\\", "l\nm", "\u{7f}é", "*a", "TODO"];
    let rows: String = labels.iter().map(|label| format!("\"{}\",x,1\n", label.replace('"', "\"\""))).collect();
    let plan = package("t.csv", format!("g,c,y\n{rows}"), columns("g", "c", "y")).unwrap().plan;
    let found: std::collections::BTreeSet<&str> = &plan.development.families() | &plan.held_out.families();
    assert_eq!(found, labels.into());
}
