//! One connection's requests and responses, in HTTP/1.1.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::Deserialize;

use super::{Calls, HttpRequest, HttpResponse};

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_HEADERS: usize = 128;
const MAX_BODY_BYTES: usize = 32 << 20;
/// Some clients send a request again if its stream is silent for minutes.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";

type Body = Result<String, (u16, String)>;

#[derive(Default)]
struct Head {
    method: String,
    path: String,
    /// `None` if the body comes in chunks.
    length: Option<usize>,
    is_retry: bool,
    awaits_permission: bool,
    closes: bool,
    is_malformed: bool,
}

pub fn serve(mut stream: &TcpStream, calls: &Calls, is_from_judge: bool, may_stay_open: bool) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    while let Some(head) = read_head(&mut reader)? {
        if head.awaits_permission {
            stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let stays_open = calls.with_room(head.length.unwrap_or(MAX_BODY_BYTES).min(MAX_BODY_BYTES), || {
            let body = read_body(&mut reader, &head)?;
            let stays_open = may_stay_open && !head.closes && body.is_ok();
            let Head { method, path, is_retry, .. } = head;
            respond(stream, calls, HttpRequest { is_from_judge, method, path, body, is_retry }, stays_open)
        })?;
        if !stays_open {
            break;
        }
    }
    Ok(())
}

/// Returns whether the connection stays open.
fn respond(mut stream: &TcpStream, calls: &Calls, request: HttpRequest, stays_open: bool) -> io::Result<bool> {
    let (response, has_begun) = if asks_for_stream(&request) {
        keep_alive(stream, || calls.ask(request))?
    } else {
        (calls.ask(request), false)
    };
    let Some(HttpResponse { status, is_stream, body, .. }) = response else {
        // The caller must not go on, so it hears nothing until it is killed.
        return io::copy(&mut stream, &mut io::sink()).map(|_| false);
    };
    if has_begun {
        let events = if is_stream { body } else { format!("event: error\ndata: {body}\n\n") };
        return stream.write_all(events.as_bytes()).map(|()| false);
    }
    let kind = if is_stream { "text/event-stream" } else { "application/json" };
    let (reason, connection) =
        (if status == 200 { "OK" } else { "Refused" }, if stays_open { "keep-alive" } else { "close" });
    let text = format!(
        "HTTP/1.1 {status} {reason}\r\ncontent-type: {kind}\r\ncontent-length: {}\r\nconnection: {connection}\r\n\
         x-should-retry: false\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(text.as_bytes()).map(|()| stays_open)
}

fn asks_for_stream(request: &HttpRequest) -> bool {
    #[derive(Deserialize)]
    struct Streamed {
        stream: bool,
    }
    request.body.as_ref().is_ok_and(|body| serde_json::from_str::<Streamed>(body).is_ok_and(|body| body.stream))
}

/// Sends comments while `wait` runs. Also returns whether it did, which begins the response.
fn keep_alive<T>(mut stream: &TcpStream, wait: impl FnOnce() -> T) -> io::Result<(T, bool)> {
    std::thread::scope(|scope| {
        let (end, ended) = mpsc::channel::<()>();
        let sender = std::thread::Builder::new().spawn_scoped(scope, move || {
            let mut has_begun = false;
            while ended.recv_timeout(KEEP_ALIVE) == Err(RecvTimeoutError::Timeout) {
                let head = if std::mem::replace(&mut has_begun, true) { "" } else { STREAM_HEAD };
                // A client that has gone shows when the response is written.
                let _ = write!(stream, "{head}: waiting\n\n");
            }
            has_begun
        })?;
        let result = wait();
        drop(end);
        Ok((result, sender.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
    })
}

/// `None` once the client has hung up.
fn read_head(reader: &mut impl BufRead) -> io::Result<Option<Head>> {
    let mut bytes = Vec::new();
    let mut reader = reader.take(MAX_HEAD_BYTES);
    while !bytes.ends_with(b"\n\r\n") && !bytes.ends_with(b"\n\n") && reader.limit() > 0 {
        if reader.read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
    }
    Ok(Some(parse_head(&bytes).unwrap_or(Head { is_malformed: true, length: Some(0), ..Head::default() })))
}

fn parse_head(bytes: &[u8]) -> Option<Head> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(bytes).ok().filter(httparse::Status::is_complete)?;
    let header = |name: &str| {
        let found = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
        Some(String::from_utf8_lossy(found.value).trim().to_lowercase())
    };
    let length = header("content-length").map_or(Some(0), |length| length.parse().ok())?;
    Some(Head {
        method: request.method?.to_owned(),
        path: request.path?.split('?').next()?.to_owned(),
        length: header("transfer-encoding").is_none().then_some(length),
        is_retry: header("x-stainless-retry-count").is_some_and(|count| count != "0"),
        awaits_permission: header("expect").is_some(),
        closes: request.version == Some(0) || header("connection").is_some_and(|value| value == "close"),
        is_malformed: false,
    })
}

fn read_body(reader: &mut impl BufRead, head: &Head) -> io::Result<Body> {
    let malformed = || Ok(Err((400, "the request is not well-formed HTTP".to_owned())));
    if head.is_malformed {
        return malformed();
    }
    let mut body = Vec::new();
    match head.length {
        Some(length) => read_exactly(reader, length as u64, &mut body)?,
        None => loop {
            let line = read_line(reader)?;
            let Ok(httparse::Status::Complete((_, length))) = httparse::parse_chunk_size(&line) else {
                return malformed();
            };
            read_exactly(reader, length, &mut body)?;
            // Only the last chunk may be followed by more than a line's end: by fields, which nothing here needs.
            let is_blank = |line: Vec<u8>| matches!(&line[..], b"\r\n" | b"\n" | b"");
            if length == 0 {
                let mut fields = reader.by_ref().take(MAX_HEAD_BYTES);
                while !is_blank(read_line(&mut fields)?) {}
                if fields.limit() == 0 {
                    return malformed();
                }
                break;
            } else if !is_blank(read_line(reader)?) {
                return malformed();
            }
        },
    }
    if body.len() > MAX_BODY_BYTES {
        return Ok(Err((413, format!("a request may have {} MiB", MAX_BODY_BYTES >> 20))));
    }
    Ok(String::from_utf8(body).map_err(|_| (400, "the request's body is not UTF-8".to_owned())))
}

/// What passes the limit is read and dropped, since a client hears nothing until it has sent it all.
fn read_exactly(reader: &mut impl BufRead, length: u64, body: &mut Vec<u8>) -> io::Result<()> {
    let mut reader = reader.take(length);
    reader.by_ref().take((MAX_BODY_BYTES + 1 - body.len()) as u64).read_to_end(body)?;
    io::copy(&mut reader, &mut io::sink())?;
    if reader.limit() == 0 { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn read_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(MAX_HEAD_BYTES).read_until(b'\n', &mut line).map(|_| line)
}

#[cfg(test)]
mod tests {
    use rsilab_record::fuzz;

    use super::*;

    fn read(mut request: &[u8]) -> io::Result<(String, Body)> {
        let head = read_head(&mut request)?.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok((head.path.clone(), read_body(&mut request, &head)?))
    }

    #[test]
    fn a_body_comes_whole_or_in_chunks() {
        for rest in ["Content-Length: 2\r\n\r\n{}", "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n"] {
            let request = format!("POST /v1/messages?beta=true HTTP/1.1\r\n{rest}");
            assert_eq!(read(request.as_bytes()).unwrap(), ("/v1/messages".to_owned(), Ok("{}".to_owned())));
            for end in 0..request.len() - 2 {
                assert!(!matches!(read(&request.as_bytes()[..end]), Ok((_, Ok(_)))), "{end}");
            }
        }
    }

    #[test]
    fn fields_after_the_last_chunk_are_no_part_of_the_next_request() {
        let mut rest =
            &b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nA: 1\r\nB: 2\r\n\r\nGET"[..];
        let head = read_head(&mut rest).unwrap().unwrap();
        assert_eq!((read_body(&mut rest, &head).unwrap(), rest), (Ok("x".to_owned()), &b"GET"[..]));
    }

    /// Each request's path and body, up to the first after which the connection would close.
    fn read_all(mut reader: impl BufRead) -> Vec<(String, Body)> {
        let mut requests: Vec<(String, Body)> = Vec::new();
        while requests.last().is_none_or(|(_, body)| body.is_ok())
            && let Ok(Some(head)) = read_head(&mut reader)
            && let Ok(body) = read_body(&mut reader, &head)
        {
            let has_its_length = |body: &String| head.length.is_none_or(|length| length == body.len());
            assert!(body.as_ref().map_or_else(|(status, _)| *status == 400, has_its_length), "{body:?}");
            requests.push((head.path, body));
        }
        requests
    }

    #[test]
    fn a_mutated_connection_reads_the_same_however_its_bytes_arrive() {
        let samples = [
            "POST /v1/messages?beta=true HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n\"é\"GET /v1/models HTTP/1.0\n\n",
            "POST /ctx HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;a=b\r\n{\r\nA\r\n\"stream\":1\r\n0\r\nA: 1\r\n\r\n",
        ];
        fuzz::bytes(
            &samples,
            &["\r\n", "ffffffffffffffff", "Content-Length: 1\r\n", "0\r\n\r\n", "+"],
            2000,
            |bytes| {
                let requests = read_all(bytes);
                assert_eq!(read_all(BufReader::with_capacity(1, bytes)), requests);
                assert!(requests.iter().flat_map(|(_, body)| body).map(String::len).sum::<usize>() <= bytes.len());
                requests.last().is_some_and(|(_, body)| body.is_ok())
            },
        );
    }

    #[test]
    fn what_is_malformed_or_too_large_gets_a_status() {
        let large = format!("Content-Length: {0}\r\n\r\n{1}", MAX_BODY_BYTES + 9, "x".repeat(MAX_BODY_BYTES + 9));
        let long = format!("Name: {}", "x".repeat(MAX_HEAD_BYTES as usize));
        for (rest, status) in [
            ("Content-Length: -1\r\n\r\n", 400),
            ("Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
            ("Transfer-Encoding: chunked\r\n\r\n1\r\n{}\r\n0\r\n\r\n", 400),
            ("no header\r\n\r\n", 400),
            (&long, 400),
            (&large, 413),
        ] {
            assert_eq!(read(format!("POST / HTTP/1.1\r\n{rest}").as_bytes()).unwrap().1.unwrap_err().0, status);
        }
    }
}
