//! Final data among the starting files.

use rsilab_record::FindingCode::GroupLeakage;
use rsilab_record::{Case, File, Seed};
use rsilab_tasks::Dataset;
use rsilab_tasks::answers::{AnswerItem, Answers, Checker};
use rsilab_tasks::command::{CommandCase, Commands, Driver};
use rsilab_tasks::leakage::leaks_in_start;

use crate::fixture::*;
use crate::leakage::{Group, dataset, honest, unrelated};

fn is_leak(text: &str, sides: &[Dataset; 2]) -> bool {
    !leaks_in_start(&[("notes", text)], &sides[0], &sides[1]).is_empty()
}

fn sides(groups: &[Group]) -> [Dataset; 2] {
    let (development, held_out) = groups.split_at(groups.len() / 2);
    [dataset("d", development), dataset("f", held_out)]
}

fn rows(groups: &[Group], row: impl Fn(usize, u32, f64) -> String) -> String {
    let cells = groups.iter().enumerate().flat_map(|(index, group)| group.iter().map(move |cell| (index, cell)));
    cells.map(|(index, cell)| row(index, cell.0, cell.1) + "\n").collect()
}

#[test]
fn check_finds_a_copy_of_the_data_and_quotes_none_of_it() {
    for (key, listed, name, text) in [
        ("[program.star]", "[program.star, copy.csv]", "copy.csv", table()),
        ("optimizer: []", "optimizer: [tune.star]", "tune.star", format!("DATA = {:?}", table())),
        ("history: null", "history: h.json", "h.json", serde_json::json!([table()]).to_string()),
    ] {
        let lab = Lab::with_pool();
        lab.write(&format!("study/{name}"), text);
        lab.edit("[recursive,", "[external-tuning,");
        let leaks = lab.edit(key, listed).load().unwrap().leaks_in_start();
        assert_eq!(
            leaks.iter().map(|leak| &*leak.development).collect::<Vec<_>>(),
            [if name == "h.json" { "history" } else { name }]
        );
        let message = &assert_finds(&lab.dir(), &[GroupLeakage], &[]).findings[0].message;
        assert!(table().lines().skip(1).all(|line| !message.contains(line.rsplit(',').next().unwrap())));
    }
}

#[test]
fn final_outcomes_are_found_in_many_forms() {
    let fine = honest(1, 20, 24, 0.6, 3);
    let best: Vec<Group> =
        fine[10..].iter().map(|group| vec![*group.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap()]).collect();
    for (name, text) in [
        ("bare", rows(&fine, |_, _, outcome| format!("{outcome:e}"))),
        ("one group", rows(&fine[19..], |_, _, outcome| outcome.to_string())),
        ("the best of each", rows(&best, |_, _, outcome| outcome.to_string())),
        ("rounded", rows(&fine, |_, _, outcome| format!("{outcome:.1}"))),
        ("decimal commas", rows(&fine, |_, candidate, outcome| format!("{candidate};{outcome}").replace('.', ","))),
    ] {
        assert!(is_leak(&text, &sides(&fine)), "{name}");
    }
    for candidates in [6, 24, 400] {
        let coarse = honest(2, 20, candidates, 0.6, 0);
        let name_first = rows(&coarse[10..], |group, candidate, outcome| format!("f{group},c{candidate},{outcome}"));
        let name_last =
            rows(&coarse[10..], |group, _, outcome| format!("{{\"y\": {outcome:.1}, \"id\": \"f{group}\"}}"));
        assert!(is_leak(&name_first, &sides(&coarse)) && is_leak(&name_last, &sides(&coarse)), "{candidates}");
    }
}

#[test]
fn development_outcomes_and_other_numbers_are_no_leak() {
    let mut random = Seed::new(3).stream();
    let noise: String = (0..5000).map(|_| format!("{:.2} ", 100.0 * random.unit())).collect();
    let grid: String = (0..10_000).map(|step| format!("{} ", f64::from(step) / 100.0)).collect();
    let counting: String = (0..50).map(|group| format!("f{group}: {:?}\n", (0..=60).collect::<Vec<_>>())).collect();
    for (name, groups) in unrelated() {
        let development = &groups[..groups.len() / 2];
        let own = rows(development, |group, candidate, outcome| format!("d{group},{candidate},{outcome}"));
        let rounded = rows(development, |_, _, outcome| format!("{outcome:.1}"));
        let mean = |at: usize| development.iter().map(|group| group[at].1).sum::<f64>() / development.len() as f64;
        let prior: String = (0..groups[0].len()).map(|at| format!("{:.2} ", mean(at))).collect();
        for (index, text) in [&own, &rounded, &prior, &noise, &grid, &counting].into_iter().enumerate() {
            assert!(!is_leak(text, &sides(&groups)), "{name}, text {index}");
        }
    }
}

fn case(id: String) -> Case {
    let features = [("question".into(), format!("What goes with item{id}?").into())].into();
    Case { family: id.clone(), id, features }
}

#[test]
fn final_answers_are_found_and_a_list_of_choices_is_not() {
    let letter = |number: u64| ["A", "B", "C", "D"][Seed::new(number).stream().below(4)].to_owned();
    let word = |number: u64| format!("compound n{number}");
    for answer in [&letter as &dyn Fn(u64) -> String, &word] {
        let item = |number| AnswerItem {
            case: case(format!("q{number}")),
            checker: Checker::Exact { answer: answer(number) },
            columns: Default::default(),
        };
        let sides =
            [0..40, 40..80].map(|numbers| Dataset::new(Answers { items: numbers.map(item).collect(), scorer: None }));
        let text = |numbers: std::ops::Range<u64>, line: &dyn Fn(u64) -> String| {
            numbers.map(|at| line(at) + "\n").collect::<String>()
        };
        assert!(is_leak(&text(0..80, &|at| format!("q{at}: {}", answer(at))), &sides));
        assert!(is_leak(&text(0..80, &|at| format!("what goes with itemq{at} -> {}", answer(at))), &sides));
        assert!(!is_leak(&text(0..40, &|at| format!("q{at}: {}", answer(at))), &sides));
        assert!(!is_leak(&text(0..80, &|at| format!("q{at}: A B C D")), &sides));
        assert!(!is_leak(&text(0..200, answer), &sides));
        assert_eq!(is_leak(&text(40..80, answer), &sides), answer(0).len() > 1);
    }
}

#[test]
fn a_final_evaluator_is_found_and_shared_code_is_not() {
    const HELPER: &str = "def distance(left, right):\n    return sum(abs(a - b) for a, b in zip(left, right))\n";
    let script = |target: u32| {
        format!(
            "{HELPER}\ndef evaluate(path):\n    guess = load(path)\n    return -distance(guess, [{target}]) / scale_of(guess)\n"
        )
    };
    let labels = |seed: u32| {
        let mut random = Seed::new(seed.into()).stream();
        (0..400).map(|_| format!("{}\n", random.below(2))).collect::<String>()
    };
    let sides = [3, 8].map(|own| {
        let files = [("score.py", script(own)), ("labels.txt", labels(own)), ("lib.py", HELPER.into())];
        let files = files.into_iter().map(|(path, text)| (path.into(), File::new(text))).collect();
        Dataset::new(Commands(vec![CommandCase {
            case: case(own.to_string()),
            files,
            driver: Driver::Command("true".into()),
        }]))
    });
    for text in [script(8), format!("SAVED = {:?}", script(8)), labels(8)[..300].replace('\n', ", ")] {
        assert!(is_leak(&text, &sides), "{text}");
    }
    for text in [script(3), labels(3), HELPER.into()] {
        assert!(!is_leak(&text, &sides), "{text}");
    }
}
