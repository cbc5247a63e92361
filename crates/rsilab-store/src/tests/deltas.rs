//! Similar artifacts share their bytes, and stay readable whatever their hints say.

use std::collections::BTreeSet;

use rsilab_record::fuzz;

use super::*;
use crate::compression::{ARTIFACT_LEVEL, can_be_base, compress, decompress};

#[track_caller]
fn assert_readable(evidence: &dyn Evidence, artifacts: &[Artifact]) {
    // Last first, so that no base is cached yet.
    for artifact in artifacts.iter().rev() {
        assert!(evidence.artifact(artifact.id).unwrap() == artifact.bytes, "{}", artifact.id);
    }
}

#[test]
fn five_thousand_edits_in_one_update_cost_a_few_bytes_each() {
    let study = Study::new();
    let artifacts = edits(4000, 5000);
    study.add_artifacts(&artifacts);
    assert!(study.stored_bytes(&artifacts) < 4100 + 5000 * 40);
    assert_readable(&*study.reopened(), &artifacts);
}

#[test]
fn a_growing_artifact_takes_a_small_multiple_of_its_final_size() {
    let study = Study::new();
    let artifacts = versions(Vec::new(), 600, |bytes, index| bytes.extend(noise(index as u64, 200)));
    for artifact in artifacts.chunks(1) {
        study.add_artifacts(artifact);
    }
    // Three levels of skips each hold the new bytes once. Whole copies would take 300 times the final size.
    assert!(study.stored_bytes(&artifacts) < 4 * 600 * 200);
    assert_readable(&*open_evidence(&study.export("bundle", Layout::Compressed)).unwrap(), &artifacts);
}

#[test]
fn an_edit_to_a_large_binary_finds_its_base_however_far_back() {
    let study = Study::new();
    let artifacts = versions(noise(1, 6 << 20), 2, |bytes, _| bytes.insert(3 << 20, 0));
    for artifact in artifacts.chunks(1) {
        study.add_artifacts(artifact);
    }
    assert!(study.stored_bytes(&artifacts[1..]) < 10_000);
    assert_readable(&*study.reopened(), &artifacts);
}

#[test]
fn hints_that_cannot_be_followed_are_ignored() {
    let study = Study::new();
    let [absent, first, second, third, fourth] = [1, 2, 3, 4, 5].map(|seed| Artifact::new(noise(seed, 500)));
    let like_a_dictionary = versions(vec![0x37, 0xa4, 0x30, 0xec], 2, |bytes, _| bytes.extend(noise(6, 500)));
    let mut artifacts = vec![
        first.clone().similar_to(absent.id),
        second.clone().similar_to(second.id),
        third.clone().similar_to(fourth.id),
        fourth.similar_to(third.id),
    ];
    artifacts.extend(like_a_dictionary);
    study.add_artifacts(&artifacts);
    assert_readable(&*study.reopened(), &artifacts);
}

#[test]
fn threads_may_store_the_same_artifacts_with_different_hints() {
    let study = Study::new();
    let forwards = edits(1000, 400);
    let mut backwards = forwards.clone();
    for (artifact, next) in backwards.iter_mut().zip(&forwards[1..]) {
        artifact.similar_to = Some(next.id);
    }
    std::thread::scope(|scope| {
        scope.spawn(|| study.add_artifacts(&forwards));
        scope.spawn(|| study.add_artifacts(&backwards));
    });
    assert_eq!(study.seal().body.artifacts, 400);
    assert_readable(&*study.reopened(), &forwards);
}

#[test]
fn an_artifact_that_is_left_out_is_nobodys_base() {
    let study = Study::new();
    let artifacts = edits(1000, 20);
    study.add_artifacts(&artifacts);
    let (secret, rest) = artifacts.split_first().unwrap();
    let mut writer = BundleWriter::new(&study.path("bundle"), Layout::Compressed).unwrap();
    let amendment = crate::Amendment { withheld: BTreeSet::from([secret.id]), notes: &[], key: &key() };
    writer.copy(&study.database, study.seal(), Some(amendment)).unwrap();
    writer.publish().unwrap();

    let bundle = open_evidence(&study.path("bundle")).unwrap();
    assert_readable(&*bundle, rest);
    assert_fails(bundle.artifact(secret.id), "withholds");
    let pack = fs::read(study.path("bundle/artifacts.pack")).unwrap();
    assert!(!pack.windows(32).any(|window| window == secret.id.0));
}

#[test]
fn any_edit_comes_back_from_its_delta_within_the_readers_bounds() {
    let bases = [noise(1, 300), vec![0; 30_000], b"def solve(ctx):\n    return 0\n".to_vec()];
    fuzz::bytes(&bases, &[], 200, |bytes| {
        for (bytes, base) in
            bases.iter().flat_map(|base| [(bytes, &base[..]), (base, bytes)]).filter(|it| can_be_base(it.1))
        {
            let frame = compress(bytes, base, ARTIFACT_LEVEL).unwrap();
            assert!(decompress(&frame, base, bytes.len() as u64).unwrap() == bytes);
        }
        decompress(&compress(bytes, &[], ARTIFACT_LEVEL).unwrap(), &[], 30_000).is_ok()
    });
}
