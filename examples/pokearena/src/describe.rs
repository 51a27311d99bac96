//! A position as facts and labelled actions. The harness lays them out.

use lariat_harness::View;
use serde_json::Value;

use crate::Battle;
use crate::legal::{self, is_set};
use crate::wire::{Action, Kind, Pokemon, Position};

pub(crate) const RULES: &str = "You are a trainer in a Pokémon battle. Make all of the foe's Pokémon faint. Prefer strong moves whose type beats the foe's. A switch costs your turn.";

pub(crate) fn view(position: &Position, events: &[String]) -> View<Battle> {
    let mut view = events.iter().fold(View::new(position.clone()), View::event);
    let rest = &position.rest;
    let seen = position.foe.moves.iter().map(|known| known.move_id.clone());
    let facts = [
        ("You", position.active().map(pokemon).unwrap_or_default()),
        ("Foe", pokemon(&position.foe)),
        ("Foe's moves seen", list(seen)),
        ("Foe's reserves", position.foe_bench_alive.to_string()),
        ("Weather", effects(&rest["weather"])),
        ("Terrain", effects(&rest["terrain"])),
        ("Field", effects(&rest["pseudo_weather"])),
        ("Your side", effects(&position.own.conditions)),
        ("Your slot", effects(&position.own.slot_conditions)),
        ("Foe's side", effects(&rest["foe_conditions"])),
        ("Foe's slot", effects(&rest["foe_slot_conditions"])),
    ];
    for (name, value) in facts.into_iter().filter(|(_, value)| !value.is_empty()) {
        view = view.fact(name, value);
    }
    let actions = legal::actions(position).into_iter();
    actions.fold(view, |view, action| view.action(action, label(&action, position)))
}

fn label(action: &Action, position: &Position) -> String {
    let member = |slot| position.member(slot).map_or_else(|| format!("slot {slot}"), pokemon);
    let is_recharging =
        || position.active().is_some_and(|own| is_set(&own.volatiles["must_recharge"]));
    let label = match position.move_of(action) {
        _ if action.kind == Kind::Switch => format!("switch to {}", member(action.index)),
        Some(known) => {
            let details = [
                known.r#type.clone(),
                known.category.clone(),
                when(known.bp > 0, format!("power {}", known.bp)),
                when((1..100).contains(&known.accuracy), format!("{}% accurate", known.accuracy)),
                format!("{} PP", known.pp),
            ];
            format!("use {} ({})", known.move_id, list(details))
        }
        None if action.index >= 0 => format!("use move {}", action.index),
        None if is_recharging() => "recharge".to_owned(),
        None => "struggle".to_owned(),
    };
    match action.switch_target {
        Some(slot) => format!("{label}, then switch to {}", member(slot)),
        None => label,
    }
}

fn pokemon(pokemon: &Pokemon) -> String {
    let Pokemon { name, type1, type2, hp, max_hp, .. } = pokemon;
    let health = match pokemon.hp_pct {
        _ if pokemon.fainted => "fainted".to_owned(),
        Some(percent) => format!("{percent}% HP"),
        None => format!("{hp}/{max_hp} HP"),
    };
    let details = [
        if type2.is_empty() { type1.clone() } else { format!("{type1}/{type2}") },
        health,
        pokemon.status.clone(),
        pokemon.ability.clone(),
        pokemon.item.clone(),
        effects(&pokemon.stages),
        effects(&pokemon.volatiles),
    ];
    format!("{name} ({})", list(details))
}

/// What is set in a bag of conditions, whose keys differ from one gateway to the next.
fn effects(value: &Value) -> String {
    match value {
        Value::Object(bag) => list(bag.iter().map(|(name, value)| match effects(value) {
            _ if *value == true => name.clone(),
            inner if inner.is_empty() => inner,
            inner if value.is_object() => format!("{name} [{inner}]"),
            inner => format!("{name} {inner}"),
        })),
        Value::Array(items) => list(items.iter().map(effects)),
        Value::String(text) => text.clone(),
        other => when(is_set(other), other.to_string()),
    }
}

fn when(condition: bool, text: String) -> String {
    if condition { text } else { String::new() }
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().filter(|item| !item.is_empty()).collect::<Vec<_>>().join(", ")
}
