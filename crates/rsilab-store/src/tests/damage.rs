//! Records that were damaged, or made to exhaust their reader.

use rsilab_record::fuzz;

use super::*;
use crate::compression::{ARTIFACT_LEVEL, compress, pad};
use crate::delta::MAX_DEPTH;

fn small_study() -> Study {
    let study = Study::new();
    for chain in CHAINS {
        study.add_events(chain, 2);
    }
    study.add_artifacts(&edits(120, 3));
    study
}

/// Whether the seal would notice: some id does not match its bytes, or the chains or artifacts are not the signed ones.
fn is_noticed(found: &Contents, honest: &Contents) -> bool {
    let events = found.events.iter().map(|(id, json)| (id, json));
    let ids = |contents: &Contents| contents.events.iter().map(|(id, _)| *id).collect::<Vec<_>>();
    events.chain(&found.artifacts).any(|(id, bytes)| *id != ContentId::of(bytes))
        || ids(found) != ids(honest)
        || found.artifacts.len() != honest.artifacts.len()
}

#[test]
fn every_changed_or_lost_byte_of_a_bundle_is_noticed_or_changes_nothing() {
    let study = small_study();
    let bundle = study.export("bundle", Layout::Compressed);
    let honest = contents_of(&bundle).unwrap();
    for path in ["events.jsonl.zst", "artifacts.pack"].map(|name| bundle.join(name)) {
        let original = fs::read(&path).unwrap();
        for (at, mask) in noise(1, original.len()).into_iter().enumerate() {
            let mut changed = original.clone();
            changed[at] ^= mask.max(1);
            for bytes in [&changed[..], &original[..at]] {
                fs::write(&path, bytes).unwrap();
                match contents_of(&bundle) {
                    Ok(found) => assert!(found == honest || is_noticed(&found, &honest), "{path:?} at {at}"),
                    Err(error) => assert!(matches!(error, Error::Damaged { .. }), "{path:?} at {at}: {error}"),
                }
            }
        }
        fs::write(&path, original).unwrap();
    }
}

#[test]
fn a_mutated_file_of_a_bundle_is_called_damaged_or_shows_in_the_ids() {
    let study = small_study();
    let [packed, plain] =
        [("packed", Layout::Compressed), ("plain", Layout::Plain)].map(|(name, layout)| study.export(name, layout));
    for (bundle, name) in [(&packed, "artifacts.pack"), (&packed, "events.jsonl.zst"), (&plain, "events.jsonl")] {
        let (path, honest) = (bundle.join(name), contents_of(bundle).unwrap());
        let original = fs::read(&path).unwrap();
        fuzz::bytes(&[&original], &["\0\0\0\0", "\u{1}"], 150, |bytes| {
            fs::write(&path, bytes).unwrap();
            let found = contents_of(bundle);
            match &found {
                Ok(found) => assert!(*found == honest || is_noticed(found, &honest), "{name}"),
                Err(error) => assert!(matches!(error, Error::Damaged { .. }), "{name}: {error}"),
            }
            found.is_ok()
        });
        fs::write(&path, original).unwrap();
    }
}

#[test]
fn damaged_rows_of_a_study_are_called_damaged() {
    for (sql, expected) in [
        ("UPDATE blocks SET frame = substr(frame, 1, 40)", "ends with event 1 of study is damaged"),
        ("UPDATE blocks SET last_id = zeroblob(32)", "do not match its id"),
        ("UPDATE blocks SET last_id = x'00'", "study.db is damaged"),
        ("UPDATE artifacts SET frame = 'text'", "not a zstd frame"),
        ("UPDATE artifacts SET base = 3 WHERE number = 1", "in a circle"),
        ("DELETE FROM artifacts WHERE number = 1", "study.db is damaged"),
    ] {
        let study = small_study();
        rusqlite::Connection::open(study.path("study/study.db")).unwrap().execute_batch(sql).unwrap();
        assert_fails(contents(&*study.reopened()), expected);
    }
}

#[test]
fn a_block_of_endless_empty_events_is_refused() {
    let study = small_study();
    let frame = compress(&[vec![b'x'; 1 << 20], vec![b'\n'; 1 << 20]].concat(), &[], ARTIFACT_LEVEL).unwrap();
    let connection = rusqlite::Connection::open(study.path("study/study.db")).unwrap();
    connection.execute("UPDATE blocks SET frame = ?", [frame]).unwrap();
    assert_fails(contents(&*study.reopened()), "more events than a block may");
}

fn id(number: u32) -> ContentId {
    ContentId::of(&number.to_le_bytes())
}

/// An entry of a pack, as the docs lay it out.
fn entry(number: u32, base: Option<u32>, frame: &[u8]) -> Vec<u8> {
    let base = base.map_or(vec![0], |base| [&[1][..], &id(base).0].concat());
    [&id(number).0[..], &base, &(frame.len() as u32).to_le_bytes(), frame].concat()
}

fn with_pack(study: &Study, name: &str, entries: &[Vec<u8>]) -> Box<dyn Evidence> {
    let bundle = study.export(name, Layout::Compressed);
    fs::write(bundle.join("artifacts.pack"), [b"rsilab-pack\n".to_vec(), entries.concat()].concat()).unwrap();
    open_evidence(&bundle).unwrap()
}

/// A frame's header that states a size, with enough padding to make that believable.
fn claiming(size: u64) -> Vec<u8> {
    let mut frame = [&[0x28, 0xb5, 0x2f, 0xfd, 0xe0][..], &size.to_le_bytes(), &[1, 0, 0]].concat();
    pad(&mut frame, 1 << 20);
    frame
}

#[test]
fn a_pack_with_circles_gaps_copies_or_bombs_is_refused() {
    let study = Study::new();
    let frame = &compress(b"text", &[], ARTIFACT_LEVEL).unwrap();
    let bomb = &zstd::bulk::compress(&vec![0; 8 << 20], 1).unwrap();
    let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
    compressor.include_contentsize(false).unwrap();
    let without_size = compressor.compress(b"text").unwrap();
    let large = &claiming(3 << 29);
    let cases = [
        (vec![entry(0, Some(0), frame)], "in a circle"),
        (vec![entry(0, Some(1), frame), entry(1, Some(0), frame)], "in a circle"),
        (vec![entry(0, Some(1), frame)], "which is missing"),
        (vec![entry(0, None, frame), entry(0, None, frame)], "twice"),
        (vec![entry(0, None, bomb)], "4096 times its stored size"),
        (vec![entry(0, None, &claiming(u64::MAX / 2))], "expands to over 2147483648 bytes"),
        (vec![entry(0, None, &claiming(2 << 20))], "cannot be decompressed"),
        (vec![entry(0, Some(1), large), entry(1, None, large)], "rests on over"),
        (vec![entry(0, None, &[&frame[..], frame].concat())], "cannot be decompressed"),
        (vec![entry(0, None, &without_size)], "states its size"),
    ];
    for (index, (entries, expected)) in cases.iter().enumerate() {
        assert_fails(with_pack(&study, &format!("bundle-{index}"), entries).artifact(id(0)), expected);
    }
}

#[test]
fn too_many_deltas_are_refused_whether_or_not_their_bases_are_cached() {
    let study = Study::new();
    let frame = compress(b"text", &[], ARTIFACT_LEVEL).unwrap();
    let entries: Vec<_> = (0..=MAX_DEPTH + 1).map(|number| entry(number, number.checked_sub(1), &frame)).collect();
    let bundle = with_pack(&study, "bundle", &entries);
    assert_fails(bundle.artifact(id(MAX_DEPTH + 1)), "over 48 deltas");
    assert_eq!(bundle.artifact(id(MAX_DEPTH)).unwrap(), b"text");
    assert_fails(bundle.artifact(id(MAX_DEPTH + 1)), "over 48 deltas");
}

#[test]
fn events_that_expand_without_bound_are_refused() {
    let study = small_study();
    let bundle = study.export("bundle", Layout::Compressed);
    let bomb = zstd::bulk::compress(&vec![b'x'; 8 << 20], 1).unwrap();
    // A frame's header that asks for a window of 1 GiB.
    let wide = vec![0x28, 0xb5, 0x2f, 0xfd, 0x00, 20 << 3, 1, 0, 0];
    for (bytes, expected) in [(bomb, "256 times its size"), (wide, "too much memory")] {
        fs::write(bundle.join("events.jsonl.zst"), bytes).unwrap();
        assert_fails(contents_of(&bundle), expected);
    }
}

#[test]
fn links_and_files_of_the_other_layout_are_refused() {
    let study = small_study();
    let bundle = study.export("bundle", Layout::Compressed);
    fs::write(bundle.join("events.jsonl"), "").unwrap();
    assert_fails(contents_of(&bundle), "move it out of the folder");
    fs::remove_file(bundle.join("events.jsonl")).unwrap();

    fs::rename(bundle.join("artifacts.pack"), study.path("outside")).unwrap();
    std::os::unix::fs::symlink("../outside", bundle.join("artifacts.pack")).unwrap();
    assert_fails(contents_of(&bundle), "not a plain file");
}
