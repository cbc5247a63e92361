//! A terminal task in Harbor's manner: once the program has stopped, the tests are put in and write a reward.
//!
//! Invariant: a reward that is missing or malformed is an error of the task, and never a score.

use std::io;
use std::rc::Rc;

use rsilab_ctx::Choice;
use rsilab_record::{Failure, Outcome, Tree, WorkspaceOp};
use rsilab_sandbox::Launcher;
use rsilab_sandbox::workspace::{Terminal, Workspace, below};
use serde_json::Value;

use super::CommandCase;
use crate::judge::{CaseSession, Score};

const SCRIPT: &str = "rm -rf /logs/verifier /tests/* && mkdir -p /tests /logs/agent /logs/verifier /logs/artifacts &&
tar -xmf - --no-same-owner -C /tests && chmod +x /tests/test.sh || exit
/tests/test.sh </dev/null >/dev/null 2>&1
cat /logs/verifier/reward.json 2>/dev/null || cat /logs/verifier/reward.txt 2>/dev/null";

pub struct TerminalSession<'a> {
    task: &'a CommandCase,
    terminal: &'a Terminal,
    tests: Tree,
    workspace: Workspace,
    launcher: &'a Launcher,
    /// What the program returned.
    account: Option<Value>,
}

impl<'a> TerminalSession<'a> {
    pub fn new(task: &'a CommandCase, terminal: &'a Terminal, launcher: &'a Rc<Launcher>) -> Self {
        let files = task.files.clone();
        let tests = below(&files, "tests");
        let workspace = Workspace::new(launcher.clone(), terminal.clone(), files);
        Self { task, terminal, tests, workspace, launcher, account: None }
    }

    fn grade(&mut self) -> io::Result<f64> {
        let finished = self.workspace.feed(SCRIPT, &self.tests, self.terminal.test_seconds)?;
        let cause = if finished.code == 124 { "ran out of time" } else { "left no finite number as their reward" };
        reward(&finished.output)
            .ok_or_else(|| io::Error::other(format!("the tests of {:?} {cause}", self.task.case.id)))
    }
}

/// Of an object, the member `reward`, or else its only one.
fn reward(text: &str) -> Option<f64> {
    let number = match serde_json::from_str(text) {
        Ok(Value::Object(all)) => all.get("reward").or(all.values().next().filter(|_| all.len() == 1))?.as_f64()?,
        _ => text.trim().parse().ok()?,
    };
    Some(number).filter(|number| number.abs() <= crate::judge::MAX_MAGNITUDE)
}

impl CaseSession for TerminalSession<'_> {
    fn workspace(&mut self, operation: &WorkspaceOp) -> Outcome<Value> {
        self.workspace.apply(operation)
    }

    fn query(&mut self, _: &Choice) -> Outcome<Option<f64>> {
        Err(Failure::error("a terminal task takes no queries: act with `ctx.run`"))
    }

    /// The workspace is what is graded. What the program returns is its own account, which the improver gets.
    fn score(&mut self, account: &Choice) -> Outcome<Score> {
        self.account = Some(account.to_json());
        Ok(Score { outcome: self.grade().map_err(|cause| self.launcher.task_fault(cause))?, queried: false })
    }

    fn feedback(&mut self) -> Option<Value> {
        self.account.take()
    }
}

#[cfg(test)]
mod tests {
    use super::reward;

    #[test]
    fn only_one_finite_number_is_a_reward() {
        for text in ["0.5\n", ".5", r#"{"reward": 0.5, "time": 3}"#, r#"{"accuracy": 0.5}"#] {
            assert_eq!(reward(text), Some(0.5), "{text}");
        }
        for text in ["", "nan", "inf", "PASS", "1 0", "{}", r#"{"a": 1, "b": 0}"#, r#"{"reward": "1"}"#] {
            assert_eq!(reward(text), None, "{text}");
        }
    }
}
