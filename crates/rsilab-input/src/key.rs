//! What a serde type cannot say of a key in a scenario. Each function goes in `#[schemars(transform = ...)]`.
//!
//! Without them, a key is required unless it is an `Option` or has a default, and its doc comment is its help text.

use rsilab_record::ClaimName;
use schemars::Schema;
use serde_json::{Value, json};

/// A mapping with any keys and values.
pub type FreeForm = std::collections::BTreeMap<String, Value>;

/// The keywords that these functions add to a schema.
pub mod keyword {
    pub const REQUIRED: &str = "x-required";
    pub const AUTO: &str = "x-auto";
    pub const BLOCKS: &str = "x-blocks";
    pub const PROSE: &str = "x-prose";
}

/// The user must write the key, although its type has a default.
pub fn required(schema: &mut Schema) {
    schema.insert(keyword::REQUIRED.into(), true.into());
}

/// The value may be `auto`, which reads as an absent key.
pub fn or_auto(schema: &mut Schema) {
    schema.insert(keyword::AUTO.into(), true.into());
}

/// The value may be `unknown`, which reads as an absent key and blocks these claims.
pub fn or_unknown(blocks: &[ClaimName]) -> impl FnMut(&mut Schema) {
    move |schema| {
        schema.insert(keyword::BLOCKS.into(), json!(blocks));
    }
}

/// Sentences, or a list of them, in which a placeholder is a fault. Other text is a name, and may look like anything.
pub fn prose(schema: &mut Schema) {
    match schema.get_mut("items") {
        Some(item) => item[keyword::PROSE] = Value::Bool(true),
        None => {
            schema.insert(keyword::PROSE.into(), true.into());
        }
    }
}

/// A time limit.
pub fn seconds(schema: &mut Schema) {
    schema.insert("minimum".into(), 0.01.into());
    schema.insert("maximum".into(), 1e6.into());
}
