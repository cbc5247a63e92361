//! The protocol's small types. A value of one of them is in range, and each describes itself in JSON Schema.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use rsilab_record::ContentId;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Error, Result};

/// A member that has one allowed text, such as a `protocol`.
macro_rules! literal {
    ($name:ident = $text:literal) => {
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
        )]
        #[schemars(inline)]
        pub enum $name {
            #[default]
            #[serde(rename = $text)]
            Only,
        }
    };
}
pub(crate) use literal;

/// A string that passes a check. The pattern says the same to a reader of the schema.
macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $pattern:literal, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = $crate::Error;

            fn try_from(text: String) -> $crate::Result<Self> {
                let check: fn(&str) -> bool = $check;
                $crate::error::require!(check(&text), "the text must match {}", $pattern);
                Ok(Self(text))
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "pattern": $pattern })
            }
        }
    };
}
pub(crate) use checked_string;

checked_string!(AgentId, "^agent:ed25519-v1:[A-Za-z0-9_-]{43}$", |text| {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    text.strip_prefix("agent:ed25519-v1:").is_some_and(|rest| rest.len() == 43 && rest.bytes().all(is_base64))
});

checked_string!(Bits, "^[01]{1,4096}$", |text| {
    (1..=4096).contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b'0' | b'1'))
});

checked_string!(
    /// A natural number of any size.
    Dec,
    "^(0|[1-9][0-9]*)$",
    |text| text == "0" || (text.starts_with(|first| first != '0') && text.bytes().all(|byte| byte.is_ascii_digit()))
);

impl Dec {
    /// No energy comes near 2^64, so comparing one with the saturated value is exact.
    pub fn saturated(&self) -> u64 {
        self.parse().unwrap_or(u64::MAX)
    }
}

impl From<u64> for Dec {
    fn from(number: u64) -> Self {
        Self(number.to_string())
    }
}

/// The SHA-256 of an object's canonical JSON. Ids order as their texts do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Id(#[schemars(with = "String", regex(pattern = "^sha256:[0-9a-f]{64}$"))] ContentId);

impl Id {
    pub const fn from_digest(digest: [u8; 32]) -> Self {
        Self(ContentId(digest))
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self(ContentId::of(bytes))
    }

    pub fn digest(&self) -> &[u8; 32] {
        &self.0.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Id {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(Self).map_err(|rule: &str| Error::Invalid(rule.into()))
    }
}

macro_rules! bounded {
    ($(#[$doc:meta])* $name:ident($inner:ty as $spelling:literal), $check:expr, $schema:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(try_from = $spelling)]
        pub struct $name<const MIN: u32, const MAX: u32>($inner);

        impl<const MIN: u32, const MAX: u32> TryFrom<$inner> for $name<MIN, MAX> {
            type Error = Error;

            fn try_from(value: $inner) -> Result<Self> {
                let check: fn(&$inner) -> Result<()> = $check;
                check(&value).map(|()| Self(value))
            }
        }

        impl<const MIN: u32, const MAX: u32> Deref for $name<MIN, MAX> {
            type Target = $inner;

            fn deref(&self) -> &$inner {
                &self.0
            }
        }

        impl<const MIN: u32, const MAX: u32> JsonSchema for $name<MIN, MAX> {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                format!("{}_{MIN}_{MAX}", stringify!($name)).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                let schema: fn(&mut SchemaGenerator) -> Schema = $schema;
                schema(generator)
            }
        }
    };
}

bounded!(
    #[derive(Copy)]
    Int(u32 as "u32"),
    |number| {
        require!((MIN..=MAX).contains(number), "{number} is outside the range {MIN} to {MAX}");
        Ok(())
    },
    |_| json_schema!({ "type": "integer", "minimum": MIN, "maximum": MAX })
);

bounded!(
    /// Its length counts Unicode code points.
    Text(String as "String"),
    |text| {
        let length = text.chars().count();
        require!((MIN as usize..=MAX as usize).contains(&length), "needs {MIN} to {MAX} characters, not {length}");
        Ok(())
    },
    |_| json_schema!({ "type": "string", "minLength": MIN, "maxLength": MAX })
);

bounded!(
    /// Distinct ids, in the author's order.
    Ids(Vec<Id> as "Vec<Id>"),
    |ids| {
        require!((MIN as usize..=MAX as usize).contains(&ids.len()), "needs {MIN} to {MAX} ids, not {}", ids.len());
        require!(ids.iter().collect::<HashSet<_>>().len() == ids.len(), "an id is listed twice");
        Ok(())
    },
    |generator| {
        let items = generator.subschema_for::<Id>();
        json_schema!({ "type": "array", "items": items, "minItems": MIN, "maxItems": MAX, "uniqueItems": true })
    }
);

impl<const MIN: u32, const MAX: u32> Int<MIN, MAX> {
    /// The nearest value in range, for numbers that the program itself computes.
    pub fn clamped(number: u32) -> Self {
        Self(number.clamp(MIN, MAX))
    }
}

impl<const MIN: u32, const MAX: u32> FromStr for Int<MIN, MAX> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number: u32 = text.parse().map_err(|_| Error::Invalid(format!("needs an integer from {MIN} to {MAX}")))?;
        number.try_into()
    }
}

impl<const MIN: u32, const MAX: u32> FromStr for Text<MIN, MAX> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.to_owned().try_into()
    }
}
