//! The rewriter, which takes a schema through the steps that a profile asks for.

use std::borrow::Cow;
use std::collections::BTreeSet;

use lariat_provider_core::{Error, ToolSpec, Warning};
use serde_json::{Map, Value, json};

use super::profile::{AllOf, Booleans, Keyword, References, SchemaProfile, Strictness};
use super::references::inline_refs;
use super::root::{has_root_alternatives, object_root};
use super::strict;
use super::walk::{all_children, for_each_child, lacks_items, merge};

/// A schema as a provider takes it, and what it lost on the way.
#[derive(Debug)]
pub struct Rewritten<'a> {
    /// It is borrowed if the provider takes the original.
    pub schema: Cow<'a, Value>,
    /// The keywords that the provider will neither enforce nor show to the model.
    pub lost_keywords: BTreeSet<String>,
    /// A recursive or broken reference was cut short.
    cut_reference: bool,
}

impl SchemaProfile {
    /// The schema of `tool`'s input as the provider takes it, with a plain object at its root.
    /// What changes the schema's meaning adds a warning.
    ///
    /// Send `tool.property_order().apply(schema)`, so that the model writes arguments in their
    /// declared order. This fails if writing out references would nest the schema deeper than 64
    /// levels or grow it by more than 1 MiB.
    pub fn tool_schema<'a>(
        &self,
        tool: &'a ToolSpec,
        warnings: &mut Vec<Warning>,
    ) -> Result<Cow<'a, Value>, Error> {
        let (name, original) = (tool.name(), tool.input_schema());
        let rewritten = self.rewrite_input(original).map_err(|error| {
            let message = format!("the tool '{name}' cannot be sent: {error}");
            error.with_message(message)
        })?;
        if has_root_alternatives(original) {
            let details = format!("the alternatives at the root of '{name}' became one object");
            warnings.push(Warning::compatibility("inputSchema", details));
        }
        if rewritten.cut_reference {
            let details = format!(
                "the provider takes no references, so a recursive or unresolved one in '{name}' was cut short"
            );
            warnings.push(Warning::compatibility("inputSchema", details));
        }
        Ok(rewritten.schema)
    }

    /// `schema` as the provider takes it, whatever its root. A strict profile gives `None` if it
    /// would rule out answers that were meant, as for a map, a tuple or a recursive type.
    #[doc(hidden)]
    pub fn rewrite<'a>(&self, schema: &'a Value) -> Option<Rewritten<'a>> {
        let mut rewritten = self.resolve_references(schema).ok()?;
        let keeps_meaning = self.rewrite_keywords(&mut rewritten) && !rewritten.cut_reference;
        (keeps_meaning || self.strictness == Strictness::Open).then_some(rewritten)
    }

    fn rewrite_input<'a>(&self, schema: &'a Value) -> Result<Rewritten<'a>, Error> {
        let mut rewritten = self.resolve_references(schema)?;
        if let Cow::Owned(root) = object_root(&rewritten.schema)? {
            rewritten.schema = Cow::Owned(root);
        }
        self.rewrite_keywords(&mut rewritten);
        Ok(rewritten)
    }

    /// Copies the schema only if something in it must change, since this runs for every request.
    fn resolve_references<'a>(&self, schema: &'a Value) -> Result<Rewritten<'a>, Error> {
        let (schema, cut_reference) = match self.references {
            _ if self.accepts(schema) => (Cow::Borrowed(schema), false),
            References::Keep | References::KeepBare => (Cow::Owned(schema.clone()), false),
            References::InlineIfFinite => match inline_refs(schema) {
                Ok((inlined, false)) => (Cow::Owned(inlined), false),
                _ => (Cow::Owned(schema.clone()), false),
            },
            References::Inline => {
                let (inlined, was_cut) = inline_refs(schema)?;
                (Cow::Owned(inlined), was_cut)
            }
        };
        Ok(Rewritten { schema, lost_keywords: BTreeSet::new(), cut_reference })
    }

    /// Whether the provider takes `schema` as it is.
    fn accepts(&self, schema: &Value) -> bool {
        if self.strictness != Strictness::Open {
            return false;
        }
        let Value::Object(object) = schema else { return self.booleans == Booleans::Keep };
        let accepts_keyword = |keyword: &str, value: &Value| match keyword {
            "$ref" if self.references != References::Keep => false,
            "oneOf" if !self.takes_one_of => false,
            "const" if !self.takes_const => false,
            _ if self.keyword.is_some_and(|rule| rule(keyword, value) != Keyword::Keep) => false,
            "additionalProperties" if value.is_boolean() => true,
            _ => all_children(keyword, value, |child| self.accepts(child)),
        };
        !(self.needs_items && lacks_items(object))
            && object.iter().all(|(keyword, value)| accepts_keyword(keyword, value))
    }

    /// Returns `false` if a strict profile changed the schema's meaning.
    fn rewrite_keywords(&self, rewritten: &mut Rewritten<'_>) -> bool {
        match &mut rewritten.schema {
            Cow::Owned(schema) => self.rewrite_node(schema, &mut rewritten.lost_keywords),
            Cow::Borrowed(_) => true,
        }
    }

    fn rewrite_node(&self, schema: &mut Value, lost: &mut BTreeSet<String>) -> bool {
        let is_strict = self.strictness != Strictness::Open;
        match self.booleans {
            Booleans::ReplaceTrue if *schema == true => *schema = json!({}),
            Booleans::Replace if !schema.is_object() => *schema = json!({}),
            _ => {}
        }
        let Value::Object(object) = schema else { return !is_strict };
        self.replace_unsupported_keywords(object);
        if is_strict && !strict::can_close(object) {
            return false;
        }
        let mut notes = self.remove_keywords(object, lost);
        let mut keeps_meaning = true;
        for_each_child(object, |child| keeps_meaning &= self.rewrite_node(child, lost));
        if self.folds_choices {
            notes.extend(fold_choices(object));
        }
        describe(object, &notes);
        if self.references == References::KeepBare {
            isolate_reference(object, lost);
        }
        if is_strict {
            strict::close(object);
        }
        if self.strictness == Strictness::AllRequired {
            keeps_meaning &= strict::require_all(object);
        }
        keeps_meaning
    }

    /// Replaces keywords that the provider does not read with equivalents that it does.
    fn replace_unsupported_keywords(&self, schema: &mut Map<String, Value>) {
        merge_all_of(schema, self.all_of);
        if !self.takes_const
            && let Some(only) = schema.remove("const")
        {
            schema.insert("enum".into(), vec![only].into());
        }
        if !self.takes_one_of
            && !schema.contains_key("anyOf")
            && let Some(branches) = schema.remove("oneOf")
        {
            schema.insert("anyOf".into(), branches);
        }
        if self.needs_items && lacks_items(schema) {
            let items = match schema.remove("items") {
                Some(Value::Array(tuple)) if !tuple.is_empty() => json!({ "anyOf": tuple }),
                _ => json!({}),
            };
            schema.insert("items".into(), items);
        }
        if self.references == References::KeepBare {
            rename_definitions(schema);
        }
        if self.strictness != Strictness::Open {
            strict::split_enum(schema);
        }
    }

    /// Returns the notes that go into the description in place of the removed keywords.
    fn remove_keywords(
        &self,
        schema: &mut Map<String, Value>,
        lost: &mut BTreeSet<String>,
    ) -> Vec<String> {
        let mut notes = Vec::new();
        let Some(rule) = self.keyword else { return notes };
        schema.retain(|keyword, value| {
            match rule(keyword, value) {
                Keyword::Keep => return true,
                Keyword::Drop => {}
                Keyword::Describe => notes.push(format!("{keyword}: {value}")),
                Keyword::Report => _ = lost.insert(keyword.clone()),
            }
            false
        });
        notes.sort();
        notes
    }
}

fn merge_all_of(schema: &mut Map<String, Value>, rule: AllOf) {
    // A merged part can bring an `allOf` of its own.
    while let Some(Value::Array(parts)) = schema.get_mut("allOf") {
        let is_lone = matches!(parts[..], [Value::Object(_)]);
        if rule == AllOf::Keep || rule == AllOf::MergeIfLone && !is_lone {
            return;
        }
        let parts = std::mem::take(parts);
        schema.remove("allOf");
        for part in parts {
            if let Value::Object(part) = part {
                merge(schema, part);
            }
        }
    }
}

fn describe(schema: &mut Map<String, Value>, notes: &[String]) {
    if !notes.is_empty() {
        let own = schema.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{own} ({})", notes.join("; "));
        schema.insert("description".into(), description.trim_start().into());
    }
}

fn rename_definitions(schema: &mut Map<String, Value>) {
    if let Some(definitions) = schema.remove("definitions") {
        schema.entry("$defs").or_insert(definitions);
    }
    if let Some(Value::String(reference)) = schema.get_mut("$ref")
        && let Some(name) = reference.strip_prefix("#/definitions/")
    {
        *reference = format!("#/$defs/{name}");
    }
}

/// Moves a reference that has other keywords beside it, such as a description, into an `anyOf`.
fn isolate_reference(schema: &mut Map<String, Value>, lost: &mut BTreeSet<String>) {
    if schema.keys().any(|keyword| !keyword.starts_with('$'))
        && let Some(reference) = schema.remove("$ref")
        && schema.insert("anyOf".into(), json!([{ "$ref": reference }])).is_some()
    {
        lost.insert("anyOf beside $ref".into());
    }
}

/// Turns an `anyOf` of plain values, which is how a documented enum is written, into one `enum`.
/// Returns what each value means.
fn fold_choices(object: &mut Map<String, Value>) -> Vec<String> {
    let Some(Value::Array(branches)) = object.get("anyOf") else {
        return Vec::new();
    };
    let (mut values, mut meanings) = (Vec::new(), Vec::new());
    let kind = branches.first().and_then(|first| first.get("type")).cloned();
    for branch in branches {
        let Some(own) = branch["enum"].as_array().filter(|_| branch.get("type") == kind.as_ref())
        else {
            return Vec::new();
        };
        if let Some(meaning) = branch["description"].as_str() {
            let names: Vec<_> = own
                .iter()
                .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
                .collect();
            meanings.push(format!("{}: {meaning}", names.join(", ")));
        }
        values.extend_from_slice(own);
    }
    object.remove("anyOf");
    object.insert("enum".into(), values.into());
    object.extend(kind.map(|kind| ("type".to_owned(), kind)));
    meanings
}
