//! The kinds of request that go to a server, and the fields that each may have.

use rsilab_record::Api;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Chat,
    Responses,
    Embeddings,
    Messages,
    CountTokens,
}

/// None of these has the provider act, remember, route to another model or bill at another price.
const CHAT: &str = "messages temperature top_p top_k min_p max_tokens max_completion_tokens n seed stop tools tool_choice \
    parallel_tool_calls functions function_call response_format reasoning_effort verbosity frequency_penalty \
    presence_penalty repetition_penalty logit_bias logprobs top_logprobs prediction chat_template_kwargs thinking user \
    metadata prompt_cache_key safety_identifier";
const RESPONSES: &str = "input instructions temperature top_p max_output_tokens tools tool_choice parallel_tool_calls text \
    reasoning include truncation top_logprobs previous_response_id user metadata prompt_cache_key safety_identifier";
const EMBEDDINGS: &str = "input dimensions encoding_format user";
const MESSAGES: &str = "messages system temperature top_p top_k max_tokens stop_sequences tools tool_choice thinking \
    output_config output_format cache_control metadata";

impl Format {
    pub const ALL: [Self; 5] = [Self::Chat, Self::Responses, Self::Embeddings, Self::Messages, Self::CountTokens];

    /// The one in which `ctx.model` speaks to a model.
    pub fn of(api: Api) -> Self {
        match api {
            Api::Openai => Self::Chat,
            Api::Anthropic => Self::Messages,
            Api::Responses => Self::Responses,
        }
    }

    /// Below `/v1`.
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Responses => "responses",
            Self::Embeddings => "embeddings",
            Self::Messages => "messages",
            Self::CountTokens => "messages/count_tokens",
        }
    }

    pub(crate) fn is_anthropic(self) -> bool {
        matches!(self, Self::Messages | Self::CountTokens)
    }

    pub(crate) fn has_field(self, name: &str) -> bool {
        let fields = match self {
            Self::Chat => CHAT,
            Self::Responses => RESPONSES,
            Self::Embeddings => EMBEDDINGS,
            Self::Messages | Self::CountTokens => MESSAGES,
        };
        fields.split(' ').any(|field| field == name)
    }

    /// The field that holds the conversation.
    pub(crate) fn input_field(self) -> &'static str {
        if matches!(self, Self::Responses | Self::Embeddings) { "input" } else { "messages" }
    }

    /// The names of the limit on a reply's length.
    pub(crate) fn length_limits(self) -> &'static [&'static str] {
        match self {
            Self::Chat => &["max_tokens", "max_completion_tokens"],
            Self::Responses => &["max_output_tokens"],
            Self::Messages => &["max_tokens"],
            Self::Embeddings | Self::CountTokens => &[],
        }
    }

    /// An error as this API's clients read it.
    pub fn error(self, status: u16, message: &str) -> Value {
        let kind = match status {
            402 => "billing_error",
            404 => "not_found_error",
            413 => "request_too_large",
            _ => "invalid_request_error",
        };
        if self.is_anthropic() {
            return json!({ "type": "error", "error": { "type": kind, "message": message } });
        }
        let code = (status == 402).then_some("budget_exceeded");
        json!({ "error": { "type": kind, "message": message, "code": code, "param": null } })
    }
}
