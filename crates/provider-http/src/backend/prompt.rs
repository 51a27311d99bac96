//! Warnings and errors for the parts of a conversation that a provider cannot take.

use lariat_provider_core::{Content, Error, Message, Role, Warning};

use crate::client::invalid;

/// Adds a warning unless it is there already: a long history repeats the same few.
pub fn warn_once(warnings: &mut Vec<Warning>, warning: Warning) {
    if !warnings.contains(&warning) {
        warnings.push(warning);
    }
}

/// Warns that `feature`, such as "reasoning", was left out of the history, and says `why`. The
/// same warning is added only once, however many messages it applies to.
pub fn left_out(warnings: &mut Vec<Warning>, feature: &str, why: &str) {
    let details = format!("it was left out of the history: {why}");
    warn_once(warnings, Warning::unsupported(feature, details));
}

/// Fails if the user's last message was left out of the request, because it is empty or holds
/// only what the provider cannot take. The model would then continue its own previous answer.
///
/// `model_ends` says whether the last turn of the request that you built is the model's.
pub fn check_last_message(prompt: &[Message], model_ends: bool) -> Result<(), Error> {
    let last = prompt.iter().rfind(|last| matches!(last.role(), Role::User | Role::Assistant));
    let Some(last) = last.filter(|last| model_ends && last.role() == Role::User) else {
        return Ok(());
    };
    let cause = match last.content().iter().find(|content| !matches!(content, Content::Text(_))) {
        Some(Content::File(file)) => {
            format!("holds only what this model cannot take (a file of type {})", file.media_type)
        }
        Some(other) => format!("holds only what this model cannot take ({})", other.kind()),
        None => "is empty".to_owned(),
    };
    Err(invalid(format!("the last user message {cause}; give it some text")))
}
