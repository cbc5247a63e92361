//! The example that ends each command's `--help`.

use clap::{Command, CommandFactory};

use crate::Arguments;

/// Each starts with the command that it belongs to. ID stands for an id that an earlier command printed.
const EXAMPLES: &str = "demo --out study
init screen --pool screen.csv --group substrate --candidate ligand,solvent --outcome yield
import openevolve examples/circle_packing packing
check screen
run screen --out study --lineages 5
compare packing mine openevolve best-of-n --out study --tokens 200000 --model NAME --model-url URL --confirm
assess study
report study --html report.html
view study
verify bundle --replay
export study --format bundle --out bundle
log study recursive/0
show study recursive/0/3
diff study recursive/0
review study recursive/0 1
branch study recursive/0 1 --repeats 10
exposure list study
exposure record saw screen --note plotted-every-yield
explore init office
explore worth study broad-deep/0 R1
doctor --python .venv
completions bash
labs energy +++--+-
labs search --length 48 --target 140
methods demo --out node
methods key
methods tasks --count 12
methods record --task ID
methods propose --task ID --program descent --expect 300 --question how-far? --hypothesis reaches-300 --summary plain-descent
methods evaluate --proposal ID
methods critique --proposal ID --recommend revise --concern stops-early --test raise-the-budget
methods revise --parent ID --budget 1024 --hypothesis budget-was-the-limit
methods sample --model ID
methods train --parent ID
methods compare --baseline ID --m1 ID --m2 ID
methods study --split validation
methods show ID
methods pull --from http://127.0.0.1:8787
methods export --out data-set
methods serve --listen 127.0.0.1:8787 --data node
methods mcp --node node";

pub fn command() -> Command {
    with_example(Arguments::command(), "")
}

/// A command with subcommands shows the first example among them.
fn with_example(command: Command, path: &str) -> Command {
    let example = EXAMPLES.lines().find(|line| format!("{line} ").starts_with(path));
    let command = command.after_help(example.map_or(String::new(), |line| format!("Example:\n  rsilab {line}")));
    command.mut_subcommands(|inner| {
        let path = format!("{path}{} ", inner.get_name());
        with_example(inner, &path)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_that_parses() {
        let mut pending = vec![command()];
        while let Some(next) = pending.pop() {
            let help = next.get_after_help().unwrap().to_string().replace("ID", &format!("sha256:{}", "a".repeat(64)));
            let words = help.split_whitespace().skip(1);
            assert!(help.contains(next.get_name()), "{}", next.get_name());
            command().try_get_matches_from(words).map_err(|error| format!("{help}: {error}")).unwrap();
            pending.extend(next.get_subcommands().cloned());
        }
    }
}
