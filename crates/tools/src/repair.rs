//! Repairs a call that is invalid as the model sent it, if exactly one small edit makes it valid.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use lariat_provider_core::nesting::is_too_deep;
use serde_json::Value;

use crate::Schema;

/// The most candidate versions of a call's arguments to validate, and the most alternative edits to
/// consider at once. A call that needs more is not repaired.
const MAX_TRIES: usize = 16;

/// The one name among `names` that differs from `called` only in case and in separators, as
/// `getWeather` and `get-weather` do from `get_weather`.
pub(crate) fn name<'a>(called: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !"_-.:/ ".contains(*c)).flat_map(char::to_lowercase)
    }
    let mut alike = names.into_iter().filter(|name| letters(name).eq(letters(called)));
    alike.next().filter(|name| *name != called && alike.next().is_none())
}

/// The repaired arguments, if `sent` does not match `schema` and exactly one candidate does.
///
/// A candidate replaces a string with the JSON that it holds, or removes a property that is `null`.
/// It edits only the places where the validator reported an error, so a valid value never changes.
pub(crate) fn arguments(schema: &Schema, sent: &Value) -> Option<Value> {
    if is_too_deep(sent) || schema.is_valid(sent) {
        return None;
    }
    // A string may hold an object that needs repairs of its own, so this can take several rounds.
    let (mut versions, mut valid_index) = (vec![sent.clone()], None);
    for index in 0.. {
        let Some(version) = versions.get(index) else { break };
        if schema.is_valid(version) {
            if valid_index.replace(index).is_some() {
                return None;
            }
            continue;
        }
        let problems: Vec<_> = schema.problems(version)?.collect();
        let plans = plans(&problems, version)?;
        let edited: Vec<_> = plans.iter().filter_map(|plan| edit(version, plan)).collect();
        for version in edited {
            if !versions.contains(&version) {
                versions.push(version);
            }
        }
        if versions.len() > MAX_TRIES {
            return None;
        }
    }
    valid_index.map(|index| versions.swap_remove(index))
}

/// The JSON pointers of the values to edit. A string is parsed, and a null property is removed.
type Plan = BTreeSet<String>;

/// Every set of edits that could fix all of `problems`, or `None` if there are too many.
fn plans(problems: &[ValidationError<'_>], root: &Value) -> Option<BTreeSet<Plan>> {
    let mut plans = vec![Plan::new()];
    for problem in problems {
        let mut fixes = fixes(problem, root)?;
        if plans.len() * fixes.len() > MAX_TRIES {
            return None;
        }
        let Some(last) = fixes.pop_last() else {
            return Some(BTreeSet::new());
        };
        // There is nearly always one fix, so apply the last in place and copy plans only for the
        // others.
        let with = |fix: &Plan| plans.iter().map(|plan| plan | fix).collect::<Vec<_>>();
        let others: Vec<_> = fixes.iter().flat_map(with).collect();
        plans.iter_mut().for_each(|plan| plan.extend(last.iter().cloned()));
        plans.extend(others);
    }
    Some(plans.into_iter().collect())
}

/// Every set of edits that could fix one problem, or `None` if there are too many.
fn fixes(problem: &ValidationError<'_>, root: &Value) -> Option<BTreeSet<Plan>> {
    let pointer = problem.instance_path().as_str();
    Some(match (root.pointer(pointer), problem.kind()) {
        (Some(Value::String(_) | Value::Null), _) if is_editable(root, pointer) => {
            [[pointer.to_owned()].into()].into()
        }
        (_, Kind::AnyOf { context } | Kind::OneOfNotValid { context }) => {
            let branches = context.iter().map(|problems| plans(problems, root));
            branches.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect()
        }
        // An invalid value is also reported as unevaluated, so the other edits may fix this error
        // too.
        (_, Kind::UnevaluatedProperties { .. } | Kind::UnevaluatedItems { .. }) => {
            [Plan::new()].into()
        }
        _ => BTreeSet::new(),
    })
}

fn is_editable(root: &Value, pointer: &str) -> bool {
    match root.pointer(pointer) {
        Some(Value::String(text)) => serde_json::from_str::<Value>(text).is_ok(),
        _ => pointer
            .rsplit_once('/')
            .is_some_and(|(parent, _)| root.pointer(parent).is_some_and(Value::is_object)),
    }
}

fn edit(version: &Value, plan: &Plan) -> Option<Value> {
    let mut edited = version.clone();
    for pointer in plan {
        let target = edited.pointer_mut(pointer)?;
        if let Value::String(text) = target {
            *target = serde_json::from_str(text).ok()?;
        } else {
            let (parent, key) = pointer.rsplit_once('/')?;
            let key = key.replace("~1", "/").replace("~0", "~");
            edited.pointer_mut(parent)?.as_object_mut()?.remove(&key);
        }
    }
    (!is_too_deep(&edited)).then_some(edited)
}
