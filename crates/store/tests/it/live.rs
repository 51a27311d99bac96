//! A real Postgres, at `LARIAT_POSTGRES_URL`. Each test has a schema of its own.

use futures::future::join_all;
use lariat_agent_loop::{Journal, Message};
use lariat_store::{PostgresStore, Store};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::suite::{Stores, texts};

async fn with_schema(test: impl AsyncFnOnce(String, &mut PgConnection)) {
    let url = std::env::var("LARIAT_POSTGRES_URL").expect("set LARIAT_POSTGRES_URL");
    let schema = format!("test_{}", uuid::Uuid::new_v4().simple());
    let mut admin = PgConnection::connect(&url).await.unwrap();
    let create = format!("CREATE SCHEMA {schema}; SET search_path = {schema}");
    sqlx::raw_sql(AssertSqlSafe(create)).execute(&mut admin).await.unwrap();
    let separator = if url.contains('?') { '&' } else { '?' };
    test(format!("{url}{separator}options=-csearch_path%3D{schema}"), &mut admin).await;
    let drop = format!("DROP SCHEMA {schema} CASCADE");
    sqlx::raw_sql(AssertSqlSafe(drop)).execute(&mut admin).await.unwrap();
}

async fn with_stores(test: impl AsyncFnOnce(Stores)) {
    with_schema(async |url, _| {
        let open = async || lariat_store::open(&url).await.unwrap();
        test([open().await, open().await]).await;
    })
    .await;
}

crate::suite::tests!(#[ignore = "needs Postgres"]);

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn many_open_a_new_database_at_once() {
    with_schema(async |url, _| {
        let open = async |number: usize| {
            PostgresStore::open(&url).await?.append(&number.to_string(), 0, &texts(&["x"])).await
        };
        join_all((0..12).map(open)).await.into_iter().for_each(Result::unwrap);
        assert_eq!(PostgresStore::open(&url).await.unwrap().list("").await.unwrap().len(), 12);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_newer_database_is_refused_by_name_and_untouched() {
    with_schema(async |url, admin| {
        let script = "CREATE TABLE lariat_migrations (version BIGINT); INSERT INTO lariat_migrations VALUES (7)";
        sqlx::raw_sql(script).execute(&mut *admin).await.unwrap();
        let error = PostgresStore::open(&url).await.unwrap_err().to_string();
        assert!(error.contains("format 7") && error.contains("upgrade"), "{error}");
        let tables = "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()";
        assert_eq!(sqlx::query_scalar::<_, i64>(tables).fetch_one(admin).await.unwrap(), 1);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_store_outlives_its_connections_and_shows_no_password() {
    with_schema(async |url, admin| {
        let name = uuid::Uuid::new_v4().simple().to_string();
        let store = PostgresStore::open(&format!("{url}&application_name={name}")).await.unwrap();
        store.append("k", 0, &texts(&["a"])).await.unwrap();
        let cut = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = $1";
        assert!(!sqlx::query(cut).bind(name).fetch_all(admin).await.unwrap().is_empty());
        assert_eq!(store.read("k", 0).await.unwrap(), ["a"]);
        assert_eq!(format!("{store:?}"), "PostgresStore { .. }");

        let wrong = format!("{url}&user=nobody_of_that_name&password=hunter2");
        let error = format!("{:?}", PostgresStore::open(&wrong).await.unwrap_err());
        assert!(error.contains("nobody_of_that_name") && !error.contains("hunter2"), "{error}");
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn dropped_queries_that_get_no_answer_give_their_connections_up() {
    with_schema(async |url, admin| {
        let store = PostgresStore::open(&url).await.unwrap();
        sqlx::raw_sql("BEGIN; LOCK lariat_entries").execute(&mut *admin).await.unwrap();
        let waiting =
            "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'lariat_entries'::regclass";
        let pool_is_full = async {
            while sqlx::query_scalar::<_, i64>(waiting).fetch_one(&mut *admin).await.unwrap() < 10 {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        };
        tokio::select! {
            read = join_all((0..10).map(|_| store.read("k", 0))) => panic!("{read:?}"),
            () = pool_is_full => {}
        }
        assert!(store.list("").await.unwrap().is_empty());
        sqlx::raw_sql("COMMIT").execute(admin).await.unwrap();
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_read_only_server_is_refused_if_the_url_asks_for_a_primary() {
    with_schema(async |url, _| {
        let url = format!("{url}&target_session_attrs=read-write");
        PostgresStore::open(&url).await.unwrap();
        let read_only = format!("{url}&options=-cdefault_transaction_read_only%3Don");
        let error = PostgresStore::open(&read_only).await.unwrap_err().to_string();
        assert!(error.contains("target_session_attrs"), "{error}");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn the_pool_has_the_size_that_the_url_gives() {
    with_schema(async |url, admin| {
        let name = uuid::Uuid::new_v4().simple().to_string();
        let url = format!("{url}&pool_size=3&application_name={name}");
        let store = PostgresStore::open(&url).await.unwrap();
        join_all((0..50).map(|_| store.read("k", 0))).await.into_iter().for_each(|it| drop(it.unwrap()));
        let count = "SELECT count(*) FROM pg_stat_activity WHERE application_name = $1 AND query LIKE 'SELECT entry%'";
        let open = sqlx::query_scalar::<_, i64>(count).bind(name).fetch_one(admin).await.unwrap();
        assert_eq!(open, 3);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn each_orphan_is_claimed_once_and_only_after_its_lease() {
    with_schema(async |url, _| {
        let store = lariat_store::open(&url).await.unwrap();
        let lease = std::time::Duration::from_secs(600);
        let node = |name: &str| store.extension().unwrap().coordinator(name, lease).unwrap();
        let (owner, others) = (node("owner"), ["a", "b", "c", "d"].map(node));
        for node in others.iter().chain([&owner]) {
            node.renew().await.unwrap();
        }
        for number in 0..40 {
            let mut journal = Journal::open(store.clone(), format!("chat/{number}")).await.unwrap();
            journal.begin([Message::user("Hi")]).unwrap();
            journal.note("lariat.driver", format!("owner/{number}")).unwrap();
            journal.save().await.unwrap();
        }
        assert_eq!(others[0].claim(100).await.unwrap(), []);

        owner.release("farewell").await.unwrap();
        let claims = join_all(others.iter().map(|node| node.claim(10))).await;
        let mut keys: Vec<_> =
            claims.into_iter().flat_map(Result::unwrap).map(|it| it.key).collect();
        keys.extend(others[0].claim(100).await.unwrap().into_iter().map(|it| it.key));
        let claimed = keys.len();
        keys.sort();
        keys.dedup();
        assert_eq!((claimed, keys.len()), (40, 40));
        assert_eq!(others[1].receive().await.unwrap(), ["farewell"]);
    })
    .await;
}
