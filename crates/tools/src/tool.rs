use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    ApprovalDetails, Context, Error, ErrorKind, IntoToolReply, Schema, ToolError, ToolReply,
    ToolSpec,
};

/// What running a tool does to the world, which decides when it starts and what runs beside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Effect {
    /// The tool changes nothing. It starts while the model still streams, and runs again after a
    /// crash.
    ReadOnly,
    /// The tool has effects whose order does not matter. It starts once the step has finished
    /// normally, and may run beside other calls.
    #[default]
    Independent,
    /// The tool edits files or runs commands. It runs alone, after a checkpoint if one is set up.
    Destructive,
}

type Async<T> = BoxFuture<'static, Result<T, ToolError>>;
type Function = Arc<dyn Fn(Value, Context) -> Async<ToolReply> + Send + Sync>;
type Rule = Arc<dyn Fn(&Value) -> Result<(), String> + Send + Sync>;
type Condition = Arc<dyn Fn(&Value) -> bool + Send + Sync>;

/// A function that a model may call. Cheap to clone.
#[derive(Clone)]
pub struct Tool(pub(crate) Arc<Inner>);

#[derive(Clone)]
pub(crate) struct Inner {
    /// The spec, whose name includes the namespace.
    spec: ToolSpec,
    local_name: String,
    namespace: Option<String>,
    category: Option<String>,
    effect: Effect,
    schema: OnceLock<Result<Schema, Error>>,
    rules: Vec<Rule>,
    needs_approval: Option<Condition>,
    preview: Option<Arc<dyn Fn(Value) -> Async<ApprovalDetails> + Send + Sync>>,
    pub(crate) function: Option<Function>,
    /// Whether the function has a `Context`. Without one it cannot see a cancel, so it gets no
    /// grace period.
    pub(crate) sees_cancel: bool,
    pub(crate) timeout: Option<Duration>,
    pub(crate) uninterruptible: bool,
    /// The agent behind the tool. An agent loop runs that itself, in place of `function`.
    pub(crate) agent: Option<Arc<dyn Any + Send + Sync>>,
}

impl Tool {
    /// A tool from an async function. Its schema comes from `I`, doc comments included.
    /// A tool with no arguments takes `()`.
    pub fn new<I, O, Fut>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(I) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        O: IntoToolReply,
        Fut: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        Self::new_with_context(name, description, move |input, _| function(input))
            .edit(|tool| tool.sees_cancel = false)
    }

    /// Like [`new`](Self::new), for a function that also takes the call's [`Context`].
    pub fn new_with_context<I, O, Fut>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(I, Context) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        O: IntoToolReply,
        Fut: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let spec = Self::spec_of::<I>(name, description);
        let order = Schema::order_of::<I>(spec.input_schema());
        Self::from_spec(spec.with_property_order(order), function)
    }

    /// A tool from a spec with a raw schema. `I` can be [`Value`].
    pub fn from_spec<I, O, Fut>(
        spec: ToolSpec,
        function: impl Fn(I, Context) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned,
        O: IntoToolReply,
        Fut: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let function: Function = Arc::new(move |input, context| {
            let work = parse(input).map(|input| function(input, context));
            async move { work?.await?.into_tool_reply() }.boxed()
        });
        Self::client(spec).edit(|tool| tool.function = Some(function))
    }

    /// A tool with no function: a run suspends until it is given the result.
    pub fn client(spec: ToolSpec) -> Self {
        Self(Arc::new(Inner {
            local_name: spec.name().to_owned(),
            spec,
            namespace: None,
            category: None,
            effect: Effect::default(),
            schema: OnceLock::new(),
            rules: Vec::new(),
            needs_approval: None,
            preview: None,
            function: None,
            sees_cancel: true,
            timeout: None,
            uninterruptible: false,
            agent: None,
        }))
    }

    /// The spec of a tool that takes an `I`, for [`client`](Self::client).
    pub fn spec_of<I: JsonSchema>(
        name: impl Into<String>,
        description: impl Into<String>,
    ) -> ToolSpec {
        let mut schema = Schema::json_of::<I>();
        if schema["type"] == "null" {
            schema = json!({ "type": "object", "properties": {} });
        }
        let order = Schema::order_without_serde::<I>(&schema);
        ToolSpec::new(name, description, schema).with_property_order(order)
    }

    /// Declares [`Effect::ReadOnly`].
    #[must_use]
    pub fn read_only(self) -> Self {
        self.with_effect(Effect::ReadOnly)
    }

    /// Declares [`Effect::Destructive`].
    #[must_use]
    pub fn destructive(self) -> Self {
        self.with_effect(Effect::Destructive)
    }

    /// Declares an effect that is chosen at run time.
    #[must_use]
    pub fn with_effect(self, effect: Effect) -> Self {
        self.edit(|tool| tool.effect = effect)
    }

    /// Puts it in a namespace, which makes its name `namespace__name`. An empty one is the default.
    #[must_use]
    pub fn in_namespace(self, namespace: impl Into<String>) -> Self {
        let namespace = Some(namespace.into()).filter(|namespace| !namespace.is_empty());
        self.edit(|tool| {
            tool.spec =
                tool.spec.clone().with_name(full_name(namespace.as_deref(), &tool.local_name));
            tool.namespace = namespace;
        })
    }

    /// Puts it in a category, for listings and policies.
    #[must_use]
    pub fn in_category(self, category: impl Into<String>) -> Self {
        self.edit(|tool| tool.category = Some(category.into()))
    }

    /// Gives it a time limit in place of the scheduler's.
    #[must_use]
    pub fn with_timeout(self, limit: Duration) -> Self {
        self.edit(|tool| tool.timeout = Some(limit))
    }

    /// Makes a cancel wait for a call that has started, as a payment needs. Only the tool's time
    /// limit stops it. A call that has not started is still cancelled.
    #[must_use]
    pub fn uninterruptible(self) -> Self {
        self.edit(|tool| tool.uninterruptible = true)
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_agent(self, agent: Arc<dyn Any + Send + Sync>) -> Self {
        self.edit(|tool| tool.agent = Some(agent))
    }

    /// Adds a check that the schema cannot express. Its error goes to the model.
    #[must_use]
    pub fn with_rule(
        self,
        rule: impl Fn(&Value) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.edit(|tool| tool.rules.push(Arc::new(rule)))
    }

    /// Makes every call ask first.
    #[must_use]
    pub fn needs_approval(self) -> Self {
        self.needs_approval_if(|_| true)
    }

    /// Makes a call ask first if its arguments meet `condition`.
    #[must_use]
    pub fn needs_approval_if(
        self,
        condition: impl Fn(&Value) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.edit(|tool| tool.needs_approval = Some(Arc::new(condition)))
    }

    /// Says what a call would do, for whoever is asked. It must change nothing. If it fails, the
    /// call fails without asking.
    #[must_use]
    pub fn with_approval_details<I, Fut>(
        self,
        preview: impl Fn(I) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned,
        Fut: Future<Output = Result<ApprovalDetails, ToolError>> + Send + 'static,
    {
        self.edit(|tool| {
            tool.preview = Some(Arc::new(move |input| {
                let work = parse(input).map(&preview);
                async move { work?.await }.boxed()
            }));
        })
    }

    /// The name that the model calls, with the namespace.
    pub fn name(&self) -> &str {
        self.0.spec.name()
    }

    /// The namespace, unless it is the default one.
    pub fn namespace(&self) -> Option<&str> {
        self.0.namespace.as_deref()
    }

    /// The category.
    pub fn category(&self) -> Option<&str> {
        self.0.category.as_deref()
    }

    /// The declared effect.
    pub fn effect(&self) -> Effect {
        self.0.effect
    }

    /// What the model is shown.
    pub fn spec(&self) -> &ToolSpec {
        &self.0.spec
    }

    /// Checks arguments against the schema and the rules.
    pub fn validate(&self, input: &Value) -> Result<(), ToolError> {
        let explain = |problem: String| invalid_arguments(self.name(), &problem);
        self.schema()?.check(input).map_err(explain)?;
        self.0.rules.iter().try_for_each(|rule| rule(input).map_err(explain))
    }

    /// Whether a registry would take it.
    #[doc(hidden)]
    pub fn is_usable(&self) -> bool {
        self.schema().is_ok()
    }

    /// Makes a registry skip the tool, and report this reason.
    #[doc(hidden)]
    #[must_use]
    pub fn unusable(self, reason: &str) -> Self {
        let message = format!("the tool {:?} cannot be used: {reason}", self.name());
        self.edit(|tool| tool.schema = Err(Error::new(ErrorKind::Unsupported, message)).into())
    }

    /// The compiled schema, or why this tool cannot be offered.
    pub(crate) fn schema(&self) -> Result<&Schema, Error> {
        let compile = || {
            let (name, schema) = (self.name(), self.0.spec.input_schema());
            let invalid = |why: &str| {
                Error::new(
                    ErrorKind::InvalidRequest,
                    format!("the tool {name:?} is invalid: {why}"),
                )
            };
            if self.0.local_name.trim().is_empty() || name.contains(char::is_control) {
                return Err(invalid("give it a name with no control characters"));
            }
            if !schema.is_object() || schema["type"].as_str().is_some_and(|kind| kind != "object") {
                return Err(invalid("its input must be an object; use a struct with named fields"));
            }
            Schema::compile(schema).map_err(|cause| invalid(&cause.to_string()))
        };
        self.0.schema.get_or_init(compile).as_ref().map_err(Error::clone)
    }

    pub(crate) fn asks(&self, input: &Value) -> bool {
        self.0.needs_approval.as_ref().is_some_and(|condition| condition(input))
    }

    pub(crate) async fn preview(&self, input: &Value) -> Result<ApprovalDetails, ToolError> {
        match &self.0.preview {
            Some(preview) => preview(input.clone()).await,
            None => Ok(ApprovalDetails::info(self.0.spec.description())),
        }
    }

    fn edit(mut self, change: impl FnOnce(&mut Inner)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool")
            .field("name", &self.name())
            .field("effect", &self.effect())
            .finish_non_exhaustive()
    }
}

pub(crate) fn full_name(namespace: Option<&str>, name: &str) -> String {
    match namespace {
        Some(namespace) if !namespace.is_empty() => format!("{namespace}__{name}"),
        _ => name.to_owned(),
    }
}

pub(crate) fn invalid_arguments(tool: &str, problem: &str) -> ToolError {
    let message =
        format!("Invalid arguments for {tool}: {problem}. Correct them and call it again.");
    ToolError::new(ToolError::INVALID_ARGUMENTS, message).recoverable()
}

fn parse<I: DeserializeOwned>(input: Value) -> Result<I, ToolError> {
    // `()` and unit structs stand for "no arguments", which arrives as an object.
    I::deserialize(&input)
        .or_else(|cause| {
            I::deserialize(Value::Null).ok().filter(|_| size_of::<I>() == 0).ok_or(cause)
        })
        .map_err(|cause| {
            let message =
                format!("Invalid arguments: {cause}. Correct them and call the tool again.");
            ToolError::new(ToolError::INVALID_ARGUMENTS, message).recoverable()
        })
}
