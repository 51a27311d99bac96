//! What the server says in a run, written out beforehand, and what a client must make of it.

use std::time::Duration;

use bench_job::{Delivery, Protocol, tool};

use crate::wire::{self, Call, Writer};

pub(crate) const GREETING: &str = "Hello there.";
/// The largest HTTP chunk. A smaller event is a chunk of its own.
const PIECE: usize = 16 << 10;
const WORDS: [&str; 8] = ["The", " ferry", " left", " the", " café", " at", " six", ".\n"];

pub(crate) enum Beat {
    Write(Vec<u8>),
    /// Waits until this long after the reply began.
    Until(Duration),
    /// Waits until the client has weighed its crowd.
    Hold,
}

pub(crate) struct Reply {
    /// How many tool results its request must hold.
    pub(crate) results: usize,
    pub(crate) beats: Vec<Beat>,
}

impl Reply {
    fn new(protocol: Protocol, results: usize) -> Self {
        let head = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: {}\r\ntransfer-encoding: chunked\r\n\r\n",
            wire::content_type(protocol)
        );
        Self { results, beats: vec![Beat::Write(head.into())] }
    }
}

pub(crate) struct Script {
    pub(crate) protocol: Protocol,
    pub(crate) replies: Vec<Reply>,
    /// What a client that parses must deliver, and what the floor must.
    pub(crate) parsed: Delivery,
    pub(crate) unparsed: Delivery,
    /// How many tools each request must offer.
    pub(crate) tools: usize,
    open: Reply,
    writer: Box<dyn Writer>,
    calls: usize,
    words: usize,
}

impl Script {
    pub(crate) fn new(protocol: Protocol, tools: usize) -> Self {
        let (replies, parsed, unparsed) = Default::default();
        let (open, writer) = (Reply::new(protocol, 0), wire::writer(protocol, 0, tools));
        Self { protocol, replies, parsed, unparsed, tools, open, writer, calls: 0, words: 0 }
    }

    /// One short answer.
    pub(crate) fn greeting(protocol: Protocol) -> Self {
        let mut script = Self::new(protocol, 0);
        script.text(GREETING).finish();
        script
    }

    pub(crate) fn text(&mut self, text: &str) -> &mut Self {
        self.parsed.text(text);
        let events = self.writer.text(text);
        self.write(events)
    }

    /// A delta the size of a token.
    pub(crate) fn word(&mut self) -> &mut Self {
        let word = WORDS[self.words % WORDS.len()];
        self.words += 1;
        self.text(word)
    }

    /// A call to the next of the tools.
    pub(crate) fn call(&mut self) -> &mut Self {
        let number = self.calls;
        let call = Call {
            number,
            name: tool::name(number % self.tools),
            arguments: tool::arguments(number),
        };
        self.calls += 1;
        self.parsed.call(&call.name, &call.arguments);
        let events = self.writer.call(&call);
        self.write(events)
    }

    pub(crate) fn until(&mut self, millis: usize) -> &mut Self {
        self.open.beats.push(Beat::Until(Duration::from_millis(millis as u64)));
        self
    }

    pub(crate) fn hold(&mut self) -> &mut Self {
        self.open.beats.push(Beat::Hold);
        self
    }

    /// Ends the reply. What follows answers the next request.
    pub(crate) fn finish(&mut self) -> &mut Self {
        let events = self.writer.finish();
        self.write(events).chunk(b"");
        let next = Reply::new(self.protocol, self.calls);
        self.replies.push(std::mem::replace(&mut self.open, next));
        self.writer = wire::writer(self.protocol, self.replies.len(), self.tools);
        self
    }

    fn write(&mut self, events: Vec<String>) -> &mut Self {
        for event in events {
            self.unparsed.bytes(event.len());
            event.as_bytes().chunks(PIECE).for_each(|piece| self.chunk(piece));
        }
        self
    }

    fn chunk(&mut self, data: &[u8]) {
        let chunk = [format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat();
        match self.open.beats.last_mut() {
            Some(Beat::Write(bytes)) => bytes.extend(chunk),
            _ => self.open.beats.push(Beat::Write(chunk)),
        }
    }
}
