//! Tests that take minutes.

use crate::context::a_served_conversation_keeps_its_first_fact;
#[cfg(unix)]
use crate::kills::{Blow, SQLITE, on_postgres, runs_survive};

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres, and takes minutes"]
async fn runs_survive_a_hundred_kills_on_postgres() {
    on_postgres(async |store| runs_survive(store, Blow::Kill, 100).await).await;
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes"]
async fn runs_survive_a_hundred_kills_on_sqlite() {
    runs_survive(SQLITE, Blow::Kill, 100).await;
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres, and takes minutes"]
async fn runs_survive_a_hundred_pauses_on_postgres() {
    on_postgres(async |store| runs_survive(store, Blow::Pause, 100).await).await;
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes"]
async fn runs_survive_a_hundred_pauses_on_sqlite() {
    runs_survive(SQLITE, Blow::Pause, 100).await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn a_served_conversation_of_two_thousand_turns_keeps_its_first_fact() {
    a_served_conversation_keeps_its_first_fact(2000).await;
}
