//! Tables with totals, row numbers, gaps and further header rows, and honest tables that only look so.

use rsilab_record::{Plan, Seed};
use rsilab_tasks::pool::{Cell, Cleaning, PoolRequest};
use rust_xlsxwriter::{Format, Workbook};

use crate::fixture::*;

const NAMES: &str = "dataset,knn,svm,forest,tree,boost";

fn wide_request() -> PoolRequest {
    PoolRequest { wide: true, ..PoolRequest::default() }
}

fn errors() -> Vec<Vec<f64>> {
    let mut random = Seed::new(3).stream();
    (0..8).map(|_| (0..5).map(|_| (1 + random.below(999)) as f64 / 1000.0).collect()).collect()
}

fn joined(values: impl IntoIterator<Item = f64>) -> String {
    values.into_iter().map(|value| format!("{value:.3}")).collect::<Vec<_>>().join(",")
}

fn sum(values: &[f64]) -> f64 {
    values.iter().sum()
}

fn mean(values: &[f64]) -> f64 {
    sum(values) / values.len() as f64
}

/// `line` writes a row from its position, its text and its values.
fn wide(header: &str, line: impl Fn(usize, String, &[f64]) -> String) -> String {
    let row =
        |(index, values): (usize, Vec<f64>)| line(index, format!("set{index},{}", joined(values.clone())), &values);
    format!("{header}\n{}\n", errors().into_iter().enumerate().map(row).collect::<Vec<_>>().join("\n"))
}

fn under(header: &str) -> String {
    wide(header, |_, line, _| line)
}

fn with_column(name: &str, cell: fn(&[f64]) -> f64) -> String {
    wide(&format!("{NAMES},{name}"), |_, line, values| format!("{line},{:.3}", cell(values)))
}

fn with_row(name: &str, cell: fn(&[f64]) -> f64) -> String {
    let column = |column: usize| cell(&errors().iter().map(|row| row[column]).collect::<Vec<_>>());
    format!("{}{name},{}\n", under(NAMES), joined((0..5).map(column)))
}

/// [`table`], with `blank` for the group and family on all but a group's first row, and `after` each group.
fn long(blank: bool, after: impl Fn(&str, &str, &[f64]) -> String) -> String {
    let text = table();
    let lines: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
    let mut long = lines[0].join(",") + "\n";
    for group in lines[1..].chunks(6) {
        for (index, cells) in group.iter().enumerate() {
            long += &if blank && index > 0 { format!(",,{}\n", cells[2..].join(",")) } else { cells.join(",") + "\n" };
        }
        long +=
            &after(group[0][0], group[0][1], &group.iter().map(|cells| cells[4].parse().unwrap()).collect::<Vec<_>>());
    }
    long
}

#[track_caller]
fn plan(text: &str, request: PoolRequest) -> Plan {
    package("t.csv", text, request).unwrap_or_else(|error| panic!("{error}\n{text}")).plan
}

fn dropping(name: &str, request: PoolRequest) -> PoolRequest {
    PoolRequest { cleaning: Cleaning { drop: names(name), ..Cleaning::default() }, ..request }
}

fn keeping(name: &str, request: PoolRequest) -> PoolRequest {
    PoolRequest { cleaning: Cleaning { keep: names(name), ..Cleaning::default() }, ..request }
}

#[test]
fn an_untidy_long_table_gives_the_clean_plan() {
    let numbered = |separator: &str| {
        let line =
            |(index, line): (usize, &str)| if index == 0 { format!("{line}\n") } else { format!("{index},{line}\n") };
        table().lines().enumerate().map(line).collect::<String>().replace(',', separator)
    };
    let header = table().lines().next().unwrap().to_owned();
    let expected = plan(&table(), request());
    for text in [
        numbered(" "),
        numbered("   "),
        numbered("\t"),
        table().replace(',', " | "),
        table() + "NA,NA,XPhos,25,0\n",
        table().replacen('\n', "\n,,,°C,%\n", 1),
        table().replacen(&header, ",,,,yield\n,,,,mean\nsubstrate,family,ligand,heat,", 1),
        table().replacen("s8,", &format!("{header}\ns8,"), 1),
        long(true, |_, _, _| String::new()),
        long(false, |group, family, yields| format!("{group},{family},Gesamt,,{:.2}\n", sum(yields))),
        long(false, |group, family, yields| format!("{group},{family},,,{:.1}\n", mean(yields))),
        long(true, |group, _, yields| format!("{group} Average,,,,{:.2}\n", mean(yields))),
        long(true, |_, _, yields| format!(",,Mean,,{:.2}\n", mean(yields))),
    ] {
        assert_eq!(plan(&text, request()), expected, "{text}");
    }
}

#[test]
fn an_untidy_wide_table_gives_the_clean_plan() {
    let expected = plan(&under(NAMES), wide_request());
    for text in [
        wide(&format!(",Unnamed: 0,{NAMES}"), |index, line, _| format!("{index},{index},{line}")),
        wide(&format!("No.,{NAMES}"), |index, line, _| format!("{},{line}", index + 1)),
        under("knn,svm,forest,tree,boost").replace(',', " "),
        under(&format!("{NAMES}\n,%,%,%,%,%")),
        under(",error,error,error,error,error\nmodel,knn,svm,forest,tree,boost\ndataset,,,,,"),
        with_column("Grand Total", sum),
        with_column("", sum),
        with_column("row_mean", mean),
        with_row("All", mean),
        with_row("合计", sum),
    ] {
        assert_eq!(plan(&text, wide_request()), expected, "{text}");
    }
}

#[test]
fn a_doubtful_row_or_column_is_named_with_the_flags_that_settle_it() {
    let least = |values: &[f64]| values.iter().copied().fold(f64::INFINITY, f64::min);
    let unknown_word = long(false, |group, family, yields| format!("{group},{family},-,-,{:.2}\n", sum(yields)));
    let stale = long(false, |group, family, yields| {
        format!("{group},{family},,,{:.2}\n", sum(yields) + if group == "s3" { 7.0 } else { 0.0 })
    });
    for (text, place, name) in [
        (with_column("together", sum), "column \"together\"", "together"),
        (with_column("lowest", least), "column \"lowest\"", "lowest"),
        (with_column("Average", |values| values[0]), "column \"Average\"", "Average"),
        (with_column("year", |values| (1990.0 + 30.0 * values[0]).round()), "column \"year\"", "year"),
        (with_row("set8", mean), "row 10", "set8"),
        (with_row("Total", |values| values[0] + 1.0), "row 10", "Total"),
        (under(&format!("{NAMES}\nyear,1967,1995,2001,1984,1999")), "row 2", "year"),
        (with_column("n", |values| (1.0 + 2.0 * values[0]).round()), "column \"n\"", "n"),
        (with_column("Var", |values| values[0] / 9.0), "column \"Var\"", "Var"),
        (with_column("CV%", |values| values[0] * 90.0), "column \"CV%\"", "CV%"),
        (with_column("% of total", |values| sum(values) * 5.0), "column \"% of total\"", "% of total"),
        (with_row("Range", |values| values[0] / 2.0), "row 10", "Range"),
        (under(&format!("{NAMES}\ntime (h),1,2,4,8,24")), "row 2", "time (h)"),
        (under(&format!("{NAMES}\nfolds,5,5,10,10,5")), "--data-row 3", "folds"),
        (under(NAMES) + "Standard deviations,,,,,\n" + &under(NAMES), "row 10", "Standard deviations"),
        (under(NAMES) + &under("Costs,,,,,"), "row 10", "Costs"),
        (table() + "Costs,,,,\n" + &table(), "row 98", "Costs"),
        (unknown_word, "row 8", "-"),
        (stale, "row 8", "ligand="),
    ] {
        let (request, clean) =
            if text.starts_with(NAMES) { (wide_request(), under(NAMES)) } else { (request(), table()) };
        let word = if name.contains(' ') { format!("'{name}'") } else { name.into() };
        assert_says(
            package("t.csv", &text, request.clone()),
            &[place, &format!("--drop {word} "), &format!("--keep {word} ")],
        );
        let clean = plan(&clean, request.clone());
        assert_eq!(plan(&text, dropping(name, request.clone())), clean, "{name}");
        assert_ne!(plan(&text, keeping(name, request)), clean, "{name}");
    }
    assert_says(package("t.csv", table(), dropping("Totl", request())), &["\"Totl\"", "cannot be dropped"]);
}

#[test]
fn honest_tables_that_look_untidy_keep_every_outcome() {
    let grid = |outcome: fn(usize, usize) -> usize| {
        let rows = (0..8).flat_map(|group| (0..5).map(move |at| format!("g{group},c{at},{}\n", outcome(group, at))));
        format!("g,c,y\n{}", rows.collect::<String>())
    };
    for (text, request, outcomes) in [
        (table().replace("XPhos", "mean").replace("none", "max"), request(), 96),
        (table().replace("none", ""), request(), 96),
        (table().replace("s3,", "Na,").replace("s4,", "total synthesis,"), request(), 96),
        (under("dataset,max_depth=1,max_depth=2,max_depth=3,mean shift,x"), wide_request(), 40),
        (under("dataset,a_mean,a_max,b_mean,b_max,c"), wide_request(), 40),
        (under("dataset,Fe,Co,C,O,N"), wide_request(), 40),
        (under("dataset,knn,VAR,forest,tree,boost"), wide_request(), 40),
        (under(&format!("{NAMES}\neasy,0,0,0,1,0")), wide_request(), 45),
        (format!("{NAMES}\n") + &(under("") + "failed,,,,,").repeat(2), wide_request(), 80),
        ("g,c,y\ns,0.5,1\ns,2,7\ns,2.00,4\nt,0.50,3\n".into(), columns("g", "c", "y"), 4),
        ("id,c0,c1,c2\na,0,4,2\nb,1,9,7\nc,2,3,1\n".into(), wide_request(), 9),
        (grid(|group, at| 10 * group + at), columns("g", "c", "y"), 40),
        (grid(|group, at| group * at), columns("g", "c", "y"), 40),
        (grid(|group, at| if at < 2 { 0 } else { group * 7 % 5 + at }), columns("g", "c", "y"), 40),
    ] {
        let lines = Lab::new().init_pool("t.csv", &text, request).expect(&text).lines;
        assert!(lines[0].contains(&format!("with {outcomes} recorded")), "{lines:?}\n{text}");
    }
}

#[test]
fn gaps_that_may_be_names_or_controls_are_asked_about() {
    let plain = || columns("g", "c", "y");
    let regions = "g,c,y\nEU,a,1\nEU,b,2\nNA,a,4\nNA,b,3\n";
    assert_says(package("t.csv", regions, plain()), &["row 4", "--keep NA"]);
    assert_eq!(Lab::new().init_pool("t.csv", regions, keeping("NA", plain())).unwrap().groups, 2);

    let repeats = "g,c,y\ns,a,1\n,a,2\nt,a,4\n,a,3\n";
    assert_says(package("t.csv", repeats, plain()), &["row 3", "--fill-down g", "--keep g="]);
    let filled = PoolRequest { cleaning: Cleaning { fill_down: names("g"), ..Cleaning::default() }, ..plain() };
    assert_eq!(plan(repeats, filled), plan("g,c,y\ns,a,1\ns,a,2\nt,a,4\nt,a,3\n", plain()));
    assert_eq!(plan(repeats, keeping("g=", plain())), plan("g,c,y\ns,a,1\nt,a,4\n", plain()));
    assert_says(
        package("t.csv", table().replacen("s2,f1,none", ",,none", 2), request()),
        &["row 18", "--fill-down substrate"],
    );

    let described = under(&format!("{NAMES}\nType,lazy,kernel,many,single,many"));
    assert_says(package("t.csv", &described, wide_request()), &["row 2", "--data-row 3"]);
    let below = PoolRequest { cleaning: Cleaning { data_row: Some(3), ..Cleaning::default() }, ..wide_request() };
    assert_eq!(plan(&described, below), plan(&under(NAMES), wide_request()));
}

#[test]
fn a_second_statistic_of_each_candidate_is_asked_about() {
    let read = |header: &str, request| {
        let text = wide(header, |_, line, values| format!("{line},{}", joined(values.iter().map(|value| value / 9.0))));
        Lab::new().init_pool("t.csv", text, request).map(|made| made.lines.join("\n"))
    };
    let levels =
        |second: &str| format!("{}{}\n,a,b,c,d,e,a,b,c,d,e\nset,,,,,,,,,,", ",mean".repeat(5), second.repeat(5));
    for (header, pattern) in [
        (levels(",std"), "std/*"),
        (levels(",count"), "count/*"),
        (levels(",max"), "max/*"),
        ("set,a,b,c,d,e,a_sd,b_sd,c_sd,d_sd,e_sd".into(), "*_sd"),
    ] {
        assert_says(read(&header, wide_request()), &["column", &format!("--drop '{pattern}'")]);
        assert!(read(&header, dropping(pattern, wide_request())).unwrap().contains("5 candidates"));
        assert!(read(&header, keeping(pattern, wide_request())).unwrap().contains("10 candidates"));
    }
}

#[test]
fn two_spellings_of_a_number_in_one_group_are_asked_about() {
    for (first, second) in [("3.1", "3.10"), ("10", "1E1"), ("07", "7")] {
        let text = format!("g,c,y\ns,{first},1\ns,{second},2\ns,4,9\n");
        assert_says(package("t.csv", &text, columns("g", "c", "y")), &["row 3", &format!("--keep c={second} ")]);
        let apart = package("t.csv", &text, keeping(&format!("c={second}"), columns("g", "c", "y"))).unwrap();
        assert_eq!(pool(&apart.development).candidates.len(), 3);
    }
}

#[test]
fn ditto_marks_are_asked_about() {
    let plain = || columns("g", "c", "y");
    let clean = "g,c,y\ns,a,1\ns,b,2\ns,c,7\nt,a,4\n";
    let text = "g,c,y\ns,a,1\n\"\"\"\",b,2\n\"\"\"\",c,7\nt,a,4\n";
    assert_says(package("t.csv", text, plain()), &["row 3", "--fill-down g", "--keep '\"'"]);
    let filled = PoolRequest { cleaning: Cleaning { fill_down: names("g"), ..Cleaning::default() }, ..plain() };
    assert_eq!(plan(text, filled), plan(clean, plain()));
    assert_eq!(Lab::new().init_pool("t.csv", text, keeping("\"", plain())).unwrap().groups, 3);
}

#[test]
fn merged_cells_stand_in_each_of_their_rows() {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["g", "c", "y"]).unwrap();
    sheet.write_column(1, 1, ["a", "a", "a", "a", "a"]).unwrap();
    sheet.write_column(1, 2, [1, 2, 4, 3, 9]).unwrap();
    sheet.merge_range(1, 0, 2, 0, "s", &Format::new()).unwrap();
    sheet.merge_range(3, 0, 4, 0, "t", &Format::new()).unwrap();
    let merged = package("t.xlsx", workbook.save_to_buffer().unwrap(), columns("g", "c", "y")).unwrap();
    assert_eq!(merged.plan, plan("g,c,y\ns,a,1\ns,a,2\nt,a,4\nt,a,3\n", columns("g", "c", "y")));
}

#[test]
fn markers_make_outcomes_missing_or_censored() {
    let text = "g,c,y\ns,a,< 1\ns,b,Pending\ns,c,-999.0\ns,d,TRACE\ns,e,7\n";
    assert_says(package("t.csv", text, columns("g", "c", "y")), &["row 2", "--missing", "--censored"]);
    let marked = |missing: &str| PoolRequest {
        cleaning: Cleaning { missing: names(missing), ..Cleaning::default() },
        censored: vec![("<1".into(), 0.5), ("trace".into(), 0.0)],
        ..columns("g", "c", "y")
    };
    let loaded = package("t.csv", text, marked("PENDING,-999")).unwrap();
    let outcomes = [vec![0.5], vec![], vec![], vec![0.0], vec![7.0]];
    let cells: Vec<Cell> = (0..).zip(outcomes).map(|(candidate, outcomes)| Cell(candidate, outcomes)).collect();
    assert_eq!(pool(&loaded.development).groups[0].cells, cells);
    assert_eq!(loaded.provenance.censored_cells, Some(2));
    assert_says(package("t.csv", text, marked("Trace")), &["two meanings"]);
}
