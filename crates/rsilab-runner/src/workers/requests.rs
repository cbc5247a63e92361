//! What a run asks, whether on its own line or over HTTP, and the form in which the answer goes back.

use rsilab_ctx::{Answer, Reply, Request};
use rsilab_model::{Format, Presentation, Prompt, list_models};
use rsilab_record::{Cost, Failure, FailureKind, Outcome, Plan, WorkspaceOp};
use rsilab_sandbox::{Clock, HttpRequest, HttpResponse, check_storable};
use serde_json::{Value, json};

use super::protocol::{WorkerCall, WorkerReply};
use crate::calls::{ModelCall, Question};

const MAX_QUOTED_PATH_CHARS: usize = 80;

pub enum Asked {
    Model(ModelCall),
    /// Of the broker.
    Ctx(Request),
    /// What an operation in the run's workspace gave.
    WorkspaceResult(WorkspaceOp, Value),
    Task,
    Remaining,
    Log(Value),
    Commit(Answer),
    /// Something whose answer needs nothing of the run.
    Known(Outcome<Value>),
}

#[derive(Clone, Copy)]
pub enum Delivery {
    /// A failure ends the run, here and on a thread's connection.
    Line,
    Thread,
    /// A failure is a response, here and in a model's API. The number is its status, unless it is that of a limit.
    Ctx(u16),
    Api(Presentation, u16),
}

impl Asked {
    pub fn read(call: WorkerCall, plan: &Plan) -> (Self, Delivery) {
        match call {
            WorkerCall::Request(request) => (Self::of(request, true), Delivery::Line),
            WorkerCall::WorkspaceResult(operation, result) => {
                (Self::WorkspaceResult(operation, result), Delivery::Line)
            }
            WorkerCall::Http(request) => Self::over_http(request, plan),
        }
    }

    fn of(request: Request, is_ordered: bool) -> Self {
        match request {
            Request::Model(request) => Self::Model(ModelCall {
                question: Question::Ctx(request),
                is_ordered,
                is_from_judge: false,
                is_retry: false,
            }),
            other => Self::Ctx(other),
        }
    }

    fn over_http(request: HttpRequest, plan: &Plan) -> (Self, Delivery) {
        let HttpRequest { is_from_judge, method, path, body, is_retry } = request;
        let body = body.and_then(|text| parse(&text).map_err(|cause| (400, cause)));
        let status = body.as_ref().err().map_or(400, |(status, _)| *status);
        let body = body.map_err(|(_, cause)| cause);
        let ctx_call = |name, body: Result<Value, String>| {
            body.map_err(Failure::error)
                .and_then(|body| Self::of_ctx(name, body))
                .unwrap_or_else(|it| Self::Known(Err(it)))
        };
        match path.strip_prefix("/ctx/") {
            Some(name) if !is_from_judge => return (ctx_call(name, body), Delivery::Ctx(status)),
            _ if path == "/thread/model" && !is_from_judge => return (ctx_call("model", body), Delivery::Thread),
            _ => {}
        }

        let route = path.trim_start_matches("/v1").trim_matches('/');
        let format = Format::ALL.into_iter().find(|format| format.path() == route && method == "POST");
        let presentation = Presentation::of(format.unwrap_or(Format::Chat), body.as_ref().unwrap_or(&Value::Null));
        let (prompt, status) = match (format, body) {
            (None, _) if route == "models" && method == "GET" => {
                return (Self::Known(Ok(list_models(plan.models.as_ref()))), Delivery::Ctx(status));
            }
            (None, Ok(_)) => (Err(no_route(&method, &path)), 404),
            (_, Err(cause)) => (Err(cause), status),
            (Some(format), Ok(body)) => {
                let models = plan.models.as_ref().ok_or_else(|| Question::NO_MODEL.to_owned());
                (models.and_then(|models| Prompt::passed(models, format, body)), status)
            }
        };
        let question = prompt.map_or_else(|cause| Question::Refused(Failure::error(cause).message), Question::Passed);
        (
            Self::Model(ModelCall { question, is_ordered: false, is_from_judge, is_retry }),
            Delivery::Api(presentation, status),
        )
    }

    fn of_ctx(name: &str, mut arguments: Value) -> Outcome<Self> {
        let mut only = |name: &str| arguments.get_mut(name).map(Value::take).unwrap_or_default();
        Ok(match name {
            "task" => Self::Task,
            "remaining" => Self::Remaining,
            "log" => Self::Log(only("value")),
            "case_info" => Self::of(Request::decode(name, only("id"))?, false),
            "commit" => Self::Commit(Answer::decode(arguments)?),
            _ => Self::of(Request::decode(name, arguments)?, false),
        })
    }
}

fn parse(text: &str) -> Result<Value, String> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    let body = serde_json::from_str(text).map_err(|cause| format!("the request's body is not JSON: {cause}"))?;
    check_storable(&body).map(|()| body).map_err(|failure| failure.message)
}

fn no_route(method: &str, path: &str) -> String {
    let asked: String = format!("{method} {path}").chars().take(MAX_QUOTED_PATH_CHARS).collect();
    format!("there is no route {asked:?}: under /v1, GET models, and POST {}", Format::ALL.map(Format::path).join(", "))
}

impl Delivery {
    /// Whether the caller hears of a failure, and may go on.
    pub fn survives_failure(self) -> bool {
        matches!(self, Self::Ctx(_) | Self::Api(..))
    }

    /// `clock` is what an answer does to the run's limit of time. Where it restarts it, a spent budget runs it out.
    pub fn reply(self, outcome: Outcome<Value>, remaining: Cost, clock: Clock) -> Outcome<WorkerReply> {
        let response =
            |status, body, is_stream, clock| Ok(WorkerReply::Http(HttpResponse { status, is_stream, body, clock }));
        let (failure, format, status) = match (self, outcome) {
            (Self::Line, outcome) => return outcome.map(|value| WorkerReply::Line(Reply { value, remaining })),
            (Self::Thread, outcome) => {
                let body = json!({ "value": outcome?, "remaining": remaining.visible() });
                return response(200, body.to_string(), false, clock);
            }
            (Self::Ctx(_), Ok(value)) => return response(200, value.to_string(), false, clock),
            (Self::Api(form, _), Ok(value)) => return response(200, form.render(&value), form.is_streamed, clock),
            (Self::Ctx(status), Err(failure)) => (failure, Format::Chat, status),
            (Self::Api(form, status), Err(failure)) => (failure, form.format, status),
        };
        // Clients retry a 429.
        let status = if matches!(failure.kind, FailureKind::OverBudget | FailureKind::Limit) { 402 } else { status };
        let clock = if clock == Clock::Restarts && status == 402 { Clock::RunsOut } else { Clock::GoesOn };
        response(status, format.error(status, &failure.message).to_string(), false, clock)
    }
}
