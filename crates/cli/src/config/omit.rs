//! A provider option of `null` leaves a field out of requests. TOML has no `null`, so a config
//! lists such fields under `omit`.

use serde_json::{Map, Value};

/// Replaces `omit` in one provider's options with a `null` for each field that it names. A name
/// such as `reasoning.summary` is a field inside another. The error says what is wrong with `omit`.
pub(super) fn apply(options: &mut Map<String, Value>) -> Result<(), String> {
    let Some(omit) = options.remove("omit") else { return Ok(()) };
    let names: Vec<String> = serde_json::from_value(omit)
        .map_err(|_| r#"must be a list of fields, such as ["stream_options"]"#)?;
    for name in &names {
        let conflict = || format!("names `{name}`, which is also given a value; keep one");
        let (parent, field) = match name.split_once('.') {
            Some((parent, field)) => {
                let parent = options.entry(parent).or_insert(Map::new().into());
                (parent.as_object_mut().ok_or_else(conflict)?, field)
            }
            None => (&mut *options, name.as_str()),
        };
        if parent.insert(field.to_owned(), Value::Null).is_some_and(|old| !old.is_null()) {
            return Err(conflict());
        }
    }
    Ok(())
}
