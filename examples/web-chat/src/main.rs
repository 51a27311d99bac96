//! An Ollama agent behind `lariat-server`, with a React page on the AI SDK's `useChat`.
//!
//! Building the page needs Node.js 22 or later.
//!
//! ```sh
//! ollama pull granite4:350m
//! (cd examples/web-chat/page && npm ci && npm run build)
//! cargo run -p web-chat            # or: cargo run -p web-chat -- 127.0.0.1:8080
//! ```
//!
//! Conversations and notes are kept in `examples/web-chat/data`, or in `WEB_CHAT_DATA`.
//! `OLLAMA_MODEL` picks another model.

mod library;
mod notes;

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::routing::get;
use lariat_agent_loop::Agent;
use lariat_ollama::Ollama;
use lariat_server::Server;
use lariat_store::SqliteStore;

const HERE: &str = env!("CARGO_MANIFEST_DIR");

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let address = env::args().nth(1).unwrap_or("127.0.0.1:3000".into());
    let address = address.parse().map_err(|_| format!("{address} is not like 127.0.0.1:3000"))?;
    let page = page().await?;
    let data = env::var_os("WEB_CHAT_DATA").map_or(Path::new(HERE).join("data"), PathBuf::from);
    tokio::fs::create_dir_all(&data).await?;

    let model = env::var("OLLAMA_MODEL").unwrap_or("granite4:350m".into());
    let agent = Agent::builder(Ollama::from_env()?.model(model))
        .options(|call| call.temperature = Some(0.0))
        .tool(library::search())
        .tool(notes::add(data.join("notes.md")))
        .build()?;
    let store = SqliteStore::open(data.join("chats.db")).await?;
    let server = Server::builder(agent, Arc::new(store)).build()?;

    let listener = server.bind(address)?;
    println!("http://{}", listener.local_addr()?);
    let app = page.merge(server.router());
    let shutdown = async move {
        tokio::signal::ctrl_c().await.ok();
        server.drain().await;
    };
    Ok(axum::serve(listener, app).with_graceful_shutdown(shutdown).await?)
}

/// The page is read at the start and not compiled in, so the package builds without Node.
async fn page() -> Result<Router, String> {
    const POLICY: &str = "default-src 'self'; img-src data:; frame-ancestors 'none'";
    let (folder, mut router) = (Path::new(HERE).join("page"), Router::new());
    for (route, file, media_type) in [
        ("/", "index.html", "text/html; charset=utf-8"),
        ("/main.js", "dist/main.js", "text/javascript"),
        ("/main.css", "dist/main.css", "text/css"),
    ] {
        let body = Bytes::from(tokio::fs::read(folder.join(file)).await.map_err(|cause| {
            format!("{file}: {cause}; run `npm ci && npm run build` in {}", folder.display())
        })?);
        let headers =
            [(header::CONTENT_TYPE, media_type), (header::CONTENT_SECURITY_POLICY, POLICY)];
        router = router.route(route, get((headers, body)));
    }
    Ok(router)
}
