//! Seeded mutations of true samples, for the tests of every crate's parsers. The product uses none of this.
//!
//! A check says whether its parser took the input. It must take every sample, and both take and refuse some mutants, so
//! that no test passes by never getting past the first byte. `FUZZ_ROUNDS` sets the number of mutants.

use std::fmt::Debug;
use std::ops::Range;

use serde_json::Value;

use crate::{Random, Seed};

/// Edges of numbers, of nesting and of Unicode, which trouble any parser.
#[rustfmt::skip]
const PIECES: [&str; 34] = [
    "0", "1", "-1", "0.5", "1e999", "4294967296", "18446744073709551615", "null", "true", "\"\"", "[]", "{}", "\"", "'",
    "\\", "(", ")", "[", "]", "{", "}", ",", ":", "#", " ", "\t", "\n", "\r", "\0", "é", "İ", "\u{a0}", "\u{feff}", "😀",
];
const MAX_BYTES: usize = 1 << 16;

/// `pieces` are the words of the parser's language.
pub fn bytes(samples: &[impl AsRef<[u8]>], pieces: &[&str], rounds: usize, mut check: impl FnMut(&[u8]) -> bool) {
    let samples = Vec::from_iter(samples.iter().map(|sample| sample.as_ref().to_vec()));
    let mutate = |random: &mut Random, bytes: &mut Vec<u8>| mutate_bytes(random, bytes, &samples, pieces);
    run(&samples, rounds, mutate, |bytes| {
        let _shown = ShownOnPanic(String::from_utf8_lossy(bytes));
        check(bytes)
    });
}

pub fn texts(samples: &[impl AsRef<[u8]>], pieces: &[&str], rounds: usize, mut check: impl FnMut(&str) -> bool) {
    bytes(samples, pieces, rounds, |bytes| check(&String::from_utf8_lossy(bytes)));
}

/// Every mutant is well-formed JSON.
pub fn values(samples: &[Value], rounds: usize, mut check: impl FnMut(&Value) -> bool) {
    let mutate = |random: &mut Random, value: &mut Value| mutate_value(random, value, samples);
    run(samples, rounds, mutate, |value| {
        let _shown = ShownOnPanic(value.to_string());
        check(value)
    });
}

fn run<T: Clone>(
    samples: &[T],
    rounds: usize,
    mutate: impl Fn(&mut Random, &mut T),
    mut check: impl FnMut(&T) -> bool,
) {
    for (index, sample) in samples.iter().enumerate() {
        assert!(check(sample), "sample {index} is refused");
    }
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(rounds, |text| text.parse().expect("FUZZ_ROUNDS is a number"));
    let (mut random, mut taken) = (Seed::new(1).stream(), 0);
    for _ in 0..rounds {
        let mut mutant = pick(&mut random, samples).clone();
        for _ in 0..*pick(&mut random, &[1, 1, 2, 3, 6]) {
            mutate(&mut random, &mut mutant);
        }
        taken += usize::from(check(&mutant));
    }
    assert!(0 < taken && taken < rounds, "{taken} of {rounds} mutants are taken");
}

struct ShownOnPanic<T: Debug>(T);

impl<T: Debug> Drop for ShownOnPanic<T> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the input was {:?}", self.0);
        }
    }
}

pub fn pick<'a, T>(random: &mut Random, items: &'a [T]) -> &'a T {
    &items[random.below(items.len())]
}

/// A place, a few bytes, a word or a line.
fn some_span(random: &mut Random, bytes: &[u8]) -> Range<usize> {
    let at = random.below(bytes.len() + 1);
    let around = |is_end: fn(&u8) -> bool| {
        let start = bytes[..at].iter().rposition(is_end).map_or(0, |end| end + 1);
        start..bytes[at..].iter().position(is_end).map_or(bytes.len(), |end| at + end)
    };
    match random.below(4) {
        0 => at..at,
        1 => at..bytes.len().min(at + 1 + random.below(8)),
        2 => around(|byte| !byte.is_ascii_alphanumeric()),
        _ => {
            let line = around(|byte| *byte == b'\n');
            line.start..bytes.len().min(line.end + 1)
        }
    }
}

fn mutate_bytes(random: &mut Random, bytes: &mut Vec<u8>, samples: &[Vec<u8>], pieces: &[&str]) {
    let (span, donor) = (some_span(random, bytes), pick(random, samples));
    let new = match random.below(8) {
        0 => Vec::new(),
        1 => bytes[span.clone()].iter().map(|byte| byte ^ (1 << random.below(8))).collect(),
        2 => bytes[span.clone()].repeat(*pick(random, &[2, 2, 3, 300])),
        3 | 4 => donor[some_span(random, donor)].to_vec(),
        5 | 6 if !pieces.is_empty() => pick(random, pieces).as_bytes().to_vec(),
        _ => pick(random, &PIECES).as_bytes().to_vec(),
    };
    bytes.splice(span, new);
    bytes.truncate(if random.below(20) == 0 { random.below(bytes.len() + 1) } else { MAX_BYTES });
}

pub fn some_part<'a>(random: &mut Random, value: &'a mut Value) -> &'a mut Value {
    let size = value.as_object().map(|members| members.len()).or(value.as_array().map(Vec::len)).unwrap_or(0);
    if size == 0 || random.below(8) == 0 {
        return value;
    }
    let index = random.below(size);
    match value {
        Value::Object(members) => some_part(random, members.values_mut().nth(index).expect("it is below the size")),
        _ => some_part(random, &mut value[index]),
    }
}

fn mutate_value(random: &mut Random, value: &mut Value, samples: &[Value]) {
    let mut donor = pick(random, samples).clone();
    let (part, other) = (some_part(random, value), some_part(random, &mut donor).take());
    let piece = *pick(random, &PIECES);
    match (random.below(5), part, other) {
        (0, part, _) => *part = serde_json::from_str(piece).unwrap_or_else(|_| piece.into()),
        (1, Value::Object(members), _) => members.retain(|_, _| random.below(3) > 0),
        (2, Value::Object(members), Value::Object(others)) => members.extend(others),
        (1 | 2, Value::Array(items), other) => items.insert(random.below(items.len() + 1), other),
        (1 | 2, Value::String(text), other) => {
            text.insert_str(text.floor_char_boundary(random.below(text.len() + 1)), other.as_str().unwrap_or(piece));
        }
        (3, part, _) => *part = vec![part.take()].into(),
        (_, part, other) => *part = other,
    }
}
