//! All of a study's models, and the limit on calls that wait at once.

use std::sync::{Condvar, Mutex, PoisonError};

use rsilab_record::{Access, Model};

use crate::route::Route;
use crate::{Completion, Prompt};

pub struct Gateway {
    routes: Vec<Route>,
    free_slots: Mutex<u32>,
    slot_freed: Condvar,
    /// How many prompts were rejected, and the first one's message.
    rejections: Mutex<Option<(u64, String)>>,
}

pub struct Exchange {
    /// What became of each request that was sent.
    pub outcomes: Vec<String>,
    pub result: Result<Completion, Fault>,
}

/// Each holds the server's own words.
pub enum Fault {
    /// The server will not take this prompt, and takes others.
    Rejected(String),
    /// An outage, an empty account or a wrong setting, which says nothing about the caller.
    Unavailable(String),
}

impl Gateway {
    /// `variable` reads the environment.
    pub fn new(models: &[Model], access: &Access, variable: impl Fn(&str) -> Option<String>) -> Self {
        let route = |(model, endpoint)| Route::new(model, endpoint, &access.key_permissions, &variable);
        Self {
            routes: models.iter().zip(&access.endpoints).map(route).collect(),
            free_slots: Mutex::new(access.concurrency.max(1)),
            slot_freed: Condvar::new(),
            rejections: Mutex::default(),
        }
    }

    /// For each model, its address and which key goes there.
    pub fn describe(&self) -> Vec<String> {
        self.routes.iter().map(Route::describe).collect()
    }

    pub fn complete(&self, prompt: &Prompt) -> Exchange {
        let Some(route) = self.routes.iter().find(|route| route.model.name == prompt.model) else {
            let fault = Fault::Unavailable("its address is not known: give --model-url".to_owned());
            return Exchange { outcomes: Vec::new(), result: Err(fault) };
        };
        self.take_slot();
        let exchange = route.exchange(prompt);
        self.free_slot();
        if let Err(Fault::Rejected(message)) = &exchange.result {
            let mut rejections = self.rejections.lock().unwrap_or_else(PoisonError::into_inner);
            rejections.get_or_insert_with(|| (0, message.clone())).0 += 1;
        }
        exchange
    }

    /// Waits until fewer requests are under way than the scenario allows.
    fn take_slot(&self) {
        let free = self.free_slots.lock().unwrap_or_else(PoisonError::into_inner);
        let mut free = self.slot_freed.wait_while(free, |free| *free == 0).unwrap_or_else(PoisonError::into_inner);
        *free -= 1;
    }

    fn free_slot(&self) {
        *self.free_slots.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.slot_freed.notify_one();
    }

    /// How many prompts were rejected since this was last asked, and the first one's message.
    pub fn take_rejections(&self) -> Option<(u64, String)> {
        self.rejections.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}
