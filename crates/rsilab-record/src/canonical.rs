//! Canonical JSON (RFC 8785): one byte string for each value, so that anyone can recompute an id.

use serde::Serialize;

use crate::ContentId;

/// Integers past 2^53 are rounded, as the RFC demands: store those as strings.
pub fn canonical_json<T: Serialize>(value: &T) -> serde_json::Result<Vec<u8>> {
    serde_json_canonicalizer::to_vec(value)
}

pub fn canonical_id<T: Serialize>(value: &T) -> serde_json::Result<ContentId> {
    Ok(ContentId::of(&canonical_json(value)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_spacing_and_number_spelling_do_not_matter() {
        let value: serde_json::Value = serde_json::from_str(r#"{"b": [1.0, 2.50, 1e21], "a": "\u00e9\n"}"#).unwrap();
        let text = String::from_utf8(canonical_json(&value).unwrap()).unwrap();
        assert_eq!(text, r#"{"a":"é\n","b":[1,2.5,1e+21]}"#);
    }
}
