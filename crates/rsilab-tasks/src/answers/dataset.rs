//! The stored form of questions and their answers.

use rsilab_record::{Case, Features, Tree};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

/// Without a scorer, it is stored as the bare list of its items.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Answers {
    pub items: Vec<AnswerItem>,
    pub scorer: Option<Scorer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnswerItem {
    /// Its features hold the `question`, and any `context` and `choices`.
    pub case: Case,
    pub checker: Checker,
    /// The rest of its row. No program sees this.
    #[serde(default, skip_serializing_if = "Features::is_empty")]
    pub columns: Features,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Checker {
    /// For an item with choices, the one accepted answer is the letters of the right ones.
    Lenient {
        accepted: Vec<String>,
    },
    Exact {
        answer: String,
    },
    Numeric {
        value: f64,
        absolute_tolerance: f64,
        relative_tolerance: f64,
        unit: Option<String>,
        /// Of a whole number that a float cannot hold.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        digits: Option<String>,
    },
}

/// The user's own code, which scores in the checker's place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scorer {
    pub files: Tree,
    pub entry: ScorerEntry,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum ScorerEntry {
    Function { file: String, name: String },
    Command(String),
}

impl AnswerItem {
    pub(super) fn question(&self) -> &str {
        self.text("question")
    }

    pub(super) fn context(&self) -> &str {
        self.text("context")
    }

    pub(super) fn choices(&self) -> Vec<&str> {
        let listed = self.case.features.get("choices").and_then(Value::as_array);
        listed.into_iter().flatten().filter_map(Value::as_str).collect()
    }

    fn text(&self, feature: &str) -> &str {
        self.case.features.get(feature).and_then(Value::as_str).unwrap_or_default()
    }
}

impl AsRef<Case> for AnswerItem {
    fn as_ref(&self) -> &Case {
        &self.case
    }
}

impl Checker {
    /// Each right answer, as a program could give it.
    pub(super) fn accepted(&self) -> Vec<String> {
        match self {
            Self::Lenient { accepted } => accepted.clone(),
            Self::Exact { answer } => vec![answer.clone()],
            Self::Numeric { value, unit, digits, .. } => {
                let number = digits.clone().unwrap_or_else(|| value.to_string());
                vec![unit.as_ref().map_or(number.clone(), |unit| format!("{number} {unit}"))]
            }
        }
    }

    /// The right answer, or the list of them if there are several.
    pub(super) fn expected(&self) -> Value {
        match &self.accepted()[..] {
            [] => Value::Null,
            [only] => json!(only),
            several => json!(several),
        }
    }
}

impl Serialize for Answers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.scorer.is_some() { Self::serialize(self, serializer) } else { self.items.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Answers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherForm)
    }
}

/// `#[serde(untagged)]` cannot read floats where `serde_json` keeps arbitrary precision.
struct EitherForm;

impl<'de> Visitor<'de> for EitherForm {
    type Value = Answers;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list of items, or the items and their scorer")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Answers, A::Error> {
        Ok(Answers { items: Vec::deserialize(SeqAccessDeserializer::new(items))?, scorer: None })
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Answers, A::Error> {
        Answers::deserialize(MapAccessDeserializer::new(fields))
    }
}
