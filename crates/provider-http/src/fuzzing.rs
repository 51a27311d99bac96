//! Replaces the network, so that a fuzz target can drive a whole backend without a socket.

use std::cell::Cell;

use reqwest::Response;

thread_local!(static NEXT: Cell<Option<Response>> = const { Cell::new(None) });

/// Sets the response to this thread's next request.
pub fn respond(response: Response) {
    NEXT.set(Some(response));
}

pub(crate) fn take() -> Option<Response> {
    NEXT.take()
}
