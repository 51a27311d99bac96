//! A real Postgres, at `LARIAT_POSTGRES_URL`. Each test has a schema of its own.

use std::time::Duration;

use futures::future::join_all;
use lariat_agent_loop::extension::Listing;
use lariat_agent_loop::{Journal, Message};
use lariat_store::{PostgresStore, Store};
use lariat_test_postgres::{Pooler, Proxy, Schema};
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};

use crate::formats;
use crate::suite::{Stores, texts};

async fn with_schema(test: impl AsyncFnOnce(String, &mut PgConnection)) {
    let schema = Schema::create().await.unwrap();
    let mut admin = PgConnection::connect(schema.url()).await.unwrap();
    test(schema.url().to_owned(), &mut admin).await;
    schema.remove().await.unwrap();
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
                tokio::time::sleep(Duration::from_millis(10)).await;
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
        let lease = Duration::from_secs(600);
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

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_query_that_is_never_answered_fails_and_frees_its_place() {
    with_schema(async |url, _| {
        let proxy = Proxy::start(&url, Duration::ZERO).await.unwrap();
        let store = PostgresStore::open(&format!("{}&pool_size=1", proxy.url())).await.unwrap();
        proxy.lose_next("INSERT INTO lariat_logs");
        let entries = texts(&["a"]);
        let skip_the_wait = async {
            while !proxy.has_lost_it() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            tokio::time::pause();
        };
        let (lost, ()) = tokio::join!(store.append("k", 0, &entries), skip_the_wait);
        tokio::time::resume();
        let error = lost.unwrap_err().to_string();
        assert!(error.contains("did not answer within 30s"), "{error}");
        store.append("k", 0, &entries).await.unwrap();
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_page_is_read_from_its_index_even_before_the_table_has_statistics() {
    with_schema(async |url, admin| {
        let proxy = Proxy::start(&url, Duration::ZERO).await.unwrap();
        let store = lariat_store::open(proxy.url()).await.unwrap();
        let fill = "INSERT INTO lariat_logs (key, len, updated_ms, summarized, status, folder)
            SELECT convert_to('chat/' || n, 'UTF8'), 1, n, 1, 'idle', 'chat/'
            FROM generate_series(1, 20000) AS n";
        sqlx::raw_sql(fill).execute(&mut *admin).await.unwrap();
        proxy.take_traffic();
        let listing = Listing::Recent { folder: "chat/", before: None };
        assert_eq!(store.extension().unwrap().rows(listing, 50).await.unwrap().len(), 50);

        let (sql, _) = proxy.take_traffic().queries.pop_first().unwrap();
        let explain = format!(
            "PREPARE page (bytea, bytea, bigint, bigint) AS {sql};
            EXPLAIN EXECUTE page ('chat/', '', 50, 99999)"
        );
        let plan = sqlx::raw_sql(AssertSqlSafe(explain)).fetch_all(admin).await.unwrap();
        let plan: String = plan.iter().map(|line| line.get::<&str, _>(0)).collect();
        assert!(plan.contains("using lariat_recent") && !plan.contains("Sort"), "{plan}");
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres and PgBouncer"]
async fn a_pooler_that_loses_prepared_statements_is_refused_with_the_remedy() {
    let schema = Schema::create().await.unwrap();
    let pooler = Pooler::start(&schema, "transaction").await.unwrap();
    // The first meets its own migration's statements, and the second those of the first.
    for _ in 0..2 {
        let error = PostgresStore::open(pooler.url()).await.unwrap_err().to_string();
        assert!(error.contains("statement-cache-capacity=0"), "{error}");
    }
    schema.remove().await.unwrap();
}

mod behind_a_pooler {
    use super::{Pooler, Schema, Stores};

    async fn with_stores(test: impl AsyncFnOnce(Stores)) {
        let schema = Schema::create().await.unwrap();
        let pooler = Pooler::start(&schema, "transaction").await.unwrap();
        let url = format!("{}&statement-cache-capacity=0", pooler.url());
        let open = async || lariat_store::open(&url).await.unwrap();
        test([open().await, open().await]).await;
        schema.remove().await.unwrap();
    }

    crate::suite::tests!(#[ignore = "needs Postgres and PgBouncer"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn a_database_of_format_1_migrates_whole() {
    with_schema(async |url, admin| {
        let dump = include_str!("../../../../tests/formats/1-postgres.sql");
        sqlx::raw_sql(dump).execute(admin).await.unwrap();
        formats::check_migration(&url).await;
    })
    .await;
}
