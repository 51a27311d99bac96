use lariat_giselle::{AgentType, ErrorKind, Giselle, GiselleArtifact, Provider};

use super::*;

#[tokio::test]
async fn there_is_one_model_and_it_only_streams() {
    let server = ReplayServer::start([]).await.unwrap();
    let provider = Giselle::new(options(&server)).unwrap();
    let model = provider.language_model(&provider.list_models().await.unwrap()[0].id).unwrap();
    assert_eq!((model.provider(), model.model_id()), ("giselle", "giselle-agent"));
    assert_eq!(
        model.do_generate(&CallOptions::new("Hi")).await.unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    assert_eq!(provider.language_model("codex").unwrap_err().kind(), ErrorKind::ModelNotFound);
}

#[tokio::test]
async fn the_key_is_checked_through_auth() {
    let ok = |ok| Response::json(&json!({ "ok": ok }));
    let server = ReplayServer::start([ok(true), ok(false).status(401), ok(false)]).await.unwrap();
    let provider = Giselle::new(GiselleOptions::new(server.url()).api_key("key")).unwrap();
    provider.check().await.unwrap();
    for _ in 0..2 {
        assert_eq!(provider.check().await.unwrap_err().kind(), ErrorKind::Auth);
    }
    let sent = &server.requests()[0];
    assert_eq!(
        (&*sent.method, &*sent.path, sent.header("authorization")),
        ("POST", "/auth", Some("Bearer key"))
    );
}

#[tokio::test]
async fn options_reach_the_request_and_secrets_stay_out_of_debug() {
    let server = ReplayServer::start([Response::ndjson([whole("a"), exit()])]).await.unwrap();
    let options = options(&server)
        .agent_type(" Codex ".parse().unwrap())
        .api_key("hush-1")
        .env("K", "hush-2");
    let model = giselle(options.clone()).unwrap();
    assert!(!format!("{options:?} {model:?}").contains("hush"));
    model.generate(&CallOptions::new("Hi")).await.unwrap();
    let sent = server.requests()[0].json();
    assert_eq!((&sent["agent_type"], &sent["env"]), (&json!("codex"), &json!({ "K": "hush-2" })));
    assert!("claude".parse::<AgentType>().unwrap_err().to_string().contains("gemini or codex"));
}

#[tokio::test]
async fn a_run_without_a_snapshot_names_the_variable() {
    let server = ReplayServer::start([]).await.unwrap();
    let model = giselle(GiselleOptions::new(server.url())).unwrap();
    let error = model.generate(&CallOptions::new("Hi")).await.unwrap_err();
    assert!(error.to_string().contains("GISELLE_SNAPSHOT_ID"), "{error}");
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn only_a_run_has_effects() {
    let file = json!({ "type": "artifact", "path": "a.csv" });
    let reply = answer([whole("a"), file, exit()]).await.unwrap();
    let artifact = &GiselleArtifact::all_in(&reply.message)[0];
    let server = ReplayServer::from_fn(|_| Response::new("").status(503)).await.unwrap();
    let provider = Giselle::new(options(&server)).unwrap();
    for (error, has_effects) in [
        (provider.check().await.unwrap_err(), false),
        (provider.model().download(artifact).await.unwrap_err(), false),
        (provider.model().generate(&CallOptions::new("Hi")).await.unwrap_err(), true),
    ] {
        let says_so = error.to_string().contains("have acted");
        assert_eq!([error.may_have_effects(), !error.is_retryable(), says_so], [has_effects; 3]);
    }
}
