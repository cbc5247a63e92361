//! Between Starlark values and plain data. Only what JSON holds exactly may leave a run.

use rsilab_ctx::Choice;
use rsilab_record::{Failure, Outcome};
use serde_json::{Map, Number};
use starlark::values::dict::DictRef;
use starlark::values::float::StarlarkFloat;
use starlark::values::list::ListRef;
use starlark::values::tuple::TupleRef;
use starlark::values::{UnpackValue, Value, ValueLike};

/// Well inside the JSON parser's own limit, and so also the end of any cycle.
const MAX_NESTING: usize = 64;
const MAX_CHOICE_SIZE: usize = 16 << 20;

pub fn items<'v>(value: Value<'v>) -> Option<&'v [Value<'v>]> {
    ListRef::from_value(value).map(|list| list.content()).or_else(|| TupleRef::from_value(value).map(TupleRef::content))
}

pub fn integer(value: Value<'_>) -> Option<i64> {
    i64::unpack_value(value).ok().flatten()
}

fn float(value: Value<'_>) -> Option<f64> {
    value.downcast_ref::<StarlarkFloat>().map(|float| float.0)
}

/// `size` counts a value as one and a string by its bytes: shared parts can make a small value unfold without bound.
pub fn to_json(value: Value<'_>, size: usize) -> Outcome<serde_json::Value> {
    unfold(value, MAX_NESTING, &mut Room { left: size, limit: size })
}

struct Room {
    left: usize,
    limit: usize,
}

fn unfold(value: Value<'_>, nesting: usize, room: &mut Room) -> Outcome<serde_json::Value> {
    let weight = 1 + value.unpack_str().map_or(0, str::len);
    let too_large = || Failure::error(format!("the value is too large: it passes {} MiB", room.limit >> 20));
    room.left = room.left.checked_sub(weight).ok_or_else(too_large)?;
    let deeper = nesting
        .checked_sub(1)
        .ok_or_else(|| Failure::error(format!("a value nests over {MAX_NESTING} levels deep")))?;
    Ok(if value.is_none() {
        serde_json::Value::Null
    } else if let Some(text) = value.unpack_str() {
        text.into()
    } else if let Some(truth) = value.unpack_bool() {
        truth.into()
    } else if let Some(number) = float(value) {
        Number::from_f64(number).ok_or_else(|| Failure::error(format!("{value} is not a finite number")))?.into()
    } else if let Some(number) = integer(value) {
        number.into()
    } else if let Some(items) = items(value) {
        items.iter().map(|&item| unfold(item, deeper, room)).collect::<Result<Vec<_>, _>>()?.into()
    } else if let Some(dict) = DictRef::from_value(value) {
        let mut map = Map::new();
        for (key, item) in dict.iter() {
            let key = key.unpack_str().ok_or_else(|| wrong("a stored dict's key", "a string", key))?;
            room.left = room.left.saturating_sub(key.len());
            map.insert(key.to_owned(), unfold(item, deeper, room)?);
        }
        map.into()
    } else {
        return Err(wrong("a value that leaves a run", "a dict, list, string, 64-bit number, bool or None", value));
    })
}

pub fn to_choice(value: Value<'_>) -> Outcome<Choice> {
    // The two forms that a search sends millions of times skip the way through JSON.
    let sign = |item: &Value<'_>| item.unpack_i32().filter(|sign| matches!(sign, 1 | -1)).map(|sign| sign as i8);
    let signs = || items(value)?.iter().map(sign).collect::<Option<_>>().map(Choice::Signs);
    match integer(value).map(Choice::Integer).or_else(signs) {
        Some(choice) => Ok(choice),
        None => Choice::from_json(to_json(value, MAX_CHOICE_SIZE)?),
    }
}

fn wrong(what: &str, expected: &str, found: Value<'_>) -> Failure {
    Failure::error(format!("{what} must be {expected}, not {}", found.get_type()))
}
