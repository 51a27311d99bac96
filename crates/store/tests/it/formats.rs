//! A database of the first release migrates, and keeps all that it held. See `tests/formats`.

use std::time::SystemTime;

use futures::future::try_join_all;
use lariat_store::Store;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};

const FORMAT_1: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/formats/1/conversations.db");

/// Each entry, with its log's key, length and time.
type Contents = Vec<(Vec<u8>, u64, u64, Vec<u8>)>;

/// What the fixture holds, read without the store.
async fn released_contents() -> Contents {
    let options = SqliteConnectOptions::new().filename(FORMAT_1).read_only(true).immutable(true);
    let mut fixture = SqliteConnection::connect_with(&options).await.unwrap();
    let select = "SELECT key, len, updated_ms, entry FROM lariat_logs
        JOIN lariat_entries USING (key) ORDER BY key, position";
    sqlx::query_as(select).fetch_all(&mut fixture).await.unwrap()
}

async fn contents(store: &dyn Store) -> Contents {
    let mut contents = Vec::new();
    for log in store.list("").await.unwrap() {
        let time = log.updated.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis();
        for entry in store.read(&log.key, 0).await.unwrap() {
            contents.push((
                log.key.clone().into(),
                log.len,
                time.try_into().unwrap(),
                entry.into(),
            ));
        }
    }
    contents
}

/// `url` names a database that holds the fixture's rows in format 1.
pub(crate) async fn check_migration(url: &str) {
    // Replicas start together.
    let stores = try_join_all((0..4).map(|_| lariat_store::open(url))).await.unwrap();
    let released = released_contents().await;
    assert_eq!(released.len(), 33);
    assert_eq!(contents(&*stores[0]).await, released);

    // The migration reads no journal, so it leaves each marked as lacking a summary.
    let stale = stores[1].extension().unwrap().stale("chat/", 10).await.unwrap();
    assert_eq!(stale, ["chat//count-finished", "chat//count-killed", "chat//pay-waiting"]);

    stores[2].append("chat//count-killed", 9, &["more".to_owned()]).await.unwrap();
    assert_eq!(stores[3].read("chat//count-killed", 9).await.unwrap(), ["more"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sqlite_database_of_format_1_migrates_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("conversations.db");
    std::fs::copy(FORMAT_1, &path).unwrap();
    check_migration(&format!("sqlite://{}", path.display())).await;
}
