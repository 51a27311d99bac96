//! The order of a schema's properties, which is kept beside the schema.
//!
//! A `serde_json::Value` sorts its keys unless the whole program is built with `preserve_order`.
//! So the order is applied only when a schema is written out, after a backend has rewritten it.
//! A rewrite may inline a reference or merge alternatives, but it leaves an object under the same
//! property name. That name, or the name of the definition, is called the object's holder here,
//! and the order is looked up by it. The holder of the root is the empty string.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

/// The order in which a model should see the properties of a schema, since it fills them in that
/// order. Typed tools and typed output have the order in which their types declare the fields.
/// The default changes no order. Cheap to clone.
///
/// ```
/// # use std::borrow::Cow;
/// # use lariat_provider_core::PropertyOrder;
/// # use serde_json::json;
/// let order = PropertyOrder::of(&json!({ "propertyOrdering": ["reason", "answer"] }));
/// let schema = json!({ "properties": { "answer": {}, "reason": {} } });
/// let written = order.apply(Cow::Borrowed(&schema)).to_string();
/// assert_eq!(written, r#"{"properties":{"reason":{},"answer":{}}}"#);
/// ```
#[derive(Clone, Debug, Default)]
pub struct PropertyOrder(Option<Arc<Lists>>);

/// For each holder, the ordered property names of every object schema that appears under it.
type Lists = BTreeMap<String, Vec<Vec<String>>>;

impl PropertyOrder {
    /// The order that the `propertyOrdering` lists in `schema` give, at any depth.
    pub fn of(schema: &Value) -> Self {
        let mut reader = Reader { root: schema, lists: Lists::new(), followed: HashSet::new() };
        reader.read(schema);
        Self((!reader.lists.is_empty()).then(|| Arc::new(reader.lists)))
    }

    /// Whether no order is known, so that a schema is written as it is.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Wraps `schema` so that it is serialised and displayed in this order. It may be a rewritten
    /// form of the original schema, or a part of a request that has the schema somewhere inside.
    pub fn apply<'a>(&self, schema: Cow<'a, Value>) -> OrderedSchema<'a> {
        OrderedSchema { schema, order: self.clone() }
    }

    /// The names of the properties of `schema` in order, or `None` if no order is known.
    // For the crates of this workspace that write a schema in a notation of their own.
    #[doc(hidden)]
    pub fn names<'a>(&'a self, holder: &str, schema: &'a Value) -> Option<Cow<'a, [String]>> {
        let properties = schema.get("properties")?.as_object()?;
        let lists = self.0.as_ref()?.get(holder)?;
        let is_within = |list: &&Vec<String>| list.iter().all(|name| properties.contains_key(name));
        let mut exact =
            lists.iter().filter(|list| list.len() == properties.len()).filter(is_within);
        if let Some(first) = exact.next() {
            // Two types with the same names are told apart by the order of `required`.
            let other = exact.find(|list| {
                matches_required_order(list, schema) && !matches_required_order(first, schema)
            });
            return Some(Cow::Borrowed(other.unwrap_or(first)));
        }
        // Several objects were merged into this one, or a backend changed some of the names.
        let (whole, partial): (Vec<_>, Vec<_>) = lists.iter().partition(is_within);
        let names = whole.into_iter().chain(partial).flatten().chain(properties.keys());
        let mut seen = HashSet::new();
        let names = names.filter(|name| properties.contains_key(*name) && seen.insert(*name));
        Some(names.cloned().collect())
    }
}

/// Whether `list` has the required properties of `schema` in the order in which it names them.
fn matches_required_order(list: &[String], schema: &Value) -> bool {
    let mut rest = list.iter();
    schema["required"].as_array().into_iter().flatten().all(|name| rest.any(|next| name == next))
}

/// Collects the `propertyOrdering` lists of a schema.
struct Reader<'a> {
    root: &'a Value,
    lists: Lists,
    /// Each holder with the references that were followed for it, so that a cycle ends.
    followed: HashSet<(&'a str, &'a str)>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, schema: &'a Value) {
        // This uses a stack instead of recursion, since a chain of references can have any length.
        let mut pending = vec![("", schema)];
        while let Some((holder, schema)) = pending.pop() {
            let first_new = pending.len();
            match schema {
                Value::Array(items) => pending.extend(items.iter().map(|item| (holder, item))),
                Value::Object(keywords) => self.read_keywords(holder, keywords, &mut pending),
                _ => {}
            }
            pending[first_new..].reverse();
        }
    }

    fn read_keywords(
        &mut self,
        holder: &'a str,
        keywords: &'a Map<String, Value>,
        pending: &mut Vec<(&'a str, &'a Value)>,
    ) {
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("propertyOrdering", Value::Array(names)) => self.add(holder, names),
                ("$ref", Value::String(reference)) if self.followed.insert((holder, reference)) => {
                    let target = resolve(self.root, reference);
                    pending.extend(target.map(|target| (holder, target)));
                }
                (keyword, Value::Object(named)) if maps_names_to_schemas(keyword) => {
                    pending.extend(named.iter().map(|(name, schema)| (name.as_str(), schema)));
                }
                _ => pending.push((holder, value)),
            }
        }
    }

    fn add(&mut self, holder: &str, names: &[Value]) {
        let mut seen = HashSet::new();
        let names = names.iter().filter_map(Value::as_str).filter(|name| seen.insert(*name));
        let list: Vec<_> = names.map(str::to_owned).collect();
        let lists = self.lists.entry(holder.to_owned()).or_default();
        if !lists.contains(&list) {
            lists.push(list);
        }
    }
}

fn maps_names_to_schemas(keyword: &str) -> bool {
    matches!(keyword, "properties" | "$defs" | "definitions")
}

/// What a reference points at. It is a URI fragment, so a name such as `Größe` is percent-encoded.
fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let mut pieces = reference.strip_prefix('#')?.split('%');
    let mut pointer = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (hex, rest) = piece.split_at_checked(2)?;
        pointer.push(u8::from_str_radix(hex, 16).ok()?);
        pointer.extend_from_slice(rest.as_bytes());
    }
    root.pointer(str::from_utf8(&pointer).ok()?)
}

/// A schema that is serialised and displayed with its properties in order. Made by
/// [`PropertyOrder::apply`]. Turning it into a [`Value`], as `json!` does, loses the order again.
#[derive(Clone, Debug)]
pub struct OrderedSchema<'a> {
    schema: Cow<'a, Value>,
    order: PropertyOrder,
}

impl Deref for OrderedSchema<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.schema
    }
}

impl Serialize for OrderedSchema<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.order.0 {
            Some(_) => Node { order: &self.order, holder: "", value: self }.serialize(serializer),
            None => self.schema.serialize(serializer),
        }
    }
}

/// As compact JSON.
impl fmt::Display for OrderedSchema<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// Any value inside a schema that is being written.
#[derive(Clone, Copy)]
struct Node<'a> {
    order: &'a PropertyOrder,
    holder: &'a str,
    value: &'a Value,
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let inner = |value| Node { value, ..*self };
        let keywords = match self.value {
            Value::Object(keywords) => keywords,
            Value::Array(items) => return serializer.collect_seq(items.iter().map(inner)),
            scalar => return scalar.serialize(serializer),
        };
        let mut map = serializer.serialize_map(Some(keywords.len()))?;
        for (keyword, value) in keywords {
            match value {
                Value::Object(schemas) if maps_names_to_schemas(keyword) => {
                    let names = match keyword.as_str() {
                        "properties" => self.order.names(self.holder, self.value),
                        _ => None,
                    };
                    map.serialize_entry(keyword, &Named { order: self.order, schemas, names })?;
                }
                _ => map.serialize_entry(keyword, &inner(value))?,
            }
        }
        map.end()
    }
}

/// The properties or the definitions of a schema that is being written.
struct Named<'a> {
    order: &'a PropertyOrder,
    schemas: &'a Map<String, Value>,
    names: Option<Cow<'a, [String]>>,
}

impl<'a> Serialize for Named<'a> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.schemas.len()))?;
        let write = |(holder, value): (&'a String, &'a Value)| {
            map.serialize_entry(holder, &Node { order: self.order, holder, value })
        };
        match &self.names {
            Some(names) => {
                names.iter().filter_map(|name| self.schemas.get_key_value(name)).try_for_each(write)
            }
            None => self.schemas.iter().try_for_each(write),
        }?;
        map.end()
    }
}
