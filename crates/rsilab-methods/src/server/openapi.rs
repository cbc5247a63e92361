//! The OpenAPI description. Its schemas come from the types that the node parses, so the two cannot drift apart.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::critique::SignedCritique;
use crate::node::{LogPage, Stored};
use crate::partition::{PartitionTask, Record, Ruleset, SequenceResult};
use crate::proposal::SignedProposal;
use crate::search::{EvidenceSet, Policy, SearchEvaluation, SearchTask};
use crate::store::{DEFAULT_LIMIT, DatasetPage, MAX_LIMIT};
use crate::traversal::{TraversalEvaluation, TraversalModel};
use crate::{Id, Kind};

pub fn openapi() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let id = generator.subschema_for::<Id>();
    let kind = generator.subschema_for::<Kind>();
    let stored = generator.subschema_for::<Stored>();
    let natural = json!({ "type": "integer", "minimum": 0 });
    let by_id = json!([{ "name": "id", "in": "path", "required": true, "schema": id }]);
    let ruleset = json!({
        "type": "object",
        "required": ["ruleset_id", "ruleset"],
        "properties": { "ruleset_id": id, "ruleset": generator.subschema_for::<Ruleset>() },
    });
    let paging = json!([
        query("cursor", json!({ "type": "string", "pattern": "^[0-4]:sha256:[0-9a-f]{64}$" })),
        query("limit", json!({ "type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT })),
    ]);
    let filters = json!([
        query("after", natural.clone()),
        query("state", natural),
        query("task", json!(id)),
        query("kind", json!(kind)),
    ]);
    let page = generator.subschema_for::<DatasetPage>();
    let log = generator.subschema_for::<LogPage>();
    let none = json!([]);
    let object = json!({ "type": "object" });
    let mut envelopes = |kinds: &[Kind]| json!({ "oneOf": kinds.iter().map(|&kind| envelope(&mut generator, kind, true)).collect::<Vec<_>>() });
    let mut paths = json!({
        "/labs/v1/objects": post("Store a ruleset, result, task or record", envelopes(&Kind::PLAIN)),
        "/labs/v1/objects/{id}": get("Read an object of any kind", &by_id, json!(stored)),
        "/labs/v1/rulesets/{id}": get("Read a ruleset", &by_id, ruleset),
        "/labs/v1/methods": get("Discover the method routes", &none, object.clone()),
        "/labs/v1/methods/objects/{id}": get("Read a proposal, critique, evaluation or model", &by_id, json!(stored)),
        "/labs/v1/methods/dataset": get("Read a page of the data set, which is no snapshot", &paging, json!(page)),
        "/labs/v2/objects": post("Store an object of any kind", envelopes(&Kind::ALL)),
        "/labs/v2/log": get("List objects in their order of arrival, in one state", &filters, json!(log)),
        "/openapi.json": get("Read this description", &none, object),
    });
    for (name, kind) in Kind::COLLECTIONS {
        paths[format!("/labs/v1/methods/{name}")] =
            post(&format!("Store a {kind}"), envelope(&mut generator, kind, false));
    }
    let mut schemas = generator.take_definitions(true);
    let text = json!({ "type": "string" });
    let refusal =
        json!({ "type": "object", "required": ["error"], "properties": { "error": text, "error_description": text } });
    schemas.insert("Refusal".into(), refusal);
    json!({
        "openapi": "3.1.0",
        "info": { "title": "rsilab method-research node", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": { "schemas": schemas, "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
    })
}

fn schema_of(generator: &mut SchemaGenerator, kind: Kind) -> Schema {
    match kind {
        Kind::Ruleset => generator.subschema_for::<Ruleset>(),
        Kind::Result => generator.subschema_for::<SequenceResult>(),
        Kind::Task => generator.subschema_for::<PartitionTask>(),
        Kind::Record => generator.subschema_for::<Record>(),
        Kind::MethodProposal | Kind::SearchProposal => generator.subschema_for::<SignedProposal>(),
        Kind::MethodCritique | Kind::SearchCritique => generator.subschema_for::<SignedCritique>(),
        Kind::MethodEvaluation => generator.subschema_for::<TraversalEvaluation>(),
        Kind::ResearchModel => generator.subschema_for::<TraversalModel>(),
        Kind::SearchTask => generator.subschema_for::<SearchTask>(),
        Kind::SearchEvaluation => generator.subschema_for::<SearchEvaluation>(),
        Kind::EvidenceSet => generator.subschema_for::<EvidenceSet>(),
        Kind::SearchPolicy => generator.subschema_for::<Policy>(),
    }
}

fn envelope(generator: &mut SchemaGenerator, kind: Kind, names_kind: bool) -> Value {
    let mut envelope = json!({
        "type": "object",
        "required": if names_kind { vec!["kind", "value"] } else { vec!["value"] },
        "properties": { "value": schema_of(generator, kind), "id": generator.subschema_for::<Option<Id>>() },
        "additionalProperties": names_kind,
    });
    if names_kind {
        envelope["properties"]["kind"] = json!({ "const": kind });
    }
    envelope
}

fn query(name: &str, schema: Value) -> Value {
    json!({ "name": name, "in": "query", "schema": schema })
}

fn content(description: &str, schema: Value) -> Value {
    json!({ "description": description, "content": { "application/json": { "schema": schema } } })
}

fn refusal(description: &str) -> Value {
    content(description, json!({ "$ref": "#/components/schemas/Refusal" }))
}

fn get(summary: &str, parameters: &Value, schema: Value) -> Value {
    let responses = json!({
        "200": content("Found", schema),
        "400": refusal("A bad parameter, or an unknown ruleset"),
        "404": refusal("No such object"),
        "413": refusal("`limit` is out of range"),
    });
    json!({ "get": { "summary": summary, "parameters": parameters, "responses": responses } })
}

fn post(summary: &str, body: Value) -> Value {
    let later = |description: &str| {
        let mut response = refusal(description);
        response["headers"] = json!({ "Retry-After": { "schema": { "type": "integer" } } });
        response
    };
    let properties = json!({ "status": { "const": "stored" }, "id": { "type": "string" } });
    let stored = json!({ "type": "object", "required": ["status", "id"], "properties": properties });
    let responses = json!({
        "201": content("Checked, and on the disk", stored),
        "400": refusal("A fault of JSON, shape, range, reference, signature, recomputation or id"),
        "401": refusal("The node has a write token"),
        "413": refusal("Over 131072 bytes, an even stride, a wrong length, or a result that needs a record"),
        "429": later("This address has spent its quota"),
        "503": later("The queue of writes is full"),
    });
    let mut body = content("At most 131072 bytes", body);
    body["required"] = true.into();
    json!({ "post": { "summary": summary, "security": [{}, { "token": [] }], "requestBody": body, "responses": responses } })
}
