//! Adding to a study, and sealing it.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use rsilab_record::{Chain, ContentId, FORMAT_VERSION, Note, Root, SecretKey, Signed, canonical_json};
use rusqlite::{Connection, params};

use super::Database;
use super::block::{self, Block};
use crate::{ChainUpdate, Error, SegmentEntry, now, side_log_id};

impl Database {
    /// Commits all the updates that `work` stores at once, since a commit over the network is slow. Those before an
    /// error are kept. No other thread may be writing.
    pub fn in_one_commit(&self, work: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        self.sqlite.write(|connection| connection.execute_batch("BEGIN"))?;
        let worked = work();
        // After some errors SQLite has rolled back already.
        let committed = self
            .sqlite
            .write(|connection| if connection.is_autocommit() { Ok(()) } else { connection.execute_batch("COMMIT") });
        let result = committed.and(worked);
        if result.is_err() {
            // An artifact that was rolled back must not count as stored.
            self.unpacker.clear();
        }
        result
    }

    /// Stores an update whole or not at all. The study is unsealed until [`Database::seal`].
    pub fn append(&self, chain: Chain, update: &ChainUpdate) -> Result<(), Error> {
        self.announce(chain, update)?;
        if let Some(hook) = &self.on_append {
            let head = self.head(chain)?;
            let entry = SegmentEntry::new(chain, head.map(|head| head.id), update);
            hook(entry, head.map_or(0, |head| head.length))?;
        }
        let notes = update.notes.iter().map(|body| canonical_json(&Note { at: now(), body: body.clone() }));
        let notes = notes.collect::<Result<Vec<_>, _>>()?;
        let blocks = block::encode(&update.events).map_err(Error::io(&self.sqlite.folder))?;
        self.log_evaluator_errors(chain, &update.evaluator_errors)?;
        let chain = chain.to_string();
        // It repeats only if another thread stored one of the artifacts first, so each round has fewer to pack.
        loop {
            let artifacts = self.pack(&update.artifacts)?;
            let is_stored = self.sqlite.write(|connection| {
                let transaction = connection.savepoint()?;
                if !artifacts.insert(&transaction)? {
                    return Ok(false);
                }
                insert_rows(&transaction, &chain, &blocks, &update.replies, &notes)?;
                transaction.commit()?;
                Ok(true)
            })?;
            if is_stored {
                for (id, ancestry) in artifacts.ancestries {
                    self.unpacker.remember(&update.artifacts[&id].bytes, ancestry);
                }
                return Ok(());
            }
        }
    }

    /// Stores the entry if it continues its chain. `false` if it does not: it is known already, or lies ahead.
    pub fn merge(&self, entry: &SegmentEntry) -> Result<bool, Error> {
        let head = self.head(entry.chain)?;
        if head.map(|head| head.id) != entry.after {
            return Ok(false);
        }
        let update = entry.to_update(head.map_or(0, |head| head.length), self)?;
        self.append(entry.chain, &update)?;
        Ok(true)
    }

    fn log_evaluator_errors(&self, chain: Chain, errors: &[String]) -> Result<(), Error> {
        // A scratch database has no folder of its own.
        if errors.is_empty() || self.lock.is_none() {
            return Ok(());
        }
        let path = self.sqlite.folder.join(Self::EVALUATOR_LOG);
        let lines: String = errors.iter().map(|error| format!("{chain}: {error}\n")).collect();
        // A stranger's study could link this name to another file, to have its evaluator's text appended there.
        let no_links = rustix::fs::OFlags::NOFOLLOW.bits() as i32;
        let file = File::options().append(true).create(true).custom_flags(no_links).open(&path);
        file.and_then(|mut file| file.write_all(lines.as_bytes())).map_err(Error::io(&path))
    }

    /// Signs everything that the study holds now.
    pub fn seal(&self, plan: ContentId, key: &SecretKey) -> Result<(), Error> {
        let count = "SELECT count(*) FROM artifacts";
        let artifacts: i64 = self.sqlite.read(|connection| connection.query_row(count, [], |row| row.get(0)))?;
        let root = Root {
            format: Root::FORMAT.to_owned(),
            version: FORMAT_VERSION,
            plan,
            chains: self.heads()?,
            side_log: side_log_id(self)?,
            artifacts: artifacts as u64,
            withheld: Default::default(),
            scores_withheld: false,
        };
        let json = canonical_json(&Signed::new(root, key)?)?;
        self.sqlite.write(|connection| {
            let transaction = connection.transaction()?;
            transaction.execute("DELETE FROM root", [])?;
            transaction.execute("INSERT INTO root VALUES (?)", [json])?;
            transaction.commit()?;
            // A reader that outlasts this process may be unable to fold the log in, and people copy `study.db` alone.
            connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")
        })
    }
}

fn insert_rows(
    connection: &Connection,
    chain: &str,
    blocks: &[Block],
    replies: &[(ContentId, Vec<u8>)],
    notes: &[Vec<u8>],
) -> rusqlite::Result<()> {
    // With a condition, SQLite writes no page when the table is empty already.
    connection.prepare_cached("DELETE FROM root WHERE true")?.execute([])?;
    // Replies wait here so that an interrupted attempt pays for none twice. Its events now hold them.
    if !blocks.is_empty() {
        connection.prepare_cached("DELETE FROM replies WHERE chain = ?")?.execute([chain])?;
    }
    for (key, bytes) in replies {
        let row = params![chain, key.0, bytes];
        connection.prepare_cached("INSERT OR IGNORE INTO replies VALUES (?, ?, ?)")?.execute(row)?;
    }
    for block in blocks {
        let row = params![chain, block.last_seq, block.last_id.0.0, block.frame];
        connection.prepare_cached("INSERT INTO blocks VALUES (?, ?, ?, ?)")?.execute(row)?;
    }
    for note in notes {
        connection.prepare_cached("INSERT INTO notes VALUES (?)")?.execute([note])?;
    }
    Ok(())
}
