//! The lists of conversations, approvals and messages, a page at a time.

use lariat_agent_loop::{Journal, Pending};
use lariat_cluster::{Node, Row, Status};

use super::Journals;
use super::journals::existing;
use crate::Approval;
use crate::approvals::ApprovalCursor;
use crate::conversation::{self, CHATS, Chat};
use crate::problem::Problem;
use crate::ui::{self, Presenter};

/// The time and the id of a page's last conversation.
pub(crate) type ConversationCursor = (u64, String);
/// The run of a page's oldest message, and how many of that run's messages come before it.
pub(crate) type MessageCursor = (String, usize);

/// Which part of a list is wanted.
pub(crate) struct Paging<C> {
    /// `None` asks for the whole list.
    pub(crate) limit: Option<usize>,
    /// The `next` of the page before.
    pub(crate) cursor: Option<C>,
}

pub(crate) struct Page<T, C> {
    pub(crate) items: Vec<T>,
    /// `None` on the last page.
    pub(crate) next: Option<C>,
}

impl<C> Paging<C> {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }

    /// Makes a page of `items`. Pass more items than the limit to signal that there is a next page.
    fn page<T>(&self, mut items: Vec<T>, cursor_at: impl Fn(&T) -> C) -> Page<T, C> {
        let has_more = items.len() > self.limit();
        items.truncate(self.limit());
        Page { next: items.last().filter(|_| has_more).map(cursor_at), items }
    }
}

pub(crate) struct Lists {
    node: Node,
    journals: Journals,
    presenter: Presenter,
}

impl Lists {
    pub(super) fn new(node: &Node, journals: &Journals, presenter: &Presenter) -> Self {
        Self { node: node.clone(), journals: journals.clone(), presenter: presenter.clone() }
    }

    /// The ids and rows of the caller's conversations, the last to change first.
    pub(crate) async fn conversations(
        &self,
        caller: &str,
        paging: &Paging<ConversationCursor>,
    ) -> Result<Page<(String, Row), ConversationCursor>, Problem> {
        let key = |id: &str| Chat { caller: caller.to_owned(), id: id.to_owned() }.key();
        let before = paging.cursor.as_ref().map(|(time, id)| (*time, key(id)));
        let before = before.as_ref().map(|(time, key)| (*time, key.as_str()));
        let (folder, limit) = (conversation::folder(caller), paging.limit().saturating_add(1));
        let rows = self.node.index().recent(&folder, before, limit).await?;
        let named = rows.into_iter().filter_map(|row| Some((Chat::of_key(&row.key)?.id, row)));
        Ok(paging.page(named.collect(), |(id, row)| (row.updated_ms, id.clone())))
    }

    /// The approvals that wait in one caller's conversations or, with none named, in everyone's.
    pub(crate) async fn approvals(
        &self,
        owner: Option<&str>,
        paging: &Paging<ApprovalCursor>,
    ) -> Result<Page<Approval, ApprovalCursor>, Problem> {
        let prefix = owner.map_or_else(|| CHATS.to_owned(), conversation::folder);
        let from = paging.cursor.as_ref().map_or(&prefix, |(key, _)| key.max(&prefix));
        // Fetch two extra rows: one to detect a next page, and one because the approvals of the
        // cursor's own row may all have been listed already.
        let rows = self.node.index().approvals(&prefix, from, paging.limit().saturating_add(2));
        let requests = rows.await?.into_iter().filter_map(|row| {
            let requests = serde_json::from_str(&row.summary.approvals?).inspect_err(|error| {
                tracing::warn!(%error, key = row.key, "a conversation's approvals are unreadable");
            });
            Some((Chat::of_key(&row.key)?, requests.ok()?))
        });
        Ok(page_of_approvals(requests, paging))
    }

    pub(crate) async fn approvals_in(
        &self,
        chat: &Chat,
        paging: &Paging<ApprovalCursor>,
    ) -> Result<Page<Approval, ApprovalCursor>, Problem> {
        let mut requests = existing(self.journals.recent(chat).await?)?.pending();
        requests.retain(|request| request.approval.is_some());
        Ok(page_of_approvals([(chat.clone(), requests)], paging))
    }

    /// The conversation's status, and its messages as JSON text. The first page has the newest
    /// messages, and each page has its own oldest first.
    pub(crate) async fn messages(
        &self,
        chat: &Chat,
        paging: &Paging<MessageCursor>,
    ) -> Result<(Status, Page<String, MessageCursor>), Problem> {
        let mut journal = existing(match paging.limit {
            Some(_) => self.journals.recent(chat).await?,
            None => self.journals.whole(chat).await?,
        })?;
        let mut found = self.newest_first(&journal, paging).await;
        if !journal.is_whole() && found.as_ref().is_none_or(|it| it.len() <= paging.limit()) {
            journal = self.journals.whole(chat).await?;
            found = self.newest_first(&journal, paging).await;
        }
        let found = found.ok_or_else(|| {
            Problem::conflict("the cursor's message was taken back; start from the first page")
        })?;
        let Page { items, next } = paging.page(found, |(cursor, _)| cursor.clone());
        let items = items.into_iter().rev().map(|(_, message)| message).collect();
        Ok((journal.status(), Page { items, next }))
    }

    /// The messages before the cursor, until there are more than the limit. `None` if the journal
    /// does not have the cursor's run.
    async fn newest_first(
        &self,
        journal: &Journal,
        paging: &Paging<MessageCursor>,
    ) -> Option<Vec<(MessageCursor, String)>> {
        let (mut runs, mut wanted) = (journal.runs(), usize::MAX);
        if let Some((run_id, before)) = &paging.cursor {
            runs = runs.get(..=runs.iter().rposition(|run| run.id() == run_id)?)?;
            wanted = *before;
        }
        let mut found = Vec::new();
        for run in runs.iter().rev() {
            let messages = ui::messages(&self.presenter, journal, run).into_iter().take(wanted);
            found
                .extend(messages.enumerate().rev().map(|(at, it)| ((run.id().to_owned(), at), it)));
            if found.len() > paging.limit() {
                break;
            }
            wanted = usize::MAX;
            tokio::task::consume_budget().await;
        }
        Some(found)
    }
}

/// Makes a page of approvals. `waiting` must be sorted by the conversations' keys.
fn page_of_approvals(
    waiting: impl IntoIterator<Item = (Chat, Vec<Pending>)>,
    paging: &Paging<ApprovalCursor>,
) -> Page<Approval, ApprovalCursor> {
    let mut approvals = Vec::new();
    for (chat, mut requests) in waiting {
        // An order by id lets a cursor keep its place after its own approval has been answered.
        if paging.limit.is_some() || paging.cursor.is_some() {
            requests.sort_by(|a, b| a.id.cmp(&b.id));
        }
        approvals.extend(requests.into_iter().map(|request| Approval::new(&chat, request)));
    }
    approvals.retain(|approval| paging.cursor.as_ref().is_none_or(|it| approval.cursor() > *it));
    paging.page(approvals, Approval::cursor)
}
