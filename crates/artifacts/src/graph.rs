//! Joins knowledge graphs. Nodes match by `id`, and links by source, target and label.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

pub(crate) struct Graph {
    nodes: Vec<Value>,
    links: Vec<Value>,
    rest: Map<String, Value>,
}

pub(crate) fn read(content: Value) -> Result<Graph, String> {
    let Value::Object(mut rest) = content else {
        return Err("it is not an object with `nodes` and `links`".to_owned());
    };
    let mut list = |key| match rest.remove(key) {
        Some(Value::Array(items)) => Ok(items),
        _ => Err(format!("it has no list of `{key}`")),
    };
    Ok(Graph { nodes: list("nodes")?, links: list("links")?, rest })
}

pub(crate) fn merge(graphs: Vec<Graph>) -> Value {
    let (mut nodes, mut links, mut merged) = (Items::default(), Items::default(), Map::new());
    for (number, graph) in graphs.into_iter().enumerate() {
        graph.nodes.into_iter().for_each(|node| nodes.add(node_identity(&node), node, number));
        graph.links.into_iter().for_each(|link| links.add(link_identity(&link), link, number));
        for (key, value) in graph.rest {
            match (merged.entry(key).or_insert(Value::Null), value) {
                (Value::Object(existing), Value::Object(new)) => existing.extend(new),
                (_, Value::Null) => {}
                (existing, new) => *existing = new,
            }
        }
    }
    merged.insert("nodes".to_owned(), nodes.finish());
    merged.insert("links".to_owned(), links.finish());
    Value::Object(merged)
}

fn node_identity(node: &Value) -> Option<String> {
    Some(present(node, "id")?.to_string())
}

fn link_identity(link: &Value) -> Option<String> {
    let label = present(link, "label").filter(|label| *label != "");
    Some(json!([present(link, "source")?, present(link, "target")?, label]).to_string())
}

fn present<'a>(item: &'a Value, key: &str) -> Option<&'a Value> {
    item.get(key).filter(|value| !value.is_null())
}

/// Nodes or links, in the order of their first appearance.
#[derive(Default)]
struct Items {
    items: Vec<Item>,
    places: HashMap<String, usize>,
}

struct Item {
    value: Value,
    /// The number of the graph that it first came in.
    graph: usize,
    /// The evidence from all its duplicates. It is `None` until there is a duplicate.
    evidence: Option<Vec<Value>>,
}

impl Items {
    /// Adds a node or a link. A duplicate in the same graph replaces the earlier value, and one in
    /// a later graph does not. The evidence of all duplicates is kept.
    fn add(&mut self, identity: Option<String>, value: Value, graph: usize) {
        let end = self.items.len();
        let place = identity.map_or(end, |identity| *self.places.entry(identity).or_insert(end));
        let Some(existing) = self.items.get_mut(place) else {
            self.items.push(Item { value, graph, evidence: None });
            return;
        };
        let all = existing.evidence.get_or_insert_with(|| evidence(&existing.value).to_vec());
        all.extend_from_slice(evidence(&value));
        if existing.graph == graph {
            existing.value = value;
        }
    }

    fn finish(self) -> Value {
        let finish = |Item { mut value, evidence, .. }| {
            if let (Value::Object(fields), Some(mut all)) = (&mut value, evidence)
                && !all.is_empty()
            {
                let mut seen = HashSet::new();
                all.retain(|piece| seen.insert(piece.to_string()));
                fields.insert("evidence".to_owned(), Value::Array(all));
            }
            value
        };
        self.items.into_iter().map(finish).collect()
    }
}

fn evidence(item: &Value) -> &[Value] {
    match present(item, "evidence") {
        Some(Value::Array(pieces)) => pieces,
        Some(one) => std::slice::from_ref(one),
        None => &[],
    }
}
