use std::fs;

use rsilab_record::fuzz;

use super::*;

const STANDARD: &str = "2 3\n0 4 1 5 2 6\n2 7 0 8 1 0\n";
const RECORD: &str = r#"{"name":"la01","source":"la","operations":[[[0,4],[1,5],[2,6]],[[2,7],[0,8],[1,0]]]}"#;

/// The file that `init` would write, or the faults without the folder's path.
fn read_files(files: &[(&str, &str)]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let prefix = format!("{}/", folder.path().display());
    read(folder.path()).map(|found| found.json_lines()).map_err(|error| error.to_string().replace(&prefix, ""))
}

#[test]
fn every_way_of_writing_an_instance_gives_the_same_one() {
    let expected = Ok(format!("{RECORD}\n"));
    for text in [
        STANDARD,
        "\u{feff}# instance x\r\n#++\r\n\r\n 2\t3 \r\n0,4,1,5,2,6,\r\n\r\n2;7;0;8;1;0 # last\r\n\u{1a}",
        "Lawrence 2x3 instance (Table 3, instance 1)\r2 3\r1 4 2 5 3 6\r3 7 1 8 2 0",
        "2.0 3.0\n0.0 4.0 1.0 5.0 2.0 6.0\n2.0 7.0 0.0 8.0 1.0 0e0\n",
        "2 3\n0 4 1 5 2 6 -1 -1\n2 7 0 8 1 0 -1 -1\n",
        "2 3\n4 5 6\n7 8 0\n1 2 3\n3 1 2\n",
        "Nb of jobs, Nb of Machines\n2 3 77 88 0 0\nTimes\n4 5 6\n7 8 0\nMACHINES:\n1 2 3\n3 1 2\n",
        RECORD,
        r#"[{"Name": " la01", "Jobs": "2", "best known": null,
             "OPERATIONS": [[[1, 4.0], [2, 5], [3, 6]], [[3, 7], [1, 8], [2, 0]]]}]"#,
    ] {
        assert_eq!(read_files(&[("la01.txt", text), ("README.md", "1 2 3"), ("run", "#!/bin/sh")]), expected, "{text}");
    }
}

#[test]
fn instances_are_named_by_their_titles_or_their_files() {
    let names = |files: &[(&str, &str)]| {
        let name = |line: &str| line.split('"').nth(3).unwrap().to_owned();
        read_files(files).unwrap().lines().map(name).collect::<Vec<_>>()
    };
    let library =
        format!("82 instances are here.\n instance ft06\n+++\nA 2x3 one\n{STANDARD}+++\n instance abz5\n{STANDARD}");
    assert_eq!(names(&[("jobshop1.txt", &library)]), ["abz5", "ft06"]);
    assert_eq!(names(&[("tai.txt", &STANDARD.repeat(2))]), ["tai-1", "tai-2"]);
    assert_eq!(names(&[("a/shop.1", STANDARD), ("b/shop.2", STANDARD)]), ["shop.1", "shop.2"]);
    assert_eq!(names(&[("a/1.txt", STANDARD), ("b/1.txt", STANDARD)]), ["a/1", "b/1"]);
}

#[test]
fn the_score_is_measured_from_the_best_known_makespan_or_else_the_best_bound() {
    let target = |files: &[(&str, &str)]| {
        let line: serde_json::Value = read_files(files).unwrap().parse().unwrap();
        let bounds = [&line["best_known"], &line["lower_bound"]].map(serde_json::Value::as_u64);
        let operations = serde_json::from_value(line["operations"].clone()).unwrap();
        let entry = Entry::new("a".into(), "b".into(), operations);
        Entry { best_known: bounds[0], lower_bound: bounds[1], ..entry }.instance().target
    };
    let index = |bounds: &str| format!(r#"[{{"name": "other"}}, {{"name": "LA01", {bounds}}}]"#);
    assert_eq!(target(&[("la01", STANDARD)]), 15);
    assert_eq!(target(&[("la01", STANDARD), ("index.json", &index(r#""optimum": 17"#))]), 17);
    assert_eq!(target(&[("la01", STANDARD), ("index.json", &index(r#""bounds": {"lower": 16}"#))]), 16);
    assert_eq!(target(&[("ta", "2 3 1 1 18 16\nTimes\n4 5 6\n7 8 0\nMachines\n1 2 3\n3 1 2\n")]), 18);
}

#[test]
fn a_bound_that_is_not_used_is_named() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.jsonl"), RECORD.replace("\"source\"", "\"makespan\":17,\"source\"")).unwrap();
    fs::write(folder.path().join("b.json"), r#"[{"name": "la1", "optimum": 17}, {"name": "la2"}]"#).unwrap();
    let warnings = read(folder.path()).unwrap().source().warnings.join(" ");
    assert!(warnings.contains("not read: \"makespan\"") && warnings.contains("has: \"la1\""), "{warnings}");
}

#[test]
fn jobs_may_differ_in_length_where_few_visit_every_machine() {
    assert!(read_files(&[("a", "3 3\n0 4\n1 2 0 3\n2 1 2 1 0 5 1 1\n")]).is_ok());
}

#[test]
fn an_instance_whose_first_machines_are_idle_is_written_as_it_is_read() {
    let written = read_files(&[("a", "1 4\n2 5 3 5 4 5 2 5\n")]).unwrap();
    assert!(written.contains("[[[2,5],[3,5],[4,5],[2,5]]]"), "{written}");
    assert_eq!(read_files(&[("a", &written)]), Ok(written));
}

#[test]
fn a_malformed_instance_is_named_by_file_and_line() {
    let with = |old: &str, new: &str| format!("{RECORD}\n\n{}", RECORD.replace("la01", "la02").replace(old, new));
    for (text, place, cause) in [
        ("2 3\n0 4 1 5 2 6\n2 7 0 8\n", "a:3:", "has 4 numbers, and needs 6"),
        ("2 4\n0 4 1 5 2 6\n2 7 0 8 1 0\n", "a:2:", "has 6 numbers, and needs 8"),
        ("2 3\n0 4 1 5 2 6\n2 7 0 x 1 0\n", "a:3:", "\"x\" is not a whole number"),
        ("2 3\n0 4 1 5 2 6\n2 7 0 -8 1 0.5\n", "a:3:", "\"-8\" is not a whole number"),
        ("2 3\n4 0 5 1 6 2\n7 2 8 0 0 1\n", "a:2:", "a machine and then a time"),
        ("2 3\n0 4 1 5 2 6\n3 7 0 8 1 0\n", "a:1:", "uses those from 0 to 3"),
        ("\n3 3\n0 4 1 5 2 6\n2 7 0 8 1 0\n", "a:2:", "lines for only 2 follow"),
        ("1 3\n0 4 1 5 2 6\n2 7 0 8 1 0\n", "a:3:", "above has only 1 job"),
        ("0 4 1 5 2 6\n2 7 0 8 1 0\n", "a:1:", "starts with a line of two numbers"),
        ("99999999999999999999 99999999999999999999\n1 1\n", "a:1:", "follow"),
        ("1 1\n0 1e30\n", "a:2:", "Use a larger unit"),
        ("1 1\n0 0\n", "a:1:", "takes any time"),
        (&format!("20000 1\n{}", "0 1\n".repeat(20_000)), "a:1:", "too long to schedule"),
        ("", "a:1:", "no instance"),
        (&with("[1,5]", "[1,5,5]"), "a:3:", "not a pair"),
        (&with("[1,5]", "[1,\"five\"]"), "a:3:", "\"five\" is not a whole number"),
        (&with("]]]}", "]]"), "a:3:", "not valid JSON"),
        (&with("operations", "ops"), "a:3:", "there are no operations"),
        (&with("\"source\"", "\"jobs\":3,\"source\""), "a:3:", "`jobs` is 3"),
        (&with("\"source\"", "\"best_known\":14,\"source\""), "a:3:", "below the lower bound of 15"),
        (&with("\"source\"", "\"best_known\":31,\"source\""), "a:3:", "together take only 30"),
        (&with("[1,5]", "[55,1]"), "a:3:", "Put the machine before the time"),
        (&with("la02", "la01"), "a:3:", "also at a:1"),
    ] {
        let message = read_files(&[("a", text)]).unwrap_err();
        assert!(message.starts_with(place) && message.contains(cause), "{text}: {message}");
    }
}

#[test]
fn a_mutated_file_is_refused_by_line_or_written_out_as_one_that_reads_the_same() {
    let samples = [
        STANDARD,
        "# instance x\r\n2 2\r\n1,4,2,5\r\n2;7;1;3.0 # last\r\n",
        " instance a\n2 3\n0 4 -1 -1\n2 7 0 8 1 1 -1 -1\n+++\n instance b\n2 2\n4 5\n7 8\n1 2\n2 1\n",
        "Nb of jobs\n2 3 1 1 18 16\nTimes\n4 5 6\n7 8 0\nMachines\n1 2 3\n3 1 2\n",
        RECORD,
        r#"[{"machines": 9, "bounds": {"lower": 9, "upper": 10}, "operations": [[[1, 4], [8, 5]], [[3, 1]]]}]"#,
    ];
    fuzz::texts(&samples, &["1000", "1001", "1000000000", "2", "nan", "inf", " -1 -1", "Times\n"], 300, |text| {
        match read_files(&[("a", text)]) {
            Ok(written) => assert_eq!(read_files(&[("a", &written)]), Ok(written)),
            Err(message) => {
                assert!(message.starts_with("a:") || message.contains("there is no instance here"), "{message}");
                return false;
            }
        }
        true
    });
}
