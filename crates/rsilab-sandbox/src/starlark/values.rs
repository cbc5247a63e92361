//! Between Starlark values and plain data. Only what JSON holds exactly may leave a run.

use rsilab_record::{Choice, Failure, Files};
use serde_json::{Map, Number};
use starlark::values::dict::DictRef;
use starlark::values::float::StarlarkFloat;
use starlark::values::list::ListRef;
use starlark::values::tuple::TupleRef;
use starlark::values::{UnpackValue, Value, ValueLike};

use super::host::error;

/// Well inside the JSON parser's own limit, and so also the end of any cycle.
const MAX_NESTING: usize = 64;
const MAX_CHOICE_SIZE: usize = 16 << 20;

pub fn items<'v>(value: Value<'v>) -> Option<&'v [Value<'v>]> {
    ListRef::from_value(value).map(|list| list.content()).or_else(|| TupleRef::from_value(value).map(TupleRef::content))
}

pub fn integer(value: Value<'_>) -> Option<i64> {
    i64::unpack_value(value).ok().flatten()
}

pub fn float(value: Value<'_>) -> Option<f64> {
    value.downcast_ref::<StarlarkFloat>().map(|float| float.0)
}

/// `size` counts a value as one and a string by its bytes: shared parts can make a small value unfold without bound.
pub fn to_json(value: Value<'_>, mut size: usize) -> Result<serde_json::Value, Failure> {
    unfold(value, MAX_NESTING, &mut size)
}

fn unfold(value: Value<'_>, nesting: usize, size: &mut usize) -> Result<serde_json::Value, Failure> {
    let weight = 1 + value.unpack_str().map_or(0, str::len);
    *size = size.checked_sub(weight).ok_or_else(|| error("the value is too large"))?;
    let deeper =
        nesting.checked_sub(1).ok_or_else(|| error(format!("a value nests over {MAX_NESTING} levels deep")))?;
    Ok(if value.is_none() {
        serde_json::Value::Null
    } else if let Some(text) = value.unpack_str() {
        text.into()
    } else if let Some(truth) = value.unpack_bool() {
        truth.into()
    } else if let Some(number) = float(value) {
        Number::from_f64(number).ok_or_else(|| error(format!("{value} is not a finite number")))?.into()
    } else if let Some(number) = integer(value) {
        number.into()
    } else if let Some(items) = items(value) {
        items.iter().map(|&item| unfold(item, deeper, size)).collect::<Result<Vec<_>, _>>()?.into()
    } else if let Some(dict) = DictRef::from_value(value) {
        let mut map = Map::new();
        for (key, item) in dict.iter() {
            let key = key.unpack_str().ok_or_else(|| wrong("a stored dict's key", "a string", key))?;
            *size = size.saturating_sub(key.len());
            map.insert(key.to_owned(), unfold(item, deeper, size)?);
        }
        map.into()
    } else {
        return Err(wrong("a value that leaves a run", "a dict, list, string, 64-bit number, bool or None", value));
    })
}

pub fn to_choice(value: Value<'_>) -> Result<Choice, Failure> {
    // The two forms that a search sends millions of times skip the way through JSON.
    let sign = |item: &Value<'_>| item.unpack_i32().filter(|sign| matches!(sign, 1 | -1)).map(|sign| sign as i8);
    let signs = || items(value)?.iter().map(sign).collect::<Option<_>>().map(Choice::Signs);
    match integer(value).map(Choice::Integer).or_else(signs) {
        Some(choice) => Ok(choice),
        None => Choice::from_json(to_json(value, MAX_CHOICE_SIZE)?)
            .ok_or_else(|| wrong("what goes to the judge", "an index, a sequence or an answer", value)),
    }
}

pub fn to_files(what: &str, value: Value<'_>) -> Result<Files, Failure> {
    let wrong = |found| wrong(what, "a dict from path to text, such as ctx.program", found);
    let text = |value: Value<'_>| value.unpack_str().map(str::to_owned);
    let dict = DictRef::from_value(value).ok_or_else(|| wrong(value))?;
    let files = dict
        .iter()
        .map(|(path, body)| Ok((text(path).ok_or_else(|| wrong(path))?, text(body).ok_or_else(|| wrong(body))?)))
        .collect::<Result<Files, Failure>>()?;
    Ok(files)
}

pub fn to_names(what: &str, value: Value<'_>) -> Result<Vec<String>, Failure> {
    let wrong = |found| wrong(what, "a list of case ids", found);
    let names = items(value).ok_or_else(|| wrong(value))?;
    names.iter().map(|&name| name.unpack_str().map(str::to_owned).ok_or_else(|| wrong(name))).collect()
}

pub fn wrong(what: &str, expected: &str, found: Value<'_>) -> Failure {
    error(format!("{what} must be {expected}, not {}", found.get_type()))
}
