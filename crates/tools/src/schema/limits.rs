//! Limits on a schema's size, depth and cycles, and on the values whose errors are listed.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::keywords::{applies_in_place, is_reference, passes, resolve, shorten};

const MAX_DEPTH: usize = 128;
const MAX_NODES: u64 = 100_000;
/// A value's errors are listed if that copies it at most this often, or copies at most
/// [`MAX_COPIED_VALUES`] JSON values in all.
const MAX_COPIES: u64 = 64;
const MAX_COPIED_VALUES: u64 = 1_000_000;
/// The deepest value whose errors are listed under a recursive schema.
const MAX_RECURSIVE_VALUE_DEPTH: u32 = 16;

/// Refuses a schema that has an endless cycle, or that would be too large or too deep with its
/// references written out.
pub(super) fn check(schema: &Value) -> Result<Measures, String> {
    let mut walker = Walker {
        root: schema,
        known: HashMap::new(),
        inside: vec![("#", 0)],
        recursive: HashSet::new(),
    };
    let whole = walker.measure(schema, Place::default())?;
    let sizes = walker.recursive.iter().map(|target| walker.known.get(target).unwrap_or(&whole));
    let branching = sizes.map(|size| size.recursions).max();
    Ok(Measures {
        nodes: whole.nodes,
        recursive_targets: walker.recursive.len() as u32,
        branching: branching.unwrap_or(0),
    })
}

/// The size of a schema that is within the limits.
pub(super) struct Measures {
    /// Its JSON values, with references written out and recursion left unexpanded.
    nodes: u64,
    /// How many of its subschemas refer to themselves.
    recursive_targets: u32,
    /// The most recursive references inside any one of those.
    branching: u64,
}

impl Measures {
    /// Whether the errors of `value` are certain to be cheap to list.
    ///
    /// Checking a value is fast, but to list errors the validator tries every branch of a union
    /// and copies the value into each error. So this assumes that every node of the schema copies
    /// the whole value, and that every recursive reference is followed at every level.
    pub(super) fn can_list_errors(&self, value: &Value) -> bool {
        let mut copies = self.nodes;
        if self.recursive_targets > 0 {
            let depth = depth(value);
            if depth > MAX_RECURSIVE_VALUE_DEPTH {
                return false;
            }
            let expansions = self.recursive_targets * (depth + 1);
            copies *= u64::from(expansions);
            copies = copies.saturating_mul(self.branching.saturating_pow(expansions - 1));
        }
        copies <= MAX_COPIES || copies.saturating_mul(size(value)) <= MAX_COPIED_VALUES
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let items = value.as_array().into_iter().flatten();
    items.chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
}

fn depth(value: &Value) -> u32 {
    children(value).map(|child| depth(child) + 1).max().unwrap_or(0)
}

/// Roughly the memory that `value` takes, in units of one JSON value.
fn size(value: &Value) -> u64 {
    let text_bytes = match value {
        Value::String(text) => text.len(),
        Value::Object(fields) => fields.keys().map(String::len).sum(),
        _ => 0,
    };
    1 + (text_bytes / size_of::<Value>()) as u64 + children(value).map(size).sum::<u64>()
}

#[derive(Clone, Copy)]
struct Size {
    nodes: u64,
    height: usize,
    /// How many of the nodes are references to a schema that encloses them.
    recursions: u64,
}

const LEAF: Size = Size { nodes: 1, height: 0, recursions: 0 };

#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    /// The depth in the validated value at which this part of the schema applies.
    level: usize,
    /// Whether this is under an inner `$id`, which the validator would resolve pointers from.
    rebased: bool,
}

struct Walker<'a> {
    root: &'a Value,
    /// The size of each reference's target, once it has been measured.
    known: HashMap<&'a str, Size>,
    /// The references being followed, each with the level of the data at which it was met.
    inside: Vec<(&'a str, usize)>,
    /// The references that were met again while they were being followed.
    recursive: HashSet<&'a str>,
}

impl<'a> Walker<'a> {
    fn measure(&mut self, node: &'a Value, place: Place) -> Result<Size, String> {
        let mut size = within_limits(LEAF, place)?;
        let mut add = |child: Size| {
            size.nodes += child.nodes;
            size.height = size.height.max(child.height + 1);
            size.recursions += child.recursions;
            within_limits(size, place)
        };
        let rebased = place.rebased || (!std::ptr::eq(node, self.root) && has_own_base(node));
        let below = Place { depth: place.depth + 1, rebased, ..place };
        for item in node.as_array().into_iter().flatten() {
            add(self.measure(item, below)?)?;
        }
        for (key, value) in node.as_object().into_iter().flatten() {
            let level = place.level + usize::from(!applies_in_place(key));
            let mut child = match value {
                Value::String(reference) if is_reference(key) => self.follow(reference, below)?,
                _ => self.measure(value, Place { level, ..below })?,
            };
            if applies_in_place(key) || is_reference(key) || key == "dependentSchemas" {
                child.nodes *= passes(node);
                child.recursions *= passes(node);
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
            Some(_) => {
                self.recursive.insert(reference);
                return Ok(Size { recursions: 1, ..LEAF });
            }
            None => {}
        }
        if let Some(size) = self.known.get(reference) {
            return Ok(*size);
        }
        let target = resolve(self.root, reference)
            .ok_or_else(|| wrong("does not point into the schema, and nothing is fetched"))?;
        self.inside.push((reference, place.level));
        let size = self.measure(target, place)?;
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

/// Whether the schema has an `$id` (`id` in draft 4) that changes the base of references. One that
/// starts with `#` is only an anchor.
fn has_own_base(schema: &Value) -> bool {
    ["$id", "id"].iter().any(|key| schema[key].as_str().is_some_and(|id| !id.starts_with('#')))
}
