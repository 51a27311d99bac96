//! Works out which output item an event belongs to.
//!
//! Copilot changes an item's id with every event, llama.cpp sends no index, and Ollama gives a
//! message and a call the same index. So an item is found by its kind and its index, then by its
//! id, and failing both it is the latest unfinished item of its kind.

use std::collections::HashMap;

/// What the decoder knows about the items of one kind, in the order in which they began.
pub(super) struct Slots<T> {
    slots: Vec<Slot<T>>,
    by_index: HashMap<u64, usize>,
    by_id: HashMap<String, usize>,
}

pub(super) struct Slot<T> {
    pub(super) is_done: bool,
    pub(super) state: T,
}

/// What an event says about its item. An id that it does not have is empty.
#[derive(Clone, Copy)]
pub(super) struct Address<'a> {
    pub(super) index: Option<u64>,
    pub(super) id: &'a str,
    pub(super) call_id: &'a str,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), by_index: HashMap::new(), by_id: HashMap::new() }
    }
}

impl<T> Slots<T> {
    /// Starts an item, and returns its place.
    pub(super) fn add(&mut self, address: Address<'_>, state: T) -> usize {
        let place = self.slots.len();
        self.slots.push(Slot { is_done: false, state });
        self.by_index.extend(address.index.map(|index| (index, place)));
        let ids = [address.id, address.call_id].into_iter().filter(|id| !id.is_empty());
        self.by_id.extend(ids.map(|id| (id.to_owned(), place)));
        place
    }

    pub(super) fn find(&self, address: Address<'_>) -> Option<usize> {
        let by_index = address.index.and_then(|index| self.by_index.get(&index).copied());
        let latest = || self.slots.len().checked_sub(1).filter(|at| !self.slots[*at].is_done);
        by_index.or_else(|| self.with_id(address)).or_else(latest)
    }

    pub(super) fn with_id(&self, address: Address<'_>) -> Option<usize> {
        self.by_id.get(address.id).or_else(|| self.by_id.get(address.call_id)).copied()
    }

    /// The item at a place that [`add`](Self::add) or [`find`](Self::find) returned.
    pub(super) fn at(&mut self, place: usize) -> &mut Slot<T> {
        &mut self.slots[place]
    }

    pub(super) fn all(&self) -> &[Slot<T>] {
        &self.slots
    }
}
