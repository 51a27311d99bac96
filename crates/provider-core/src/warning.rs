use std::fmt;

use serde::{Deserialize, Serialize};

/// Something that a backend left out of a request, or changed in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Warning {
    /// A setting or content was left out.
    #[non_exhaustive]
    Unsupported {
        /// What was left out.
        feature: String,
        /// Why, or what to do.
        #[serde(skip_serializing_if = "Option::is_none")]
        details: Option<String>,
    },
    /// A setting or content was sent in another form.
    #[non_exhaustive]
    Compatibility {
        /// What was changed.
        feature: String,
        /// How.
        #[serde(skip_serializing_if = "Option::is_none")]
        details: Option<String>,
    },
    /// Anything else.
    #[non_exhaustive]
    Other {
        /// What happened.
        message: String,
    },
}

impl Warning {
    /// `feature` was left out.
    pub fn unsupported(feature: impl Into<String>, details: impl Into<String>) -> Self {
        Self::Unsupported { feature: feature.into(), details: Some(details.into()) }
    }

    /// `feature` was sent in another form.
    pub fn compatibility(feature: impl Into<String>, details: impl Into<String>) -> Self {
        Self::Compatibility { feature: feature.into(), details: Some(details.into()) }
    }

    /// Any other warning.
    pub fn other(message: impl Into<String>) -> Self {
        Self::Other { message: message.into() }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (feature, outcome, details) = match self {
            Self::Unsupported { feature, details } => (feature, "not supported", details),
            Self::Compatibility { feature, details } => (feature, "adapted", details),
            Self::Other { message } => return f.write_str(message),
        };
        write!(f, "{feature}: {outcome}")?;
        if let Some(details) = details {
            write!(f, "; {details}")?;
        }
        Ok(())
    }
}
