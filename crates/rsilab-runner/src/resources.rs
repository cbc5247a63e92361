//! What this machine provides for a plan: workers, a sandbox and a route to the models.

use rsilab_ctx::RunSettings;
use rsilab_model::Gateway;
use rsilab_record::{Access, Plan};
use rsilab_sandbox::SandboxTools;

use crate::workers::{WorkerKind, WorkerSpec};

pub struct Resources {
    pub workers: WorkerKind,
    pub access: Access,
    pub sandbox: Option<SandboxTools>,
    pub gateway: Option<Gateway>,
    /// How many chains to run at once if the user did not say. It passes the cores when they wait on models.
    pub min_jobs: usize,
}

impl Resources {
    /// For each model, its address and which key goes there.
    pub fn describe_models(&self) -> Vec<String> {
        self.gateway.iter().flat_map(Gateway::describe).collect()
    }

    pub(crate) fn worker_spec(&self, settings: RunSettings) -> WorkerSpec {
        WorkerSpec { kind: self.workers.clone(), settings, sandbox: self.sandbox.clone() }
    }

    /// How this machine's Python differs from the one that was locked.
    pub(crate) fn environment_change(&self, plan: &Plan) -> Option<String> {
        let locked = plan.sandbox.as_ref()?;
        let python = &self.sandbox.as_ref()?.python;
        if locked.python != python.version {
            return Some(format!("Python {} was locked, and this is {}", locked.python, python.version));
        }
        let missing = locked.packages.iter().find(|package| !python.packages.contains(package))?;
        Some(format!("the package {missing} was locked, and is not installed"))
    }
}
