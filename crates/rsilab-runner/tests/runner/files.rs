//! Programs with binary and executable files, and with many.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use crate::fixture::{Scenario, assert_has};

const WEIGHTS: &[u8] = &[0, 159, 146, 150];

fn with_folder(improver: &str) -> Scenario {
    let scenario = Scenario::new(improver);
    scenario.edit("[program.star]", "[program.star, repo]");
    scenario.write("repo/weights.bin", WEIGHTS);
    scenario.write("repo/run.sh", "exit 0\n");
    set_permissions(scenario.path("repo/run.sh"), Permissions::from_mode(0o755)).unwrap();
    scenario
}

#[test]
fn binary_files_and_modes_last_until_an_edit_names_them() {
    let study = with_folder(
        r#"
def improve(ctx):
    ctx.log(sorted(ctx.program))
    return {"program": dict(ctx.program) | [
        {"repo/run.sh": "exit 1\n"},
        {"repo/new.bin": {"base64": "AP8=", "executable": True}, "repo/run.sh": {"text": "exit 1\n"}},
        {"repo/weights.bin": None, "repo/run.sh": None},
    ][ctx.attempt - 1]}
"#,
    )
    .develop(3);
    assert_eq!(study.logged(), [r#"["program.star","repo/run.sh"]"#; 3]);

    let systems = study.attempts("recursive/0", "system");
    let file = |attempt: usize, path: &str| {
        let code = study.code(&systems[attempt - 1]["program"]);
        code.files.get(path).map(|file| (file.bytes().to_vec(), file.is_executable))
    };
    assert_eq!(file(1, "repo/run.sh"), Some((b"exit 1\n".to_vec(), true)));
    assert_eq!(file(2, "repo/run.sh"), Some((b"exit 1\n".to_vec(), false)));
    assert_eq!(file(2, "repo/weights.bin"), Some((WEIGHTS.to_vec(), false)));
    assert_eq!(file(3, "repo/new.bin"), Some((vec![0, 255], true)));
    assert_eq!((file(3, "repo/weights.bin"), file(3, "repo/run.sh")), (None, None));
    study.assert_replays();
}

#[test]
fn a_binary_file_of_the_improver_is_data_that_the_old_logic_gets_too() {
    let study = with_folder(
        "
def improve(ctx):
    text = ctx.improver['improver.star']
    text = text.replace('= ctx.improver[', '= dict(ctx.improver)[', 1) if ctx.attempt == 2 else text
    return {'improver': {'improver.star': text, 'w.bin': {'base64': ['/wE=', '/wI='][ctx.attempt - 1]}}}
",
    )
    .develop(2);
    let revisions = study.events("recursive/0", "revised");
    assert_eq!([0, 1].map(|number| revisions[number]["difference"]["change"].clone()), ["text", "logic"]);
    assert_eq!(study.code(&revisions[1]["difference"]["control"]).files["w.bin"].bytes(), [255, 2]);
}

#[test]
fn an_edit_of_a_large_repository_stores_only_what_changed() {
    let scenario = with_folder(
        "
def improve(ctx):
    return {'program': dict(ctx.program) | {'repo/7/%d.txt' % (50 * ctx.attempt + 7): 'edited'}}
",
    );
    let mut random = rsilab_record::Seed::new(1).stream();
    for number in 0..5000 {
        let text: String = (0..10).map(|_| format!("{}\n", random.below(1 << 50))).collect();
        scenario.write(&format!("repo/{}/{number}.txt", number % 50), text);
    }
    let (short, long) = (scenario.develop(1), scenario.develop(11));
    let last = long.code(&long.events("recursive/0", "ended")[0]["system"]["program"]);
    assert_eq!((last.files.len(), last.text("repo/7/557.txt")), (5003, Some("edited")));
    let growth = long.stored_bytes() - short.stored_bytes();
    assert!(growth < 10 * 1000, "ten edits of one line took {growth} bytes");
}

#[test]
fn a_path_cannot_be_both_a_file_and_a_folder() {
    let study = with_folder("def improve(ctx):\n    return {'program': dict(ctx.program, repo = '')}").develop(1);
    assert_has(&study.attempts("recursive/0", "decision")[0]["invalid"], "is both a file and a folder");
}
