//! Checks many replies to the same questions, and reads nothing twice that it can keep.
//!
//! Invariant: what it has kept changes no reading.

use std::collections::HashMap;

use super::{Asked, Key, Reading};

/// A longer reply seldom comes again, and took a model far longer to write than it takes to read.
const MAX_REPLY_BYTES: usize = 32;
/// Keys and readings together. They take about 40 MB.
const MAX_KEPT: usize = 200_000;

#[derive(Default)]
pub struct Marker<'a> {
    /// By the question's id.
    questions: HashMap<&'a str, Question<'a>>,
    kept: usize,
}

struct Question<'a> {
    key: Key<'a>,
    /// Most edits of a program leave most of its replies as they were.
    readings: HashMap<String, Reading>,
}

impl<'a> Marker<'a> {
    /// One `id` must always come with the same `accepted` and `asked`.
    pub fn check(&mut self, id: &'a str, accepted: &'a [String], asked: Asked<'_>, reply: &str) -> Reading {
        if self.kept >= MAX_KEPT {
            *self = Self::default();
        }
        let Question { key, readings } = self.questions.entry(id).or_insert_with(|| {
            self.kept += accepted.len();
            Question { key: Key::new(accepted, asked), readings: HashMap::new() }
        });
        if let Some(reading) = readings.get(reply) {
            return reading.clone();
        }
        let reading = key.check(asked, reply);
        if reply.len() <= MAX_REPLY_BYTES {
            readings.insert(reply.to_owned(), reading.clone());
            self.kept += 1;
        }
        reading
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_as_a_fresh_key_does() {
        let questions = ["Ann has 3 eggs and buys 4. How many?", "How many dozen are 84?", "How many metres?"];
        let keys = [["7".to_owned()], ["4".to_owned()], ["7 m".to_owned()]];
        let replies = ["7", "4", "7.0", "7 dozen", "7 km", "She has 7 after buying 4.", "7 or 4", ""];
        let (mut marker, mut random) = (Marker::default(), rsilab_record::Seed::new(1).stream());
        for _ in 0..100 {
            let (at, reply) = (random.below(questions.len()), replies[random.below(replies.len())]);
            let asked = Asked { question: questions[at], choices: &[] };
            let fresh = Key::new(&keys[at], asked).check(asked, reply);
            assert_eq!(marker.check(questions[at], &keys[at], asked, reply), fresh, "{reply:?}");
        }
    }
}
