//! The answer to `GET /models`.

use lariat_provider_core::ModelInfo;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

/// A response that is only checked for a `data` field, which shows that the server speaks this API.
#[derive(Deserialize)]
pub(crate) struct Checked {
    #[serde(rename = "data")]
    _data: IgnoredAny,
}

#[derive(Deserialize)]
pub(crate) struct Models {
    /// Ollama with no models sends `null`.
    #[serde(deserialize_with = "Option::deserialize")]
    data: Option<Vec<Model>>,
}

impl Models {
    pub(crate) fn that_can_chat(self) -> Vec<ModelInfo> {
        self.data.into_iter().flatten().filter(Model::can_chat).map(Into::into).collect()
    }
}

/// One entry of the list. Servers agree only on `id`.
#[derive(Deserialize)]
struct Model {
    id: String,
    #[serde(flatten)]
    rest: Value,
}

impl Model {
    /// The list does not say what a model is for, so this goes by the words in its id. A model that
    /// is not recognised is kept.
    fn can_chat(&self) -> bool {
        const OTHER_JOBS: [&str; 12] = [
            "embed",
            "embedding",
            "whisper",
            "tts",
            "transcribe",
            "realtime",
            "moderation",
            "dall",
            "sora",
            "davinci",
            "babbage",
            "ocr",
        ];
        let id = self.id.to_ascii_lowercase();
        !(id.split(['-', '/', ':', '_']).any(|word| OTHER_JOBS.contains(&word))
            || id.contains("gpt-image")
            || id.contains("turbo-instruct"))
    }
}

impl From<Model> for ModelInfo {
    fn from(Model { id, rest }: Model) -> Self {
        let first = |places: &[&str]| places.iter().find_map(|at| rest.pointer(at)?.as_u64());
        let mut model = Self::new(id);
        model.display_name = rest["name"].as_str().map(str::to_owned);
        model.max_input_tokens = first(&[
            "/context_length",
            "/context_window",
            "/max_context_length",
            "/max_model_len",
            "/meta/n_ctx",
        ]);
        model.max_output_tokens =
            first(&["/max_completion_tokens", "/top_provider/max_completion_tokens"]);
        model
    }
}
