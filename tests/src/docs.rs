//! Compiles the Rust in the manual.

macro_rules! page {
    ($name:ident, $path:literal) => {
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    };
}

page!(backends, "docs/backends.md");
page!(chat, "docs/chat.md");
page!(clouds, "docs/clouds.md");
page!(embeddings, "docs/embeddings.md");
page!(rate_limits, "docs/rate-limits.md");
page!(giselle, "docs/giselle.md");
page!(project_tools, "docs/project-tools.md");
page!(harness, "docs/harness.md");
page!(providers, "docs/providers.md");
page!(openai, "docs/openai.md");
page!(loop_page, "docs/loop.md");
page!(long_conversations, "docs/long-conversations.md");
page!(tools_page, "docs/tools.md");
page!(sub_agents, "docs/sub-agents.md");
page!(guardrails, "docs/guardrails.md");
page!(cost, "docs/cost.md");
page!(testing_page, "docs/testing.md");
page!(mcp, "docs/mcp.md");
page!(server, "docs/server.md");
page!(use_chat, "docs/use-chat.md");
page!(readme, "README.md");
