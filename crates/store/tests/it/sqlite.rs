use std::path::Path;

use futures::future::join_all;
use lariat_store::{ErrorKind, SqliteStore, Store};
use sqlx::{Connection, SqliteConnection};

use crate::suite::{Stores, texts};

fn url(path: &Path) -> String {
    format!("sqlite://{}", path.display())
}

async fn with_stores(test: impl AsyncFnOnce(Stores)) {
    let folder = tempfile::tempdir().unwrap();
    let url = url(&folder.path().join("new folder/runs.db"));
    test([lariat_store::open(&url).await.unwrap(), lariat_store::open(&url).await.unwrap()]).await;
}

crate::suite::tests!();

#[tokio::test(flavor = "multi_thread")]
async fn many_open_a_new_database_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    let open = |number: usize| {
        let path = path.clone();
        tokio::spawn(async move {
            SqliteStore::open(path).await?.append(&number.to_string(), 0, &texts(&["x"])).await
        })
    };
    join_all((0..12).map(open)).await.into_iter().for_each(|opened| opened.unwrap().unwrap());
    assert_eq!(SqliteStore::open(&path).await.unwrap().list("").await.unwrap().len(), 12);
}

#[tokio::test]
async fn a_newer_database_is_refused_by_name_and_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    let mut newer = SqliteConnection::connect(&(url(&path) + "?mode=rwc")).await.unwrap();
    let script =
        "CREATE TABLE lariat_migrations (version BIGINT); INSERT INTO lariat_migrations VALUES (7)";
    sqlx::raw_sql(script).execute(&mut newer).await.unwrap();
    newer.close().await.unwrap();

    let before = std::fs::read(&path).unwrap();
    let error = SqliteStore::open(&path).await.unwrap_err().to_string();
    assert!(error.contains("format 7") && error.contains("upgrade"), "{error}");
    assert!(std::fs::read(&path).unwrap() == before);
}

#[tokio::test]
async fn a_file_of_another_kind_is_named_and_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let (path, text) = (folder.path().join("notes.txt"), "my notes\n".repeat(100));
    std::fs::write(&path, &text).unwrap();
    let error = SqliteStore::open(&path).await.unwrap_err().to_string();
    assert!(error.contains("notes.txt") && error.contains("not a database"), "{error}");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), text);
}

#[cfg(unix)]
#[tokio::test]
async fn a_new_database_is_private_and_limits_its_keys() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    let store = SqliteStore::open(&path).await.unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let error = store.append(&"k".repeat(2001), 0, &texts(&["x"])).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooLarge);
}

#[tokio::test]
async fn a_bad_url_is_explained_without_its_password() {
    // A socket of this test's own, which hangs up on whoever comes.
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let at = listener.local_addr().unwrap();
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    for (url, cause) in [
        (format!("postgres://me:hunter2@{at}/db"), "cannot open Postgres at 127.0.0.1"),
        (format!("postgres://{at}/db?user=me&password=hunter2"), "cannot open Postgres"),
        (format!("postgres://{at}/hunter2@{at}/db"), "percent-encode"),
        (format!("postgres://me:hunter2#@{at}/db"), "percent-encode"),
        (format!("postgres://me:hunter2@{at}/db?sslmode=hunter2"), "malformed"),
        (format!("mysql://me:hunter2@{at}/db"), "sqlite:// or postgres://"),
        ("hunter2".to_owned(), "sqlite:// or postgres://"),
        ("sqlite://".to_owned(), "needs a file"),
        ("sqlite::memory:".to_owned(), "needs a file"),
        ("sqlite://x.db?key=hunter2".to_owned(), "no options"),
    ] {
        let error = format!("{:?}", lariat_store::open(&url).await.unwrap_err());
        assert!(error.contains(cause) && !error.contains("hunter2"), "{url}: {error}");
    }
}

#[tokio::test]
async fn a_column_that_a_later_release_adds_is_no_obstacle() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    let mut later = SqliteConnection::connect(&(url(&path) + "?mode=rwc")).await.unwrap();
    let script = "CREATE TABLE lariat_migrations (version BIGINT, added TEXT)";
    sqlx::raw_sql(script).execute(&mut later).await.unwrap();
    let store = SqliteStore::open(&path).await.unwrap();
    let script =
        "ALTER TABLE lariat_logs ADD added TEXT; ALTER TABLE lariat_entries ADD added TEXT";
    sqlx::raw_sql(script).execute(&mut later).await.unwrap();
    store.append("k", 0, &texts(&["a"])).await.unwrap();
    assert_eq!(store.read("k", 0).await.unwrap(), ["a"]);
}
