//! A run's route to the broker, with its workspace on the way.
//!
//! Invariant: a command always runs, for its effect, and its caller gets what the record holds. So an attempt that is
//! resumed or replayed sends a model the same prompts, whatever the command prints this time.

use std::cell::RefCell;
use std::rc::Rc;

use rsilab_record::{Failure, FailureKind};
use rsilab_sandbox::outside::Launcher;
use rsilab_sandbox::workspace::{Adapter, Overlay, Starter, Workspace};
use rsilab_sandbox::{Broker, Reply, Request};

use super::Link;
use super::protocol::{Order, Report};

pub struct Hands<'a, 'w> {
    pub link: &'a mut Link,
    pub workspace: Option<(&'a RefCell<Workspace<'w>>, &'a Launcher)>,
    pub has_called: bool,
}

impl<'a, 'w> Hands<'a, 'w> {
    pub fn new(link: &'a mut Link, workspace: Option<(&'a RefCell<Workspace<'w>>, &'a Launcher)>) -> Self {
        Self { link, workspace, has_called: false }
    }
}

pub fn starter(launcher: &Rc<Launcher>, adapter: Option<Adapter>) -> Starter {
    let launcher = launcher.clone();
    Box::new(move |terminal, files| match &adapter {
        Some(adapter) => adapter.start(terminal, files),
        None => Ok(Box::new(Overlay::start(&launcher, terminal)?)),
    })
}

impl Broker for Hands<'_, '_> {
    fn ask(&mut self, mut request: Request) -> Result<Reply, Failure> {
        self.has_called = true;
        if let Request::Chore(chore) = request {
            let absent = || Failure::new(FailureKind::Error, "only a study of terminal tasks has a workspace");
            let (workspace, launcher) = self.workspace.ok_or_else(absent)?;
            let result = workspace.borrow_mut().obey(&chore).map_err(|cause| launcher.broken(cause))??;
            request = Request::Observed(chore, result);
        }
        match self.link.send(&Report::Asks(Box::new(request))).and_then(|()| self.link.receive()) {
            Ok(Order::Reply(reply)) => reply,
            // Nobody will read this: the runner has gone.
            _ => Err(Failure::new(FailureKind::Error, "the runner hung up")),
        }
    }
}
