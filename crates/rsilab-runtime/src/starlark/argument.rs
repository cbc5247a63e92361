//! A value that a run hands over, as `rsilab-ctx` reads it.

use rsilab_ctx::{Argument, Remembered};
use rsilab_record::Outcome;
use starlark::values::Value;
use starlark::values::dict::DictRef;

use super::held::{HeldEntry, remembered};
use super::values::{items, to_json};

const MAX_ARGUMENT_SIZE: usize = 32 << 20;

pub struct StarlarkArgument<'v, 'h> {
    pub value: Value<'v>,
    /// `ctx.history`, of an improver.
    pub held: &'h [HeldEntry],
}

impl Argument for StarlarkArgument<'_, '_> {
    fn is_none(&self) -> bool {
        self.value.is_none()
    }

    fn type_name(&self) -> &'static str {
        self.value.get_type()
    }

    fn into_json(self) -> Outcome<serde_json::Value> {
        to_json(self.value, MAX_ARGUMENT_SIZE)
    }

    fn into_members(self) -> Option<Vec<(String, Self)>> {
        let dict = DictRef::from_value(self.value)?;
        let member = |(key, value): (Value<'_>, _)| Some((key.unpack_str()?.to_owned(), Self { value, ..self }));
        dict.iter().map(member).collect()
    }

    fn into_entries(self) -> Option<Outcome<Vec<Remembered>>> {
        Some(remembered(items(self.value)?, self.held))
    }

    fn into_text(self) -> String {
        self.value.to_str()
    }
}
