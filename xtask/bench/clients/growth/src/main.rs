//! Lariat's workloads that need no HTTP server. It runs the one that its argument names, and
//! prints the ratio. It is a package of its own, so that `bench-lariat` gains no dependencies.

mod long_chat;
mod partial_object;

use bench_job::Result;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let ratio = match std::env::args().nth(1).as_deref() {
        Some("long-chat") => long_chat::growth().await?.cpu,
        Some("long-chat-memory") => long_chat::growth().await?.memory,
        Some("partial-object") => partial_object::growth().await?,
        _ => return Err("no workload given; run `cargo xtask bench`".into()),
    };
    println!("{ratio}");
    Ok(())
}
