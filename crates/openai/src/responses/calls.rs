//! Decodes the function calls of a response.

use std::collections::HashSet;

use lariat_provider_core::{CallHandle, CallOptions, PartWriter, RawToolCall};
use lariat_provider_http::backend::ToolNames;
use serde_json::Value;

use super::slots::{Address, Slots};
use super::stored::Origin;
use super::wire::{arguments, text};
use crate::functions::NAMES;
use crate::repeats::{Repeats, fingerprint, is_json};

pub(super) struct Calls {
    /// Each call's handle in the writer. A call has none while it may be a duplicate, because a
    /// start that was emitted cannot be taken back.
    slots: Slots<Option<CallHandle>>,
    names: ToolNames,
    origin: Origin,
    ids: HashSet<String>,
    repeats: Repeats,
    /// A call that the server reported as done, with final arguments that are not valid JSON or
    /// differ from the streamed ones. llama.cpp reports a call that the token limit cut as
    /// completed, so the call stays open until later events show whether it was cut.
    unconfirmed: Option<(CallHandle, String)>,
    /// How many calls have been started in the writer.
    pub(super) count: usize,
}

impl Calls {
    pub(super) fn new(origin: Origin, call: &CallOptions) -> Self {
        Self {
            slots: Slots::default(),
            names: ToolNames::new(call, NAMES),
            origin,
            ids: HashSet::new(),
            repeats: Repeats::default(),
            unconfirmed: None,
            count: 0,
        }
    }

    pub(super) fn added(&mut self, address: Address<'_>, item: &Value, out: &mut PartWriter) {
        let is_new = address.call_id.is_empty() || self.ids.insert(address.call_id.to_owned());
        let handle = is_new.then(|| self.start(item, out));
        self.slots.add(address, handle);
    }

    pub(super) fn delta(&mut self, address: Address<'_>, delta: &str, out: &mut PartWriter) {
        let slot = self.slots.find(address).map(|place| self.slots.at(place));
        if let Some(handle) = slot.filter(|slot| !slot.is_done).and_then(|slot| slot.state) {
            out.tool_input(handle, delta);
        }
    }

    /// Whether a call with this address has begun and is not done.
    pub(super) fn is_open(&mut self, address: Address<'_>) -> bool {
        self.slots.with_id(address).is_some_and(|place| !self.slots.at(place).is_done)
    }

    pub(super) fn done(&mut self, address: Address<'_>, item: &Value, out: &mut PartWriter) {
        let slot = self.slots.find(address).map(|place| self.slots.at(place));
        let started = slot.filter(|slot| !slot.is_done).and_then(|slot| {
            slot.is_done = true;
            slot.state
        });
        let streamed = started.and_then(|handle| out.open_tool_call(handle));
        let streamed = streamed.map(|open| open.input.clone()).unwrap_or_default();
        let input = Some(arguments(item)).filter(|whole| !whole.is_empty());
        let input = input.unwrap_or_else(|| streamed.clone());
        let name = text(item, "name");
        self.ids.insert(address.call_id.to_owned());
        if self.repeats.is_repeat(address.call_id, name, fingerprint(&input)) && started.is_none() {
            return;
        }
        self.end_unconfirmed(false, out);
        let handle = started.unwrap_or_else(|| self.start(item, out));
        let rest = input.strip_prefix(&streamed);
        out.tool_input(handle, rest.unwrap_or_default());
        let is_cut = item["status"] == "incomplete";
        if let Some(open) = out.open_tool_call(handle) {
            if !name.is_empty() {
                open.tool_name = self.names.original(name).to_owned();
            }
            open.incomplete = is_cut;
            open.provider_metadata.merge(&self.origin.metadata(item));
        }
        match is_cut || rest.is_some() && is_json(&input) {
            true => out.end_tool_call(handle),
            false => self.unconfirmed = Some((handle, input)),
        }
    }

    /// Completes the unconfirmed call. In a response that `was_cut` it stays open, and the writer
    /// marks it as incomplete when it finishes.
    pub(super) fn end_unconfirmed(&mut self, was_cut: bool, out: &mut PartWriter) {
        if let Some((handle, input)) = self.unconfirmed.take().filter(|_| !was_cut)
            && let Some(open) = out.open_tool_call(handle)
        {
            open.input = input;
            out.end_tool_call(handle);
        }
    }

    fn start(&mut self, item: &Value, out: &mut PartWriter) -> CallHandle {
        self.count += 1;
        let name = self.names.original(text(item, "name"));
        let mut call = RawToolCall::new(text(item, "call_id"), name, "");
        call.provider_metadata = self.origin.metadata(item);
        out.start_tool_call(call)
    }
}
