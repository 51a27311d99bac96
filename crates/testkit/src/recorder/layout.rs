//! Lays JSON out for people and for diffs: keys in a fixed order, and short values on one line.

use serde_json::Value;

const WIDTH: usize = 120;
/// These keys come first, in this order. The others follow in alphabetical order.
const LEADING_KEYS: [&str; 8] =
    ["format", "version", "model", "type", "role", "name", "provider", "parts"];

pub(super) fn render(value: &Value) -> String {
    let mut text = String::new();
    write(&mut text, value, 0);
    text + "\n"
}

fn write(text: &mut String, value: &Value, indent: usize) {
    let line = one_line(value);
    let Some(container) = Container::of(value).filter(|_| indent + line.len() > WIDTH) else {
        return text.push_str(&line);
    };
    text.push(container.open);
    for (position, (label, item)) in container.entries.into_iter().enumerate() {
        text.push_str(if position == 0 { "\n" } else { ",\n" });
        text.push_str(&" ".repeat(indent + 2));
        text.push_str(&label);
        write(text, item, indent + 2);
    }
    text.push('\n');
    text.push_str(&" ".repeat(indent));
    text.push(container.close);
}

fn one_line(value: &Value) -> String {
    let Some(Container { open, entries, close }) = Container::of(value) else {
        return value.to_string();
    };
    let entries: Vec<_> =
        entries.into_iter().map(|(label, item)| label + &one_line(item)).collect();
    format!("{open}{}{close}", entries.join(", "))
}

/// An array or an object.
struct Container<'a> {
    open: char,
    /// Each value, with the text that goes before it: `"key": `, or nothing in an array.
    entries: Vec<(String, &'a Value)>,
    close: char,
}

impl<'a> Container<'a> {
    fn of(value: &'a Value) -> Option<Self> {
        match value {
            Value::Array(items) => {
                let entries = items.iter().map(|item| (String::new(), item)).collect();
                Some(Self { open: '[', entries, close: ']' })
            }
            Value::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_by_key(|&(key, _)| {
                    let rank = LEADING_KEYS.iter().position(|leading| leading == key);
                    (rank.unwrap_or(usize::MAX), key)
                });
                let label = |key: &str| format!("{}: ", Value::from(key));
                let entries = fields.into_iter().map(|(key, item)| (label(key), item)).collect();
                Some(Self { open: '{', entries, close: '}' })
            }
            _ => None,
        }
    }
}
