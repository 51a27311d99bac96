//! Fetches every page of a server's list of tools.

use std::collections::HashSet;

use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use crate::connection::RequestError;

/// Returns the tools as the server sent them. `request` fetches one page, and `limit` is the most
/// bytes that all the pages may have together.
pub(crate) async fn entries<F: Future<Output = Result<Value, RequestError>>>(
    limit: usize,
    request: impl Fn(Value) -> F,
) -> Result<Vec<Value>, String> {
    let (mut entries, mut cursors, mut size) = (Vec::new(), HashSet::new(), 0_usize);
    let (mut params, mut names) = (json!({}), HashSet::new());
    // The protocol counts an empty cursor as a cursor, but some servers end their list with one.
    // Asked for that page, they refuse it or start again from the first.
    let mut may_have_ended = false;
    loop {
        let mut page = match request(params.clone()).await {
            Ok(page) => page,
            // A server that has only prompts or resources does not implement `tools/list`.
            Err(RequestError::Answered(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                return Ok(entries);
            }
            Err(RequestError::Answered(_)) if params["cursor"] == "" => return Ok(entries),
            Err(RequestError::Answered(error)) => {
                return Err(format!("it refused to list its tools: {}", error.message));
            }
            Err(RequestError::Unsent(why) | RequestError::Lost(why)) => return Err(why),
        };
        size = size.saturating_add(page.to_string().len());
        if size > limit {
            return Err(format!("its list of tools is over {limit} bytes (`maxMessageBytes`)"));
        }
        let tools = match page.get_mut("tools").map(Value::take) {
            Some(Value::Array(tools)) => tools,
            _ if params["cursor"] == "" => return Ok(entries),
            _ => return Err("its answer to tools/list has no list of `tools`".to_owned()),
        };
        let is_kept = |tool: &Value| names.insert(tool["name"].to_string()) || !may_have_ended;
        entries.extend(tools.into_iter().filter(is_kept));
        let cursor = &page["nextCursor"];
        let repeats = !cursors.insert(cursor.to_string());
        if cursor.is_null() || repeats && may_have_ended {
            return Ok(entries);
        }
        if repeats {
            return Err("its list of tools goes round in a circle".to_owned());
        }
        may_have_ended |= cursor == "";
        params = json!({"cursor": cursor});
    }
}
