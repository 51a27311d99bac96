//! A lock for each conversation, which exists only while someone holds it or waits for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::OwnedMutexGuard;

use crate::conversation::Chat;

type Lock = Arc<tokio::sync::Mutex<()>>;

#[derive(Default)]
pub(super) struct Locks {
    /// Each lock, and how many hold it or wait for it.
    locks: Mutex<HashMap<Chat, (Lock, usize)>>,
}

pub(super) struct Guard<'a> {
    locks: &'a Locks,
    chat: &'a Chat,
    held: Option<OwnedMutexGuard<()>>,
}

impl Locks {
    pub(super) async fn lock<'a>(&'a self, chat: &'a Chat) -> Guard<'a> {
        let lock = {
            let mut locks = self.map();
            let (lock, users) = locks.entry(chat.clone()).or_default();
            *users += 1;
            lock.clone()
        };
        // Make the guard before waiting, so that a cancelled wait also decrements the count of
        // users.
        let mut guard = Guard { locks: self, chat, held: None };
        guard.held = Some(lock.lock_owned().await);
        guard
    }

    fn map(&self) -> MutexGuard<'_, HashMap<Chat, (Lock, usize)>> {
        self.locks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.held = None;
        let mut locks = self.locks.map();
        match locks.get_mut(self.chat) {
            Some((_, users)) if *users > 1 => *users -= 1,
            _ => drop(locks.remove(self.chat)),
        }
    }
}
