//! Renders a view as text. Models and MCP clients are shown the same text.

use std::collections::BTreeMap;
use std::fmt;

/// The part of a view that is text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Menu {
    pub(crate) events: Vec<String>,
    pub(crate) facts: Vec<(String, String)>,
    pub(crate) labels: Vec<String>,
    /// A refused action keeps its number, so that no number changes its meaning within a turn.
    pub(crate) refused: BTreeMap<usize, String>,
}

impl Menu {
    pub(crate) fn is_legal(&self, choice: usize) -> bool {
        choice < self.labels.len() && !self.refused.contains_key(&choice)
    }

    pub(crate) fn legal_choices(&self) -> impl Iterator<Item = usize> {
        (0..self.labels.len()).filter(|choice| self.is_legal(*choice))
    }

    pub(crate) fn label(&self, choice: usize) -> &str {
        self.labels.get(choice).map_or("", String::as_str)
    }

    /// Removes an action from the legal ones, and returns the message for the player.
    pub(crate) fn refuse(&mut self, choice: usize, reason: &str) -> String {
        let reason = one_line(reason);
        let message = format!("action {choice} was refused: {reason}");
        self.refused.insert(choice, reason);
        message
    }
}

// Each piece is held to one line, so that a name chosen by an opponent cannot pose as an action.
impl fmt::Display for Menu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.events.is_empty() {
            writeln!(f, "What happened:")?;
            self.events.iter().try_for_each(|event| writeln!(f, "- {}", one_line(event)))?;
        }
        for (name, value) in &self.facts {
            writeln!(f, "{}: {}", one_line(name), one_line(value))?;
        }
        write!(f, "Legal actions:")?;
        self.legal_choices()
            .try_for_each(|choice| write!(f, "\n{choice}. {}", one_line(self.label(choice))))
    }
}

/// `text` as one line that is safe to print in a terminal: control characters, line breaks and marks that
/// reorder text become spaces.
pub fn one_line(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.split(is_unsafe).filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join(" ")
}
