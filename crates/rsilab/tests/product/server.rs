//! A scripted model server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Received>>>,
}

#[derive(Clone)]
pub struct Received {
    pub head: String,
    pub body: Value,
}

pub struct Response {
    pub status: u16,
    pub headers: &'static str,
    pub body: Value,
}

pub const INPUT_TOKENS: u64 = 30;
pub const OUTPUT_TOKENS: u64 = 7;

pub fn says(text: impl Into<Value>) -> Response {
    let usage = json!({ "prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS });
    Response {
        status: 200,
        headers: "",
        body: json!({ "choices": [{ "message": { "content": text.into() }, "finish_reason": "stop" }], "usage": usage }),
    }
}

pub fn fails(status: u16, message: &str) -> Response {
    Response { status, headers: "Retry-After: 0\r\n", body: json!({ "error": { "message": message } }) }
}

pub fn block(search: &str, replacement: &str) -> String {
    format!("<<<<<<< SEARCH\n{search}\n=======\n{replacement}\n>>>>>>> REPLACE\n")
}

impl Received {
    pub fn prompt(&self) -> &str {
        self.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
    }

    /// An edit that puts `new` in place of the prompt's last line that sets X.
    pub fn edit(&self, new: impl FnOnce(f64) -> String) -> Response {
        let line = self.prompt().lines().rfind(|line| line.trim_start().starts_with("X = ")).unwrap_or("X = none");
        let indent = &line[..line.len() - line.trim_start().len()];
        says(block(line, &format!("{indent}{}", new(line.trim()[4..].parse().unwrap_or(0.0)))))
    }

    /// Moves X by an amount that depends on the prompt alone.
    pub fn step(&self) -> Response {
        let draw = f64::from(rsilab_record::ContentId::of(self.prompt().as_bytes()).0[0]) / 255.0;
        self.edit(|x| format!("X = {:.4}", x + 1.5 * draw - 0.4))
    }
}

impl Server {
    /// `script` gets each request with its number, from 1.
    pub fn start(script: impl Fn(usize, &Received) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, script) = (server.requests.clone(), Arc::new(script));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, script) = (requests.clone(), script.clone());
                std::thread::spawn(move || {
                    let mut reader = BufReader::new(stream);
                    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
                    let mut body =
                        vec![0; head.lines().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?];
                    reader.read_exact(&mut body).ok()?;
                    let received = Received { head, body: serde_json::from_slice(&body).unwrap() };
                    let number = {
                        let mut requests = requests.lock().unwrap();
                        requests.push(received.clone());
                        requests.len()
                    };
                    let Response { status, headers, body } = script(number, &received);
                    let body = body.to_string();
                    let reply = format!(
                        "HTTP/1.1 {status} X\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
                        body.len()
                    );
                    reader.get_mut().write_all(reply.as_bytes()).ok()
                });
            }
        });
        server
    }

    pub fn flags(&self) -> String {
        format!("--model scripted --model-url {}", self.url)
    }

    pub fn wait_for(&self, requests: usize) {
        for _ in 0..3000 {
            if self.requests().len() >= requests {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        panic!("the request never came");
    }

    pub fn requests(&self) -> Vec<Received> {
        self.requests.lock().unwrap().clone()
    }
}
