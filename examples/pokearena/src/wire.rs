//! The gateway's frames. The protocol has no version and keeps growing, so unknown types and keys
//! are ignored, and Go may write `null` for any empty list.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(crate) enum Frame {
    Room {
        room: Room,
    },
    State {
        view: Position,
    },
    Turn {
        view: Position,
        #[serde(default, deserialize_with = "or_default")]
        log: Vec<Line>,
    },
    #[serde(alias = "ai")]
    Info {
        #[serde(default)]
        message: String,
    },
    Error {
        #[serde(default)]
        message: String,
    },
    End {
        winner: Option<i64>,
        view: Option<Me>,
    },
    #[serde(other)]
    Unknown,
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    json: D,
) -> Result<T, D::Error> {
    Option::deserialize(json).map(Option::unwrap_or_default)
}

#[derive(Deserialize)]
pub(crate) struct Room {
    pub(crate) you: Member,
}

#[derive(Deserialize)]
pub(crate) struct Member {
    #[serde(default)]
    pub(crate) submitted: bool,
}

#[derive(Deserialize)]
pub(crate) struct Me {
    pub(crate) me: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Line {
    pub(crate) r#type: String,
    pub(crate) text: String,
}

/// The battle as this side sees it.
#[derive(Clone, Debug, Deserialize)]
pub struct Position {
    pub(crate) me: i64,
    #[serde(rename = "self")]
    pub(crate) own: Side,
    pub(crate) foe: Pokemon,
    pub(crate) phase: String,
    #[serde(default)]
    pub(crate) foe_bench_alive: u32,
    #[serde(default)]
    pub(crate) turn: u32,
    #[serde(default)]
    pub(crate) replace: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) legal_actions: Vec<Action>,
    /// Weather, terrain, the foe's conditions and whatever is added later.
    #[serde(flatten)]
    pub(crate) rest: Value,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Side {
    pub(crate) team: Vec<Pokemon>,
    #[serde(default)]
    pub(crate) active: usize,
    #[serde(default)]
    pub(crate) conditions: Value,
    #[serde(default)]
    pub(crate) slot_conditions: Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Pokemon {
    pub(crate) name: String,
    pub(crate) type1: String,
    pub(crate) type2: String,
    pub(crate) ability: String,
    pub(crate) item: String,
    pub(crate) hp: i64,
    pub(crate) max_hp: i64,
    pub(crate) hp_pct: Option<f64>,
    pub(crate) status: String,
    pub(crate) stages: Value,
    pub(crate) volatiles: Value,
    #[serde(deserialize_with = "or_default")]
    pub(crate) moves: Vec<Move>,
    pub(crate) fainted: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Move {
    pub(crate) move_id: String,
    pub(crate) pp: i64,
    pub(crate) bp: u32,
    pub(crate) accuracy: u32,
    pub(crate) r#type: String,
    pub(crate) category: String,
}

/// What sort of thing an [`Action`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Use a move.
    Move,
    /// Bring in a member of the team.
    Switch,
    /// A kind from a later gateway, which is never offered.
    #[serde(other)]
    Unknown,
}

/// One thing to do in a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "action")]
pub struct Action {
    /// A move or a switch.
    pub kind: Kind,
    /// The slot of the move or the member. Move -1 is Struggle or a turn of recharging.
    #[serde(default)]
    pub index: i64,
    /// Who comes in after a move that switches its user out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub switch_target: Option<i64>,
}

impl Position {
    pub(crate) fn active(&self) -> Option<&Pokemon> {
        self.own.team.get(self.own.active)
    }

    pub(crate) fn member(&self, slot: i64) -> Option<&Pokemon> {
        self.own.team.get(usize::try_from(slot).ok()?)
    }

    pub(crate) fn move_of(&self, action: &Action) -> Option<&Move> {
        let slot = usize::try_from(action.index).ok().filter(|_| action.kind == Kind::Move)?;
        self.active()?.moves.get(slot)
    }

    pub(crate) fn is_owed(&self) -> bool {
        self.phase == "choosing" || (self.phase == "replace" && self.replace)
    }

    /// Replacements can repeat under one turn number, but each is of a different Pokémon.
    pub(crate) fn is_same_decision(&self, other: &Self) -> bool {
        (self.turn, &self.phase, self.replace, self.own.active)
            == (other.turn, &other.phase, other.replace, other.own.active)
    }
}
