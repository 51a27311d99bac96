//! Bedrock's two hosts, and which of them a model is on.

/// Both take Anthropic's and OpenAI's own request bodies, but they name models differently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Endpoint {
    Runtime,
    Mantle,
}

impl Endpoint {
    /// Runtime's ids are inference profiles such as `us.anthropic.claude-opus-5`, ARNs, or end in
    /// a version such as `-1:0`. Mantle's are only the maker and the model.
    pub(crate) fn of_model(id: &str) -> Self {
        const GEOGRAPHIES: [&str; 9] =
            ["global", "us", "us-gov", "eu", "apac", "jp", "au", "ca", "in"];
        let has_geography =
            id.split_once('.').is_some_and(|(first, _)| GEOGRAPHIES.contains(&first));
        if has_geography || id.contains(':') { Self::Runtime } else { Self::Mantle }
    }

    /// The endpoint and the region in one of AWS's own addresses, private and FIPS ones included.
    pub(crate) fn in_url(url: &str) -> Option<(Self, String)> {
        let host = url.split(['/', '?']).nth(2)?.to_ascii_lowercase();
        let mut labels = host.split('.');
        let endpoint = labels.find_map(|label| match label.trim_end_matches("-fips") {
            "bedrock-runtime" => Some(Self::Runtime),
            "bedrock-mantle" => Some(Self::Mantle),
            _ => None,
        })?;
        let region = labels.next()?;
        labels
            .any(|label| label == "amazonaws" || label == "aws")
            .then(|| (endpoint, region.into()))
    }

    pub(crate) fn url(self, region: &str) -> String {
        match self {
            Self::Runtime => format!("https://bedrock-runtime.{region}.amazonaws.com"),
            Self::Mantle => format!("https://bedrock-mantle.{region}.api.aws"),
        }
    }

    /// The name of the service in a signature.
    #[cfg(feature = "aws-auth")]
    pub(crate) fn signing_name(self) -> &'static str {
        match self {
            Self::Runtime => "bedrock",
            Self::Mantle => "bedrock-mantle",
        }
    }

    /// The path of OpenAI's APIs for the model `id`.
    pub(crate) fn openai_path(self, id: &str) -> &'static str {
        let is_native = is_gpt(id) || id.starts_with("google.gemma-4") || id.starts_with("xai.");
        if self == Self::Runtime || is_native { "/openai/v1" } else { "/v1" }
    }
}

/// Whether this is one of OpenAI's numbered models, and not the open `gpt-oss`.
pub(crate) fn is_gpt(id: &str) -> bool {
    let version = id.split_once("openai.gpt-").map(|(_, version)| version);
    version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()))
}
