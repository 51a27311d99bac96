use std::process::Stdio;
use std::time::Duration;

use tempfile::NamedTempFile;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};
use url::Url;

use crate::{Result, Schema};

/// A PgBouncer on loopback, in front of one schema. It is killed when this is dropped.
#[derive(Debug)]
pub struct Pooler {
    url: String,
    _process: Child,
    _config: NamedTempFile,
}

impl Pooler {
    /// Starts one with `pool_mode` set to `mode`. It keeps no prepared statements for its clients.
    pub async fn start(schema: &Schema, mode: &str) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0").await?.local_addr()?;
        let config = NamedTempFile::new()?;
        let mut text = format!(
            "[databases]\nchats = {}\n[pgbouncer]\npool_mode = {mode}\nauth_type = any\n\
             listen_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\n",
            target(schema)?,
            address.port()
        );
        // The usual reset, at the end of a session, would undo the choice of the schema.
        text += "server_reset_query = DEALLOCATE ALL; UNLISTEN *\n";
        // Releases before 1.21 refuse this setting, and those from 1.24 have it on by default.
        if version().await? >= vec![1, 21] {
            text += "max_prepared_statements = 0\n";
        }
        // PgBouncer refuses to run as root.
        if Command::new("id").arg("-u").output().await?.stdout == b"0\n" {
            text += "user = nobody\n";
        }
        std::fs::write(&config, text)?;
        let mut command = Command::new("pgbouncer");
        command.arg("--quiet").arg(config.path()).stdin(Stdio::null()).kill_on_drop(true);
        let mut process = command.spawn()?;
        while TcpStream::connect(address).await.is_err() {
            if let Some(status) = process.try_wait()? {
                return Err(format!("PgBouncer ended with {status}").into());
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let url = format!("postgres://lariat@{address}/chats?sslmode=disable");
        Ok(Self { url, _process: process, _config: config })
    }

    /// The URL that leads through it. It has a query, so parameters can be added with `&`.
    pub fn url(&self) -> &str {
        &self.url
    }
}

/// Where PgBouncer connects to, as its `[databases]` section has it.
fn target(schema: &Schema) -> Result<String> {
    let url = Url::parse(schema.url())?;
    let password = url.password().map(|it| format!("password={it}")).unwrap_or_default();
    Ok(format!(
        "host={} port={} dbname={} user={} {password} connect_query='SET search_path = {}'",
        url.host_str().unwrap_or_default(),
        url.port().unwrap_or(5432),
        url.path().trim_start_matches('/'),
        url.username(),
        schema.name()
    ))
}

async fn version() -> Result<Vec<u32>> {
    let output = Command::new("pgbouncer").arg("--version").output().await;
    let text = String::from_utf8(output.map_err(|_| "this needs pgbouncer in PATH")?.stdout)?;
    Ok(text.split([' ', '.', '\n']).skip(1).map_while(|part| part.parse().ok()).collect())
}
