//! Logins that a release stored still work. See `tests/formats`.

use std::fs;

use crate::authority::Authority;

#[tokio::test]
async fn an_expired_login_in_a_token_file_of_format_1_is_renewed_and_used() {
    let authority = Authority::start().await;
    let stored = include_str!("../../../../tests/formats/mcp-tokens-1/tokens.json")
        .replace("http://auth.test", authority.auth.url())
        .replace("http://mcp.test", authority.mcp.url());
    let data = authority.folder.path().join("data");
    fs::create_dir(&data).unwrap();
    fs::write(data.join("tokens.json"), stored).unwrap();
    authority.state().refresh = Some("stored-refresh".into());

    authority.connect(&authority.config()).await.call().await.unwrap();
    let [renewal] = &authority.posted("/token")[..] else { panic!("not one renewal") };
    assert_eq!(
        ["client_id", "client_secret", "refresh_token"].map(|key| &renewal[key]),
        ["stored-client", "stored-secret", "stored-refresh"]
    );

    // The next login asks for the scopes that were granted, and for those that were missed.
    let asked = authority.login().await.unwrap();
    let mut scopes: Vec<_> = asked["scope"].split(' ').collect();
    scopes.sort_unstable();
    assert_eq!(scopes, ["read", "write"]);
}
