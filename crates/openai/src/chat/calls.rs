//! Works out which call a piece belongs to, and when each call is complete. Servers leave out,
//! repeat or reuse both the index and the id, so neither can be trusted alone.

use std::collections::{HashMap, HashSet};

use lariat_provider_core::{
    CallHandle, CallOptions, Error, ErrorKind, Metadata, PartWriter, RawToolCall,
};
use lariat_provider_http::backend::ToolNames;

use super::arguments::Arguments;
use crate::functions::NAMES;
use crate::repeats::{Repeats, fingerprint, is_json};

/// One entry of a delta's `tool_calls`. A field that the server left out is empty.
pub(super) struct Piece<'a> {
    pub(super) index: Option<i64>,
    pub(super) id: &'a str,
    pub(super) name: &'a str,
    pub(super) arguments: &'a str,
    pub(super) metadata: Metadata,
}

/// Calls are written in the order in which they began. Each is written as soon as its arguments
/// are whole, so that its tool can start while the stream goes on.
pub(super) struct Calls {
    calls: Vec<Call>,
    /// How many of `calls` are complete.
    written: usize,
    /// The position in `calls` of the latest call with each id, and with each index.
    by_id: HashMap<String, usize>,
    by_index: HashMap<i64, usize>,
    repeats: Repeats,
    names: ToolNames,
    /// The names of the request's tools, as the model sees them.
    offered: HashSet<String>,
    /// Metadata that came after its call was written, with the call's id.
    pub(super) late_metadata: Vec<(String, Metadata)>,
}

struct Call {
    id: String,
    index: Option<i64>,
    name: String,
    arguments: Arguments,
    metadata: Metadata,
    kind: Kind,
    /// The call in the writer, and how many bytes of its arguments have been streamed.
    streamed: Option<(CallHandle, usize)>,
    /// The fingerprint of the arguments, once the call is written.
    fingerprint: Option<u64>,
}

/// How a call relates to earlier ones. Only a `New` call is streamed, because the others may turn
/// out to be duplicates, and a start that was emitted cannot be taken back.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    New,
    /// It has the id of an earlier call, and may turn out to be the same call again.
    SameId,
    /// It repeats the name of the complete call before it. It is dropped unless arguments follow.
    SameName,
    /// It holds more arguments for the call at this position, which was already complete.
    ExtraArguments(usize),
}

/// Whether a piece continues the call at a position or starts a new one.
enum Destination {
    Within(usize),
    Starts(Kind),
}

impl Calls {
    pub(super) fn new(call: &CallOptions) -> Self {
        Self {
            calls: Vec::new(),
            written: 0,
            by_id: HashMap::new(),
            by_index: HashMap::new(),
            repeats: Repeats::default(),
            names: ToolNames::new(call, NAMES),
            offered: call.tools.iter().map(|tool| NAMES.legal(tool.name()).into_owned()).collect(),
            late_metadata: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, piece: Piece<'_>, out: &mut PartWriter) -> Result<(), Error> {
        let known = self.find_call(&piece);
        let destination = match known {
            Some(at) if piece.name.is_empty() => self.route_unnamed(at, &piece),
            Some(at) => self.route_named(at, &piece),
            None => Destination::Starts(Kind::New),
        };
        let at = match destination {
            Destination::Within(at) => at,
            Destination::Starts(kind) => self.start(kind, known, &piece),
        };
        let call = &mut self.calls[at];
        if at < self.written {
            let late = Some((call.id.clone(), piece.metadata));
            self.late_metadata.extend(late.filter(|(_, metadata)| !metadata.is_empty()));
            return Ok(());
        }
        call.metadata.merge(&piece.metadata);
        call.arguments.push(piece.arguments);
        while self.next_is_complete() {
            self.write_next(false, out)?;
        }
        if at >= self.written {
            self.stream(at, out);
        }
        Ok(())
    }

    /// Writes the calls that are left, at the end of a response.
    pub(super) fn finish(&mut self, was_cut: bool, out: &mut PartWriter) -> Result<(), Error> {
        while self.written < self.calls.len() {
            self.write_next(was_cut, out)?;
        }
        Ok(())
    }

    /// The call that the piece's id and index point at.
    fn find_call(&self, piece: &Piece<'_>) -> Option<usize> {
        let latest = self.calls.len().checked_sub(1);
        let with_id = self.by_id.get(piece.id).copied();
        let Some(index) = piece.index else { return with_id.or(latest) };
        let exact = with_id.filter(|at| self.calls[*at].index == piece.index);
        let known = exact.or(self.by_index.get(&index).copied());
        if !piece.name.is_empty() {
            return known;
        }
        // Some servers count the index up with every piece.
        let unfinished = latest.filter(|at| !self.is_closed(*at) && piece.id.is_empty());
        known.or(with_id).or(unfinished)
    }

    /// Whether more arguments cannot belong to the call at `at`.
    fn is_closed(&self, at: usize) -> bool {
        let arguments = &self.calls[at].arguments;
        at < self.written || arguments.is_whole() && !arguments.may_be_placeholder()
    }

    fn route_unnamed(&self, at: usize, piece: &Piece<'_>) -> Destination {
        let call = &self.calls[at];
        // A new id starts a call, unless the one before it is still unfinished.
        if !piece.id.is_empty() && call.id != piece.id && call.arguments.is_whole() {
            Destination::Starts(Kind::New)
        } else if self.is_closed(at) && !piece.arguments.trim().is_empty() {
            Destination::Starts(Kind::ExtraArguments(at))
        } else {
            Destination::Within(at)
        }
    }

    fn route_named(&mut self, at: usize, piece: &Piece<'_>) -> Destination {
        let call = &self.calls[at];
        if !piece.id.is_empty() && call.id != piece.id {
            return Destination::Starts(Kind::New);
        }
        let is_same_name = call.name == piece.name;
        // Without an id, a call that follows `{}` is a second call.
        let is_over = self.is_closed(at) || call.arguments.is_whole() && piece.id.is_empty();
        if is_over && !call.name.is_empty() {
            return match piece.arguments.trim() {
                _ if !is_same_name => Destination::Starts(Kind::New),
                "" if !piece.metadata.is_empty() => Destination::Within(at),
                "" => Destination::Starts(Kind::SameName),
                text if text.starts_with('{') => Destination::Starts(Kind::SameName),
                _ => Destination::Starts(Kind::ExtraArguments(at)),
            };
        }
        if !is_same_name {
            match self.longer_name(call, piece.name) {
                Some(name) => self.calls[at].name = name,
                None => return Destination::Starts(Kind::New),
            }
        }
        Destination::Within(at)
    }

    /// The name of `call` after `piece`, unless the piece is the name of another call.
    fn longer_name(&self, call: &Call, piece: &str) -> Option<String> {
        // This is far above any tool's name. It bounds the copying below if a server sends pieces
        // of a name without end.
        const MAX_NAME_LEN: usize = 1024;
        if call.name.len() > MAX_NAME_LEN {
            return None;
        }
        let joined = format!("{}{piece}", call.name);
        let is_offered = |name: &str| self.offered.contains(name);
        if call.name.is_empty() || is_offered(&joined) {
            Some(joined)
        } else if !call.arguments.is_blank() || is_offered(&call.name) && is_offered(piece) {
            None
        } else if piece.starts_with(&call.name) {
            Some(piece.to_owned())
        } else {
            Some(joined)
        }
    }

    fn start(&mut self, mut kind: Kind, known: Option<usize>, piece: &Piece<'_>) -> usize {
        let at = self.calls.len();
        let id = match known {
            Some(earlier) if kind != Kind::New => self.calls[earlier].id.clone(),
            _ => piece.id.to_owned(),
        };
        let is_taken = !id.is_empty() && self.by_id.insert(id.clone(), at).is_some();
        if is_taken && kind == Kind::New {
            kind = Kind::SameId;
        }
        self.by_index.extend(piece.index.map(|index| (index, at)));
        self.calls.push(Call {
            id,
            index: piece.index,
            name: piece.name.to_owned(),
            arguments: Arguments::default(),
            metadata: Metadata::new(),
            kind,
            streamed: None,
            fingerprint: None,
        });
        at
    }

    fn next_is_complete(&self) -> bool {
        let Some(call) = self.calls.get(self.written) else { return false };
        let is_named = !call.name.is_empty() || matches!(call.kind, Kind::ExtraArguments(_));
        let has_successor = self.written + 1 < self.calls.len();
        is_named && (self.is_closed(self.written) || call.arguments.is_whole() && has_successor)
    }

    /// Emits the new arguments of an unfinished call. A name can come in pieces, so the call's
    /// start is emitted only when its arguments begin.
    fn stream(&mut self, at: usize, out: &mut PartWriter) {
        let call = &mut self.calls[at];
        let Some(text) = call.arguments.streamable() else { return };
        if call.kind != Kind::New || call.name.is_empty() || call.arguments.is_blank() {
            return;
        }
        let (handle, sent) = call.streamed.unwrap_or_else(|| {
            let name = self.names.original(&call.name);
            (out.start_tool_call(RawToolCall::new(&call.id, name, "")), 0)
        });
        out.tool_input(handle, &text[sent..]);
        call.streamed = Some((handle, text.len()));
    }

    fn write_next(&mut self, was_cut: bool, out: &mut PartWriter) -> Result<(), Error> {
        let at = self.written;
        self.written += 1;
        let is_last = self.written == self.calls.len();
        let call = &mut self.calls[at];
        let input = call.arguments.take(was_cut);
        let (hash, is_blank) = (fingerprint(&input), input.trim().is_empty());
        call.fingerprint = Some(hash);
        match call.kind {
            Kind::ExtraArguments(whole) => return self.check_extra_arguments(at, whole, &input),
            Kind::SameName if is_blank => return Ok(()),
            _ if is_blank && call.name.is_empty() => return Ok(()),
            _ => {}
        }
        if self.repeats.is_repeat(&call.id, &call.name, hash) {
            return Ok(());
        }
        let name = self.names.original(&call.name);
        let handle = match call.streamed {
            Some((handle, _)) => handle,
            None => out.start_tool_call(RawToolCall::new(&call.id, name, "")),
        };
        let shown = out.open_tool_call(handle).map_or("", |open| &open.input);
        let rest = input.strip_prefix(shown).unwrap_or_default();
        out.tool_input(handle, rest);
        if let Some(open) = out.open_tool_call(handle) {
            // Only the last call can have been cut before its arguments began. In an earlier one,
            // nothing means no arguments.
            open.incomplete = was_cut && (is_last || !is_blank) && !is_json(&input);
            (open.tool_name, open.input) = (name.to_owned(), input);
            open.provider_metadata.merge(&call.metadata);
        }
        out.end_tool_call(handle);
        Ok(())
    }

    /// Arguments after a whole call are harmless if they repeat it or only close it again.
    /// Anything else means that the call was written with the wrong arguments.
    fn check_extra_arguments(&mut self, at: usize, whole: usize, extra: &str) -> Result<(), Error> {
        let expected = self.calls[whole].fingerprint;
        let found = std::mem::replace(&mut self.calls[at].fingerprint, expected);
        if found == expected || extra.chars().all(|c| c.is_whitespace() || "{}\"".contains(c)) {
            return Ok(());
        }
        let message = "the server sent more arguments for a call that was complete; try again";
        Err(Error::new(ErrorKind::InvalidOutput, message).with_retryable(true))
    }
}
