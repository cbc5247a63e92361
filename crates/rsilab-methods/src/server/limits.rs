//! Who may write, and how much.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Settings;
use crate::Id;

const MINUTE: Duration = Duration::from_secs(60);
const READERS: usize = 8;
/// Past this many clients, those with a full quota are forgotten.
const MAX_REMEMBERED_CLIENTS: usize = 4096;

pub(super) struct Limits {
    /// Digests are compared, so that timing tells nothing about the token.
    token_digest: Option<Id>,
    queue: Arc<Semaphore>,
    pub writers: Arc<Semaphore>,
    pub readers: Arc<Semaphore>,
    /// The time in which a client regains one point of its quota.
    time_per_point: Duration,
    /// For each client, when its quota will be full again. The time until then is the client's debt.
    restored_at: Mutex<HashMap<IpAddr, Instant>>,
}

impl Limits {
    pub fn new(settings: &Settings) -> Self {
        // Two at least, so that one costly object does not stop all other writes.
        let writers = std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2));
        Self {
            token_digest: settings.token.as_ref().map(|token| Id::of(token.as_bytes())),
            queue: Arc::new(Semaphore::new(settings.queue)),
            writers: Arc::new(Semaphore::new(writers)),
            readers: Arc::new(Semaphore::new(READERS)),
            time_per_point: MINUTE / settings.quota,
            restored_at: Mutex::default(),
        }
    }

    pub fn authorises(&self, header: Option<&str>) -> bool {
        let bearer =
            header.and_then(|text| text.split_once(' ')).filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        self.token_digest.is_none() || bearer.map(|(_, token)| Id::of(token.as_bytes())) == self.token_digest
    }

    pub fn join_queue(&self) -> Option<OwnedSemaphorePermit> {
        self.queue.clone().try_acquire_owned().ok()
    }

    /// Charges a write, or says how long the client must wait.
    pub fn charge_write(&self, client: IpAddr, now: Instant) -> Result<(), Duration> {
        self.update_debt(client, now, |debt| match (*debt + self.time_per_point).saturating_sub(MINUTE) {
            Duration::ZERO => {
                *debt += self.time_per_point;
                Ok(())
            }
            wait => Err(wait),
        })
    }

    /// What an object costs to check is known only afterwards, so this may overdraw the quota.
    pub fn charge_work(&self, client: IpAddr, now: Instant, work: Duration) {
        self.update_debt(client, now, |debt| {
            *debt += self.time_per_point * work.as_millis().min(u32::MAX.into()) as u32
        });
    }

    fn update_debt<T>(&self, client: IpAddr, now: Instant, change: impl FnOnce(&mut Duration) -> T) -> T {
        let client = match client.to_canonical() {
            // One subscriber holds a whole /64.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let mut clients = self.restored_at.lock().unwrap_or_else(PoisonError::into_inner);
        if clients.len() > MAX_REMEMBERED_CLIENTS {
            clients.retain(|_, restored_at| *restored_at > now);
        }
        let restored_at = clients.entry(client).or_insert(now);
        let mut debt = restored_at.saturating_duration_since(now);
        let answer = change(&mut debt);
        *restored_at = now + debt;
        answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quota_is_per_client_counts_work_and_comes_back() {
        let first = IpAddr::from([127, 0, 0, 1]);
        let second = IpAddr::from([127, 0, 0, 2]);
        let limits = Limits::new(&Settings { quota: 60, ..Settings::new((first, 0).into()) });
        let now = Instant::now();
        let seconds = Duration::from_secs;
        assert!((0..60).all(|_| limits.charge_write(first, now).is_ok()));
        assert_eq!(limits.charge_write(first, now), Err(seconds(1)));
        assert_eq!(limits.charge_write(first, now + seconds(1)), Ok(()));
        assert_eq!(limits.charge_write(second, now), Ok(()));
        limits.charge_work(second, now, Duration::from_millis(70));
        assert_eq!(limits.charge_write(second, now), Err(seconds(12)));
    }
}
