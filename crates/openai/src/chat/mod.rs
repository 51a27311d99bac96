//! The Chat Completions API.

mod arguments;
mod audio;
mod calls;
mod decode;
mod details;
mod finish;
mod prompt;
mod reasoning;
mod request;
mod think;
mod wire;

use lariat_provider_core::{CallOptions, Error, StreamResponse};
use serde_json::{Map, Value};

use crate::error::advise_omitting;
use crate::target::Target;

/// Fields that a request has without the user asking for them.
const ADDED_FIELDS: &[&str] = &["stream_options", "reasoning_format", "chat_template_kwargs"];

/// Sends `call` to `path`. `defaults` are the model's provider options.
pub(crate) async fn stream(
    target: &Target,
    path: &str,
    defaults: &Map<String, Value>,
    call: &CallOptions,
) -> Result<StreamResponse, Error> {
    // The block keeps the body out of the future, of which a server may hold thousands.
    let response = {
        let (body, warnings) = request::build(target, defaults, call)?;
        let request = target.transport.post(path, &body)?;
        let decoder = decode::Decoder::new(target, call, &body);
        request.stream(call, warnings, decoder)
    };
    response.await.map_err(|error| advise_omitting(error, target.provider, ADDED_FIELDS))
}
