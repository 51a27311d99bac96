//! The backends that the command line knows. Only those that are asked for are set up.

use std::sync::Arc;

use lariat_agent_loop::provider_core::{Provider, ProviderRegistry};
use lariat_agent_loop::{Error, LanguageModel};
use lariat_anthropic::Anthropic;
use lariat_bedrock::{Bedrock, BedrockOptions};
use lariat_gemini::Gemini;
use lariat_giselle::{Giselle, GiselleOptions};
use lariat_ollama::{Ollama, Settings};
use lariat_openai::{Dialect, OpenAi};
use lariat_vertex::{Vertex, VertexOptions};

use crate::adjusted::Adjusted;
use crate::exit::{Failure, Result};
use crate::flags::Timeouts;

pub(crate) const DEFAULT_MODEL: &str = "embedded:ibm-granite/granite-4.0-350m";

/// The clouds' general secrets that this build reads, which commands therefore do not inherit.
pub(crate) const CLOUD_SECRETS: &[&str] = &[
    #[cfg(feature = "aws-auth")]
    "AWS_ACCESS_KEY_ID",
    #[cfg(feature = "aws-auth")]
    "AWS_SECRET_ACCESS_KEY",
    #[cfg(feature = "aws-auth")]
    "AWS_SESSION_TOKEN",
    #[cfg(feature = "azure-auth")]
    "AZURE_CLIENT_SECRET",
];

pub(crate) struct Providers {
    registry: ProviderRegistry,
    giselle_url: Option<String>,
    timeouts: Timeouts,
    /// The names of the tools that the command line adds without being asked.
    pub(crate) built_in_tools: Vec<String>,
    /// The `num_ctx` that goes with every request to Ollama.
    pub(crate) ollama_context: Option<u64>,
}

/// The settings that the backends themselves take.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tuning {
    pub(crate) timeouts: Timeouts,
    #[cfg_attr(not(feature = "embedded"), expect(dead_code, reason = "only that model takes it"))]
    pub(crate) context_tokens: Option<u64>,
}

/// Whether the provider's models run on the user's own machine.
pub(crate) fn is_local(provider: &str) -> bool {
    ["embedded", "ollama", "llama.cpp"].contains(&provider)
}

/// The key that a provider's options go under, in whatever letter case its name was written.
pub(crate) fn options_key(written: String) -> String {
    let own = ["anthropic", "bedrock", "gemini", "giselle", "google", "ollama"];
    let mut names = own.into_iter().chain(Dialect::all().map(Dialect::name));
    names.find(|name| name.eq_ignore_ascii_case(&written)).map_or(written, str::to_owned)
}

impl Providers {
    /// `base_url` holds for the provider that `first` names, as `PROVIDER` or `PROVIDER:MODEL`.
    pub(crate) fn new(first: &str, base_url: Option<&str>, tuning: Tuning) -> Self {
        let timeouts = tuning.timeouts;
        let first = first.split(':').next().unwrap_or_default();
        // A service has one address for both of OpenAI's APIs.
        let url = |name: &str| {
            let names = [name.to_owned(), format!("{name}-responses")];
            let is_first = names.iter().any(|name| ProviderRegistry::same_name(first, name));
            base_url.filter(|_| is_first).map(str::to_owned)
        };
        let at = |name: &str, settings| with_flags(settings, url(name), timeouts);
        let (vertex_url, bedrock_url) = (url("vertex"), url("bedrock"));
        let vertex = move || {
            let flags = |settings| with_flags(settings, vertex_url.clone(), timeouts);
            Vertex::new(VertexOptions::from_env().settings(flags))
        };
        let bedrock = move || {
            let flags = |settings| with_flags(settings, bedrock_url.clone(), timeouts);
            Bedrock::new(BedrockOptions::from_env().settings(flags))
        };
        let giselle_url = url("giselle");
        let giselle = move || giselle_at(giselle_url.as_deref(), timeouts);
        let own = ProviderRegistry::new()
            .with_lazy("ollama", later(Ollama::new, at("ollama", Ollama::env_settings())))
            .with_lazy("gemini", later(Gemini::new, at("gemini", Gemini::env_settings())))
            .with_lazy(
                "anthropic",
                later(Anthropic::new, at("anthropic", Anthropic::env_settings())),
            )
            .with_lazy("vertex", vertex)
            .with_lazy("bedrock", bedrock)
            .with_lazy("giselle", giselle);
        #[cfg(feature = "embedded")]
        let own = {
            use lariat_embedded::Embedded;
            let embedded =
                Embedded::new().settings(at("embedded", Embedded::env_settings())).progress(true);
            own.with(match tuning.context_tokens {
                Some(tokens) => embedded.context_tokens(tokens.try_into().unwrap_or(usize::MAX)),
                None => embedded,
            })
        };
        #[cfg(not(feature = "embedded"))]
        let own = own.with_lazy::<Ollama>("embedded", || {
            let message = "this build has no embedded model; choose one with -m PROVIDER:MODEL";
            Err(Failure::usage(message).error)
        });
        let registry = Dialect::all().fold(own, |all, dialect| {
            let make = move |settings| openai(dialect, settings);
            all.with_lazy(dialect.name(), later(make, at(dialect.name(), dialect.env_settings())))
        });
        let registry =
            [Dialect::OPENAI, Dialect::AZURE].into_iter().fold(registry, |all, dialect| {
                let name = format!("{}-responses", dialect.name());
                let make = move |settings| Ok(openai(dialect, settings)?.responses());
                all.with_lazy(&name, later(make, at(dialect.name(), dialect.env_settings())))
            });
        Self {
            registry,
            giselle_url: url("giselle"),
            timeouts,
            built_in_tools: Vec::new(),
            ollama_context: None,
        }
    }

    pub(crate) fn provider(&self, name: &str) -> Result<Arc<dyn Provider>> {
        self.registry.provider(name).map_err(Failure::usage)
    }

    pub(crate) fn model(&self, spec: &str) -> Result<Arc<dyn LanguageModel>> {
        let model = self.registry.model(spec).map_err(Failure::usage)?;
        Ok(match model.provider() {
            // Giselle warns of each tool that it cannot call, and the user did not ask for these.
            "giselle" => Arc::new(Adjusted {
                model,
                hidden_tools: self.built_in_tools.clone(),
                context_tokens: None,
            }),
            "ollama" => Arc::new(Adjusted {
                model,
                hidden_tools: Vec::new(),
                context_tokens: self.ollama_context,
            }),
            _ => model,
        })
    }

    pub(crate) fn giselle(&self) -> std::result::Result<Giselle, Error> {
        giselle_at(self.giselle_url.as_deref(), self.timeouts)
    }
}

fn openai(dialect: Dialect, settings: Settings) -> std::result::Result<OpenAi, Error> {
    #[cfg(feature = "azure-auth")]
    if dialect == Dialect::AZURE {
        return OpenAi::for_dialect(dialect, lariat_openai::with_entra_id_if_keyless(settings));
    }
    OpenAi::for_dialect(dialect, settings)
}

/// Applies `--base-url` and the timeouts to the settings from the environment.
fn with_flags(settings: Settings, base_url: Option<String>, timeouts: Timeouts) -> Settings {
    let settings = with_timeouts(settings, timeouts);
    match base_url {
        Some(url) => settings.base_url(url),
        None => settings,
    }
}

fn with_timeouts(mut settings: Settings, timeouts: Timeouts) -> Settings {
    if let Some(limit) = timeouts.connect_timeout {
        settings = settings.connect_timeout(limit);
    }
    if let Some(limit) = timeouts.response_timeout {
        settings = settings.response_timeout(limit);
    }
    if let Some(limit) = timeouts.idle_timeout {
        settings = settings.idle_timeout(limit);
    }
    if let Some(limit) = timeouts.output_timeout {
        settings = settings.output_timeout(limit);
    }
    settings
}

fn giselle_at(base_url: Option<&str>, timeouts: Timeouts) -> std::result::Result<Giselle, Error> {
    let options =
        GiselleOptions::from_env()?.settings(|settings| with_timeouts(settings, timeouts));
    Giselle::new(match base_url {
        Some(url) => options.base_url(url),
        None => options,
    })
}

fn later<P>(
    make: impl Fn(Settings) -> std::result::Result<P, Error>,
    settings: Settings,
) -> impl Fn() -> std::result::Result<P, Error> {
    move || make(settings.clone())
}
