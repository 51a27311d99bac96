//! Claude on a cloud, for `lariat-vertex` and `lariat-bedrock`, which pin this crate's version.

use lariat_provider_core::Error;
use lariat_provider_http::{Service, Settings, Transport};

use crate::model::{AnthropicModel, Route};
use crate::rules::Rules;
use crate::{VERSION_HEADER, error};

/// Claude on Vertex AI. The base URL ends in `/publishers/anthropic`.
pub fn on_vertex(service: Service, settings: Settings, id: &str) -> Result<AnthropicModel, Error> {
    model("vertex", service, settings, id, Route::Vertex)
}

/// Claude on Bedrock. The base URL ends in `/anthropic/v1`.
pub fn on_bedrock(service: Service, settings: Settings, id: &str) -> Result<AnthropicModel, Error> {
    model("bedrock", service, settings, id, Route::Messages)
}

fn model(
    provider: &'static str,
    service: Service,
    settings: Settings,
    id: &str,
    route: Route,
) -> Result<AnthropicModel, Error> {
    let service = service.headers(VERSION_HEADER).read_error(error::read_on_cloud);
    let transport = Transport::new(service, settings)?;
    // Neither cloud fetches a file's URL. Structured output needs an organisation policy on
    // Vertex, and Bedrock refuses it for some models.
    let rules = Rules::of(id).without_urls_or_structured_output();
    Ok(AnthropicModel::new(transport, provider, id.to_owned(), rules, route))
}
