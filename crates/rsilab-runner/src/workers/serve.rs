//! A worker's own loop: it takes a request, runs the code, and responds.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::thread::JoinHandle;

use rsilab_ctx::{AttemptInput, Role, RunSettings, Runtime};
use rsilab_record::{CaseResult, Cost, FailureKind, History, Part, Random, RuntimeSpec, Seed, Tree};
use rsilab_runtime::{ProcessRuntime, StarlarkRuntime};
use rsilab_sandbox::workspace::Workspace;
use rsilab_sandbox::{
    CTX_URL, CpuLimit, Installation, Launcher, LineReader, LineWriter, TemplateClient, confine, cpu_seconds,
};
use rsilab_tasks::{BuiltinRuntime, CaseJob, Dataset, Judge};

use super::hosts::{ChannelLink, ImproverHost, service};
use super::link::Link;
use super::protocol::{CaseChunk, LastSent, WorkerInit, WorkerRequest, WorkerResponse};

/// The argument that makes the `rsilab` binary call [`serve`].
pub const WORKER_COMMAND: &str = "__worker";

/// Fixed, so that how deep a program may recurse does not depend on the user's `ulimit`.
const STACK_BYTES: usize = 64 << 20;

/// How often a case starts afresh because it was suspended.
const MAX_RESTARTS: u32 = 3;

/// Serves the process that started this one, until it hangs up.
pub fn serve() -> io::Result<()> {
    let thread = serve_on_thread(io::stdin(), io::stdout(), TemplateClient::inherit(), true)?;
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Only a worker with a process of its own can be confined, since passing a limit ends the process.
pub fn serve_on_thread(
    reader: impl io::Read + Send + 'static,
    writer: impl io::Write + Send + 'static,
    templates: Option<TemplateClient>,
    is_confined: bool,
) -> io::Result<JoinHandle<io::Result<()>>> {
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let channel = Arc::new(Link::new(LineReader::new(reader), LineWriter::new(writer)));
        let WorkerRequest::Begin(init) = channel.receive()? else {
            return Err(invalid_request());
        };
        let WorkerInit { settings, sandbox, own_python, dataset } = *init;
        let megabytes = settings.limits.memory_megabytes;
        if is_confined {
            let judge_bytes = dataset.as_ref().map_or(0, |dataset| dataset.memory_bytes());
            confine((megabytes << 20).saturating_add(STACK_BYTES as u64 + judge_bytes))?;
        }
        channel.send(&WorkerResponse::Ready)?;
        let launcher = sandbox.map(|tools| Launcher::serving(tools, templates, megabytes, service(channel.clone())));
        launcher.iter().for_each(|launcher| launcher.set_system_variables(settings.variables.clone()));
        let judge = dataset.as_ref().and_then(|dataset| Some((dataset, dataset.judge(launcher.as_ref())?)));
        let runtimes =
            Runtimes { settings: settings.clone(), launcher: launcher.clone(), own_python, started: Vec::new() };
        Server { channel, settings, is_confined, launcher, runtimes, judge, last_sent: LastSent::default() }.serve()
    })
}

fn invalid_request() -> io::Error {
    io::ErrorKind::InvalidInput.into()
}

struct Runtimes {
    settings: RunSettings,
    launcher: Option<Rc<Launcher>>,
    own_python: Option<(Installation, Vec<Part>)>,
    started: Vec<(RuntimeSpec, Box<dyn Runtime>)>,
}

impl Runtimes {
    fn get(&mut self, spec: &RuntimeSpec) -> io::Result<&mut dyn Runtime> {
        let position = match self.started.iter().position(|(known, _)| known == spec) {
            Some(position) => position,
            None => {
                self.started.push((spec.clone(), self.start(spec).ok_or_else(invalid_request)?));
                self.started.len() - 1
            }
        };
        Ok(&mut *self.started[position].1)
    }

    fn start(&self, spec: &RuntimeSpec) -> Option<Box<dyn Runtime>> {
        let settings = self.settings.clone();
        Some(match spec {
            RuntimeSpec::Starlark => Box::new(StarlarkRuntime::new(&settings)),
            RuntimeSpec::Builtin => Box::new(BuiltinRuntime {
                method: (rsilab_tasks::Kind::named(&settings.task.judge)?.reference_method)()?,
                settings,
            }),
            RuntimeSpec::Python | RuntimeSpec::Command(_) | RuntimeSpec::OwnLoop(_) | RuntimeSpec::Evaluator => {
                let python = |role: Role| {
                    let (python, parts) = self.own_python.as_ref()?;
                    parts.contains(&role.part()).then(|| python.clone())
                };
                Box::new(ProcessRuntime::new(spec.clone(), settings, self.launcher.as_ref()?, python))
            }
        })
    }
}

struct Server<'d> {
    channel: Arc<Link>,
    settings: RunSettings,
    is_confined: bool,
    launcher: Option<Rc<Launcher>>,
    runtimes: Runtimes,
    judge: Option<(&'d Dataset, Box<dyn Judge + 'd>)>,
    last_sent: LastSent,
}

impl Server<'_> {
    fn serve(mut self) -> io::Result<()> {
        loop {
            let request = self.channel.receive()?;
            let response = self.respond(request)?;
            let infra_error = self.launcher.as_ref().and_then(|launcher| launcher.take_infra_error());
            self.channel.send(&infra_error.map_or(response, WorkerResponse::Broken))?;
        }
    }

    fn respond(&mut self, request: WorkerRequest) -> io::Result<WorkerResponse> {
        match request {
            WorkerRequest::Check { runtime, role, code, seconds } => {
                self.set_variables(role, || Seed::new(0).stream());
                let code = self.last_sent.receive_code(LastSent::slot_of(role), code);
                let _limit = self.limit_cpu(seconds)?;
                Ok(WorkerResponse::Checked(self.runtimes.get(&runtime)?.check(role, &code, seconds)))
            }
            WorkerRequest::Compare { runtime, old, new, seconds } => {
                let old = self.last_sent.receive_code(LastSent::ACTING, old);
                let new = self.last_sent.receive_code(LastSent::IMPROVER, new);
                let _limit = self.limit_cpu(seconds)?;
                Ok(WorkerResponse::Compared(self.runtimes.get(&runtime)?.compare(&old, &new)))
            }
            WorkerRequest::RunCases(chunk) => self.run_cases(*chunk),
            WorkerRequest::Improve { runtime, input, history } => {
                let input = input.map_code(|slot, patch| self.last_sent.receive_code(slot, patch));
                let history = self.last_sent.receive_history(history);
                self.improve(&runtime, &input, &history)
            }
            WorkerRequest::Begin(_) | WorkerRequest::Reply { .. } => Err(invalid_request()),
        }
    }

    fn improve(
        &mut self,
        runtime: &RuntimeSpec,
        input: &AttemptInput,
        history: &History,
    ) -> io::Result<WorkerResponse> {
        let cpu_before = self.cpu_seconds();
        let _limit = self.limit_cpu(input.seconds)?;
        self.channel.begin_case(0);
        self.set_variables(Role::Improver, || input.seed.stream());
        let launcher = self.launcher.clone().filter(|_| self.settings.task.has_workspace);
        let mut host = ImproverHost {
            runner: ChannelLink(&self.channel),
            workspace: launcher.map(|launcher| Workspace::new(launcher, Default::default(), Tree::new())),
            remaining: input.remaining,
        };
        let run = Box::new(self.runtimes.get(runtime)?.improve(input, history, &mut host));
        drop(host);
        Ok(WorkerResponse::Improved { run, cpu_seconds: self.cpu_seconds() - cpu_before })
    }

    fn run_cases(&mut self, chunk: CaseChunk) -> io::Result<WorkerResponse> {
        let cpu_before = self.cpu_seconds();
        let program = self.last_sent.receive_code(LastSent::PROGRAM, chunk.program);
        let history = self.last_sent.receive_history(chunk.history);
        let dataset = self.judge.as_ref().ok_or_else(invalid_request)?.0;
        let limits = self.settings.limits;
        let tokens = self.settings.tokens_per_case;
        let limit = Cost { queries: limits.queries_per_case, steps: limits.steps_per_case, tokens, ..Cost::default() };
        let mut results = Vec::with_capacity(chunk.cases.len());
        let mut evaluator_output = Vec::new();
        let mut total = Cost::default();
        for (number, &(position, seconds)) in chunk.cases.iter().enumerate() {
            let job = CaseJob {
                case: dataset.case(position).ok_or_else(invalid_request)?,
                position,
                program: &program,
                history: &history,
                seed: chunk.seed,
                limit,
                seconds,
                trace: chunk.trace,
            };
            let result = self.run_case(&chunk.runtime, &job, number)?;
            evaluator_output.extend(self.judge.as_mut().and_then(|(_, judge)| judge.take_output()));
            total += result.cost();
            let failure = result.outcome.as_ref().err().map(|failure| failure.kind);
            let may_end_batch = matches!(failure, Some(FailureKind::TimedOut | FailureKind::OverBudget));
            results.push(result);
            let is_broken = self.launcher.as_ref().is_some_and(|launcher| launcher.has_infra_error());
            if is_broken || may_end_batch || total.exceeds(&chunk.allowance).is_some() {
                break;
            }
        }
        Ok(WorkerResponse::RanCases { results, evaluator_output, cpu_seconds: self.cpu_seconds() - cpu_before })
    }

    /// Our limits allow for a suspension, but a deadline that the code keeps itself does not. So a case that was
    /// suspended starts afresh, unless it has made a call that the runner has recorded.
    fn run_case(&mut self, runtime: &RuntimeSpec, job: &CaseJob<'_>, number: usize) -> io::Result<CaseResult> {
        let mut restarts = 0;
        let earlier_calls = self.channel.calls();
        self.channel.begin_case(number);
        self.set_variables(Role::Program, || job.program_random());
        loop {
            let _limit = self.limit_cpu(job.seconds)?;
            let (_, judge) = self.judge.as_mut().ok_or_else(invalid_request)?;
            let result = judge.run_case(job, self.runtimes.get(runtime)?, &mut ChannelLink(&self.channel));
            let suspended = self.launcher.as_ref().filter(|launcher| launcher.take_suspension());
            match suspended {
                // A fault that the suspension caused, such as an evaluator's own time-out, goes with the run.
                Some(launcher) if self.channel.calls() == earlier_calls && restarts < MAX_RESTARTS => {
                    drop(launcher.take_infra_error())
                }
                _ => return Ok(result),
            }
            restarts += 1;
        }
    }

    fn set_variables(&self, role: Role, random: impl FnOnce() -> Random) {
        let Some(launcher) = &self.launcher else { return };
        // Any generator takes a seed of 31 bits.
        let mut variables = BTreeMap::from([("RSILAB_SEED".to_owned(), (random().bits() >> 33).to_string())]);
        variables.extend(self.settings.model_names.first().map(|name| ("RSILAB_MODEL".to_owned(), name.clone())));
        variables.extend((role == Role::Improver).then(|| ("RSILAB_URL".to_owned(), CTX_URL.to_owned())));
        launcher.set_variables(variables);
    }

    fn limit_cpu(&self, seconds: f64) -> io::Result<Option<CpuLimit>> {
        self.is_confined.then(|| CpuLimit::start(seconds)).transpose()
    }

    fn cpu_seconds(&self) -> f64 {
        cpu_seconds() + self.launcher.as_ref().map_or(0.0, |launcher| launcher.cpu_seconds())
    }
}
