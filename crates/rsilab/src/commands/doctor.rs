//! `rsilab doctor`.

use clap::Args;
use rsilab_report::paragraph;
use rsilab_runner::Error;
use serde::Serialize;
use serde_json::json;

use crate::environment::{Machine, home};
use crate::output::Output;

const SANDBOX_CURE: &str = "Install bubblewrap 0.8 or later, as with `apt install bubblewrap`. If it is there, it must be \
    allowed to make user namespaces: on Ubuntu 24.04 by an AppArmor profile for /usr/bin/bwrap with `userns,` in it, and \
    in a container by the container's settings. Studies in Starlark need none of this.";

const WORKSPACE_CURE: &str = "Terminal tasks need bubblewrap 0.11 or later, util-linux, and a $TMPDIR that is not itself an \
    overlay, as it is in many containers. Or give an adapter with --environment. No other study needs this.";

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    machine: Machine,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    passed: bool,
    detail: String,
}

impl Check {
    fn new(name: &'static str, result: Result<String, String>) -> Self {
        Self { name, passed: result.is_ok(), detail: result.unwrap_or_else(|fault| fault) }
    }
}

impl Doctor {
    pub fn run(self) -> anyhow::Result<Output> {
        let (home, executor) = (home()?, self.machine.executor()?);
        let ledger = home.ledger().and_then(|mut ledger| ledger.read(drop)).map(|()| home.folder.display().to_string());
        let sandbox = executor.sandbox(executor.python.as_deref()).and_then(|sandbox| {
            let (python, packages) = (&sandbox.python, sandbox.python.packages().len());
            sandbox.try_out().map(|()| {
                format!(
                    "it runs Python {} from {}, with {packages} packages",
                    python.version,
                    python.executable.display()
                )
            })
        });
        let found = executor.sandbox(executor.python.as_deref()).map_err(|_| "there is no sandbox".to_owned());
        let workspace = found.and_then(|sandbox| sandbox.try_workspace().map_err(|fault| fault.to_string()));
        let workspace = workspace.map(|()| "workspaces with snapshots work".to_owned());
        let cure = |fault| {
            if let Error::Sandbox(cause) = &fault { format!("{cause}. {SANDBOX_CURE}") } else { fault.to_string() }
        };
        let checks = [
            Check::new(
                "ledger",
                ledger.map_err(|fault| format!("{fault}. Point RSILAB_HOME at a folder that you can write.")),
            ),
            Check::new("sandbox", sandbox.map_err(cure)),
            Check::new("terminal", workspace.map_err(|fault| format!("{fault}. {WORKSPACE_CURE}"))),
        ];
        let line = |check: &Check| {
            paragraph(&format!("{:<6} {:<8} ", if check.passed { "ok" } else { "FAILED" }, check.name), &check.detail)
        };
        let passed = checks.iter().all(|check| check.passed || check.name == "terminal");
        Ok(Output::new(checks.iter().map(line).collect::<String>(), &json!({ "passed": passed, "checks": checks }))?
            .fault_if(!passed))
    }
}
