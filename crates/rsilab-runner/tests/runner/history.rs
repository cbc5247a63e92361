//! What a changing history costs to store.

use crate::fixture::Scenario;

const ENTRY_BYTES: usize = 2000;

#[test]
fn editing_the_first_entry_does_not_store_the_others_again() {
    let improver = format!(
        "
def improve(ctx):
    ctx.log([ctx.history[0], len(ctx.history), ctx.history[-1][:3]] if ctx.history else 'empty')
    return {{'history': [ctx.attempt] + list(ctx.history)[1:] + ['%d:' % ctx.attempt + 'x' * {ENTRY_BYTES}]}}
"
    );
    let scenario = Scenario::new(&improver);
    let stored = |attempts| {
        let study = scenario.develop(attempts);
        assert_eq!(study.logged()[9], r#"[9,10,"9:x"]"#);
        study.assert_replays();
        study.artifact_lengths().into_iter().sum::<usize>()
    };
    let growth = stored(40) - stored(10);
    assert!((30 * ENTRY_BYTES..31 * ENTRY_BYTES).contains(&growth), "{growth}");
}
