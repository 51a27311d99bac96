use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};
use tokio::task::{JoinHandle, JoinSet};

use crate::{Response, lock};

/// A request that a [`ReplayServer`] got.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// `GET`, `POST` and so on.
    pub method: String,
    /// The path with its query.
    pub path: String,
    /// The headers, with names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

impl Request {
    /// The header of this lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The body as JSON, or `null` if it is not.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// An HTTP server on a free loopback port. Dropping it closes the port and every connection.
#[derive(Debug)]
pub struct ReplayServer {
    url: String,
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

#[derive(Debug, Default)]
struct Shared {
    requests: Mutex<Vec<Request>>,
    /// How many clients closed their connection in the middle of a response.
    hang_ups: watch::Sender<usize>,
    closing: Notify,
}

type Handler = dyn Fn(&Request) -> Response + Send + Sync;

impl ReplayServer {
    /// Gives these responses in order, whatever the path. A request after the last one gets a 410.
    pub async fn start(responses: impl IntoIterator<Item = Response>) -> io::Result<Self> {
        let responses = Mutex::new(responses.into_iter().collect::<VecDeque<_>>());
        Self::from_fn(move |_| {
            let exhausted = || Response::new("the replay server has no response left").status(410);
            lock(&responses).pop_front().unwrap_or_else(exhausted)
        })
        .await
    }

    /// Works out each response from its request.
    pub async fn from_fn(
        answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let shared = Arc::<Shared>::default();
        let task = tokio::spawn(accept(listener, Arc::new(answer), shared.clone()));
        Ok(Self { url, shared, task })
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The requests so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.requests).clone()
    }

    /// Like [`requests`](Self::requests), and forgets them, so that a long test does not grow.
    #[doc(hidden)]
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut lock(&self.shared.requests))
    }

    /// Closes every open connection, as a server does with idle ones. The port stays open.
    #[doc(hidden)]
    pub fn close_connections(&self) {
        self.shared.closing.notify_waiters();
    }

    /// Waits until a client has closed its connection in the middle of a response.
    pub async fn hung_up(&self) {
        self.shared.hang_ups.subscribe().wait_for(|count| *count > 0).await.ok();
    }
}

impl Drop for ReplayServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(listener: TcpListener, answer: Arc<Handler>, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let (answer, shared) = (answer.clone(), shared.clone());
        connections.spawn(async move {
            tokio::select! {
                () = shared.closing.notified() => {}
                _ = serve(socket, answer, shared.clone()) => {}
            }
        });
    }
}

async fn serve(mut socket: TcpStream, answer: Arc<Handler>, shared: Arc<Shared>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (reader, mut writer) = socket.split();
    let mut reader = BufReader::new(reader);
    loop {
        let request = read_request(&mut reader).await?;
        let response = answer(&request);
        lock(&shared.requests).push(request);
        let sent = tokio::select! {
            biased;
            sent = response.send(&mut writer) => sent,
            _ = reader.fill_buf() => Err(io::ErrorKind::ConnectionAborted.into()),
        };
        if !sent.inspect_err(|_| shared.hang_ups.send_modify(|count| *count += 1))? {
            return Ok(());
        }
    }
}

async fn read_request(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers = parsed.headers.iter();
    let mut request = Request {
        method: parsed.method.unwrap_or_default().to_owned(),
        path: parsed.path.unwrap_or_default().to_owned(),
        headers: headers
            .map(|header| {
                (
                    header.name.to_ascii_lowercase(),
                    String::from_utf8_lossy(header.value).into_owned(),
                )
            })
            .collect(),
        body: Vec::new(),
    };
    let length = request.header("content-length").and_then(|length| length.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_end(&mut request.body).await?;
    Ok(request)
}
