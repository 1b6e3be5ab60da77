//! A server on loopback that answers as a test tells it to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::*;

pub(super) struct Server {
    pub(super) url: String,
    /// The head and the body of each request, with the number of its connection.
    seen: Arc<Mutex<Vec<(usize, String)>>>,
}

impl Server {
    pub(super) fn new(answer: impl Fn(&mut &TcpStream) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self::reading(move |_, stream| answer(stream))
    }

    /// `answer` is given the request.
    pub(super) fn reading(answer: impl Fn(&str, &mut &TcpStream) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let (seen, answer) = (server.seen.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let (seen, answer) = (seen.clone(), answer.clone());
                std::thread::spawn(move || -> io::Result<()> {
                    stream.set_nodelay(true)?;
                    let mut reader = BufReader::new(&stream);
                    loop {
                        let head = read_request(&mut reader)?;
                        seen.lock().unwrap().push((connection, head.clone()));
                        answer(&head, &mut &stream)?;
                    }
                });
            }
        });
        server
    }

    /// `headers` is one or more lines.
    pub(super) fn answering(status: u16, headers: &str, body: impl ToString) -> Self {
        let body = body.to_string();
        let response = format!("HTTP/1.1 {status} X\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        Self::new(move |stream| stream.write_all(response.as_bytes()))
    }

    pub(super) fn streaming(events: &[Value]) -> Self {
        Self::answering(200, "content-type: text/event-stream", frames(events))
    }

    pub(super) fn settings(&self, provider: &str) -> Settings {
        Settings { base_url: Some(self.url.clone()), ..settings(provider) }
    }

    pub(super) fn seen(&self) -> Vec<(usize, String)> {
        self.seen.lock().unwrap().clone()
    }
}

pub(super) fn frames(events: &[Value]) -> String {
    events.iter().map(|event| format!(": comment\r\ndata: {}\r\n\r\n", data(event))).collect()
}

fn read_request(reader: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while reader.read_line(&mut head)? > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let length = length.or(head.starts_with("GET ").then_some(0));
    reader.take(length.ok_or(io::ErrorKind::UnexpectedEof)?).read_to_string(&mut head)?;
    Ok(head)
}
