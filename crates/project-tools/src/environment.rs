//! Which environment variables a command does not inherit.

use std::collections::BTreeSet;

use tokio::process::Command;

/// The variables that Lariat's crates read to reach a provider, a store or Temporal, and the
/// server's token. Addresses are among them, since a URL can hold a password.
///
/// AWS's access keys and Azure's client secret are not. Lariat reads them only with an optional
/// feature, and commands such as `aws` need them.
const LARIAT_VARIABLES: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_VERTEX_BASE_URL",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_BEDROCK_BASE_URL",
    "AZURE_API_KEY",
    "AZURE_OPENAI_AD_TOKEN",
    "AZURE_OPENAI_API_KEY",
    "AZURE_OPENAI_ENDPOINT",
    "AZURE_RESOURCE_NAME",
    "CLOUDSDK_AUTH_ACCESS_TOKEN",
    "DEEPSEEK_API_KEY",
    "GEMINI_API_KEY",
    "GEMINI_BASE_URL",
    "GISELLE_AGENT_API_KEY",
    "GISELLE_AGENT_BASE_URL",
    "GISELLE_AGENT_TYPE",
    "GISELLE_SNAPSHOT_ID",
    "GOOGLE_API_KEY",
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
    "GOOGLE_VERTEX_API_KEY",
    "GOOGLE_VERTEX_BASE_URL",
    "GROQ_API_KEY",
    "HF_ENDPOINT",
    "HF_TOKEN",
    "LARIAT_SERVER_TOKEN",
    "LARIAT_STORE",
    "LLAMA_API_KEY",
    "LLAMA_BASE_URL",
    "MISTRAL_API_KEY",
    "OLLAMA_API_KEY",
    "OLLAMA_HOST",
    "OPENAI_API_KEY",
    "OPENAI_API_VERSION",
    "OPENAI_BASE_URL",
    "OPENAI_COMPATIBLE_API_KEY",
    "OPENAI_COMPATIBLE_BASE_URL",
    "OPENROUTER_API_KEY",
    "PGPASSWORD",
    "TEMPORAL_API_KEY",
    "TEMPORAL_CODEC_AUTH",
    "TEMPORAL_GRPC_META_AUTHORIZATION",
    "TEMPORAL_TLS_CLIENT_KEY_DATA",
    "VLLM_API_KEY",
    "VLLM_BASE_URL",
];

/// The names of the variables that are withheld, because the model reads what a command prints.
#[derive(Clone, Debug)]
pub(crate) struct Withheld(pub(crate) BTreeSet<String>);

impl Default for Withheld {
    fn default() -> Self {
        Self(LARIAT_VARIABLES.iter().map(|name| (*name).to_owned()).collect())
    }
}

impl Withheld {
    pub(crate) fn remove_from(&self, command: &mut Command) {
        for name in &self.0 {
            command.env_remove(name);
        }
    }
}
