//! JSON without the forms that two readers could take differently.

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

const MAX_INTEGER: u64 = (1 << 53) - 1;
const INTEGERS_ONLY: &str = "numbers must be integers in plain digits, at most 2^53 - 1 in magnitude";
/// With `arbitrary_precision`, serde_json hands over any other number as a map with one key that starts so.
const NUMBER_KEY_PREFIX: &str = "$serde_json::private::";

/// Refuses invalid UTF-8, lone surrogates, repeated keys, fractions, exponents, and nesting past 128 levels.
pub fn parse(bytes: &[u8]) -> crate::Result<Value> {
    Ok(serde_json::from_slice::<Strict>(bytes)?.0)
}

struct Strict(Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StrictVisitor).map(Self)
    }
}

struct StrictVisitor;

impl<'de> Visitor<'de> for StrictVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a JSON value whose numbers are integers")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Value, E> {
        (number <= MAX_INTEGER).then(|| number.into()).ok_or_else(|| E::custom(INTEGERS_ONLY))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Value, E> {
        (number.unsigned_abs() <= MAX_INTEGER).then(|| number.into()).ok_or_else(|| E::custom(INTEGERS_ONLY))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        while let Some(Strict(item)) = items.next_element()? {
            array.push(item);
        }
        Ok(Value::Array(array))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = members.next_key::<String>()? {
            if key.starts_with(NUMBER_KEY_PREFIX) {
                return members.next_value_seed(NegativeZero).map_err(|_| A::Error::custom(INTEGERS_ONLY));
            }
            if object.contains_key(&key) {
                return Err(A::Error::custom(format_args!("the key {key:?} is repeated")));
            }
            object.insert(key, members.next_value::<Strict>()?.0);
        }
        Ok(Value::Object(object))
    }
}

/// `-0` is the one integer that arrives as a map under [`NUMBER_KEY_PREFIX`]. serde_json gives its digits as an owned
/// string, which it never does for a string in the input, so an object that imitates that map is still refused.
struct NegativeZero;

impl<'de> DeserializeSeed<'de> for NegativeZero {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl Visitor<'_> for NegativeZero {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("-0")
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<Value, E> {
        Err(E::custom(INTEGERS_ONLY))
    }

    fn visit_string<E: Error>(self, digits: String) -> Result<Value, E> {
        (digits == "-0").then(|| 0.into()).ok_or_else(|| E::custom(INTEGERS_ONLY))
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn refuses_what_has_two_readings() {
        let deep = "[".repeat(200) + &"]".repeat(200);
        let numbers = ["1.0", "1e2", "-0.0", "9007199254740992", "-9007199254740992", "100000000000000000000000"];
        let others = [r#"{"a":1,"\u0061":1}"#, r#""\ud800""#, r#"{"$serde_json::private::Number":"-0"}"#, "1 1", &deep];
        for text in numbers.into_iter().chain(others) {
            assert!(parse(text.as_bytes()).is_err(), "{text}");
        }
        assert!(parse(b"\"\xff\"").is_err());
    }

    #[test]
    fn takes_any_spacing_and_escapes() {
        let value = parse(br#" {"b": [-9007199254740991, -0, null], "\u0061": "\ud83e\uddea\/"} "#).unwrap();
        assert_eq!(value.to_string(), r#"{"a":"🧪/","b":[-9007199254740991,0,null]}"#);
    }
}
