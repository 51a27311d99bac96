//! The loopback HTTP/1.1 server that every client talks to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Barrier, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::Instant;

use bench_job::tool;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::script::{Beat, Reply, Script};

const BACKLOG: i32 = 4096;

pub(crate) struct Server {
    pub(crate) url: String,
    session: Arc<Mutex<Option<Arc<Session>>>>,
}

/// One run of one client. Its first request is a warm-up, and the rest follow the script.
pub(crate) struct Session {
    greeting: Script,
    script: Arc<Script>,
    /// Answers begin once every stream has asked, as a model is slower than a connection.
    all_asked: Barrier,
    released: OnceLock<()>,
    log: Mutex<Log>,
}

struct Request {
    /// Without the query.
    path: String,
    body: String,
}

#[derive(Default)]
pub(crate) struct Log {
    warmed_up: bool,
    /// When each request after the warm-up had arrived whole.
    pub(crate) arrivals: Vec<Instant>,
    pub(crate) request_bytes: usize,
    pub(crate) complaint: Option<String>,
}

impl Server {
    pub(crate) fn start() -> io::Result<Self> {
        // A crowd needs more sockets than the usual soft limit. Clients inherit this.
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        rustix::net::listen(&listener, BACKLOG)?;
        let url = format!("http://{}", listener.local_addr()?);
        let server = Self { url, session: Arc::default() };
        let current = server.session.clone();
        thread::spawn(move || {
            for socket in listener.incoming().map_while(Result::ok) {
                if let Some(session) = lock(&current).clone() {
                    // A client that is cut off reports that itself.
                    thread::spawn(move || session.serve(&socket).ok());
                }
            }
        });
        Ok(server)
    }

    /// Plays `script` to the connections that come from now on, `streams` at once.
    pub(crate) fn play(&self, script: Arc<Script>, streams: usize) -> Arc<Session> {
        let greeting = Script::greeting(script.protocol);
        let (released, log) = Default::default();
        let all_asked = Barrier::new(streams);
        let session = Arc::new(Session { greeting, script, all_asked, released, log });
        *lock(&self.session) = Some(session.clone());
        session
    }
}

impl Session {
    /// Lets held replies go on.
    pub(crate) fn release(&self) {
        self.released.get_or_init(|| ());
    }

    pub(crate) fn take_log(&self) -> Log {
        std::mem::take(&mut lock(&self.log))
    }

    fn serve(&self, mut socket: &TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut requests = BufReader::new(socket);
        while let Some(request) = read_request(&mut requests)? {
            let began = Instant::now();
            let reply = self.reply_to(&request, began);
            for beat in &reply.beats {
                match beat {
                    Beat::Write(bytes) => socket.write_all(bytes)?,
                    Beat::Until(time) => thread::sleep(time.saturating_sub(began.elapsed())),
                    Beat::Hold => *self.released.wait(),
                }
            }
        }
        Ok(())
    }

    fn reply_to(&self, Request { path, body }: &Request, arrived: Instant) -> &Reply {
        let mut log = lock(&self.log);
        if !std::mem::replace(&mut log.warmed_up, true) {
            return &self.greeting.replies[0];
        }
        // Every stream of a crowd gets the script's one reply.
        let number = log.arrivals.len();
        let reply = &self.script.replies[number % self.script.replies.len()];
        log.arrivals.push(arrived);
        log.request_bytes += body.len();
        let tools = self.script.tools;
        if *path != self.script.protocol.path() {
            log.complaint = Some(format!("request {number} went to {path}, in another protocol"));
        } else if !holds_results(body, reply.results) {
            log.complaint = Some(format!("request {number} lacks the tools' results, in order"));
        } else if body.matches(tool::DESCRIPTION).count() != tools {
            log.complaint = Some(format!("request {number} does not offer {tools} tools"));
        }
        drop(log);
        self.all_asked.wait();
        reply
    }
}

fn holds_results(body: &str, count: usize) -> bool {
    let paths: Vec<_> = body.split(tool::RESULT_MARK).skip(1).collect();
    let is_of = |(call, rest): (usize, &&str)| {
        tool::arguments(call)["path"].as_str().is_some_and(|path| rest.starts_with(path))
    };
    paths.len() == count && paths.iter().enumerate().all(is_of)
}

/// The next request, or `None` once the client has hung up.
fn read_request(socket: &mut impl BufRead) -> io::Result<Option<Request>> {
    let (mut line, mut length) = (String::new(), 0);
    socket.read_line(&mut line)?;
    let path = line.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
    while line != "\r\n" {
        line.clear();
        if socket.read_line(&mut line)? == 0 {
            return Ok(None);
        }
        if let Some(value) = line.to_ascii_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
    }
    let mut body = String::with_capacity(length);
    socket.take(length as u64).read_to_string(&mut body)?;
    Ok(Some(Request { path, body }))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
