//! A client's own request, which goes to the server in the client's API, and the reply on its way back.

use rsilab_record::{Api, Models};
use serde_json::{Value, json};

use crate::content::{check_content, check_tools};
use crate::prompt::over_the_models;
use crate::{Format, Prompt, stream};

const MAX_REPLIES: u64 = 128;

/// How the client wants its reply.
#[derive(Clone, Copy)]
pub struct Presentation {
    pub format: Format,
    pub is_streamed: bool,
    has_usage_chunk: bool,
}

impl Presentation {
    pub fn of(format: Format, body: &Value) -> Self {
        let is_streamed = body["stream"] == true && !format.length_limits().is_empty();
        Self { format, is_streamed, has_usage_chunk: body["stream_options"]["include_usage"] == true }
    }

    /// A stream is made from the finished reply, which is on disk by then.
    pub fn render(self, reply: &Value) -> String {
        match self.format {
            Format::Chat if self.is_streamed => stream::chat(reply, self.has_usage_chunk),
            Format::Responses if self.is_streamed => stream::responses(reply),
            Format::Messages if self.is_streamed => stream::messages(reply),
            _ => reply.to_string(),
        }
    }
}

impl Prompt {
    /// The error says what the client may not ask.
    pub fn passed(models: &Models, format: Format, body: Value) -> Result<Self, String> {
        let Value::Object(mut fields) = body else { return Err("a request is a JSON object".to_owned()) };
        fields.retain(|name, value| !value.is_null() && name != "stream" && name != "stream_options");
        if fields.remove("store").is_some_and(|store| store != false) {
            return Err("`store` would have the provider remember this request; leave it out".to_owned());
        }
        let name = fields.remove("model").unwrap_or_default();
        let model = match &models.choices[..] {
            [only] => only,
            all => all.iter().find(|model| name == *model.name).ok_or_else(|| {
                let names = Vec::from_iter(all.iter().map(|model| model.name.as_str()));
                format!("the study lists no model {name}; its models are {}", names.join(", "))
            })?,
        };
        if let Some(name) = fields.keys().find(|name| !format.has_field(name) && !models.allowed_fields.contains(name))
        {
            return Err(format!("the field `{name}` is not passed on; a study allows it with --allow-field {name}"));
        }
        if fields.get("n").is_some_and(|n| !n.as_u64().is_some_and(|n| (1..=MAX_REPLIES).contains(&n))) {
            return Err(format!("`n` must be a whole number from 1 to {MAX_REPLIES}"));
        }
        check_tools(fields.get("tools"))?;
        let field = format.input_field();
        [field, "system", "instructions"].iter().filter_map(|name| fields.get(*name)).try_for_each(check_content)?;
        let messages = match (format, fields.remove(field)) {
            (Format::Embeddings, Some(input)) => {
                fields.insert(field.to_owned(), input);
                Vec::new()
            }
            (Format::Responses, Some(Value::String(text))) => vec![json!({ "role": "user", "content": text })],
            (_, Some(Value::Array(list))) if !list.is_empty() && list.iter().all(Value::is_object) => list,
            _ => return Err(format!("`{field}` is missing, or is no list of messages")),
        };
        // The scenario writes its parameters as for chat completions.
        let parameters = over_the_models(model, fields, format, format == Format::Chat && model.api == Api::Openai);
        Ok(Self { model: model.name.clone(), messages, parameters, format: Some(format) })
    }
}

/// With the fields of both makers' lists.
pub fn list_models(models: Option<&Models>) -> Value {
    let entry = |name: &String| {
        json!({
            "id": name, "object": "model", "created": 0, "owned_by": "rsilab",
            "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z",
        })
    };
    let data = Vec::from_iter(models.iter().flat_map(|models| &models.choices).map(|model| entry(&model.name)));
    json!({ "object": "list", "data": data, "has_more": false })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prompt::tests::model;

    fn models(count: usize) -> Models {
        let choices = vec![model("openai", json!({ "max_tokens": 50, "temperature": 0.5 })); count];
        Models { choices, tokens_per_case: 1, allowed_fields: vec!["mine".to_owned()] }
    }

    #[test]
    fn whatever_makes_the_provider_act_or_remember_is_refused_by_name() {
        let part = |part: Value| json!({ "messages": [{ "role": "user", "content": [part] }] });
        for (format, extra, name) in [
            (Format::Chat, json!({ "web_search_options": {} }), "web_search_options"),
            (Format::Chat, json!({ "models": ["other"] }), "`models`"),
            (Format::Chat, json!({ "store": true }), "`store`"),
            (Format::Chat, json!({ "n": 0 }), "`n`"),
            (Format::Chat, json!({ "messages": "Hello" }), "`messages`"),
            (Format::Chat, json!({ "tools": [{ "google_search": {} }] }), "google_search"),
            (Format::Chat, part(json!({ "image_url": { "url": "https://a.example" } })), "`url`"),
            (Format::Chat, part(json!({ "file": { "file_data": "https://a.example" } })), "`file_data`"),
            (Format::Chat, part(json!({ "file": { "file_id": "f" } })), "`file_id`"),
            (Format::Messages, part(json!({ "source": { "type": "url", "url": "a" } })), "`url`"),
            (Format::Messages, json!({ "tools": [{ "type": "web_search_20250305" }] }), "web_search"),
            (Format::Messages, json!({ "mcp_servers": [] }), "mcp_servers"),
            (Format::Responses, json!({ "tools": [{ "type": "code_interpreter" }] }), "code_interpreter"),
            (Format::Responses, json!({ "conversation": "c" }), "conversation"),
            (Format::Responses, json!({ "input": [{ "type": "item_reference", "id": "a" }] }), "item_reference"),
        ] {
            let mut body = json!({ format.input_field(): [{ "role": "user", "content": "See https://a.example." }] });
            assert!(Prompt::passed(&models(1), format, body.clone()).is_ok());
            body.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
            let refusal = Prompt::passed(&models(1), format, body).unwrap_err();
            assert!(refusal.contains(name), "{name} is not in {refusal}");
        }
    }

    #[test]
    fn an_only_model_serves_every_name_within_its_limit() {
        let body = json!({ "model": "other", "input": "Hi", "max_output_tokens": 99, "stream": true, "mine": 1 });
        let sent = Prompt::passed(&models(1), Format::Responses, body.clone()).unwrap().body(&models(1).choices[0]);
        let input = json!([{ "role": "user", "content": "Hi" }]);
        assert_eq!(sent, json!({ "model": "m", "input": input, "max_output_tokens": 50, "store": false, "mine": 1 }));
        assert!(Prompt::passed(&models(2), Format::Responses, body).unwrap_err().contains("no model \"other\""));
    }
}
