//! The lists of conversations, approvals and messages, and their pages.

use lariat_server::{MemoryStore, Server, Store};
use lariat_testkit::ScriptedModel;
use reqwest::Method;
use serde_json::{Value, json};

use crate::rig::*;

fn server(store: &MemoryStore) -> Replica {
    let model = ScriptedModel::from_fn(|call| match &*call.prompt.last().unwrap().text() {
        "pay" => calls("pay"),
        "hang" => says("So far").hang(),
        _ => says("Yes"),
    });
    let agent = agent(&model, [Counter::open().tool("pay").needs_approval()]);
    Replica::start(Server::builder(agent, store.clone()))
}

async fn post(server: &Replica, chat: &str, text: &str) -> Stream {
    Stream::open(server.post("chat", json!({"id": chat, "message": user(text, text)}))).await
}

/// The entries of `list` on each page.
async fn pages(server: &Replica, path: &str, list: &str, limit: usize) -> Vec<Vec<Value>> {
    let (mut pages, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(at) = cursor {
        let page = json_of(server.get(&format!("{path}?limit={limit}&cursor={at}"))).await;
        pages.push(page[list].as_array().unwrap().clone());
        cursor = page["nextCursor"].as_str().map(str::to_owned);
    }
    pages
}

#[tokio::test]
async fn conversations_have_a_title_and_a_status() {
    let server = server(&MemoryStore::new());
    post(&server, "a", " Where is\nmy order?").await.rest().await;
    post(&server, "a", "And now?").await.rest().await;
    post(&server, "b", "pay").await.rest().await;
    let _running = post(&server, "c", "hang").await;
    let listed = json_of(server.get("chat")).await;
    let mut listed: Vec<_> = (listed["conversations"].as_array().unwrap().iter())
        .map(|it| ["id", "title", "status"].map(|key| it[key].as_str().unwrap()))
        .collect();
    listed.sort_unstable();
    let wanted =
        [["a", "Where is my order?", "idle"], ["b", "pay", "suspended"], ["c", "hang", "running"]];
    assert_eq!(listed, wanted);
}

#[tokio::test]
async fn the_pages_of_each_list_add_up_to_the_whole() {
    let server = server(&MemoryStore::new());
    for text in ["1", "2", "3", "4", "pay"] {
        post(&server, "c", text).await.rest().await;
        post(&server, &format!("other/{text}"), "pay").await.rest().await;
    }
    for (path, list, count) in [
        ("chat", "conversations", 6),
        ("approvals", "approvals", 6),
        ("chat/c", "messages", 10usize),
    ] {
        let whole = json_of(server.get(path)).await;
        assert_eq!((whole[list].as_array().unwrap().len(), whole.get("nextCursor")), (count, None));
        for limit in [1, 3, 4, 1000] {
            let mut pages = pages(&server, path, list, limit).await;
            assert_eq!((pages.len(), pages[0].len()), (count.div_ceil(limit), limit.min(count)));
            if list == "messages" {
                pages.reverse();
            }
            assert_eq!(json!(pages.concat()), whole[list], "{path} by {limit}");
        }
        for (query, cause) in
            [("limit=0", "1 to 1000"), ("limit=x", "limit"), ("cursor=x", "cursor")]
        {
            assert_refused(answer_to(server.get(&format!("{path}?{query}"))).await, 400, cause);
        }
    }
}

#[tokio::test]
async fn an_unreadable_journal_can_be_deleted_and_the_rest_are_listed() {
    let store = MemoryStore::new();
    let server = server(&store);
    post(&server, "a", "pay").await.rest().await;
    post(&server, "b", "pay").await.rest().await;
    let len = store.read("chat//a", 0).await.unwrap().len() as u64;
    store.append("chat//a", len, &["not an entry".into()]).await.unwrap();

    let approvals = json_of(server.get("approvals")).await["approvals"].take();
    assert_eq!((approvals.as_array().unwrap().len(), &approvals[0]["chatId"]), (1, &json!("b")));
    assert!(json_of(server.get("chat")).await.to_string().contains("unreadable"));
    assert_eq!(answer_to(server.request(Method::DELETE, "chat/a")).await.0, 204);
    assert_eq!(store.list("chat/").await.unwrap().len(), 1);
}
