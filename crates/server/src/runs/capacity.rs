//! Limits and counts the runs that a replica drives.

use tokio::sync::watch;

use crate::problem::Problem;

#[derive(Clone)]
pub(super) struct Capacity {
    limit: usize,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    in_use: usize,
    is_closed: bool,
}

/// A place for one run. A drain waits until it is dropped.
pub(super) struct Permit(watch::Sender<State>);

impl Capacity {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, state: watch::Sender::default() }
    }

    pub(super) fn acquire(&self) -> Result<Permit, Problem> {
        // Count the permit before checking for a drain, so that a concurrent drain either refuses
        // it or waits for it.
        let mut in_use = 0;
        self.state.send_modify(|state| {
            state.in_use += 1;
            in_use = state.in_use;
        });
        let permit = Permit(self.state.clone());
        self.check_open()?;
        if in_use > self.limit {
            let limit = self.limit;
            let message = format!("the server is at its limit of {limit} runs; try again shortly");
            return Err(Problem::unavailable(message));
        }
        Ok(permit)
    }

    pub(super) fn available(&self) -> usize {
        self.limit.saturating_sub(self.state.borrow().in_use)
    }

    pub(super) fn check_open(&self) -> Result<(), Problem> {
        match self.state.borrow().is_closed {
            true => Err(Problem::unavailable("the server is shutting down; try again shortly")),
            false => Ok(()),
        }
    }

    /// Refuses all further permits.
    pub(super) fn close(&self) {
        self.state.send_modify(|state| state.is_closed = true);
    }

    /// Waits until no permit is held.
    pub(super) async fn idle(&self) {
        self.state.subscribe().wait_for(|state| state.in_use == 0).await.ok();
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.send_modify(|state| state.in_use -= 1);
    }
}
