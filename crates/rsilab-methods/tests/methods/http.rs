//! A real server on loopback, as its clients see it.

use std::io::{Read, Write};

use rsilab_methods::node::save;
use rsilab_methods::proposal::Language;
use rsilab_methods::search::SearchTask;
use rsilab_methods::server::{Settings, openapi};
use rsilab_methods::task::Task;
use rsilab_methods::wire::id_of;
use rsilab_methods::{Error, Remote};
use serde_json::json;

use crate::support::{Lab, author, connect, draft, read_reply, request};

const POST: &str = "POST /labs/v2/objects";

fn task(free: usize) -> Task {
    Task::Open(SearchTask::new("?".repeat(free)).unwrap())
}

fn body(free: usize) -> Vec<u8> {
    json!({ "kind": "search_task", "value": task(free) }).to_string().into()
}

#[test]
fn statuses_and_headers_follow_the_protocol() {
    let lab = Lab::new();
    let signed = author(1).sign(draft(Language::Traversal, &lab.partition(), 0)).unwrap();
    let id = id_of(&signed).unwrap();
    let server = lab.serve(|_| {});
    let check = |line: &str, body: &str, status: u16, parts: &[&str]| {
        let reply = request(&server.url(), line, "", body.as_bytes());
        let whole = format!("{}\n{}", reply.head, reply.body);
        assert!(reply.status == status && parts.iter().all(|part| whole.contains(part)), "{line}: {whole}");
        assert!(whole.contains("access-control-allow-origin: *"), "{line}: {whole}");
    };
    let posted = json!({ "value": signed }).to_string();
    let place = format!("/labs/v1/methods/objects/{id}");
    check("POST /labs/v1/methods/proposals", &posted, 201, &[&format!("location: {place}"), "no-store"]);
    check("POST /labs/v1/%6dethods/%70roposals", &posted, 201, &["application/json; charset=utf-8"]);
    check(&format!("GET {}", place.replace(':', "%3A")), "", 200, &[&format!("etag: \"{id}\""), "immutable"]);
    check("OPTIONS /labs/v1/objects", "", 204, &["get, post, options", "allow-headers: content-type"]);
    for line in ["GET /", "GET /labs/v1/objects/x", "GET /labs/v1/methods/models", "PUT /labs/v1/objects", "POST /labs"]
    {
        check(line, "", 404, &["not_found"]);
    }
    for body in ["[]", "null", "{}", r#"{"kind":"search_task","value":{}}"#] {
        check("POST /labs/v1/objects", body, 400, &["invalid_request"]);
    }
    for limit in ["0", "65", "x", "1.5", "-1", ""] {
        check(&format!("GET /labs/v1/methods/dataset?limit={limit}"), "", 413, &["invalid_labs_object"]);
    }
    for route in ["v1/methods/dataset?cursor=%C3%A9", "v2/log?state=99", "v2/log?after=-1"] {
        check(&format!("GET /labs/{route}"), "", 400, &["invalid_labs_object"]);
    }
    check(&format!("GET /labs/v1/rulesets/{id}"), "", 400, &["invalid_labs_object"]);
}

#[test]
fn every_described_route_exists_and_every_schema_resolves() {
    let lab = Lab::new();
    let description = openapi();
    let server = lab.serve(|_| {});
    let text = description.to_string();
    let evaluation = lab.run(1, draft(Language::Traversal, &lab.partition(), 0)).evaluation_id.to_string();
    for (path, operations) in description["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let line = format!("{} {}", method.to_uppercase(), path.replace("{id}", &evaluation));
            let status = request(&server.url(), &line, "", b"{}").status;
            assert!(status != 404 && operation["responses"][status.to_string()].is_object(), "{line}: {status}");
        }
    }
    let references: Vec<&str> =
        text.split(r##""$ref":"#"##).skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(references.len() > 50 && references.iter().all(|place| description.pointer(place).is_some()));
}

#[test]
fn oversized_nested_and_malformed_requests_store_nothing() {
    let lab = Lab::new();
    let server = lab.serve(|_| {});
    let state = lab.state();
    let url = server.url();
    let padded = |size: usize| [body(8), vec![b' '; size - body(8).len()]].concat();
    assert_eq!(request(&url, POST, "", &padded(131_073)).status, 413);
    assert_eq!(request(&url, POST, "", &padded(4 << 20)).status, 413);
    assert_eq!(request(&url, POST, "", "[".repeat(100_000).as_bytes()).status, 400);
    assert_eq!(request(&url, POST, "", r#"{"value":"#.repeat(10_000).as_bytes()).status, 400);
    assert_eq!(request(&url, POST, "", b"\xff\xfe").status, 400);
    let raw = |text: String| {
        let mut stream = connect(&url);
        stream.write_all(text.as_bytes()).unwrap();
        read_reply(stream).status
    };
    let head = format!("{POST} HTTP/1.1\r\nconnection: close\r\n");
    assert_eq!(raw(format!("{head}content-length: 1000000000000\r\n\r\n")), 413);
    assert_eq!(raw(format!("{head}transfer-encoding: chunked\r\n\r\n30000\r\n{}", " ".repeat(0x30000))), 413);
    assert_eq!(raw(format!("{head}transfer-encoding: chunked\r\n\r\nzz\r\n")), 400);
    assert_eq!(raw("nonsense\r\n\r\n".into()), 400);
    assert_eq!(lab.state(), state);
    assert_eq!(request(&url, POST, "", &padded(131_072)).status, 201);
}

#[test]
fn slow_clients_are_cut_off_and_hold_up_nobody() {
    let lab = Lab::new();
    let server = lab.serve(|settings| settings.queue = 1);
    let mut slow_head = connect(&server.url());
    let mut slow_body = connect(&server.url());
    write!(slow_head, "{POST} HTT").unwrap();
    write!(slow_body, "{POST} HTTP/1.1\r\ncontent-length: 100\r\n\r\n{{").unwrap();
    assert_eq!(request(&server.url(), POST, "", &body(8)).status, 201);
    let reply = read_reply(slow_body);
    assert!(reply.status == 400 && reply.body.contains("did not arrive"), "{}", reply.body);
    slow_head.read_to_end(&mut Vec::new()).expect("the server should have closed the connection");
}

#[test]
fn other_addresses_need_a_token_and_writes_must_bear_it() {
    const TOKEN: &str = "a-token-for-this-test";
    // The settings are only checked: nothing listens on this address.
    let open_to_all = Settings::new(([0, 0, 0, 0], 0).into());
    assert!(open_to_all.check().unwrap_err().to_string().contains("RSILAB_METHODS_TOKEN"));
    assert!(Settings { token: Some("short".into()), ..Settings::new(open_to_all.address) }.check().is_err());
    Settings { token: Some(TOKEN.into()), ..open_to_all }.check().unwrap();

    let lab = Lab::new();
    let server = lab.serve(|settings| settings.token = Some(TOKEN.into()));
    let state = lab.state();
    for header in ["", "authorization: Bearer wrong\r\n", &format!("authorization: Basic {TOKEN}\r\n")] {
        assert_eq!(request(&server.url(), POST, header, &body(8)).status, 401);
    }
    assert_eq!(request(&server.url(), "GET /labs/v1/methods", "", b"").status, 200);
    assert!(matches!(save(&Remote::new(&server.url(), None).unwrap(), &task(8)), Err(Error::Connection(_))));
    assert_eq!(lab.state(), state);
    save(&Remote::new(&server.url(), Some(TOKEN.into())).unwrap(), &task(8)).unwrap();
}

#[test]
fn a_spent_quota_gets_429() {
    let lab = Lab::new();
    let server = lab.serve(|settings| settings.quota = 1);
    assert_eq!(request(&server.url(), POST, "", &body(8)).status, 201);
    let state = lab.state();
    let reply = request(&server.url(), POST, "", &body(9));
    assert!(reply.status == 429 && reply.head.contains("retry-after: "), "{}", reply.head);
    assert_eq!(lab.state(), state);
}

#[test]
fn a_full_queue_gets_503_while_reads_go_on() {
    let lab = Lab::new();
    let server = lab.serve(|settings| settings.queue = 1);
    let database = lab.database();
    // Whichever write comes first waits for this lock, and so fills the queue.
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    let (sender, replies) = std::sync::mpsc::channel();
    for free in [8, 9] {
        let sender = sender.clone();
        let url = server.url();
        std::thread::spawn(move || sender.send(request(&url, POST, "", &body(free))));
    }
    let refused = replies.recv().unwrap();
    assert!(refused.status == 503 && refused.head.contains("retry-after: 1"), "{}", refused.head);
    assert_eq!(request(&server.url(), "GET /labs/v1/methods/dataset", "", b"").status, 200);
    database.execute_batch("COMMIT").unwrap();
    assert_eq!(replies.recv().unwrap().status, 201);
}
