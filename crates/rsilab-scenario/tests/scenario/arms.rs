//! Arms that a scenario describes.

use rsilab_record::FindingCode::InvalidFormat;
use rsilab_record::{ArmRole, Part};
use rsilab_scenario::*;

use crate::fixture::*;

/// Each item has a line of its own.
fn with_arms(items: &[&str]) -> Lab {
    let lab = Lab::with_pool();
    lab.write("study/mine.star", "def improve(ctx):\n    return None\n");
    lab.write("study/notes.json", "[1]");
    let list: String = items.iter().map(|item| format!("\n    - {item}")).collect();
    lab.edit(" [recursive, frozen, memory, fixed-search, reference, no-install]", &list);
    lab
}

#[test]
fn presets_and_described_arms_share_a_list() {
    let lab = with_arms(&[
        "{name: mine, improver: mine.star, history: notes.json, settings: {rate: 1.0, word: '7'}}",
        "Frozen",
        "{name: treatment, like: recursive, description: all may change}",
        "{name: cautious, like: recursive, editable: [history, program], installs: [history]}",
    ]);
    let package = lab.load().unwrap();
    assert_eq!(arm_names(&package.plan), ["frozen", "mine", "treatment", "cautious"]);
    let [frozen, mine, treatment, cautious] = &package.plan.arms[..] else { unreachable!() };
    assert_eq!(
        (mine.role, &mine.editable, &mine.start.program),
        (ArmRole::Other, &frozen.editable, &frozen.start.program)
    );
    assert!(package.code(mine.start.improver.code).text("mine.star").is_some());
    assert_eq!(package.artifacts[&mine.start.history].bytes, b"[1]");
    assert_eq!(serde_json::to_string(&mine.settings).unwrap(), r#"{"rate":1.0,"word":"7"}"#);
    assert_eq!((treatment.role, treatment.description.as_str()), (ArmRole::Recursive, "all may change"));
    assert_eq!(
        (&cautious.editable[..], &cautious.installs[..]),
        (&[Part::Program, Part::History][..], &[Part::History][..])
    );
    assert!(assert_finds(&lab.dir(), &[], &[]).runnable);

    let chosen = load(&lab.dir(), &Overrides { arms: Some(names("mine,memory")), ..Default::default() }).unwrap();
    assert_eq!(arm_names(&chosen.plan), ["memory", "mine"]);
}

#[test]
fn a_faulty_arm_gets_one_fault_on_its_own_line() {
    for (item, part) in [
        ("memroy", "Did you mean \"memory\"?"),
        ("[memory]", "is a list. Write a name, or a mapping"),
        ("{name: b, lik: memory}", "Did you mean `like`?"),
        ("{name: b, like: memroy}", "Did you mean \"memory\"?"),
        ("{name: b, role: contol}", "Write one of recursive, frozen"),
        ("{name: b, editable: [code]}", "Write program or improver or history"),
        ("{like: memory}", "arms.name` is missing"),
        ("{name: b}", "both have the role `frozen`"),
        ("{name: baseline}", "cannot name an arm"),
        ("{name: b, budget: 3}", "It belongs at `controls_and_total_resources.budget`"),
        ("{name: b, role: idle}", "of the arm b is for terminal tasks"),
        ("{name: a/b, like: memory}", "cannot name an arm"),
        ("{name: memory, improver: mine.star}", "is a preset's name"),
        ("{name: b, like: frozen}", "both have the role `frozen`"),
        ("{name: A, improver: mine.star}", "two arms are called"),
        ("{name: b, role: memory, improver: mine.star}", "cannot have the role `memory`"),
        ("{name: b, improver: []}", "names no file"),
        ("{name: b, improver: absent.star}", "cannot be read"),
        ("{name: b, program: [program.star, data.csv]}", "is the data"),
        ("{name: b, history: ../h.json}", "leaves the scenario's folder"),
        ("{name: b, like: broad}", "is for terminal tasks"),
        ("{name: b, editable: [history], installs: [program]}", "installs the program, which it may not edit"),
    ] {
        let lab = with_arms(&["frozen", "{name: a, improver: mine.star}", item]);
        let line = lab.yaml().lines().position(|line| line.ends_with(&format!("- {item}"))).unwrap() + 1;
        assert_says(lab.load(), &[&format!("scenario.yaml:{line}:"), part]);
        assert_eq!(assert_finds(&lab.dir(), &[InvalidFormat], &[]).faults, 1, "{item}");
    }
}
