//! The validator explains a mismatch by trying every branch, and copies the value into each
//! failure. Under a recursive union that doubles with each level of the value, so the work is
//! counted first.

use serde_json::Value;

use super::keywords::{applies_in_place, is_reference, passes, resolve};

const MAX_STEPS_DEEP: usize = 400;

/// Whether explaining costs no more than 64 copies of `value`, and a little.
pub(super) fn can_explain(schema: &Value, value: &Value) -> bool {
    Effort { root: schema, left: 100_000 + 64 * size(value) }.apply(schema, value, 0).is_some()
}

struct Effort<'a> {
    root: &'a Value,
    left: usize,
}

impl Effort<'_> {
    /// `None` once the effort is spent. Where it is not plain what applies, everything does.
    fn apply(&mut self, schema: &Value, value: &Value, depth: usize) -> Option<()> {
        self.left = self.left.checked_sub(size(value)).filter(|_| depth < MAX_STEPS_DEEP)?;
        let root = self.root;
        let mut apply = |schema, value| self.apply(schema, value, depth + 1);
        for (keyword, inner) in (0..passes(schema)).flat_map(|_| fields(schema)) {
            match keyword.as_str() {
                "properties" => fields(inner)
                    .filter_map(|(name, schema)| Some((schema, value.get(name)?)))
                    .try_for_each(|(schema, value)| apply(schema, value))?,
                "dependentSchemas" | "dependencies" => {
                    fields(inner).try_for_each(|(_, schema)| apply(schema, value))?
                }
                "patternProperties" => fields(inner).try_for_each(|(_, schema)| {
                    children(value).try_for_each(|child| apply(schema, child))
                })?,
                "prefixItems" | "items" if inner.is_array() => children(inner)
                    .zip(children(value))
                    .try_for_each(|(schema, item)| apply(schema, item))?,
                "items"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "propertyNames"
                | "additionalProperties"
                | "unevaluatedProperties" => {
                    children(value).try_for_each(|child| apply(inner, child))?
                }
                keyword if applies_in_place(keyword) && inner.is_array() => {
                    children(inner).try_for_each(|branch| apply(branch, value))?
                }
                keyword if applies_in_place(keyword) => apply(inner, value)?,
                keyword if is_reference(keyword) => apply(resolve(root, inner.as_str()?)?, value)?,
                _ => {}
            }
        }
        Some(())
    }
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(fields(value).map(|(_, field)| field))
}

/// Roughly the memory of `value`, in units of one value.
fn size(value: &Value) -> usize {
    let text = value.as_str().map_or(0, str::len)
        + fields(value).map(|(name, _)| name.len()).sum::<usize>();
    1 + text / size_of::<Value>() + children(value).map(size).sum::<usize>()
}
