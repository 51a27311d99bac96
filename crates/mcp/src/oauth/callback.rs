//! The page on loopback that the browser is sent back to.

use std::net::Ipv4Addr;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const MAX_REQUEST: u64 = 64 << 10;

pub(super) struct Callback {
    listener: TcpListener,
    pub(super) url: Url,
}

impl Callback {
    /// With port 0, the system picks one.
    pub(super) async fn listen(port: u16) -> Result<Self, String> {
        let failed = |cause| format!("port {port} cannot be opened for the browser: {cause}");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
        let url = format!("http://{}/callback", listener.local_addr().map_err(failed)?);
        Ok(Self { listener, url: Url::parse(&url).map_err(|cause| cause.to_string())? })
    }

    /// Waits for the visit that carries `state`, and gives its whole URL. Browsers also open idle
    /// connections and ask for icons, so other visits neither end nor delay the wait.
    pub(super) async fn wait(&self, state: &str) -> Result<Url, String> {
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    let (socket, _) = accepted.map_err(|cause| cause.to_string())?;
                    visits.push(self.serve(socket, state));
                }
                Some(visit) = visits.next() => {
                    if let Some(url) = visit {
                        return Ok(url);
                    }
                }
            }
        }
    }

    async fn serve(&self, mut socket: TcpStream, state: &str) -> Option<Url> {
        let mut lines = BufReader::new((&mut socket).take(MAX_REQUEST)).lines();
        let first = lines.next_line().await.ok()??;
        // Closing a socket with unread headers would reset it before the page is shown.
        while lines.next_line().await.ok()?.is_some_and(|header| !header.is_empty()) {}
        let url = self.url.join(first.split(' ').nth(1)?).ok();
        let url = url.filter(|url| parameter(url, "state").is_some_and(|sent| sent == state));
        let (status, text) = match &url {
            Some(url) if parameter(url, "code").is_some() => ("200 OK", "You can close this tab."),
            Some(_) => ("200 OK", "The login was refused. You can close this tab."),
            None => ("404 Not Found", "This is not the login that Lariat is waiting for."),
        };
        let page = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{text}",
            text.len()
        );
        socket.write_all(page.as_bytes()).await.ok();
        url
    }
}

pub(super) fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
