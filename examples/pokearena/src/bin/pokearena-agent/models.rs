//! Every backend, by name. A copy of this program keeps only those that it wants.

use std::sync::Arc;
use std::time::Duration;

use lariat_anthropic::Anthropic;
use lariat_gemini::Gemini;
use lariat_giselle::Giselle;
use lariat_harness::provider_core::ProviderRegistry;
use lariat_harness::{Error, ErrorKind, LanguageModel};
use lariat_ollama::Ollama;
use lariat_openai::{Dialect, OpenAi};

/// The model that `spec` names. A missing key or server shows now, before a seat is taken.
pub(crate) async fn find(spec: &str) -> Result<Arc<dyn LanguageModel>, Error> {
    let (registry, name) = (registry(), spec.split(':').next().unwrap_or_default());
    if cfg!(not(feature = "embedded")) && name.trim().eq_ignore_ascii_case("embedded") {
        let message = "this build has no embedded model; build it with `--features embedded`";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let model = registry.model(spec)?;
    // Other failures prove nothing: a key or a server may serve a model and not list it.
    let is_fatal = |error: &Error| match error.kind() {
        ErrorKind::Auth => error.status() != Some(403),
        kind => kind == ErrorKind::Network,
    };
    match tokio::time::timeout(Duration::from_secs(10), registry.provider(name)?.check()).await {
        Ok(Err(error)) if is_fatal(&error) => Err(error),
        _ => Ok(model),
    }
}

fn registry() -> ProviderRegistry {
    let registry = ProviderRegistry::new()
        .with_lazy("anthropic", Anthropic::from_env)
        .with_lazy("gemini", Gemini::from_env)
        .with_lazy("giselle", Giselle::from_env)
        .with_lazy("ollama", Ollama::from_env);
    #[cfg(feature = "embedded")]
    let registry = registry.with(lariat_embedded::Embedded::new().progress(true));
    Dialect::all().fold(registry, |registry, dialect| {
        let make = move || OpenAi::for_dialect(dialect, dialect.env_settings());
        registry.with_lazy(dialect.name(), make)
    })
}
