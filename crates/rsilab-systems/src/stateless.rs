//! The Python improvers that may stay alive between attempts.
//!
//! Invariant: their answers depend on `ctx` alone, and they run no code that they are given.

use std::sync::LazyLock;

use rsilab_record::{Code, ContentId};

use crate::controls::{best_of_n, fixed_search};
use crate::model_improver;

static IDS: LazyLock<[ContentId; 3]> =
    LazyLock::new(|| [Code::from_texts(model_improver()).id, fixed_search(false).0.id, best_of_n().0.id]);

/// Any edit, even of a comment, makes this false.
pub fn is_stateless(improver: &Code) -> bool {
    IDS.contains(&improver.id)
}
