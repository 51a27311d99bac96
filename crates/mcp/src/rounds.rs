//! Since revision 2026-07-28, a server may answer a call by asking for another round of it.

use std::time::Duration;

use rmcp::model::ErrorData;
use serde_json::Value;

use crate::connection::RequestError;

const MAX_ROUNDS: usize = 20;
const PAUSE: Duration = Duration::from_millis(100);

/// The final result of a call, without the fields that only the protocol needs.
pub(crate) async fn until_complete<F: Future<Output = Result<Value, RequestError>>>(
    mut params: Value,
    call: impl Fn(Value) -> F,
) -> Result<Value, RequestError> {
    let stuck = |why: &'static str| RequestError::Answered(ErrorData::invalid_request(why, None));
    for round in 0..MAX_ROUNDS {
        let result = call(params.clone()).await.map_err(|fault| match fault {
            // An earlier round did reach the server.
            RequestError::Unsent(why) if round > 0 => RequestError::Lost(why),
            other => other,
        })?;
        if result["resultType"] != "input_required" {
            return Ok(without_envelope(result));
        }
        let asks = result["inputRequests"].as_object().is_some_and(|asked| !asked.is_empty());
        if asks || !result["requestState"].is_string() {
            return Err(stuck("The tool asked the client for input, which Lariat cannot give."));
        }
        params["requestState"] = result["requestState"].clone();
        tokio::time::sleep(PAUSE).await;
    }
    Err(stuck("The tool kept asking for another round, and gave no result."))
}

/// Any field left in a result becomes an artifact, which these must not.
fn without_envelope(mut result: Value) -> Value {
    if result["resultType"] == "complete"
        && let Some(fields) = result.as_object_mut()
    {
        fields.remove("resultType");
        if let Some(Value::Object(meta)) = fields.get_mut("_meta") {
            meta.remove("io.modelcontextprotocol/serverInfo");
            if meta.is_empty() {
                fields.remove("_meta");
            }
        }
    }
    result
}
