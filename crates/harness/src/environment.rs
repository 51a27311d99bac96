//! The trait that a game implements, and the types in its methods.

use std::fmt;
use std::time::Duration;

use crate::render::Menu;
use crate::{Error, ErrorKind, async_trait, one_line};

/// One player's side of a turn-based game. It knows the game and nothing of models.
///
/// The harness calls [`next`](Self::next), then [`act`](Self::act) until an action is not
/// refused, and so on to the end. Nothing is called while a player thinks except
/// [`interrupted`](Self::interrupted), so run a connection that needs polling in its own task.
#[async_trait]
pub trait Environment: Send + Sized + 'static {
    /// What a player in plain code reads, beside the actions. Use `()` for nothing.
    type State: Send + Sync;
    /// What a player can do.
    type Action: Send + Sync;

    /// The goal and the rules, for a model. Leave out how to answer: the harness adds that.
    fn rules(&self) -> String;

    /// Waits until it is this player's turn or the game is over.
    async fn next(&mut self) -> Result<Update<Self>, Error>;

    /// Plays an action of the last view, and waits until the game accepts or refuses it.
    async fn act(&mut self, action: &Self::Action) -> Result<Verdict, Error>;

    /// Returns once the last view no longer needs an answer, which cancels the model's request.
    /// The future is dropped when a player has chosen. By default it never returns.
    async fn interrupted(&mut self) {
        std::future::pending().await
    }

    /// Gives up a game that is not over. A call of `next` or `act` may just have been dropped.
    async fn leave(&mut self) {}
}

/// What [`Environment::next`] returns.
#[derive(Debug)]
#[non_exhaustive]
pub enum Update<E: Environment> {
    /// It is this player's turn.
    Turn(View<E>),
    /// The game is over.
    Over(GameResult),
}

/// What a player sees on its turn.
#[must_use]
pub struct View<E: Environment> {
    state: E::State,
    actions: Vec<E::Action>,
    pub(crate) menu: Menu,
    pub(crate) time_left: Option<Duration>,
}

impl<E: Environment> View<E> {
    /// A view with no actions yet. A model never sees `state`.
    pub fn new(state: E::State) -> Self {
        Self { state, actions: Vec::new(), menu: Menu::default(), time_left: None }
    }

    /// Adds something that happened since the last view.
    pub fn event(mut self, text: impl Into<String>) -> Self {
        self.menu.events.push(text.into());
        self
    }

    /// Adds one line about how things stand.
    pub fn fact(mut self, name: impl Into<String>, value: impl fmt::Display) -> Self {
        self.menu.facts.push((name.into(), value.to_string()));
        self
    }

    /// Adds a legal action. The first is played when no player can choose.
    pub fn action(mut self, action: E::Action, label: impl Into<String>) -> Self {
        self.actions.push(action);
        self.menu.labels.push(label.into());
        self
    }

    /// Sets how long players may think. Subtract the time that an action needs to arrive.
    pub fn time_left(mut self, time: Duration) -> Self {
        self.time_left = Some(time);
        self
    }

    /// The state that the environment gave.
    pub fn state(&self) -> &E::State {
        &self.state
    }

    /// The legal actions with their numbers, without those that have been refused.
    pub fn actions(&self) -> impl Iterator<Item = (usize, &E::Action)> {
        self.actions.iter().enumerate().filter(|(number, _)| self.menu.is_legal(*number))
    }

    pub(crate) fn get(&self, choice: usize) -> Result<&E::Action, Error> {
        self.actions.get(choice).ok_or_else(|| self.no_action_error())
    }

    pub(crate) fn first_legal(&self) -> Result<usize, Error> {
        self.menu.legal_choices().next().ok_or_else(|| self.no_action_error())
    }

    fn no_action_error(&self) -> Error {
        let message = match self.menu.refused.values().next_back() {
            Some(reason) => format!("the environment refused every legal action: {reason}"),
            None => "the environment asked for an action and offered none".to_owned(),
        };
        Error::new(ErrorKind::Protocol, message)
    }
}

/// The text that a model or an MCP client is shown.
impl<E: Environment> fmt::Display for View<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.menu.fmt(f)
    }
}

impl<E: Environment> fmt::Debug for View<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("View").field(&self.menu).finish()
    }
}

/// The environment's answer to an action.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It was played.
    Accepted,
    /// It was refused for this reason, and the player must choose again from the same view.
    Refused(String),
    /// The game went on without it.
    Stale,
}

/// How a game ended for this seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// This seat won.
    Won,
    /// This seat lost.
    Lost,
    /// It was played out, and nobody won.
    Draw,
    /// It was not played out.
    Abandoned,
}

impl Ending {
    /// The name in lower case, such as `won`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Won => "won",
            Self::Lost => "lost",
            Self::Draw => "draw",
            Self::Abandoned => "abandoned",
        }
    }
}

/// The result of a game. Its `Display` is safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GameResult {
    /// How it ended.
    pub ending: Ending,
    /// What else the environment said, such as a score or why the game was abandoned.
    pub note: Option<String>,
}

impl GameResult {
    /// Adds a note.
    #[must_use]
    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }
}

impl From<Ending> for GameResult {
    fn from(ending: Ending) -> Self {
        Self { ending, note: None }
    }
}

impl fmt::Display for GameResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.ending.as_str())?;
        if let Some(note) = &self.note {
            write!(f, " ({})", one_line(note))?;
        }
        Ok(())
    }
}
