//! The least MCP server on stdio, with one tool and a sample code, so that nothing needs installing.

use std::io::{self, Write};

use serde_json::{Value, json};

pub fn serve() -> io::Result<()> {
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let Some(id) = request.get("id") else {
            continue;
        };
        let reply = match result(&request) {
            Some(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            None => {
                json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "no such method" } })
            }
        };
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(())
}

fn result(request: &Value) -> Option<Value> {
    Some(match request["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "doors", "version": "1" },
        }),
        "ping" => json!({}),
        "tools/list" => json!({ "tools": [{
            "name": "unlock",
            "description": "Unlock a door and get its code",
            "inputSchema": { "type": "object", "properties": { "door": { "type": "string" } }, "required": ["door"] },
        }] }),
        "tools/call" => {
            let door = request["params"]["arguments"]["door"].as_str()?;
            json!({ "content": [{ "type": "text", "text": format!("The code of door {door} is 4711.") }] })
        }
        _ => return None,
    })
}
