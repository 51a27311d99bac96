use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lariat_agent_loop::provider_core::text_file::without_bom;
use lariat_agent_loop::tools::config_keys::{self, SetTwice};
use toml::de::{DeTable, DeValue};

use crate::settings::non_blank;
use crate::{Error, ErrorKind, ProviderSettings, SettingsSource, async_trait, blocking, invalid};

const MAX_BYTES: u64 = 1 << 20;

/// One setting. `keys` are its names in the file, the first of which wins, and `variable` is the
/// suffix of its environment variable.
struct Field {
    keys: [&'static str; 2],
    variable: &'static str,
    set: fn(ProviderSettings, String) -> ProviderSettings,
}

const FIELDS: [Field; 3] = [
    Field { keys: ["api_key", "key"], variable: "API_KEY", set: ProviderSettings::with_api_key },
    Field { keys: ["base_url", "url"], variable: "BASE_URL", set: ProviderSettings::with_base_url },
    Field {
        keys: ["default_model", "model"],
        variable: "MODEL",
        set: ProviderSettings::with_default_model,
    },
];

type Lookup = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// Settings from a TOML file and the environment, both read again for each request.
///
/// ```toml
/// [providers.gemini]
/// api_key = "…"                      # or GEMINI_API_KEY
/// base_url = "https://example.com"   # or GEMINI_BASE_URL
/// default_model = "gemini-2.5-flash" # or GEMINI_MODEL
/// ```
///
/// A variable wins over the file. Other tables and keys are ignored, and letter case, `-` and `_`
/// do not matter in a key.
///
/// The file must be UTF-8, and at most 1 MiB. An error names the file and the key or line, and
/// quotes no value.
#[derive(Clone)]
pub struct TomlSettings {
    path: PathBuf,
    env: Lookup,
}

impl TomlSettings {
    /// The file at `path` and the environment. A file that does not exist yet holds no settings.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), env: Arc::new(|name| std::env::var(name).ok()) }
    }

    /// Looks variables up with `lookup` and not in this process. `|_| None` turns them off.
    #[must_use]
    pub fn env(mut self, lookup: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Self {
        self.env = Arc::new(lookup);
        self
    }

    fn read(&self, provider: &str) -> Result<ProviderSettings, Error> {
        let mut settings = parse(&read_text(&self.path)?, provider)
            .map_err(|fault| invalid(format!("{}: {fault}", self.path.display())))?;
        let prefix =
            provider.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        for field in FIELDS {
            let value = (self.env)(&format!("{prefix}_{}", field.variable));
            if let Some(value) = value.as_deref().and_then(non_blank) {
                settings = (field.set)(settings, value);
            }
        }
        Ok(settings)
    }
}

#[async_trait]
impl SettingsSource for TomlSettings {
    async fn load(&self, provider: &str) -> Result<ProviderSettings, Error> {
        let (source, provider) = (self.clone(), provider.to_owned());
        blocking("reading the settings", move || source.read(&provider)).await
    }
}

impl fmt::Debug for TomlSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TomlSettings").field("path", &self.path).finish_non_exhaustive()
    }
}

fn read_text(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    let fault = |kind, why: &str| Error::new(kind, format!("{}: {why}", path.display()));
    match read {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(cause) => Err(fault(ErrorKind::Storage, &format!("cannot be read: {cause}"))),
        Ok(length) if length as u64 > MAX_BYTES => {
            Err(fault(ErrorKind::TooLarge, "larger than 1 MiB; is it the settings file?"))
        }
        Ok(_) => String::from_utf8(bytes)
            .map_err(|_| fault(ErrorKind::InvalidRequest, "not UTF-8 text; save it as UTF-8")),
    }
}

/// Reads one provider's settings. It uses `DeTable` and not serde, because serde's errors quote the
/// value, which may be a secret.
fn parse(text: &str, provider: &str) -> Result<ProviderSettings, String> {
    let root = DeTable::parse(text).map_err(|cause| syntax_fault(text, &cause))?;
    let mut settings = ProviderSettings::new();
    let Some(providers) = table(root.get_ref(), "", "providers")? else {
        return Ok(settings);
    };
    let Some(own) = table(providers, "providers.", provider)? else {
        return Ok(settings);
    };
    let within = format!("providers.{provider}.");
    for Field { keys, set, .. } in FIELDS {
        let found = keys.iter().find_map(|key| Some(key).zip(find(own, &within, key).transpose()));
        if let Some((key, value)) = found {
            let value = value?;
            let text = value.as_str().ok_or_else(|| {
                format!("`{within}{key}` must be text in quotes (found: {})", value.type_str())
            })?;
            settings = set(settings, text.to_owned());
        }
    }
    Ok(settings)
}

fn table<'a>(
    parent: &'a DeTable<'a>,
    within: &str,
    key: &str,
) -> Result<Option<&'a DeTable<'a>>, String> {
    let wrong = || format!("`{within}{key}` must be a table; start it with [{within}{key}]");
    find(parent, within, key)?.map(|value| value.as_table().ok_or_else(wrong)).transpose()
}

fn find<'a>(
    table: &'a DeTable<'a>,
    within: &str,
    key: &str,
) -> Result<Option<&'a DeValue<'a>>, String> {
    let entries = table.iter().map(|(name, value)| (name.get_ref(), value.get_ref()));
    match config_keys::find(entries, key) {
        Ok(found) => Ok(found.map(|(_, value)| value)),
        Err(SetTwice { one, other }) => {
            Err(format!("`{within}{key}` is set twice, as `{one}` and `{other}`; remove one"))
        }
    }
}

fn syntax_fault(text: &str, cause: &toml::de::Error) -> String {
    let Some(before) = cause.span().and_then(|span| text.get(..span.start)) else {
        return format!("not valid TOML: {}", cause.message());
    };
    let index = before.matches('\n').count();
    let line = without_bom(text).lines().nth(index).unwrap_or_default();
    let word = line.split(['=', ':']).next().and_then(|key| key.rsplit('.').next());
    let word = word.unwrap_or_default().trim().trim_matches(['"', '\'']);
    // Name the key only if it is a known one, because the start of a broken line may be a pasted
    // secret.
    let key = FIELDS.iter().flat_map(|field| field.keys).find(|key| config_keys::same(word, key));
    let place = key.map(|key| format!(" at `{key}`")).unwrap_or_default();
    // These come with text pasted from a web page, and are hard to see in an editor.
    let is_lookalike = line.contains(['\u{a0}', '\u{200b}', '“', '”', '‘', '’']);
    let hint = if is_lookalike { "; retype its special spaces or curly quotes" } else { "" };
    format!("line {} is not valid TOML{place}: {}{hint}", index + 1, cause.message())
}
