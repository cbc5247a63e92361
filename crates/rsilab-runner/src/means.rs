//! What this machine provides for a plan: worker processes, a sandbox and a route to the models.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use rsilab_model::{Gateway, permit_keys};
use rsilab_record::{Access, ContentId, Endpoint, Plan};
use rsilab_sandbox::outside::{Installation, Interpreter, Jail, Job, Launcher, Named, Start, Unusable, visible_paths};
use rsilab_sandbox::workspace::{Adapter, Environment, Invocation, Overlay};
use rsilab_scenario::Package;
use rsilab_store::Home;
use serde::{Deserialize, Serialize};

use crate::{Error, Executor};

pub struct Means {
    pub executable: PathBuf,
    pub access: Access,
    pub sandbox: Option<Sandbox>,
    pub gateway: Option<Gateway>,
    /// How many chains to run at once if the user did not say: more than the cores, when they wait on models.
    pub waits: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sandbox {
    pub bwrap: PathBuf,
    pub python: Interpreter,
    pub adapter: Option<Adapter>,
}

impl Executor<'_> {
    /// `access` with what the user gave on the command line.
    pub(crate) fn overridden(&self, mut access: Access, plan: &Plan) -> Result<Access, Error> {
        access.python = self.python.clone().or(access.python);
        access.environment = self.environment.clone().or(access.environment);
        if let Some((url, models)) = self.model_url.as_ref().zip(plan.models.as_ref()) {
            let known = access.endpoints.iter().cloned().map(Some).chain(std::iter::repeat(None));
            let endpoint = |(model, known): (&rsilab_record::Model, Option<Endpoint>)| Endpoint {
                url: url.trim().trim_end_matches('/').to_owned(),
                ..known.unwrap_or_else(|| Endpoint::usual(model.api))
            };
            access.endpoints = models.choices.iter().zip(known).map(endpoint).collect();
            access.has_given_address = true;
        }
        if let Some(name) = self.key_variables.iter().find(|name| (self.variable)(name).is_none()) {
            return Err(Error::Refused(format!("--key-variable names ${name}, which is not set; export it first")));
        }
        permit_keys(&mut access, &self.key_variables).map_err(Error::Refused)?;
        Ok(access)
    }

    /// For a scenario that is in no study yet. Its folder and the ledger must be out of the sandbox's sight.
    pub fn means_for(&self, package: &Package, scenario: &Path, home: &Home) -> Result<Means, Error> {
        let means = self.means(&package.plan, &self.overridden(package.access.clone(), &package.plan)?)?;
        if let Some(sandbox) = &means.sandbox {
            sandbox.require_hidden(scenario)?;
            sandbox.require_hidden(&home.folder)?;
        }
        Ok(means)
    }

    pub(crate) fn means(&self, plan: &Plan, access: &Access) -> Result<Means, Error> {
        let mut sandbox = plan.outside.as_ref().map(|_| self.sandbox(access.python.as_deref())).transpose()?;
        if let Some((sandbox, program)) = sandbox.as_mut().zip(access.environment.clone()) {
            let set = |name: &str| Some((name.to_owned(), (self.variable)(name)?));
            sandbox.adapter =
                Some(Adapter { program, variables: Adapter::VARIABLES.into_iter().filter_map(set).collect() });
        } else if plan.practice.as_ref().is_some_and(|practice| practice.needs_adapter) {
            let hint = "give an adapter for your containers with --environment PROGRAM";
            return Err(Error::Refused(format!(
                "some tasks need an image, which the bundled environment cannot run: {hint}"
            )));
        }
        let gateway = |models: &rsilab_record::Models| Gateway::new(&models.choices, access, self.variable);
        let waits = if plan.models.is_some() { access.concurrency as usize } else { 0 };
        Ok(Means {
            executable: self.executable.clone(),
            access: access.clone(),
            sandbox,
            gateway: plan.models.as_ref().map(gateway),
            waits,
        })
    }

    /// Finds the sandbox's parts. Without them, outside code is refused.
    pub fn sandbox(&self, python: Option<&Path>) -> Result<Sandbox, Error> {
        let bwrap = self.bubblewrap().ok_or_else(|| Error::Sandbox("there is no `bwrap` on the path".to_owned()))?;
        let named = Named {
            path: python.unwrap_or(Path::new("python3")),
            by_user: python.is_some() && python == self.python.as_deref(),
            search_path: &self.search_path(),
            launch_folder,
        };
        let installation = Installation::find(&named).map_err(Error::Refused)?;
        let python = Interpreter::examine(&bwrap, installation).map_err(|cause| match cause {
            Unusable::Sandbox(words) => Error::Sandbox(words),
            Unusable::Python(words) => Error::Refused(words),
        })?;
        Ok(Sandbox { bwrap, python, adapter: None })
    }

    pub fn bubblewrap(&self) -> Option<PathBuf> {
        let mut candidates = self.search_path().into_iter().map(|folder| folder.join("bwrap"));
        candidates.find(|path| path.is_absolute() && path.is_file())
    }

    fn search_path(&self) -> Vec<PathBuf> {
        std::env::split_paths(&(self.variable)("PATH").unwrap_or_default()).collect()
    }
}

/// The working folder, unless that lies in a scenario, a study or a bundle, which may be a stranger's.
fn launch_folder() -> PathBuf {
    let working = std::env::current_dir().unwrap_or_default();
    let is_received =
        |folder: &&Path| rsilab_scenario::scenario_file(folder).is_ok() || rsilab_store::open_evidence(folder).is_ok();
    let outermost = working.ancestors().filter(is_received).last();
    outermost.map_or(working.as_path(), |folder| folder.parent().unwrap_or(folder)).join(".")
}

impl Means {
    /// For each model, its address and which key goes there.
    pub fn describe_models(&self) -> Vec<String> {
        self.gateway.iter().flat_map(Gateway::describe).collect()
    }
}

impl Sandbox {
    fn launcher(&self) -> Rc<Launcher> {
        Launcher::new(self.bwrap.clone(), self.python.installation.clone(), 1024)
    }

    /// Starts a sandbox and runs a line of shell in it.
    pub fn try_out(&self) -> Result<(), Error> {
        let launcher = self.launcher();
        let job = Job::new(ContentId::of(b""), &Default::default, Start::Shell("echo true"), 30.0);
        let heard = Jail::new(launcher.clone(), &[]).run(job, |dialogue| dialogue.hear::<bool>());
        heard.map(drop).map_err(|failure| launcher.take_trouble().map_or(Error::Sandbox(failure.message), Error::from))
    }

    /// Starts the bundled environment for terminal tasks.
    pub fn try_workspace(&self) -> std::io::Result<()> {
        let launcher = self.launcher();
        let command = Invocation { argv: &["true".to_owned()], input: b"", seconds: 30.0, keep: 1024 };
        Overlay::start(&launcher, &Default::default())?.run(&command).map(drop)
    }

    /// Refuses a folder that sandboxed code could read.
    pub(crate) fn require_hidden(&self, folder: &Path) -> Result<(), Error> {
        let absolute = std::path::absolute(folder).unwrap_or_default();
        // After a missing folder, `..` can end far from the nearest folder that exists. Both are written to.
        let real = rsilab_files::resolve(folder).unwrap_or_default();
        let nearest = absolute.ancestors().find_map(|existing| existing.canonicalize().ok()).unwrap_or_default();
        let mut visible =
            visible_paths(&self.python.installation).into_iter().filter_map(|path| path.canonicalize().ok());
        visible.find(|path| real.starts_with(path) || nearest.starts_with(path)).map_or(Ok(()), |path| {
            let (folder, path) = (folder.display(), path.display());
            Err(Error::Refused(format!(
                "{folder} lies inside {path}, which sandboxed code can read; move it elsewhere"
            )))
        })
    }
}
