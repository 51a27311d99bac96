//! Writes out the `$ref`s of a schema.

use lariat_provider_core::{Error, ErrorKind};
use serde_json::Value;

use super::walk::{for_each_child, merge};

const MAX_DEPTH: usize = 64;
const MAX_GROWTH: usize = 1 << 20;

/// Replaces each local `$ref` with what it points at. A reference to a schema that it is inside
/// of, or to one that is not there, keeps only its type and description, and is reported in
/// the returned flag.
///
/// Fails if the result would nest deeper than 64 or grow by more than 1 MiB.
pub fn inline_refs(schema: &Value) -> Result<(Value, bool), Error> {
    let mut inliner = Inliner {
        root: schema,
        expanding: vec!["#".to_owned()],
        growth: 0,
        lossy: false,
        too_large: false,
    };
    let mut inlined = schema.clone();
    inliner.expand(&mut inlined, 0);
    if inliner.too_large {
        let message = format!(
            "its schema nests deeper than {MAX_DEPTH} or grows by more than {MAX_GROWTH} bytes when references are written out; simplify it"
        );
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    Ok((inlined, inliner.lossy))
}

struct Inliner<'a> {
    root: &'a Value,
    /// The references that are being expanded. Meeting one of them again means recursion.
    expanding: Vec<String>,
    growth: usize,
    lossy: bool,
    too_large: bool,
}

impl Inliner<'_> {
    fn expand(&mut self, schema: &mut Value, depth: usize) {
        self.too_large |= depth > MAX_DEPTH || self.growth > MAX_GROWTH;
        let Some(object) = schema.as_object_mut().filter(|_| !self.too_large) else {
            return;
        };
        object.remove("$defs");
        object.remove("definitions");
        for_each_child(object, |child| self.expand(child, depth + 1));
        let Some(Value::String(reference)) = object.remove("$ref") else {
            return;
        };
        let target = match resolve(self.root, &reference) {
            Some(target) if !self.expanding.contains(&reference) => {
                self.growth += target.to_string().len();
                let mut target = target.clone();
                self.expanding.push(reference);
                self.expand(&mut target, depth + 1);
                self.expanding.pop();
                target
            }
            target => {
                self.lossy = true;
                let outline = ["type", "description"]
                    .into_iter()
                    .filter_map(|key| Some((key, target?.get(key)?.clone())));
                let outline: Value = outline.collect();
                self.growth += outline.to_string().len();
                outline
            }
        };
        if let Value::Object(target) = target {
            merge(object, target);
        }
    }
}

fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    // A reference is a URI fragment, so names such as `Page<Item>` are percent-encoded.
    let pointer =
        percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
    root.pointer(&pointer)
}
