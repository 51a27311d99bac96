use std::fmt;

use crate::{GameResult, Usage, one_line};

/// Who made a decision.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Decider {
    /// A player of the chain.
    #[non_exhaustive]
    Player {
        /// Its place: 0 for the first player, 1 for the first fallback.
        position: usize,
        /// Its name.
        name: String,
    },
    /// Only one action was legal, so nobody was asked.
    Forced,
    /// No player chose, so the first legal action was played.
    FirstLegal,
}

impl fmt::Display for Decider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Player { name, .. } => f.write_str(&one_line(name)),
            Self::Forced => f.write_str("the only legal action"),
            Self::FirstLegal => f.write_str("the first legal action"),
        }
    }
}

/// A try that gave no accepted action.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// Whose try it was.
    pub by: Decider,
    /// What was wrong.
    pub reason: String,
}

/// An action that was played. Its `Display` is one line that is safe for a terminal.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    /// The action's number in its view.
    pub choice: usize,
    /// The action's label.
    pub action: String,
    /// Who chose it.
    pub by: Decider,
    /// The reason that a model gave.
    pub reasoning: Option<String>,
    /// The failed tries before it, which explain why a fallback chose.
    pub failures: Vec<Failure>,
    /// The tokens of all tries.
    pub usage: Usage,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <- {}", one_line(&self.action), self.by)?;
        if let Some(reasoning) = &self.reasoning {
            write!(f, ": {}", one_line(reasoning))?;
        }
        self.failures.iter().try_for_each(|Failure { by, reason }| {
            write!(f, " [{by} failed: {}]", one_line(reason))
        })
    }
}

/// A game that was played to its end. Its `Display` is the result and who decided how often.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The result.
    pub result: GameResult,
    /// The actions that were played, oldest first.
    pub decisions: Vec<Decision>,
    /// The tokens of all finished requests, including those of turns in which the game moved on.
    pub usage: Usage,
}

impl Report {
    /// How many decisions the player at `position` made. The first player is at 0.
    pub fn made_by(&self, position: usize) -> usize {
        let is_player =
            |by: &Decider| matches!(by, Decider::Player { position: at, .. } if *at == position);
        self.decisions.iter().filter(|decision| is_player(&decision.by)).count()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut counts: Vec<(&Decider, usize)> = Vec::new();
        for decision in &self.decisions {
            match counts.iter_mut().find(|(by, _)| **by == decision.by) {
                Some((_, count)) => *count += 1,
                None => counts.push((&decision.by, 1)),
            }
        }
        write!(f, "{}; decisions: {}", self.result, self.decisions.len())?;
        counts.iter().try_for_each(|(by, count)| write!(f, ", {count} by {by}"))
    }
}
