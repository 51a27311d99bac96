use std::fmt;

use crate::{Error, View, async_trait, one_line};

/// One seat at a turn-based game. It knows the game and nothing of models.
///
/// The harness calls [`next`](Self::next), then [`act`](Self::act) until an action is not
/// refused, and so on to the end. Nothing is called while a player thinks except
/// [`interrupted`](Self::interrupted), so a connection that needs tending belongs in a task.
#[async_trait]
pub trait Environment: Send + Sized + 'static {
    /// What a player in plain code reads, beside the actions. Use `()` for nothing.
    type State: Send + Sync;
    /// What a player can do.
    type Action: Send + Sync;

    /// The goal and the rules, for a model. Leave out how to answer: the harness adds that.
    fn rules(&self) -> String;

    /// Waits until an action is owed or the game is over.
    async fn next(&mut self) -> Result<Update<Self>, Error>;

    /// Takes an action of the last view, and waits until its fate is known.
    async fn act(&mut self, action: &Self::Action) -> Result<Verdict, Error>;

    /// Returns once the last view needs no answer any more, so that nobody thinks on in a game
    /// that has ended. It is dropped when a player has chosen. By default it never returns.
    async fn interrupted(&mut self) {
        std::future::pending().await
    }

    /// Gives up a game that is not over. A call of `next` or `act` may just have been dropped.
    async fn leave(&mut self) {}
}

/// What an [`Environment`] has to tell.
#[derive(Debug)]
#[non_exhaustive]
pub enum Update<E: Environment> {
    /// An action is owed.
    Turn(View<E>),
    /// The game is over.
    Over(GameResult),
}

/// What became of an action.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It was played.
    Accepted,
    /// It was refused for this reason, and another action of the same view is owed.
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
        self.note.iter().try_for_each(|note| write!(f, " ({})", one_line(note)))
    }
}
