use std::ops::{Deref, DerefMut};

use lariat_provider_core::{CallOptions, Warning};
use serde_json::{Map, Value};

/// The fields of a request other than its messages and tools, as a JSON object.
///
/// A model's default options come first, the call's settings replace those, and the call's
/// provider options replace both.
///
/// ```
/// use lariat_provider_http::backend::Fields;
/// use lariat_provider_http::provider_core::CallOptions;
///
/// let mut call = CallOptions::new("Hello");
/// call.temperature = Some(0.5);
/// let mut warnings = Vec::new();
/// let mut fields = Fields::new("acme", &Default::default(), &call, &["messages"], &mut warnings);
/// fields.set("temperature", call.temperature);
/// fields.set("seed", call.seed);
/// assert_eq!(serde_json::to_string(&fields.finish()).unwrap(), r#"{"temperature":0.5}"#);
/// ```
#[derive(Debug)]
pub struct Fields<'a> {
    all: Map<String, Value>,
    of_call: Option<&'a Map<String, Value>>,
}

impl<'a> Fields<'a> {
    /// Starts from a model's `defaults` and the call's options for `provider`. An option with a
    /// `reserved` name, which the backend writes itself, is left out with a warning.
    pub fn new(
        provider: &str,
        defaults: &Map<String, Value>,
        call: &'a CallOptions,
        reserved: &[&str],
        warnings: &mut Vec<Warning>,
    ) -> Self {
        let (mut all, of_call) = (defaults.clone(), call.provider_options.provider(provider));
        all.extend(of_call.cloned().unwrap_or_default());
        for name in reserved.iter().filter(|name| all.remove(**name).is_some()) {
            let feature = format!("providerOptions.{provider}.{name}");
            warnings.push(Warning::unsupported(feature, "the backend sets this field itself"));
        }
        Self { all, of_call }
    }

    /// The call's own provider option of this name.
    pub fn of_call(&self, name: &str) -> Option<&Value> {
        self.of_call?.get(name)
    }

    /// Writes a setting of the call, unless it is `None` or the call has an option of this name.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() && self.of_call(name).is_none() {
            self.all.insert(name.to_owned(), value);
        }
    }

    /// Writes a setting of the call into the object `parent`.
    pub fn set_in(&mut self, parent: &str, name: &str, value: impl Into<Value>) {
        if self.of_call(parent).is_some_and(|own| !own.is_object() || own.get(name).is_some()) {
            return;
        }
        match self.all.entry(parent).or_insert(Value::Null) {
            Value::Object(object) => drop(object.insert(name.to_owned(), value.into())),
            other => *other = Value::from_iter([(name, value)]),
        }
    }

    /// Sets a field to the backend's default, unless an option or a setting has already set it.
    pub fn fill(&mut self, name: &str, value: impl Into<Value>) {
        self.all.entry(name).or_insert(value.into());
    }

    /// Removes the model's default for `name`, for when a setting of the call contradicts it. The
    /// call's own option of that name stays.
    pub fn drop_default(&mut self, name: &str) {
        if self.of_call(name).is_none() {
            self.all.remove(name);
        }
    }

    /// The fields to send. An option of `null` leaves its field out.
    pub fn finish(mut self) -> Map<String, Value> {
        self.all.retain(|_, value| !value.is_null());
        self.all
    }
}

impl Deref for Fields<'_> {
    type Target = Map<String, Value>;

    fn deref(&self) -> &Self::Target {
        &self.all
    }
}

impl DerefMut for Fields<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.all
    }
}
