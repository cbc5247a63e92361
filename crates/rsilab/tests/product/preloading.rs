//! A client is imported once for all sandboxes, and a run cannot tell.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::assert_has;
use crate::interpreters::{make_venv, write_script};
use crate::lab::{Lab, finish};
use crate::sandbox::{one_question, outcome};
use crate::server::{Server, says};

const CLIENT: &str = "import os\nLOAD = os.urandom(8).hex()\nLEVEL = os.environ.get('OPENAI_LOG', 'quiet')\n";

fn with_client(lab: &Lab) {
    let packages = make_venv(lab, "venv", &[]);
    lab.write(&format!("{packages}/openai/__init__.py"), "from .settings import LEVEL, LOAD\n");
    lab.write(&format!("{packages}/openai/settings.py"), CLIENT);
    lab.write(&format!("{packages}/openai-1.0.dist-info/METADATA"), "");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn cases_side_by_side_share_one_import_and_score_the_same_where_they_cannot() {
    let lab = Lab::empty();
    let rows = (0..8).map(|number| format!("q{number},{},yes,all\n", "word ".repeat(number + 1)));
    lab.write("items.csv", &format!("id,question,answer,family\n{}", String::from_iter(rows)));
    lab.json("init scenario --answers items.csv --language python");
    lab.write("scenario/program.py", "import openai\ndef solve(ctx):\n    return ctx.model(openai.LOAD)['text']\n");
    lab.write("scenario/improver.py", "def improve(ctx):\n    return None\n");
    with_client(&lab);
    // Only a template keeps /proc writable, so this one refuses those.
    let real = finish(lab.program("sh").args(["-c", "command -v bwrap"])).stdout;
    let script = format!("#!/bin/sh\ncase \"$*\" in *'--remount-ro /proc'*) exec {} \"$@\";; esac\n", real.trim());
    write_script(&lab, "strict/bwrap", &script);

    let imports = ["usual", "strict"].map(|folder| {
        let server = Server::start(|_, _| {
            std::thread::sleep(Duration::from_millis(200));
            says("yes")
        });
        let flags = format!("--arms frozen --lineages 1 --attempts 1 --python venv --json {}", server.flags());
        let path = format!("{}:{}", lab.path(folder).display(), std::env::var("PATH").unwrap());
        let ran = finish(lab.command(&format!("run scenario --out {folder}-study {flags}")).env("PATH", path));
        let report: serde_json::Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
        assert_eq!(report["baseline"]["development_mean"], 1.0);
        BTreeSet::from_iter(server.requests().iter().map(|request| request.prompt().to_owned())).len()
    });
    assert!(imports[0] == 1 && imports[1] > 1, "{imports:?}");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_client_has_the_settings_that_a_run_makes_before_it_imports_it() {
    let set = "os.environ['OPENAI_LOG'] = 'debug'";
    for (opening, level) in [
        (format!("{set}\nimport openai"), "debug"),
        (format!("import openai\n{set}"), "quiet"),
        (format!("assert importlib.util.find_spec('openai').origin\n{set}\nimport openai"), "debug"),
    ] {
        let lab = one_question(&format!(
            "import importlib.util, os\n{opening}\nfrom openai.settings import LEVEL\n\
             def solve(ctx):\n    assert openai.LEVEL == LEVEL == '{level}', LEVEL\n    return 'yes'\n"
        ));
        with_client(&lab);
        assert_eq!(outcome(&lab, "--python venv"), 1.0, "{opening}");
    }
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_replay_that_lacks_a_locked_package_names_it_and_accuses_nobody() {
    let lab = one_question("import openai\ndef solve(ctx):\n    return 'yes'\n");
    with_client(&lab);
    assert_eq!(outcome(&lab, "--python venv"), 1.0);
    make_venv(&lab, "bare", &[]);
    let verified = lab.json_with(1, "verify study --replay --python bare");
    assert_eq!(verified["findings"][0]["code"], "not_repeatable");
    assert_has!(verified["not_checked"], "openai==1.0");
}
