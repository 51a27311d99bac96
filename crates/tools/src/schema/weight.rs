//! Refuses a schema that would be too large or deep with its references written out.

use std::collections::HashMap;

use serde_json::Value;

use super::keywords::{applies_in_place, is_reference, passes, resolve, shorten};

const MAX_DEPTH: usize = 128;
const MAX_NODES: u64 = 100_000;

pub(super) fn check(schema: &Value) -> Result<(), String> {
    let mut weigher = Weigher { root: schema, known: HashMap::new(), inside: vec![("#", 0)] };
    weigher.weigh(schema, Place::default()).map(drop)
}

#[derive(Clone, Copy)]
struct Size {
    nodes: u64,
    height: usize,
}

const LEAF: Size = Size { nodes: 1, height: 0 };

#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    /// How far into the data the schema here applies.
    level: usize,
    /// Under an inner `$id`, from which the validator would resolve pointers.
    rebased: bool,
}

struct Weigher<'a> {
    root: &'a Value,
    known: HashMap<&'a str, Size>,
    /// The references being followed, each with the level of the data at which it was met.
    inside: Vec<(&'a str, usize)>,
}

impl<'a> Weigher<'a> {
    fn weigh(&mut self, node: &'a Value, place: Place) -> Result<Size, String> {
        let mut size = within_limits(LEAF, place)?;
        let mut add = |child: Size| {
            size =
                Size { nodes: size.nodes + child.nodes, height: size.height.max(child.height + 1) };
            within_limits(size, place)
        };
        let rebased = place.rebased || (!std::ptr::eq(node, self.root) && has_own_base(node));
        let below = Place { depth: place.depth + 1, rebased, ..place };
        for item in node.as_array().into_iter().flatten() {
            add(self.weigh(item, below)?)?;
        }
        for (key, value) in node.as_object().into_iter().flatten() {
            let level = place.level + usize::from(!applies_in_place(key));
            let mut child = match value {
                Value::String(reference) if is_reference(key) => self.follow(reference, below)?,
                _ => self.weigh(value, Place { level, ..below })?,
            };
            if applies_in_place(key) || is_reference(key) || key == "dependentSchemas" {
                child.nodes *= passes(node);
            }
            add(child)?;
        }
        Ok(size)
    }

    fn follow(&mut self, reference: &'a str, place: Place) -> Result<Size, String> {
        let wrong = |why| shorten(format!("the reference '{reference}' {why}"));
        if place.rebased {
            return Err(wrong("is under an inner `$id`; remove that, and point from the root"));
        }
        match self.inside.iter().find(|(open, _)| *open == reference) {
            Some((_, at)) if *at == place.level => return Err(wrong("leads back to itself")),
            Some(_) => return Ok(LEAF),
            None => {}
        }
        if let Some(size) = self.known.get(reference) {
            return Ok(*size);
        }
        let target = resolve(self.root, reference)
            .ok_or_else(|| wrong("does not point into the schema, and nothing is fetched"))?;
        self.inside.push((reference, place.level));
        let size = self.weigh(target, place)?;
        self.inside.pop();
        self.known.insert(reference, size);
        Ok(size)
    }
}

fn within_limits(size: Size, place: Place) -> Result<Size, String> {
    if place.depth + size.height > MAX_DEPTH {
        Err(format!("it nests deeper than {MAX_DEPTH}"))
    } else if size.nodes > MAX_NODES {
        Err(format!("with its references written out it has more than {MAX_NODES} values"))
    } else {
        Ok(size)
    }
}

/// Draft 4 spells it `id`. One that starts with `#` is only a label.
fn has_own_base(schema: &Value) -> bool {
    ["$id", "id"].iter().any(|key| schema[key].as_str().is_some_and(|id| !id.starts_with('#')))
}
