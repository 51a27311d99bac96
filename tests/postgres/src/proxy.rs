use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep_until};
use url::Url;

use crate::Result;
use crate::wire::QueryReader;

/// A loopback proxy in front of Postgres, which delays and counts its traffic and can fail.
#[derive(Debug)]
pub struct Proxy {
    url: Url,
    shared: Arc<Shared>,
    accepting: JoinHandle<()>,
}

/// The state of the network between a [`Proxy`]'s clients and Postgres.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    /// Everything gets through.
    Up,
    /// Connections stay open, and nothing gets through until the network is up again.
    Hung,
    /// Every connection is closed, and so is each new one.
    Down,
}

/// What went through a [`Proxy`].
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// How often each query was sent, by its SQL.
    pub queries: BTreeMap<String, usize>,
    /// The bytes that Postgres sent.
    pub bytes_received: usize,
}

impl Traffic {
    /// The queries that insert, append or notify, apart from the renewals of leases.
    pub fn writes(&self) -> usize {
        let is_write =
            |sql: &str| ["INSERT INTO", "SET len", "pg_notify"].iter().any(|it| sql.contains(it));
        self.count(is_write) - self.renewals()
    }

    /// The queries that renew a lease.
    pub fn renewals(&self) -> usize {
        self.count(|sql| sql.contains(Proxy::RENEWAL))
    }

    /// The queries whose SQL is wanted.
    pub fn count(&self, is_wanted: impl Fn(&str) -> bool) -> usize {
        self.queries.iter().filter(|(sql, _)| is_wanted(sql)).map(|(_, times)| times).sum()
    }
}

#[derive(Debug)]
struct Shared {
    postgres: String,
    delay: Duration,
    network: watch::Sender<Network>,
    traffic: Mutex<Traffic>,
    to_lose: Mutex<Option<&'static str>>,
}

impl Proxy {
    /// A part of the SQL that renews a lease.
    pub const RENEWAL: &str = "INSERT INTO lariat_leases";

    /// Starts a proxy for the Postgres at `url`, which adds `delay` in each direction.
    pub async fn start(url: &str, delay: Duration) -> Result<Self> {
        let mut url = Url::parse(url)?;
        let host = url.host_str().ok_or("the Postgres URL needs a host")?;
        let shared = Arc::new(Shared {
            postgres: format!("{host}:{}", url.port().unwrap_or(5432)),
            delay,
            network: watch::Sender::new(Network::Up),
            traffic: Mutex::default(),
            to_lose: Mutex::default(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        url.set_host(Some("127.0.0.1"))?;
        url.set_port(Some(listener.local_addr()?.port())).map_err(|()| "the URL takes no port")?;
        // The queries could not be read through TLS.
        url.query_pairs_mut().append_pair("sslmode", "disable");
        Ok(Self { url, accepting: tokio::spawn(accept(listener, shared.clone())), shared })
    }

    /// The URL that leads through the proxy.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Changes the network, for open connections too.
    pub fn set_network(&self, network: Network) {
        self.shared.network.send_replace(network);
    }

    /// The next query that contains `sql` is never answered, and nor is any later one on its
    /// connection.
    pub fn lose_next(&self, sql: &'static str) {
        *lock(&self.shared.to_lose) = Some(sql);
    }

    /// Whether the query of [`lose_next`](Self::lose_next) has come.
    pub fn has_lost_it(&self) -> bool {
        lock(&self.shared.to_lose).is_none()
    }

    /// The traffic since the last call.
    pub fn take_traffic(&self) -> Traffic {
        std::mem::take(&mut lock(&self.shared.traffic))
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let (shared, mut network) = (shared.clone(), shared.network.subscribe());
        connections.spawn(async move {
            tokio::select! {
                biased;
                _ = network.wait_for(|network| *network == Network::Down) => {}
                _ = shared.connect(client) => {}
            }
        });
    }
}

impl Shared {
    async fn connect(&self, mut client: TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect(&self.postgres).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        let (mut reader, mut is_lost) = (QueryReader::default(), false);
        let queries = self.forward(from_client, to_server, |bytes| {
            for sql in reader.read(bytes) {
                is_lost |= lock(&self.to_lose).take_if(|part| sql.contains(*part)).is_some();
                *lock(&self.traffic).queries.entry(sql).or_default() += 1;
            }
            !is_lost
        });
        let answers = self.forward(from_server, to_client, |bytes| {
            lock(&self.traffic).bytes_received += bytes.len();
            true
        });
        tokio::try_join!(queries, answers).map(drop)
    }

    /// Reading goes on while earlier bytes wait, so that the delay does not limit the bandwidth.
    async fn forward(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        mut gets_through: impl FnMut(&[u8]) -> bool,
    ) -> io::Result<()> {
        let (sender, mut under_way) = mpsc::unbounded_channel();
        let reading = async move {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(length @ 1..) = from.read(&mut buffer).await {
                if gets_through(&buffer[..length]) {
                    sender.send((Instant::now() + self.delay, buffer[..length].to_vec())).ok();
                }
            }
            Ok(())
        };
        let writing = async {
            let mut network = self.network.subscribe();
            while let Some((due, bytes)) = under_way.recv().await {
                // A timer takes up to a millisecond even if its time has come.
                if !self.delay.is_zero() {
                    sleep_until(due).await;
                }
                network.wait_for(|network| *network == Network::Up).await.ok();
                to.write_all(&bytes).await?;
            }
            network.wait_for(|network| *network == Network::Up).await.ok();
            to.shutdown().await
        };
        tokio::try_join!(reading, writing).map(drop)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
