//! The `[[client_tools]]` of a config file, which the browser runs under `lariat serve`.

use lariat_agent_loop::Tool;
use lariat_agent_loop::provider_core::ToolSpec;
use lariat_agent_loop::tools::Schema;
use lariat_giselle::form;
use serde::Deserialize;
use serde_json::{Value, json};

use super::file::File;
use crate::exit::Result;

#[derive(Deserialize)]
#[serde(expecting = "a table with `name`, `description` and `schema`")]
struct Declaration {
    #[serde(alias = "Name", alias = "NAME")]
    name: String,
    #[serde(alias = "Description", alias = "DESCRIPTION")]
    description: Option<String>,
    #[serde(alias = "Schema", alias = "SCHEMA")]
    schema: Option<Value>,
}

/// Adds the file's tools to `tools`, in place of those of the same names from earlier files.
pub(super) fn read(file: &File<'_>, tools: &mut Vec<Tool>) -> Result<()> {
    let mut added: Vec<Tool> = Vec::new();
    for declaration in file.list::<Declaration>("client_tools")?.unwrap_or_default() {
        let name = declaration.name.trim().to_owned();
        let invalid = |why: String| file.invalid(format!("`client_tools`: {name:?}: {why}"));
        if added.iter().any(|tool| tool.name() == name) {
            return Err(invalid("it is declared twice".into()));
        }
        added.push(Tool::client(spec(&name, declaration).map_err(invalid)?));
    }
    tools.retain(|old| added.iter().all(|new| new.name() != old.name()));
    tools.extend(added);
    Ok(())
}

fn spec(name: &str, declaration: Declaration) -> std::result::Result<ToolSpec, String> {
    if name.is_empty() || name.contains(char::is_control) {
        return Err("`name` must not be empty or hold control characters".into());
    }
    let Declaration { description, schema, .. } = declaration;
    // Giselle fixes the shape of its form tools, so their names are enough.
    let known = [form::snapshot_spec(), form::execute_spec()];
    if let Some(spec) = known.into_iter().find(|spec| spec.name() == name && schema.is_none()) {
        return Ok(spec);
    }
    let description = description.ok_or("it needs a `description`, which the model reads")?;
    let schema = schema.unwrap_or_else(|| json!({"type": "object", "properties": {}}));
    if !schema.is_object() || schema.get("type").is_some_and(|kind| kind != "object") {
        return Err("`schema` must be a table with type = \"object\"".into());
    }
    Schema::compile(&schema).map_err(|cause| format!("in `schema`, {cause}"))?;
    Ok(ToolSpec::new(name, description, schema))
}
