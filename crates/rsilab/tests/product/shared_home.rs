//! A team's `$RSILAB_HOME`.

use crate::accounts::{ADA, BOB, TEAM};
use crate::assert_has;
use crate::lab::{Lab, finish};

const RUN: &str = "./rsilab run scenario --arms recursive --lineages 1 --attempts 1";
const LEDGER: &str = "home/exposure.jsonl";

#[test]
fn the_ledger_is_as_writable_as_its_folder_whatever_the_umask() {
    let modes = [(0o700, "000", 0o600), (0o755, "000", 0o644), (0o755, "077", 0o600), (0o770, "077", 0o660)];
    for (folder, umask, ledger) in modes {
        let lab = Lab::new();
        lab.shell("mkdir home");
        lab.set_mode("home", folder);
        lab.shell(&format!("umask {umask}; rsilab exposure record saw scenario --note all"));
        assert_eq!(lab.mode(LEDGER), ledger, "in {folder:o} under {umask}");
    }
}

#[test]
fn a_new_home_is_shared_in_a_teams_folder_and_not_in_a_public_one() {
    for (holder, home) in [(0o770, 0o770), (0o1777, 0o700), (0o755, 0o700)] {
        let lab = Lab::new();
        lab.set_mode("", holder);
        lab.shell("umask 077; rsilab exposure record saw scenario --note all");
        assert_eq!(lab.mode("home"), home, "in {holder:o}");
    }
}

#[test]
#[ignore = "needs root"]
fn two_accounts_of_one_name_share_the_ledger_and_keep_their_keys() {
    for mode in ["2777", "1777", "2770", "770"] {
        let lab = Lab::open_to_all();
        lab.shell(&format!("install -d -m {mode} -g {TEAM} home"));
        let study = |user, seed| {
            let run = format!("umask 077; {RUN} --out {user} --seed {seed} >/dev/null");
            lab.text_as(user, &format!("{run}; ./rsilab assess {user} --json"))
        };
        assert_has!(study(ADA, 1), "\"confirmatory\"");
        assert_has!(study(BOB, 2), "were already assessed");
        assert_eq!(lab.read("home/exposure.count"), "10\n");
        assert_eq!(lab.shell("stat -c '%u %a' home/key-* | sort"), format!("{ADA} 600\n{BOB} 600\n"));
        assert_ne!(lab.json(&format!("verify {ADA}"))["signed_by"], lab.json(&format!("verify {BOB}"))["signed_by"]);
    }
}

#[test]
#[ignore = "needs root"]
fn a_ledger_that_only_its_owner_may_write_can_be_listed_and_is_mended_by_the_owner() {
    let lab = Lab::open_to_all();
    lab.shell("mkdir -m 2777 home");
    lab.text_as(ADA, &format!("{RUN} --out ada; rm home/exposure.count; chmod 644 {LEDGER}; mkdir -m 755 home/slurm"));
    assert_has!(lab.text_as(BOB, "./rsilab exposure"), "developed");
    let refused = finish(&mut lab.shell_as(BOB, &format!("{RUN} --out bob --seed 2")));
    assert_eq!(refused.code, Some(2));
    assert_has!(refused.stderr, &format!("ask its owner (user id {ADA}) to run `rsilab exposure`"));

    lab.text_as(ADA, "./rsilab exposure");
    lab.text_as(BOB, &format!("{RUN} --out bob --seed 2; mkdir home/slurm/bob"));
}
