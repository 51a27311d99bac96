//! Asks the person at the terminal about a call.

use std::io;

use console::Style;
use lariat_agent_loop::provider_core::text_file::without_bom;
use lariat_agent_loop::tools::ApprovalDetails;
use lariat_agent_loop::{Answer, Pending, ToolOutput};
use serde_json::Value;

use crate::exit::Result;
use crate::keyboard::{self, Typed};
use crate::terminal;

pub(crate) enum Decision {
    Answer(Answer),
    /// The person cancelled the turn.
    Cancel,
    /// The person left, or the terminal closed. The call goes on waiting.
    Leave,
}

pub(crate) async fn decide(pending: &Pending) -> Result<Decision> {
    let name = &pending.tool_name;
    let Some(details) = &pending.approval else {
        let output = ToolOutput::error_text("The command line cannot run this tool.");
        return Ok(Decision::Answer(Answer::Result(output)));
    };
    if !terminal::is_interactive() {
        terminal::warn(format!(
            "{name} needs approval and there is no terminal to ask at; to let it run, pass --allow {name}"
        ));
        let reason = "it needs approval, and nobody is there to give it";
        return Ok(Decision::Answer(Answer::Deny(Some(reason.into()))));
    }
    show(pending, details);
    let prompt = match pending.namespace {
        Some(_) => "[y]es, [n]o, [m]odify, [a]lways this tool, always this [s]erver: ",
        None => "[y]es, [n]o, [m]odify, [a]lways this tool: ",
    };
    loop {
        let choice = match keyboard::ask(prompt).await? {
            Typed::Line(choice) => choice,
            Typed::Interrupt => return Ok(Decision::Cancel),
            Typed::End => return Ok(Decision::Leave),
        };
        return Ok(Decision::Answer(match choice.to_lowercase().as_str() {
            "y" | "yes" => Answer::Once,
            "a" | "always" => Answer::AlwaysTool,
            "s" | "server" if pending.namespace.is_some() => Answer::AlwaysNamespace,
            "n" | "no" => match keyboard::ask("Reason for the model (optional): ").await? {
                Typed::Line(reason) => Answer::Deny(Some(reason).filter(|it| !it.is_empty())),
                Typed::Interrupt => return Ok(Decision::Cancel),
                Typed::End => return Ok(Decision::Leave),
            },
            "m" | "modify" => match edit(&pending.input).await {
                Ok(input) => Answer::Modify(input),
                Err(cause) => {
                    terminal::error(format!("the arguments were not changed: {cause}"));
                    continue;
                }
            },
            // A single unknown word is a typo, so ask again. Several words are probably a message
            // that the user began to type just as the question appeared.
            _ if choice.contains(char::is_whitespace) => {
                keyboard::queue(&choice);
                terminal::note("that is kept as a message; the call still needs an answer");
                continue;
            }
            _ => continue,
        }));
    }
}

fn show(pending: &Pending, details: &ApprovalDetails) {
    let heading = |what: &str| {
        terminal::line(
            Style::new().bold(),
            format!("{} wants to {what}", terminal::one_line(&pending.tool_name, 80)),
        )
    };
    // Prefix each line with a bar, so that the call's text cannot imitate Lariat's own output.
    let quote = |style: Style, line: &str| {
        terminal::paint(Style::new().dim(), "│ ");
        terminal::line(style, line);
    };
    if let Some(note) = &pending.note {
        terminal::warn(note);
    }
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
    Ok(serde_json::from_str(without_bom(&std::fs::read_to_string(&file)?))?)
}
