//! Asks the person at the terminal about a call.

use std::io;

use console::Style;
use lariat_agent_loop::tools::ApprovalDetails;
use lariat_agent_loop::{Answer, Pending, ToolOutput};
use serde_json::Value;

use crate::exit::Result;
use crate::terminal;

/// `None` if the person cancelled the turn.
pub(crate) async fn answer(pending: &Pending) -> Result<Option<Answer>> {
    let name = &pending.tool_name;
    let Some(details) = &pending.approval else {
        return Ok(Some(Answer::Result(ToolOutput::error_text(
            "The command line cannot run this tool.",
        ))));
    };
    if !terminal::is_interactive() {
        terminal::warn(format!(
            "{name} needs approval and there is no terminal to ask at; to let it run, pass --allow {name}"
        ));
        return Ok(Some(Answer::Deny(Some(
            "it needs approval, and nobody is there to give it".into(),
        ))));
    }
    show(pending, details);
    loop {
        let prompt = match pending.namespace {
            Some(_) => "[y]es, [n]o, [m]odify, [a]lways this tool, always this [s]erver: ",
            None => "[y]es, [n]o, [m]odify, [a]lways this tool: ",
        };
        let Some(choice) = terminal::ask(prompt).await? else {
            return Ok(None);
        };
        return Ok(match choice.to_lowercase().as_str() {
            "y" | "yes" => Some(Answer::Once),
            "a" | "always" => Some(Answer::AlwaysTool),
            "s" | "server" if pending.namespace.is_some() => Some(Answer::AlwaysNamespace),
            "n" | "no" => terminal::ask("Reason for the model (optional): ")
                .await?
                .map(|reason| Answer::Deny(Some(reason).filter(|reason| !reason.is_empty()))),
            "m" | "modify" => match edit(&pending.input).await {
                Ok(input) => Some(Answer::Modify(input)),
                Err(cause) => {
                    terminal::error(format!("the arguments were not changed: {cause}"));
                    continue;
                }
            },
            _ => continue,
        });
    }
}

fn show(pending: &Pending, details: &ApprovalDetails) {
    let heading = |what: &str| {
        terminal::line(
            Style::new().bold(),
            format!("{} wants to {what}", terminal::one_line(&pending.tool_name, 80)),
        )
    };
    // The bar keeps the call's own text from passing for ours.
    let quote = |style: Style, line: &str| {
        terminal::paint(Style::new().dim(), "│ ");
        terminal::line(style, line);
    };
    pending.note.iter().for_each(terminal::warn);
    match details {
        ApprovalDetails::Edit { path, diff, .. } => {
            heading(&format!("change {}:", path.escape_debug()));
            for line in diff.lines() {
                let style = match line.chars().next() {
                    Some('+') => Style::new().green(),
                    Some('-') => Style::new().red(),
                    Some('@') => Style::new().cyan(),
                    _ => Style::new(),
                };
                quote(style, line);
            }
        }
        ApprovalDetails::Exec { command, .. } => {
            heading("run:");
            command.lines().for_each(|line| quote(Style::new().yellow(), line));
        }
        other => {
            heading("run with these arguments:");
            if let ApprovalDetails::Info { text, .. } = other {
                quote(Style::new().dim(), &terminal::one_line(text, 300));
            }
            format!("{:#}", pending.input).lines().for_each(|line| quote(Style::new(), line));
        }
    }
}

/// Lets the person change the arguments in their editor.
async fn edit(input: &Value) -> io::Result<Value> {
    let file =
        tempfile::Builder::new().prefix("lariat-").suffix(".json").tempfile()?.into_temp_path();
    std::fs::write(&file, format!("{input:#}\n"))?;
    let editor = ["VISUAL", "EDITOR"]
        .into_iter()
        .flat_map(std::env::var)
        .find(|editor| !editor.trim().is_empty());
    let mut command = if cfg!(windows) {
        tokio::process::Command::new(editor.as_deref().unwrap_or("notepad"))
    } else {
        // The variable may hold arguments, as in `code --wait`.
        let mut shell = tokio::process::Command::new("sh");
        shell.arg("-c").arg(format!("{} \"$1\" >&2", editor.as_deref().unwrap_or("vi"))).arg("sh");
        shell
    };
    let status = command.arg(&file).status().await?;
    if !status.success() {
        return Err(io::Error::other(format!("the editor ended with {status}; check $EDITOR")));
    }
    Ok(serde_json::from_str(std::fs::read_to_string(&file)?.trim_start_matches('\u{feff}'))?)
}
