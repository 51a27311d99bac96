//! Works out which call a piece belongs to. Servers leave out, repeat or reuse both the index
//! and the id, so neither can be trusted alone.

use std::collections::HashMap;

use lariat_provider_core::{CallHandle, PartWriter, RawToolCall};
use serde::de::IgnoredAny;

pub(crate) struct Piece<'a> {
    pub(crate) index: Option<i64>,
    pub(crate) id: &'a str,
    pub(crate) name: &'a str,
    pub(crate) arguments: &'a str,
}

/// Every call stays open to the end of the stream, since more of it can always follow.
#[derive(Default)]
pub(crate) struct Calls {
    started: Vec<Started>,
    /// The place in `started` of the latest call with each id, and with each index.
    by_id: HashMap<String, usize>,
    by_index: HashMap<i64, usize>,
}

struct Started {
    handle: CallHandle,
    id: String,
    index: Option<i64>,
}

impl Calls {
    /// Writes `piece`, and returns the handle of its call.
    pub(crate) fn add(&mut self, piece: &Piece<'_>, out: &mut PartWriter) -> CallHandle {
        if let Some(handle) = self.continued(piece, out) {
            out.tool_input(handle, piece.arguments);
            return handle;
        }
        let handle = out.start_tool_call(RawToolCall::new(piece.id, piece.name, piece.arguments));
        let (at, id) = (self.started.len(), piece.id.to_owned());
        self.by_id.extend((!id.is_empty()).then(|| (id.clone(), at)));
        self.by_index.extend(piece.index.map(|index| (index, at)));
        self.started.push(Started { handle, id, index: piece.index });
        handle
    }

    fn continued(&self, piece: &Piece<'_>, out: &mut PartWriter) -> Option<CallHandle> {
        let with_id = self.by_id.get(piece.id).and_then(|at| self.started.get(*at));
        let at_index = match piece.index {
            Some(index) => self.by_index.get(&index).and_then(|at| self.started.get(*at)),
            None => self.started.last(),
        };
        let fits = |call: &&Started| piece.index.is_none() || call.index == piece.index;
        let known = with_id.filter(fits).or(at_index);
        if piece.name.is_empty() {
            let latest = self.started.last().filter(|_| piece.id.is_empty());
            let is_other = |call: &&Started| !piece.id.is_empty() && call.id != piece.id;
            return match known.filter(is_other) {
                // A new id starts a call, unless the one before it is still unfinished.
                Some(call) if is_whole(&out.open_tool_call(call.handle)?.input) => None,
                _ => known.or(with_id).or(latest).map(|call| call.handle),
            };
        }
        let known = known.filter(|call| piece.id.is_empty() || call.id == piece.id)?;
        let call = out.open_tool_call(known.handle)?;
        if call.tool_name.is_empty() {
            call.tool_name = piece.name.to_owned();
        }
        let starts_again = piece.arguments.starts_with('{') && is_whole(&call.input);
        (call.tool_name == piece.name && !starts_again).then_some(known.handle)
    }

    /// Only the last call can have been cut before its arguments began: in an earlier one,
    /// nothing means no arguments.
    pub(crate) fn prepare_for_cut(&self, out: &mut PartWriter) {
        for earlier in self.started.iter().rev().skip(1) {
            if out.open_tool_call(earlier.handle).is_some_and(|call| call.input.trim().is_empty()) {
                out.tool_input(earlier.handle, "{}");
            }
        }
    }
}

fn is_whole(input: &str) -> bool {
    input.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(input).is_ok()
}
