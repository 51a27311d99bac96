//! Outside Unix, keys are read only at a prompt.

use std::future::{Pending, Ready, pending, ready};

pub(super) struct SavedSettings;

impl SavedSettings {
    pub(super) fn now() -> Option<Self> {
        None
    }
}

pub(crate) struct Listener;

impl Listener {
    pub(crate) fn start() -> Self {
        Self
    }

    pub(crate) fn text(&mut self) -> Pending<String> {
        pending()
    }

    pub(crate) fn stop(self) -> Ready<String> {
        take_waiting()
    }
}

pub(super) fn take_waiting() -> Ready<String> {
    ready(String::new())
}
