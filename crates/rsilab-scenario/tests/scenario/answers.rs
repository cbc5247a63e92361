use rsilab_scenario::*;
use rsilab_tasks::answers::{Answers, AnswersRequest, Checker};

use crate::fixture::*;

const LINES: &str = r#"{"id": "q1", "family": "a", "question": "Capital of Peru?", "answer": "Lima", "checker": "exact"}
{"id": "q2", "family": "a", "question": "g?", "answer": 9.81, "checker": "numeric", "relative_tolerance": 0.01, "unit": "m/s2"}
{"id": "q3", "family": "b", "question": "2 + 3", "answer": "005"}
{"id": "q4", "family": "c", "question": "2 - 3", "answer": -1, "absolute_tolerance": 0.5}
"#;

fn read(name: &str, text: &str) -> Result<(Initialised, Package), Error> {
    let lab = Lab::new();
    Ok((lab.init(AnswersRequest { file: lab.write(name, text) })?, lab.load()?))
}

#[test]
fn a_table_and_json_lines_give_the_same_items() {
    let table = "ID,Family,Question,Answer,Checker,Absolute tolerance,Relative tolerance,Unit\nq4,c,2 - 3,-1.0,,0.5,,\n\
        q3,b,2 + 3,005,,,,\nq2,a,g?,9.81,Numeric,,0.01,m/s2\nq1,a,Capital of Peru?,Lima,exact,,,\n";
    let (_, package) = read("items.jsonl", LINES).unwrap();
    assert_eq!(read("items.csv", table).unwrap().1.plan, package.plan);
    assert_eq!((package.plan.task.outcome.as_str(), package.plan.limits.queries_per_case), ("correct", 0));
    let [Answers(near), Answers(far)] = [&package.development, &package.held_out].map(|side| side.downcast().unwrap());
    let checker = |id: &str| near.iter().chain(far).find(|item| item.case.id == id).unwrap().checker.clone();
    let unit = Some("m/s2".into());
    assert_eq!(
        checker("q2"),
        Checker::Numeric { value: 9.81, absolute_tolerance: 0.0, relative_tolerance: 0.01, unit }
    );
    assert_eq!(checker("q3"), Checker::Exact { answer: "005".into() });
}

#[test]
fn the_same_question_twice_makes_one_family() {
    assert!(read("items.jsonl", LINES).unwrap().0.merged.is_empty());
    assert_eq!(read("items.jsonl", &LINES.replace("2 - 3", "2+3 ?")).unwrap().0.merged, [["b", "c"]]);
}

#[test]
fn a_faulty_item_is_named_without_its_answer() {
    for (from, to, parts) in [
        ("\"q3\"", "\"q1\"", &["line 3", "also that of"][..]),
        ("9.81", "\"about 9.81\"", &["line 2, column \"answer\"", "not a number"]),
        ("0.5", "-0.5", &["line 4", "negative"]),
        ("\"numeric\"", "\"fuzzy\"", &["exact or numeric"]),
        ("\"numeric\"", "\"exact\"", &["takes no tolerance"]),
        ("absolute_tolerance", "abs_tol", &["unknown column \"abs_tol\""]),
        ("\"Lima\",", "\"Lima\"", &["items.jsonl:1:", "not valid JSON"]),
    ] {
        let message = assert_says(read("items.jsonl", &LINES.replace(from, to)), parts);
        assert!(!message.contains("9.81") && !message.contains("Lima"));
    }
}
