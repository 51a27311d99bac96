use std::fmt;
use std::time::Duration;

use lariat_provider_core::ProviderRegistry;
use lariat_provider_http::adapter::SettingsExt;
use lariat_provider_http::backend::env_var;
use lariat_provider_http::{Auth, Service, Settings};

use crate::rules::{self, Rules};
use crate::target::{host, responses_name};
use crate::{azure, error};

/// One service that speaks OpenAI's protocols: its name, address, environment variables and quirks.
///
/// ```
/// # use lariat_openai::{Dialect, OpenAi};
/// # fn main() -> Result<(), lariat_openai::Error> {
/// for dialect in Dialect::all() {
///     println!("{}", dialect.name());
/// }
/// if let Some(groq) = Dialect::named("groq") {
///     let model = OpenAi::for_dialect(groq, groq.env_settings())?.model("openai/gpt-oss-120b");
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Copy)]
pub struct Dialect(pub(crate) &'static Spec);

pub(crate) struct Spec {
    name: &'static str,
    display_name: &'static str,
    /// The default base URL, which is empty if there is none.
    pub(crate) base_url: &'static str,
    key_vars: &'static [&'static str],
    pub(crate) url_vars: &'static [&'static str],
    /// Headers that come from environment variables.
    header_vars: &'static [(&'static str, &'static str)],
    auth: Auth,
    hosting: Hosting,
    /// A path that tests the key.
    pub(crate) check_path: &'static str,
    rules: fn(&str) -> Rules,
    /// The rules when the base URL has another host, if they differ.
    rules_elsewhere: Option<fn(&str) -> Rules>,
}

/// Where a service runs, which decides whether it needs a key.
#[derive(Clone, Copy, PartialEq)]
enum Hosting {
    Hosted,
    Azure,
    Anywhere,
}

const HOSTED: Spec = Spec {
    name: "",
    display_name: "",
    base_url: "",
    key_vars: &[],
    url_vars: &[],
    header_vars: &[],
    auth: Auth::Bearer,
    hosting: Hosting::Hosted,
    check_path: "models",
    rules: rules::compatible,
    rules_elsewhere: None,
};

impl Dialect {
    /// `openai`. With another base URL, a model that is not one of OpenAI's is treated as under
    /// [`COMPATIBLE`](Self::COMPATIBLE), except that `<think>` tags stay in the text.
    pub const OPENAI: Self = Self(&Spec {
        name: "openai",
        display_name: "OpenAI",
        base_url: "https://api.openai.com/v1",
        key_vars: &["OPENAI_API_KEY"],
        url_vars: &["OPENAI_BASE_URL"],
        header_vars: &[
            ("openai-organization", "OPENAI_ORG_ID"),
            ("openai-project", "OPENAI_PROJECT_ID"),
        ],
        rules: rules::openai,
        rules_elsewhere: Some(rules::openai_elsewhere),
        ..HOSTED
    });

    /// `azure`. The base URL is the resource's endpoint, and a model id is a deployment's name.
    /// An `api-version` in the URL, or `OPENAI_API_VERSION`, picks the older, dated API for Chat
    /// Completions. Responses always uses the `v1` API. `AZURE_OPENAI_AD_TOKEN` wins over a key.
    pub const AZURE: Self = Self(&Spec {
        name: "azure",
        display_name: "Azure OpenAI",
        key_vars: &["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
        url_vars: &["AZURE_OPENAI_ENDPOINT"],
        auth: Auth::Header("api-key"),
        hosting: Hosting::Azure,
        rules: rules::openai,
        ..HOSTED
    });

    /// `groq`.
    pub const GROQ: Self = Self(&Spec {
        name: "groq",
        display_name: "Groq",
        base_url: "https://api.groq.com/openai/v1",
        key_vars: &["GROQ_API_KEY"],
        rules: rules::groq,
        ..HOSTED
    });

    /// `deepseek`.
    pub const DEEPSEEK: Self = Self(&Spec {
        name: "deepseek",
        display_name: "DeepSeek",
        base_url: "https://api.deepseek.com",
        key_vars: &["DEEPSEEK_API_KEY"],
        rules: rules::deepseek,
        ..HOSTED
    });

    /// `mistral`.
    pub const MISTRAL: Self = Self(&Spec {
        name: "mistral",
        display_name: "Mistral",
        base_url: "https://api.mistral.ai/v1",
        key_vars: &["MISTRAL_API_KEY"],
        rules: rules::mistral,
        ..HOSTED
    });

    /// `openrouter`.
    pub const OPENROUTER: Self = Self(&Spec {
        name: "openrouter",
        display_name: "OpenRouter",
        base_url: "https://openrouter.ai/api/v1",
        key_vars: &["OPENROUTER_API_KEY"],
        // Its list of models is served for a bad key too.
        check_path: "key",
        rules: rules::openrouter,
        ..HOSTED
    });

    /// `llama.cpp`, by default on port 8080 of this machine.
    pub const LLAMA_CPP: Self = Self(&Spec {
        name: "llama.cpp",
        display_name: "llama.cpp",
        base_url: "http://127.0.0.1:8080/v1",
        key_vars: &["LLAMA_API_KEY"],
        url_vars: &["LLAMA_BASE_URL"],
        hosting: Hosting::Anywhere,
        rules: rules::llama_cpp,
        ..HOSTED
    });

    /// `vllm`, by default on port 8000 of this machine.
    pub const VLLM: Self = Self(&Spec {
        name: "vllm",
        display_name: "vLLM",
        base_url: "http://127.0.0.1:8000/v1",
        key_vars: &["VLLM_API_KEY"],
        url_vars: &["VLLM_BASE_URL"],
        hosting: Hosting::Anywhere,
        rules: rules::vllm,
        ..HOSTED
    });

    /// `openai-compatible`: any other server. It needs a base URL.
    pub const COMPATIBLE: Self = Self(&Spec {
        name: "openai-compatible",
        display_name: "OpenAI-compatible",
        key_vars: &["OPENAI_COMPATIBLE_API_KEY"],
        url_vars: &["OPENAI_COMPATIBLE_BASE_URL"],
        hosting: Hosting::Anywhere,
        ..HOSTED
    });

    /// Not in [`all`](Self::all), since only `lariat-bedrock` knows its addresses and credentials.
    pub(crate) const BEDROCK: Self =
        Self(&Spec { name: "bedrock", display_name: "Bedrock", rules: rules::bedrock, ..HOSTED });

    /// Every dialect.
    pub fn all() -> impl Iterator<Item = Self> {
        [
            Self::OPENAI,
            Self::AZURE,
            Self::GROQ,
            Self::DEEPSEEK,
            Self::MISTRAL,
            Self::OPENROUTER,
            Self::LLAMA_CPP,
            Self::VLLM,
            Self::COMPATIBLE,
        ]
        .into_iter()
    }

    /// The dialect of this name, whatever its letter case and punctuation: `llamacpp` will do.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|dialect| ProviderRegistry::same_name(dialect.name(), name))
    }

    /// The provider's name, which is also the key of its provider options.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// Settings from this dialect's environment variables.
    pub fn env_settings(self) -> Settings {
        let mut settings = Settings::from_env(self.0.key_vars, self.0.url_vars);
        for (header, variable) in self.0.header_vars {
            if let Some(value) = env_var(&[variable]) {
                settings = settings.header(*header, value);
            }
        }
        if self.is_azure() { azure::complete_from_env(settings) } else { settings }
    }

    pub(crate) fn is_azure(self) -> bool {
        self.0.hosting == Hosting::Azure
    }

    pub(crate) fn responses_name(self) -> String {
        // On Bedrock the model's id picks the API, so one name serves both.
        if self == Self::BEDROCK { self.name().to_owned() } else { responses_name(self.name()) }
    }

    /// Whether this is OpenAI's or Azure's dialect at an address of one of the two.
    pub(crate) fn is_first_party(self, address: &str) -> bool {
        const DOMAINS: [&str; 5] = [
            ".api.openai.com",
            ".openai.azure.com",
            ".openai.azure.us",
            ".cognitiveservices.azure.com",
            ".services.ai.azure.com",
        ];
        let host = format!(".{}", host(address));
        [Self::OPENAI, Self::AZURE].contains(&self)
            && DOMAINS.iter().any(|domain| host.ends_with(domain))
    }

    fn needs_key(self, settings: &Settings) -> bool {
        match self.0.hosting {
            Hosting::Hosted => settings.uses_host_of(self.0.base_url),
            Hosting::Azure => settings.configured_base_url().is_some_and(azure::is_hosted),
            Hosting::Anywhere => false,
        }
    }

    pub(crate) fn service(self, settings: &Settings) -> Service {
        let mut service =
            with_protocol(Service::new(self.0.display_name, self.0.base_url).auth(self.0.auth));
        if self.is_azure() {
            service = service.auth_advice(azure::AUTH_ADVICE);
        }
        let service = match self.needs_key(settings) {
            true => service.key_required(true),
            false => {
                service.unreachable_advice("check that the server is running, and the base URL")
            }
        };
        match self.0.key_vars.first() {
            Some(variable) => service.key_var(variable),
            None => service,
        }
    }

    pub(crate) fn rules(self, settings: &Settings) -> fn(&str) -> Rules {
        let elsewhere = self.0.rules_elsewhere.filter(|_| !settings.uses_host_of(self.0.base_url));
        elsewhere.unwrap_or(self.0.rules)
    }
}

/// Gives `service` the timeout and the error reader that suit both of OpenAI's protocols.
pub(crate) fn with_protocol(service: Service) -> Service {
    // A reasoning model is silent while it thinks, and a local one while it loads.
    service.timeout(Duration::from_secs(600)).read_error(error::read)
}

impl PartialEq for Dialect {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Dialect {}

impl fmt::Debug for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // Not through a call, since a call that got past a broken check would leave the machine.
    #[test]
    fn only_a_hosted_address_requires_a_key() {
        let required = |dialect: Dialect, url| dialect.needs_key(&Settings::new().base_url(url));
        let by_default = Dialect::all().filter(|one| one.needs_key(&Settings::new()));
        let names: Vec<_> = by_default.map(Dialect::name).collect();
        assert_eq!(names, ["openai", "groq", "deepseek", "mistral", "openrouter"]);
        assert!(required(Dialect::AZURE, "https://mine.openai.azure.com/openai/v1"));
        assert!(Dialect::all().all(|dialect| !required(dialect, "http://127.0.0.1:8080/v1")));
    }
}
