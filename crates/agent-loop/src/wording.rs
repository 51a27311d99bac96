//! Texts that journals hold and that the server recognises, in order to hide them from a browser.
//! Stored runs have them too, so they must not change.

/// The start of a result that tells the model that a person changed the call's arguments.
pub const CHANGE_NOTICE: &str = "The user changed the arguments to ";
/// The start of the title of an artifact that keeps an output which was too long for the model.
pub const WHOLE_OUTPUT: &str = "Whole output of ";
