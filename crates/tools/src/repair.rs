//! Near-miss calls: those that are wrong as they were sent, and have exactly one reading that fits.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use lariat_provider_core::nesting::is_too_deep;
use serde_json::Value;

use crate::Schema;

/// The most versions of one call's arguments that are validated, and the most alternatives that
/// are weighed at once. Past it the call is not repaired.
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

/// Arguments that fit `schema`, if `sent` does not and exactly one reading of it does.
///
/// A reading takes a string for the JSON that it holds, or leaves out a property that is `null`.
/// It does so only where the validator found fault, so a value that is valid is never changed.
pub(crate) fn arguments(schema: &Schema, sent: &Value) -> Option<Value> {
    if is_too_deep(sent) || schema.is_valid(sent) {
        return None;
    }
    // A string may hold an object that needs repairs of its own, so this can take several rounds.
    let (mut versions, mut reading) = (vec![sent.clone()], None);
    for index in 0.. {
        let Some(version) = versions.get(index) else { break };
        if schema.is_valid(version) {
            if reading.replace(index).is_some() {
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
    reading.map(|index| versions.swap_remove(index))
}

/// The JSON pointers of the values to edit. What is there decides what the edit is.
type Plan = BTreeSet<String>;

/// Each way to answer all of `problems`. `None` if there are too many to weigh.
fn plans(problems: &[ValidationError<'_>], root: &Value) -> Option<BTreeSet<Plan>> {
    let mut plans = vec![Plan::new()];
    for problem in problems {
        let mut remedies = remedies(problem, root)?;
        if plans.len() * remedies.len() > MAX_TRIES {
            return None;
        }
        let Some(last) = remedies.pop_last() else {
            return Some(BTreeSet::new());
        };
        // Nearly always there is one remedy, and then no plan is copied.
        let with = |remedy: &Plan| plans.iter().map(|plan| plan | remedy).collect::<Vec<_>>();
        let others: Vec<_> = remedies.iter().flat_map(with).collect();
        plans.iter_mut().for_each(|plan| plan.extend(last.iter().cloned()));
        plans.extend(others);
    }
    Some(plans.into_iter().collect())
}

/// Each way to answer one problem. `None` if there are too many to weigh.
fn remedies(problem: &ValidationError<'_>, root: &Value) -> Option<BTreeSet<Plan>> {
    let pointer = problem.instance_path().as_str();
    Some(match (root.pointer(pointer), problem.kind()) {
        (Some(Value::String(_) | Value::Null), _) if is_editable(root, pointer) => {
            [[pointer.to_owned()].into()].into()
        }
        (_, Kind::AnyOf { context } | Kind::OneOfNotValid { context }) => {
            let branches = context.iter().map(|problems| plans(problems, root));
            branches.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect()
        }
        // A value that is wrong counts as unevaluated too, so these may go away with the others.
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
