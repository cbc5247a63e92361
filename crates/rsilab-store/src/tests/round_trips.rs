//! What was stored comes back, from a study, a bundle and a segment.

use rsilab_record::NoteBody;

use super::*;
use crate::{SegmentEntry, read_segment, write_segment};

#[test]
fn a_study_and_both_layouts_of_its_bundle_give_back_what_was_stored() {
    let study = Study::new();
    let mut expected = Vec::new();
    // Enough for several pages of blocks, several blocks in one update, and chains that start inside a frame.
    for (chain, counts) in CHAINS.into_iter().zip([vec![1; 70], vec![8000, 1], vec![3, 2]]) {
        for count in counts {
            let update = study.next_events(chain, count);
            study.database.append(chain, &update).unwrap();
            expected.extend(update.events.into_iter().map(|(_, event)| (event.id.0, event.json)));
        }
    }
    let mut artifacts = edits(1000, 20);
    artifacts.extend([Vec::new(), vec![0; 3 << 20], noise(2, 300_000)].map(Artifact::new));
    study.add_artifacts(&artifacts);
    let notes = vec![NoteBody::Cpu { chain: Chain::Study, system: 1.0, audit: 2.0 }];
    study.database.append(Chain::Study, &ChainUpdate { notes, ..ChainUpdate::default() }).unwrap();
    let bundles = [study.export("compressed", Layout::Compressed), study.export("plain", Layout::Plain)];

    let stored = contents(&*study.reopened()).unwrap();
    assert!(stored.events == expected && stored.by_chain == expected);
    assert!(stored.artifacts == artifacts.into_iter().map(|artifact| (artifact.id, artifact.bytes)).collect());
    assert_eq!(stored.notes.len(), 1);
    assert_eq!(study.database.last(CHAINS[1]).unwrap().unwrap().seq, 8000);
    assert_eq!(study.database.heads().unwrap()[&CHAINS[2]].id.0, expected.last().unwrap().0);
    for bundle in bundles {
        assert!(contents_of(&bundle).unwrap() == stored, "{}", bundle.display());
    }
}

#[test]
fn any_zstd_reads_the_events_and_may_compress_them_again() {
    let study = Study::new();
    for chain in CHAINS {
        study.add_events(chain, 50);
    }
    study.add_artifacts(&edits(200, 1));
    let bundle = study.export("compressed", Layout::Compressed);
    let before = contents_of(&bundle).unwrap();
    let path = bundle.join("events.jsonl.zst");
    let lines = zstd::decode_all(&fs::read(&path).unwrap()[..]).unwrap();
    assert!(lines == fs::read(study.export("plain", Layout::Plain).join("events.jsonl")).unwrap());

    // Frames that end in the middle of lines, and do not state their size.
    let frames: Vec<u8> = lines.chunks(1000).flat_map(|piece| zstd::encode_all(piece, 1).unwrap()).collect();
    fs::write(&path, frames).unwrap();
    assert!(contents_of(&bundle).unwrap() == before);
}

#[test]
fn an_event_that_compresses_too_well_is_not_taken_for_a_bomb() {
    let study = Study::new();
    let json = format!(r#"{{"chain":"study","filler":"{}"}}"#, "0".repeat(4 << 20)).into_bytes();
    let event = StoredEvent { id: rsilab_record::EventId(ContentId::of(&json)), json: json.clone() };
    study.database.append(Chain::Study, &ChainUpdate { events: vec![(0, event)], ..ChainUpdate::default() }).unwrap();
    assert!(contents_of(&study.export("bundle", Layout::Compressed)).unwrap().events[0].1 == json);
}

#[test]
fn the_same_export_gives_the_same_bytes() {
    let study = Study::new();
    study.add_events(Chain::Study, 30);
    study.add_artifacts(&edits(1000, 30));
    let first = study.export("first", Layout::Compressed);
    export(&*study.reopened(), &study.path("again"), Layout::Compressed);
    export(&*open_evidence(&first).unwrap(), &study.path("copy"), Layout::Compressed);
    assert!(files_in(&study.path("again")) == files_in(&first));
    assert!(files_in(&study.path("copy")) == files_in(&first));
}

#[test]
fn an_update_that_fails_leaves_nothing_behind() {
    let study = Study::new();
    let artifacts = edits(1000, 2);
    let mut update = study.next_events(Chain::Study, 1);
    study.database.append(Chain::Study, &update).unwrap();
    update.artifacts = by_id(&artifacts[..1]);
    assert_fails(study.database.append(Chain::Study, &update), "UNIQUE");

    study.add_artifacts(&artifacts[1..]);
    assert_fails(study.database.artifact(artifacts[0].id), "is missing");
    assert_eq!(study.reopened().artifact(artifacts[1].id).unwrap(), artifacts[1].bytes);
}

#[test]
fn a_segment_carries_binary_artifacts_and_their_hints() {
    let study = Study::new();
    let artifacts = edits(4000, 2);
    let update = ChainUpdate { artifacts: by_id(&artifacts), ..study.next_events(Chain::Study, 2) };
    let plan = ContentId::of(b"plan");
    write_segment(&study.path("segment"), plan, &SegmentEntry::new(Chain::Study, None, &update)).unwrap();

    let entry = read_segment(&study.path("segment"), plan).unwrap();
    assert!(study.database.merge(&entry).unwrap());
    assert!(!study.database.merge(&entry).unwrap());
    assert_eq!(study.reopened().artifact(artifacts[1].id).unwrap(), artifacts[1].bytes);
    assert!(study.stored_bytes(&artifacts[1..]) < 50);
}
