//! Fills in a config's variables: those of the environment, and those that editors define.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use reqwest::Url;

use crate::config::{ServerConfig, Target};
use crate::secrets::Secrets;

/// Fills in the variables of `config`, and gives the secrets that it then holds.
pub(crate) fn resolve(config: &mut ServerConfig) -> Result<Secrets, String> {
    let variables = Variables { workspace: config.workspace.clone(), secrets: Secrets::default() };
    let secrets = &variables.secrets;
    for value in config.env.values_mut() {
        *value = variables.in_value(value)?;
        secrets.add(value);
    }
    for value in config.headers.values_mut() {
        *value = variables.in_value(value)?.trim().to_owned();
        // A server that refuses `Bearer KEY` quotes the key alone.
        secrets.add(value.split_once(' ').map_or(value.as_str(), |(_, rest)| rest));
    }
    for argument in &mut config.args {
        *argument = variables.in_command_line(argument)?;
    }
    if let Some(folder) = config.cwd.as_deref().and_then(Path::to_str) {
        config.cwd = Some(variables.in_command_line(folder)?.into());
    }
    match &mut config.target {
        Target::Command(program) => {
            if let Some(text) = program.to_str() {
                *program = variables.in_command_line(text)?.into();
            }
        }
        Target::Url(url) => {
            *url = variables.in_value(url)?;
            if let Ok(url) = Url::parse(url) {
                url.password().into_iter().chain(url.query()).for_each(|part| secrets.add(part));
                url.query_pairs().for_each(|(_, value)| secrets.add(&value));
            }
        }
        Target::Unusable(_) | Target::Disabled => {}
    }
    Ok(variables.secrets)
}

/// Fills in the variables of one value, by the same rules as for the values of `env`.
pub(crate) fn resolve_value(value: &str, secrets: &Secrets) -> Result<String, String> {
    Variables { workspace: None, secrets: secrets.clone() }.in_value(value)
}

/// The project of a config file that lies in an editor's folder, as `.vscode/mcp.json` does.
pub(crate) fn workspace_of(file: &Path) -> Option<PathBuf> {
    let file = std::path::absolute(file).ok()?;
    let folder = file.parent().filter(|folder| {
        [".vscode", ".cursor", ".roo"].iter().any(|editor| folder.ends_with(editor))
    })?;
    // An editor's config in the home folder is global, so the home folder is not its project.
    let is_home = |project: &Path| std::env::home_dir().is_some_and(|home| home == project);
    folder.parent().filter(|project| !is_home(project)).map(Path::to_owned)
}

struct Variables {
    workspace: Option<PathBuf>,
    secrets: Secrets,
}

impl Variables {
    /// Fills in every variable. `$${` stands for `${`.
    fn in_value(&self, mut rest: &str) -> Result<String, String> {
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            text.push_str(before);
            if before.ends_with('$') {
                text.push('{');
                rest = after;
                continue;
            }
            let (name, after) =
                after.split_once('}').ok_or("a `${` has no `}`; write `$${` for the text `${`")?;
            text.push_str(&self.of_editor(name).unwrap_or_else(|| self.of_environment(name))?);
            rest = after;
        }
        Ok(text + rest)
    }

    /// Fills in only the editors' variables, because `${NAME}` may be meant for a shell script.
    fn in_command_line(&self, line: &str) -> Result<String, String> {
        let mut pieces = line.split("${");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        let mut is_escaped = text.ends_with('$');
        for piece in pieces {
            let known =
                piece.split_once('}').and_then(|(name, rest)| Some((self.of_editor(name)?, rest)));
            match known {
                Some(_) if is_escaped => text.extend(["{", piece]),
                Some((value, rest)) => text.extend([&value?, rest]),
                None => text.extend(["${", piece]),
            }
            is_escaped = piece.ends_with('$');
        }
        Ok(text)
    }

    /// The value of an editor's variable, such as `workspaceFolder`. `None` if `name` is not one.
    fn of_editor(&self, name: &str) -> Option<Result<String, String>> {
        let workspace = || self.workspace.clone().or_else(|| std::env::current_dir().ok());
        // `${env:-x}` and `${input:-x}` are a shell's variables with a default.
        let after = |prefix| name.strip_prefix(prefix).filter(|rest: &&str| !rest.starts_with('-'));
        let path = match name {
            "workspaceFolder" | "workspaceRoot" => workspace(),
            "workspaceFolderBasename" => workspace().and_then(|all| Some(all.file_name()?.into())),
            "userHome" => std::env::home_dir(),
            "pathSeparator" | "/" => Some(MAIN_SEPARATOR_STR.into()),
            _ if after("input:").is_some() => {
                return Some(Err(format!(
                    "its config has the variable {name:?}, which only an editor can ask for; put the value in the environment, and write ${{env:NAME}}"
                )));
            }
            _ => return after("env:").map(|name| self.of_environment(name)),
        };
        let text = path.and_then(|path| path.into_os_string().into_string().ok());
        Some(text.ok_or_else(|| format!("${{{name}}} has no value here; write the path out")))
    }

    /// The value of an environment variable, written as `NAME` or `NAME:-default`.
    fn of_environment(&self, variable: &str) -> Result<String, String> {
        let (name, default) =
            variable.split_once(":-").map_or((variable, None), |(name, or)| (name, Some(or)));
        let set = std::env::var(name).ok().filter(|set| !set.is_empty() || default.is_none());
        set.inspect(|value| self.secrets.add(value)).or(default.map(str::to_owned)).ok_or_else(
            || format!("its config reads the environment variable {name:?}, which is not set"),
        )
    }
}
