use crate::*;

#[derive(Clone)]
struct Source {
    tools: Arc<Mutex<Result<Vec<Tool>, ToolError>>>,
    listings: Log,
    stale: bool,
}

impl Source {
    fn new(tools: Vec<Tool>) -> Self {
        Self { tools: Arc::new(Mutex::new(Ok(tools))), listings: Log::default(), stale: false }
    }

    fn set(&self, tools: Result<Vec<Tool>, ToolError>) {
        *self.tools.lock().unwrap() = tools;
    }
}

#[async_trait]
impl ToolSource for Source {
    fn name(&self) -> &str {
        "source"
    }

    async fn tools(&self) -> Result<Vec<Tool>, ToolError> {
        self.listings.push("listed");
        self.tools.lock().unwrap().clone()
    }

    fn is_stale(&self) -> bool {
        self.stale
    }
}

fn tool(name: &'static str) -> Tool {
    Log::default().tool(name, 0)
}

fn names(tools: &ToolSet) -> Vec<&str> {
    tools.iter().map(Tool::name).collect()
}

#[test]
fn tools_are_found_by_name_namespace_and_category() {
    let tools =
        scheduler([tool("read"), tool("read").in_namespace("git").in_category("vcs")]).tools();
    assert_eq!(names(&tools), ["read", "git__read"]);
    assert_eq!(tools.get_in("git", "read").unwrap().name(), "git__read");
    assert_eq!(tools.get_in("", "read").unwrap().name(), "read");
    assert!(tools.get_in("", "git__read").is_none());
    assert_eq!(names(&tools.in_namespace("")), ["read"]);
    assert_eq!(names(&tools.in_category("vcs")), ["git__read"]);
}

#[test]
fn a_registry_lists_the_namespaces_that_hold_tools() {
    let registry = Registry::new();
    assert!(registry.namespaces().is_empty());
    for (namespace, name) in [("web", "get"), ("git", "log"), ("git", "diff")] {
        registry.add(tool(name).in_namespace(namespace)).unwrap();
    }
    registry.add(tool("read")).unwrap();
    assert_eq!(registry.namespaces(), ["", "git", "web"]);
    registry.remove("web__get");
    assert_eq!(registry.namespaces(), ["", "git"]);
}

#[test]
fn a_clash_names_the_tool_and_a_removal_frees_the_name() {
    let registry = Registry::new();
    registry.add(tool("a__b")).unwrap();
    assert!(
        registry
            .add(tool("b").in_namespace("a"))
            .unwrap_err()
            .to_string()
            .contains("two tools named 'a__b'")
    );
    assert!(registry.remove("a__b").is_some());
    registry.add(tool("b").in_namespace("a")).unwrap();
}

#[tokio::test]
async fn discovery_skips_and_reports_what_it_cannot_use() {
    let registry = Registry::new();
    registry.add(tool("own")).unwrap();
    let broken = Tool::client(ToolSpec::new("broken", "", json!({"type": "string"})));
    let report = registry.add_source(Source::new(vec![broken, tool("good"), tool("own")])).await;
    assert_eq!(report.added, ["good"]);
    let skipped: Vec<_> = report.skipped.iter().map(|skip| skip.tool.as_deref().unwrap()).collect();
    assert_eq!(skipped, ["broken", "own"]);
}

#[tokio::test]
async fn a_refresh_keeps_order_earlier_snapshots_and_the_tools_of_a_failing_source() {
    let (registry, source) = (Registry::new(), Source::new(vec![tool("a"), tool("b")]));
    registry.add_source(source.clone()).await;
    let before = registry.tools();
    source.set(Ok(vec![tool("c"), tool("b")]));
    let report = registry.refresh().await;
    assert_eq!((report.added, report.removed), (vec!["c".to_owned()], vec!["a".to_owned()]));
    assert_eq!(names(&before), ["a", "b"]);

    source.set(Err("it is down".into()));
    assert_eq!(registry.refresh().await.skipped[0].reason, "it is down");
    assert_eq!(names(&registry.tools()), ["b", "c"]);
}

#[tokio::test]
async fn a_stale_source_is_asked_again() {
    let (registry, source) = (Registry::new(), Source { stale: true, ..Source::new(vec![]) });
    registry.add_source(source.clone()).await;
    source.set(Ok(vec![tool("new")]));
    assert_eq!(names(&registry.fresh_tools().await), ["new"]);
}

#[tokio::test]
async fn unknown_tools_trigger_one_rediscovery_before_they_fail() {
    let (registry, source) = (Registry::new(), Source::new(vec![tool("old")]));
    registry.add_source(source.clone()).await;
    source.set(Ok(vec![tool("old"), tool("new")]));
    let scheduler = Scheduler::new().registry(registry);
    let events = finish(batch(&scheduler, &["new", "never", "nor"])).await;
    assert_eq!(states(&events, "0").last(), Some(&"success"));
    assert_eq!(states(&events, "1"), ["validating", "error"]);
    assert_eq!(source.listings.lines().len(), 2);

    let error = scheduler.call("never", json!({})).await.unwrap_err();
    assert_eq!(error.code(), ToolError::UNKNOWN_TOOL);
    assert!(error.message().contains("old, new"), "{error}");
    assert!(!scheduler.stats().contains_key("never"));
}
