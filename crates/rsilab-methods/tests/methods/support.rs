use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rsilab_methods::identity::Identity;
use rsilab_methods::node::{LogQuery, save};
use rsilab_methods::proposal::{Budget, HumanContribution, Language};
use rsilab_methods::research::{Author, Outcome, ProposalDraft, Source, evaluate};
use rsilab_methods::server::{Server, Settings};
use rsilab_methods::task::{Split, Suite, Task};
use rsilab_methods::{Node, Store};
use rsilab_record::Seed;
use serde_json::Value;
use tempfile::TempDir;

pub struct Lab {
    pub store: Store,
    pub folder: TempDir,
}

impl Lab {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { store: Store::create(folder.path()).unwrap(), folder }
    }

    pub fn tasks(&self, suite: Suite, split: Split, count: usize) -> Vec<Task> {
        let tasks = suite.draw(Seed::new(1), split, count).unwrap();
        for task in &tasks {
            save(&self.store, task).unwrap();
        }
        tasks
    }

    pub fn partition(&self) -> Task {
        self.tasks(Suite::Partition, Split::Train, 1).remove(0)
    }

    pub fn run(&self, agent: u8, draft: ProposalDraft) -> Outcome {
        evaluate(&self.store, author(agent).propose(&self.store, draft).unwrap()).unwrap()
    }

    pub fn state(&self) -> u64 {
        self.store.log(&LogQuery { after: u64::MAX, ..LogQuery::default() }).unwrap().state
    }

    pub fn serve(&self, change: impl FnOnce(&mut Settings)) -> Server {
        let mut settings = Settings::new(([127, 0, 0, 1], 0).into());
        change(&mut settings);
        Server::start(Store::open(self.folder.path()).unwrap(), &settings).unwrap()
    }

    /// Goes round the node's checks, to stand for damage or for a dishonest peer.
    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.folder.path().join("methods.sqlite")).unwrap()
    }
}

pub fn author(number: u8) -> Author {
    Author::new(Identity::from_secret(&[number; 32]), "test".parse().unwrap(), HumanContribution::None).unwrap()
}

pub const BUDGET: u32 = 64;

pub fn budget() -> Budget {
    Budget::clamped(BUDGET)
}

pub fn draft(language: Language, task: &Task, seed: u32) -> ProposalDraft {
    Source::Uniform(language).draft(task, seed, budget()).unwrap()
}

pub fn value(object: &impl serde::Serialize) -> Value {
    serde_json::to_value(object).unwrap()
}

#[track_caller]
pub fn assert_refused<T>(result: rsilab_methods::Result<T>, words: &str) {
    let Err(error) = result else { panic!("accepted, where {words:?} was expected") };
    assert!(error.is_refusal() && error.to_string().contains(words), "{error} lacks {words:?}");
}

pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

pub fn connect(url: &str) -> TcpStream {
    let stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream
}

pub fn read_reply(mut stream: TcpStream) -> Reply {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    Reply { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.into() }
}

/// `line` is a method and a path; each of `headers` ends in a line break.
pub fn request(url: &str, line: &str, headers: &str, body: &[u8]) -> Reply {
    let mut stream = connect(url);
    let head = format!(
        "{line} HTTP/1.1\r\nhost: test\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
    read_reply(stream)
}
