//! Postgres settings that would check less than they seem to.

use std::process::Command;

const CHILD: &str = "LARIAT_TEST_CHILD";

/// The error from a socket of this test's own, which hangs up on whoever comes.
async fn error(query: &str) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://me:hunter2@{}/db?{query}", listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    format!("{:?}", lariat_store::open(&url).await.unwrap_err())
}

#[tokio::test]
async fn a_mode_that_checks_less_than_it_seems_to_is_refused() {
    if let Ok(query) = std::env::var(CHILD) {
        return println!("{}", error(&query).await);
    }
    let (refused, tried) = ("verify-full", "cannot open Postgres");
    for (query, variable, outcome) in [
        ("sslmode=require&sslrootcert=ca.pem", None, refused),
        ("ssl-mode=require&ssl-ca=ca.pem&user=a:b/c", None, refused),
        ("sslmode=require", Some(("PGSSLROOTCERT", "ca.pem")), refused),
        ("sslrootcert=ca.pem", Some(("PGSSLMODE", "require")), refused),
        ("sslrootcert=ca.pem", None, refused),
        ("sslmode=verify-ca", None, refused),
        ("", Some(("PGSSLMODE", "verify-ca")), refused),
        ("", Some(("PGSSLMODE", "hunter2")), refused),
        ("channel_binding=require", None, refused),
        ("Channel_Binding=%20Require", None, refused),
        ("", Some(("PGCHANNELBINDING", "require")), refused),
        ("require_auth=scram-sha-256", None, refused),
        ("gssencmode=require", None, refused),
        ("sslcrl=revoked.pem", None, refused),
        ("target_session_attrs=standby", None, "any, read-write or primary"),
        ("pool_size=0", None, "pool_size must be"),
        ("channel_binding=prefer&target_session_attrs=read-write&pool_size=3", None, tried),
        ("sslmode=require", None, tried),
        ("sslrootcert=ca.pem", Some(("PGSSLMODE", "verify-full")), tried),
    ] {
        // Variables count, so each case has a process of its own.
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
        let output = child.env_clear().env(CHILD, query).envs(variable).output().unwrap();
        let said = String::from_utf8(output.stdout).unwrap();
        assert!(
            said.contains(outcome) && !said.contains("hunter2"),
            "{query} {variable:?}: {said}"
        );
    }
}
