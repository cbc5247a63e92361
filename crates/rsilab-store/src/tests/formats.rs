//! Studies of an older or a newer format are never changed.

use rusqlite::config::DbConfig;
use rusqlite::{Connection, params};

use super::*;

const FORMAT_1: &str = r#"
    PRAGMA journal_mode = WAL; PRAGMA application_id = 0x7273696c; PRAGMA user_version = 1;
    CREATE TABLE events (chain TEXT NOT NULL, seq INTEGER NOT NULL, id BLOB NOT NULL, json BLOB NOT NULL,
                         PRIMARY KEY (chain, seq));
    CREATE TABLE artifacts (id BLOB PRIMARY KEY, bytes BLOB NOT NULL);
    CREATE TABLE notes (json BLOB NOT NULL);
    CREATE TABLE root (json BLOB NOT NULL);
    INSERT INTO notes VALUES ('{"at":"","body":{"command":{"name":"run","resumed":false,"version":"0.1.7"}}}');"#;

/// Holds what `study` does. A writer that was killed leaves its commits in the write-ahead log.
fn as_format_1(study: &Study, name: &str, was_killed: bool) -> PathBuf {
    let folder = study.path(name);
    fs::create_dir(&folder).unwrap();
    let connection = Connection::open(folder.join("study.db")).unwrap();
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, was_killed).unwrap();
    connection.execute_batch(FORMAT_1).unwrap();
    for stored in study.database.events().unwrap().map(Result::unwrap) {
        let event = stored.event().unwrap();
        let row = params![event.chain.to_string(), event.seq as i64, stored.id.0.0, stored.json];
        connection.execute("INSERT INTO events VALUES (?, ?, ?, ?)", row).unwrap();
    }
    for (id, bytes) in contents(&study.database).unwrap().artifacts {
        connection.execute("INSERT INTO artifacts VALUES (?, ?)", params![id.0, bytes]).unwrap();
    }
    folder
}

/// Without SQLite's index of its log, which any reader may rebuild.
fn record_in(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    files_in(folder).into_iter().filter(|(name, _)| name != "study.db-shm").collect()
}

#[test]
fn a_study_of_format_1_is_read_whole_and_never_written() {
    let study = Study::new();
    for chain in CHAINS {
        study.add_events(chain, 300);
    }
    study.add_artifacts(&edits(200, 3));
    let expected = contents(&study.database).unwrap();
    for (name, was_killed) in [("finished", false), ("killed", true)] {
        let folder = as_format_1(&study, name, was_killed);
        let before = record_in(&folder);
        assert_eq!(before.contains_key("study.db-wal"), was_killed);

        let found = contents_of(&folder).unwrap();
        assert!(found.events == expected.events && found.by_chain == expected.by_chain);
        assert_eq!(found.artifacts, expected.artifacts);
        assert_eq!(open_evidence(&folder).unwrap().layout(), Layout::Plain);
        assert_fails(Database::open_to_write(&folder), "finish, assess or review it with rsilab 0.1.7");
        assert_fails(Database::create_or_open(&folder), "was written by rsilab 0.1.7");
        assert!(record_in(&folder) == before, "{name}");
    }
}

#[test]
fn a_newer_foreign_or_damaged_study_is_refused_and_left_as_it_is() {
    for (sql, expected) in [
        ("PRAGMA user_version = 4", "newer rsilab"),
        ("PRAGMA user_version = -1", "no rsilab writes version -1"),
        ("PRAGMA application_id = 5", "neither a study nor a bundle"),
    ] {
        let Study { folder, database } = Study::new();
        drop(database);
        let path = folder.path().join("study");
        Connection::open(path.join("study.db")).unwrap().execute_batch(sql).unwrap();
        let before = files_in(&path);
        assert_fails(open_evidence(&path), expected);
        assert_fails(Database::create_or_open(&path), expected);
        assert!(files_in(&path) == before, "{sql}");
    }
}
