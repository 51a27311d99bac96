//! Tests that take minutes.

use crate::context::a_served_conversation_keeps_its_first_fact;
use crate::kills::{SQLITE, on_postgres, runs_survive};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres, and takes a minute"]
async fn runs_survive_a_hundred_kills_on_postgres() {
    on_postgres(async |store| runs_survive(store, 100).await).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes a minute"]
async fn runs_survive_a_hundred_kills_on_sqlite() {
    runs_survive(SQLITE, 100).await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn a_served_conversation_of_two_thousand_turns_keeps_its_first_fact() {
    a_served_conversation_keeps_its_first_fact(2000).await;
}
