//! What the npm client's suite leaves out: the stop button, and the caller as a value.

use lariat_agent_loop::{Context, Journal, Outcome};
use lariat_server::Caller;
use lariat_server::axum::{self, body::Body, http::Request};
use tower_service::Service;

use super::*;

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_workers_tool_knows_the_caller_and_the_server_stops_its_stream() {
    let whose = Tool::new_with_context(
        "whose",
        "Names the caller",
        |(): (), context: Context| async move {
            Ok(context.value::<Caller>().unwrap().name().to_owned())
        },
    );
    let model = ScriptedModel::new([calls("whose"), says("So far").hang()]);
    let (scene, _worker) = Scene::with(Agent::builder(model).tool(whose)).await;
    let server = scene.server().build().unwrap();
    let post = async |path: &str, body: serde_json::Value| {
        let request = Request::post(path).header("host", "localhost");
        let request = request.header("content-type", "application/json");
        let mut router: axum::Router = server.router();
        router.call(request.body(Body::from(body.to_string())).unwrap()).await.unwrap()
    };
    let message = json!({"id": "m", "role": "user", "parts": [{"type": "text", "text": "Go"}]});
    let response = post("/api/chat", json!({"id": "c", "messages": [message]})).await;
    assert_eq!(response.status(), 200);
    let (mut body, mut seen) = (response.into_body().into_data_stream(), String::new());
    while !seen.contains("So far") {
        let chunk = soon(futures::StreamExt::next(&mut body)).await.unwrap().unwrap();
        seen += std::str::from_utf8(&chunk).unwrap();
    }
    assert!(seen.contains(&scene.id), "{seen}");

    assert!(post("/api/chat/c/stop", json!({})).await.status().is_success());
    let key = format!("chat/{}/c", scene.id);
    let journal = Journal::open(scene.rig.store.clone(), &key).await.unwrap();
    let run = &journal.runs()[0];
    assert_eq!((run.outcome(), &*run.text()), (Some(&Outcome::Cancelled), "So far"));
    scene.rig.shows(&key, "cancelled").await.unwrap();
}
