//! Where a study's calls go, and which key goes with them.

use crate::assert_has;
use crate::lab::{Lab, Ran, finish};
use crate::server::{Server, says};

const TINY: &str = "--arms frozen --lineages 1 --attempts 1";

fn asking_lab() -> Lab {
    let lab = Lab::with_improver("def improve(ctx):\n    return None");
    lab.write("scenario/program.star", "def solve(ctx):\n    return int(ctx.model('Which?')['text'])");
    lab.set("repeats", "1");
    lab
}

fn server() -> Server {
    Server::start(|_, _| says("3"))
}

#[track_caller]
fn with_keys(lab: &Lab, line: &str) -> Ran {
    let ran = finish(lab.command(line).envs([("OPENAI_API_KEY", "planted-openai"), ("OWN_KEY", "planted-own")]));
    assert_eq!(ran.code, Some(0), "{line}: {}", ran.stderr);
    ran
}

/// The key of the last request.
fn key_at(server: &Server) -> Option<String> {
    let head = server.requests().pop().unwrap().head;
    head.lines().find_map(|line| line.strip_prefix("authorization: bearer ")).map(str::to_owned)
}

fn copy(lab: &Lab, from: &str, to: &str) {
    assert_eq!(finish(lab.program("cp").args(["-r", from, to])).code, Some(0));
}

#[test]
fn no_key_goes_to_an_address_on_a_scenarios_word() {
    for variable in ["OWN_KEY", "OPENAI_API_KEY"] {
        let (lab, server) = (asking_lab(), server());
        lab.set("models", &format!("[{{name: m, url: '{}', key_variable: {variable}}}]", server.url));
        let checked = with_keys(&lab, "check scenario").stdout;
        let ran = with_keys(&lab, &format!("run scenario --out study {TINY}")).stderr;
        for said in [checked, ran] {
            assert_has!(said, &server.url);
            assert_has!(said, &format!("${variable}"));
        }
        assert!(server.requests().iter().all(|request| !request.head.contains("planted")));
    }
}

#[test]
fn the_users_word_holds_for_one_study_one_address_and_one_user() {
    let (lab, first, second) = (asking_lab(), server(), server());
    with_keys(&lab, &format!("run scenario --out study {TINY} {} --key-variable OWN_KEY", first.flags()));
    assert_eq!(key_at(&first).unwrap(), "planted-own");
    ["kept", "moved", "received"].into_iter().for_each(|name| copy(&lab, "study", name));

    with_keys(&lab, "assess kept");
    assert_eq!(key_at(&first).unwrap(), "planted-own");
    with_keys(&lab, &format!("assess moved --model-url {}", second.url));
    assert_eq!(key_at(&second), None);
    let stranger = finish(lab.command("assess received").env("RSILAB_USER", "other").env("OWN_KEY", "planted-other"));
    assert_eq!((stranger.code, key_at(&first)), (Some(0), None));

    let refusal = lab.refusal("assess study --key-variable sk-planted-key");
    assert!(refusal.contains("never the key") && !refusal.contains("planted"));
    assert_has!(lab.refusal("assess study --key-variable UNSET_KEY"), "not set");
}

#[test]
fn a_study_keeps_its_own_address_beside_another_of_the_same_plan() {
    let (lab, first, second) = (asking_lab(), server(), server());
    lab.json(&format!("run scenario --out study {TINY} {}", first.flags()));
    lab.json(&format!("run scenario --out twin {TINY} {}", second.flags()));
    let developed = second.requests().len();
    std::fs::rename(lab.path("study"), lab.path("renamed")).unwrap();
    lab.json("assess renamed");
    assert!(first.requests().len() > developed && second.requests().len() == developed);

    std::fs::remove_file(lab.path("twin/access.json")).unwrap();
    assert_has!(lab.refusal("assess twin"), "--model-url");
    assert_eq!(lab.json("report twin")["standing"], "development");
    lab.json("verify twin");
}

#[test]
fn an_address_from_the_command_line_outranks_the_scenarios_from_then_on() {
    let (lab, listed, given) = (asking_lab(), server(), server());
    lab.set("models", &format!("[{{name: m, url: '{}'}}]", listed.url));
    lab.json(&format!("run scenario --out study {TINY} --model-url {}", given.url));
    lab.json(&format!("run scenario --out study {TINY}"));
    lab.json("assess study");
    assert!(listed.requests().is_empty());
}
