//! The line splitter, the framer and the SSE parser, under a decoder that only repeats its events.

use std::sync::LazyLock;

use futures::StreamExt;
use lariat_provider_core::{CallOptions, Error, ErrorKind, Finish, PartWriter, StreamPart, Usage};
use lariat_provider_http::{Decode, Framing, Service, Transport};

use crate::rng_of;
use crate::wire::{Items, assert_well_formed, respond, settings, split, whole};

/// Small enough for an input to pass it.
const LIMIT: usize = 512;

struct Echo<const SSE: bool>;

impl<const SSE: bool> Decode for Echo<SSE> {
    const FRAMING: Framing = if SSE { Framing::Sse } else { Framing::Ndjson };

    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        assert!(data.len() <= LIMIT && !data.trim().is_empty(), "{data:?}");
        out.text(data);
        Ok(())
    }

    fn named_event(&mut self, name: &str, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        out.reasoning(name);
        self.event(data, out)
    }

    fn end(&mut self, out: &mut PartWriter) -> Result<(), Error> {
        out.finish(Finish::Stop, Usage::default());
        Ok(())
    }
}

async fn read<const SSE: bool>() -> Items {
    static TRANSPORT: LazyLock<Transport> = LazyLock::new(|| {
        Transport::new(Service::new("Echo", ""), settings().max_event_size(LIMIT)).unwrap()
    });
    let call = CallOptions::default();
    let response = TRANSPORT.get("").stream(&call, Vec::new(), Echo::<SSE>).await;
    response.unwrap().stream.collect().await
}

pub async fn check(data: &[u8]) {
    check_as::<true>(data).await;
    check_as::<false>(data).await;
}

async fn check_as<const SSE: bool>(data: &[u8]) {
    let mut rng = rng_of(data);
    for broken in [false, true] {
        respond(200, whole(data), broken);
        let items = read::<SSE>().await;
        respond(200, split(data, &mut rng), broken);
        assert_eq!(read::<SSE>().await, items, "a split changed the parts");
        let events: Vec<_> = items.iter().filter_map(name_or_data).collect();
        match items.last().unwrap() {
            Ok(_) => {
                assert!(!broken, "a broken connection finished");
                assert_eq!(events, expected(str::from_utf8(data).unwrap(), SSE));
            }
            Err(error) if error.kind() == ErrorKind::TooLarge => {
                let brackets = data.iter().filter(|byte| b"[{".contains(byte)).count();
                assert!(data.len() >= LIMIT || brackets > 100, "{error}");
            }
            Err(_) => {}
        }
        assert_well_formed(items);
    }
}

fn name_or_data(item: &Result<StreamPart, Error>) -> Option<&str> {
    match item {
        Ok(StreamPart::TextDelta { delta, .. }) => Some(delta.trim()),
        Ok(StreamPart::ReasoningDelta { delta, .. }) => Some(delta),
        _ => None,
    }
}

/// The name and then the data of each event of a whole body, by the plainest reading of each format.
fn expected(body: &str, sse: bool) -> Vec<String> {
    let body = body.replace("\r\n", "\n").replace('\r', "\n");
    let lines: Vec<_> = body.split('\n').map(|line| line.trim_start_matches('\u{feff}')).collect();
    let events: Vec<(&str, String)> = match sse {
        true => lines.split(|line| line.is_empty()).map(sse_event).collect(),
        false => lines.iter().map(|line| ("message", (*line).to_owned())).collect(),
    };
    let events = events.iter().filter(|(_, data)| !data.trim().is_empty());
    events.flat_map(|(name, data)| [(*name).to_owned(), data.trim().to_owned()]).collect()
}

fn sse_event<'a>(block: &[&'a str]) -> (&'a str, String) {
    let values = |field: &str| -> Vec<&'a str> {
        let fields = block.iter().map(|line| line.split_once(':').unwrap_or((line, "")));
        let found = fields.filter(|(name, _)| *name == field);
        found.map(|(_, value)| value.strip_prefix(' ').unwrap_or(value)).collect()
    };
    let is_no_error = |value: &&str| matches!(value.trim(), "" | "null");
    assert!(values("error").iter().all(is_no_error), "a stream with an error line finished");
    let name = values("event").pop().filter(|name| !name.is_empty());
    (name.unwrap_or("message"), values("data").join("\n"))
}
