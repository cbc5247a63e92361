//! In a worker: a run's route to the runner. A program's host is the meter, in `rsilab-tasks`; an improver's is here.

use std::io::{Read, Write};

use rsilab_ctx::{Host, Reply, Request, RunnerLink};
use rsilab_record::{Cost, Failure, Outcome, WorkspaceOp};
use rsilab_sandbox::Channel;
use rsilab_sandbox::workspace::Workspace;
use serde_json::Value;

use super::protocol::{WorkerCall, WorkerRequest, WorkerResponse};

pub type RunnerChannel = Channel<Box<dyn Read>, Box<dyn Write>>;

/// One run's use of the channel.
pub struct ChannelLink<'a> {
    channel: &'a mut RunnerChannel,
    case: usize,
    pub has_called: bool,
}

impl<'a> ChannelLink<'a> {
    pub fn new(channel: &'a mut RunnerChannel, case: usize) -> Self {
        Self { channel, case, has_called: false }
    }

    fn send(&mut self, call: WorkerCall) -> Outcome<Reply> {
        self.has_called = true;
        let sent = self.channel.send(&WorkerResponse::Call { case: self.case, call: Box::new(call) });
        match sent.and_then(|()| self.channel.receive()) {
            Ok(WorkerRequest::Reply(reply)) => reply,
            // Nobody will read this: the runner has gone.
            _ => Err(Failure::error("the runner hung up")),
        }
    }
}

impl RunnerLink for ChannelLink<'_> {
    fn call(&mut self, request: Request) -> Outcome<Reply> {
        self.send(WorkerCall::Request(request))
    }

    fn record(&mut self, operation: WorkspaceOp, result: Value) -> Outcome<Reply> {
        self.send(WorkerCall::WorkspaceResult(operation, result))
    }
}

/// Carries out an improver's workspace operations here, and passes every other call to the runner.
pub struct ImproverHost<'a> {
    pub runner: ChannelLink<'a>,
    pub workspace: Option<Workspace>,
    pub remaining: Cost,
}

impl Host for ImproverHost<'_> {
    fn call(&mut self, request: Request) -> Outcome<Value> {
        let reply = match request {
            Request::Workspace(operation) => {
                let result = self.workspace.as_mut().ok_or_else(rsilab_tasks::no_workspace)?.apply(&operation)?;
                self.runner.record(operation, result)?
            }
            other => self.runner.call(other)?,
        };
        self.remaining = reply.remaining;
        Ok(reply.value)
    }

    fn remaining(&self) -> Cost {
        self.remaining
    }
}
