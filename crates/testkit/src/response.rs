use std::io;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncWrite, AsyncWriteExt};

/// What a [`ReplayServer`](crate::ReplayServer) sends for one request, and how.
#[derive(Clone, Debug)]
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    chunk_size: usize,
    /// Offsets into the body at which a chunk must end, in ascending order.
    breaks: Vec<usize>,
    pace: Duration,
    ending: Ending,
}

#[derive(Clone, Debug, PartialEq)]
enum Ending {
    Clean,
    Cut,
    Stall,
    Silence,
    Repeat(Vec<u8>),
}

impl Response {
    /// A 200 with this body, sent whole.
    pub fn new(body: impl Into<Vec<u8>>) -> Self {
        Self {
            status: 200,
            headers: Vec::new(),
            body: body.into(),
            chunk_size: usize::MAX,
            breaks: Vec::new(),
            pace: Duration::ZERO,
            ending: Ending::Clean,
        }
    }

    /// A 200 with one JSON value.
    pub fn json(body: &Value) -> Self {
        Self::new(body.to_string()).header("content-type", "application/json")
    }

    /// A 200 with one line for each event.
    pub fn ndjson(events: impl IntoIterator<Item = Value>) -> Self {
        let body: String = events.into_iter().map(|event| format!("{event}\n")).collect();
        Self::new(body).header("content-type", "application/x-ndjson")
    }

    /// A 200 of server-sent events. A JSON string, such as `"[DONE]"`, goes without its quotes.
    pub fn sse(events: impl IntoIterator<Item = Value>) -> Self {
        let frame = |event| match event {
            Value::String(text) => format!("data: {text}\n\n"),
            json => format!("data: {json}\n\n"),
        };
        Self::new(events.into_iter().map(frame).collect::<String>())
            .header("content-type", "text/event-stream")
    }

    /// No answer at all, not even a status, on a connection that stays open.
    pub fn silence() -> Self {
        Self { ending: Ending::Silence, ..Self::new("") }
    }

    /// Sets the status.
    #[must_use]
    pub fn status(mut self, status: u16) -> Self {
        self.status = status;
        self
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends the body in HTTP chunks of this many bytes.
    #[must_use]
    pub fn split(mut self, bytes: usize) -> Self {
        self.chunk_size = bytes.max(1);
        self
    }

    /// Ends an HTTP chunk at each of these offsets into the body.
    #[must_use]
    pub fn split_at(mut self, offsets: impl IntoIterator<Item = usize>) -> Self {
        self.breaks.extend(offsets);
        self.breaks.sort_unstable();
        self
    }

    /// Waits this long before each chunk.
    #[must_use]
    pub fn pace(mut self, gap: Duration) -> Self {
        self.pace = gap;
        self
    }

    /// Keeps only the first `bytes` of the body.
    #[must_use]
    pub fn truncate(mut self, bytes: usize) -> Self {
        self.body.truncate(bytes);
        self
    }

    /// After the body, closes the connection without ending the response.
    #[must_use]
    pub fn then_cut(mut self) -> Self {
        self.ending = Ending::Cut;
        self
    }

    /// After the body, sends nothing more and keeps the connection open.
    #[must_use]
    pub fn then_stall(mut self) -> Self {
        self.ending = Ending::Stall;
        self
    }

    /// After the body, sends `chunk` again and again until the client hangs up.
    #[must_use]
    pub fn then_repeat(mut self, chunk: impl Into<Vec<u8>>) -> Self {
        self.ending = Ending::Repeat(chunk.into());
        self
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    pub(crate) fn with_body(self, body: Vec<u8>) -> Self {
        Self { body, ..self }
    }

    /// Sends it. Returns whether the connection can take another request.
    pub(crate) async fn send(&self, socket: &mut (impl AsyncWrite + Unpin)) -> io::Result<bool> {
        if self.ending != Ending::Silence {
            let mut head =
                format!("HTTP/1.1 {} Replayed\r\ntransfer-encoding: chunked\r\n", self.status);
            head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
            socket.write_all((head + "\r\n").as_bytes()).await?;
        }
        let mut start = 0;
        for &end in self.breaks.iter().chain([&usize::MAX]) {
            let end = end.min(self.body.len());
            for piece in self.body[start..end].chunks(self.chunk_size) {
                self.send_chunk(socket, piece).await?;
            }
            start = end;
        }
        match &self.ending {
            Ending::Clean => socket.write_all(b"0\r\n\r\n").await.map(|()| true),
            Ending::Cut => Ok(false),
            Ending::Repeat(chunk) if !chunk.is_empty() => loop {
                self.send_chunk(socket, chunk).await?;
            },
            Ending::Stall | Ending::Silence | Ending::Repeat(_) => std::future::pending().await,
        }
    }

    async fn send_chunk(
        &self,
        socket: &mut (impl AsyncWrite + Unpin),
        piece: &[u8],
    ) -> io::Result<()> {
        if !self.pace.is_zero() {
            tokio::time::sleep(self.pace).await;
        }
        let size = format!("{:x}\r\n", piece.len());
        socket.write_all(&[size.as_bytes(), piece, b"\r\n"].concat()).await
    }
}
