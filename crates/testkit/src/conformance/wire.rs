//! Replays a recorded body in every way that a network can spoil it.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lariat_provider_core::{CallOptions, Error, LanguageModel};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::transcript::{End, Transcript};
use super::{Promise, Report, check_calls, grammar};
use crate::{ReplayServer, Response, lock};

const KEY: &str = "conformance-key-7f3a91c4";
const SHORT_TIMEOUT: Duration = Duration::from_millis(200);
const MAX_CUTS: usize = 100;

/// How to set up the backend for one check. Apply every field that it has a setting for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// The replay server, which answers at every path.
    pub base_url: String,
    /// A made-up key.
    pub api_key: String,
    /// The longest wait for a response to begin, and for each piece of it.
    pub timeout: Duration,
    /// The most bytes in one event.
    pub max_event_size: usize,
}

trait Backend: LanguageModel + fmt::Debug {}
impl<M: LanguageModel + fmt::Debug> Backend for M {}

type MakeBackend = dyn Fn(&Target) -> Result<Box<dyn Backend>, Error> + Send + Sync;

pub(super) struct Wire {
    recorded: Response,
    make: Box<MakeBackend>,
}

/// The backend under test, with a server whose response each check sets.
struct Rig<'a> {
    model: Box<dyn Backend>,
    server: ReplayServer,
    next: Arc<Mutex<Response>>,
    call: &'a CallOptions,
    hang_timeout: Duration,
}

impl Rig<'_> {
    async fn play(&self, response: Response) -> Transcript {
        *lock(&self.next) = response;
        Transcript::record(&*self.model, self.call, self.hang_timeout).await
    }
}

type SetupResult<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

impl Wire {
    pub(super) fn new<M: LanguageModel + fmt::Debug + 'static>(
        recorded: Response,
        make: impl Fn(&Target) -> Result<M, Error> + Send + Sync + 'static,
    ) -> Self {
        Self { recorded, make: Box::new(move |target| Ok(Box::new(make(target)?))) }
    }

    pub(super) async fn check(
        &self,
        calls: &[CallOptions],
        hang_timeout: Duration,
        report: &mut Report,
    ) {
        if let Err(cause) = self.check_all(calls, hang_timeout, report).await {
            report.fail(Promise::WellFormed, "setting up", cause);
        }
    }

    async fn check_all(
        &self,
        calls: &[CallOptions],
        hang_timeout: Duration,
        report: &mut Report,
    ) -> SetupResult {
        let call = calls.first().ok_or("there is no call to make")?;
        // The backend's timeout must not fire first, or it would hide a missing size limit or a
        // connection that stays open after its stream is dropped.
        let long_timeout = hang_timeout.saturating_mul(10);
        let rig = self.rig(call, hang_timeout, long_timeout).await?;
        check_calls(&*rig.model, calls, hang_timeout, report).await;
        let whole = rig.play(self.recorded.clone()).await;
        if whole.finish().is_none() || whole.end != End::Closed {
            for promise in [Promise::AnySplit, Promise::Bounded, Promise::SecretKey] {
                report.skip(promise, "the recorded body does not decode whole");
            }
            return Err("the first call must finish when the recorded body comes whole".into());
        }
        self.check_splits(&rig, &whole, report).await;
        self.check_cuts(&rig, &whole, report).await;
        self.check_size_limit(&rig, report).await;
        self.check_stalls(&self.rig(call, hang_timeout, SHORT_TIMEOUT).await?, &whole, report)
            .await;
        self.check_drop(&self.rig(call, hang_timeout, long_timeout).await?, report).await;
        self.check_key(&rig, report).await
    }

    async fn rig<'a>(
        &self,
        call: &'a CallOptions,
        hang_timeout: Duration,
        timeout: Duration,
    ) -> SetupResult<Rig<'a>> {
        let next = Arc::new(Mutex::new(self.recorded.clone()));
        let slot = next.clone();
        let server = ReplayServer::from_fn(move |_| lock(&slot).clone()).await?;
        let model = (self.make)(&Target {
            base_url: server.url().to_owned(),
            api_key: KEY.to_owned(),
            timeout,
            max_event_size: self.max_event_size(),
        })?;
        Ok(Rig { model, server, next, call, hang_timeout })
    }

    fn max_event_size(&self) -> usize {
        self.recorded.body().len() + (64 << 10)
    }

    fn first_half(&self) -> Response {
        self.recorded.clone().truncate(self.recorded.body().len() / 2)
    }

    async fn check_splits(&self, rig: &Rig<'_>, whole: &Transcript, report: &mut Report) {
        let expected = whole.comparable();
        if rig.play(self.recorded.clone()).await.comparable() != expected {
            let why = "two whole replays differ in more than ids; give a call that fixes the rest";
            return report.skip(Promise::AnySplit, why);
        }
        for size in [1, 2, 3, 7, 64] {
            let got = rig.play(self.recorded.clone().split(size)).await.comparable();
            let length = got.len().max(expected.len());
            if let Some(at) = (0..length).find(|&at| got.get(at) != expected.get(at)) {
                let what =
                    format!("part {at} is {}, not {}", json!(got.get(at)), json!(expected.get(at)));
                report.fail(Promise::AnySplit, &format!("in pieces of {size} bytes"), what);
            }
        }
    }

    async fn check_cuts(&self, rig: &Rig<'_>, whole: &Transcript, report: &mut Report) {
        let (mut start, mut offsets) = (0, Vec::new());
        for line in self.recorded.body().split_inclusive(|&byte| byte == b'\n') {
            offsets.extend([start, start + line.len() / 2]);
            start += line.len();
        }
        offsets.dedup();
        // The offsets alternate between the starts and the middles of lines, so only an odd step
        // samples both.
        for &at in offsets.iter().step_by(offsets.len().div_ceil(MAX_CUTS) | 1) {
            let short = self.recorded.clone().truncate(at);
            for (how, response) in [("ends", short.clone()), ("breaks", short.then_cut())] {
                let when = format!("when the body {how} after {at} bytes");
                check_partial(&rig.play(response).await, whole, &when, report);
            }
        }
        let failed = rig.play(self.recorded.clone().status(500)).await;
        grammar::check(&failed, "with status 500", report);
        if failed.finish().is_some() {
            report.fail(Promise::WellFormed, "with status 500", "the stream finished");
        }
    }

    async fn check_size_limit(&self, rig: &Rig<'_>, report: &mut Report) {
        let opening = self.recorded.body().iter().take_while(|&&byte| byte != b'\n').take(16);
        let filler = std::iter::repeat_n(b'x', 4 * self.max_event_size());
        let line: Vec<u8> = opening.copied().chain(filler).collect();
        let answer = rig.play(self.recorded.clone().with_body(line).then_stall()).await;
        if answer.error().is_none() {
            report.fail(Promise::Bounded, "with a line four times the size limit", "no error came");
        }
    }

    async fn check_stalls(&self, rig: &Rig<'_>, whole: &Transcript, report: &mut Report) {
        for (when, response) in [
            ("when no response comes", Response::silence()),
            ("when the body stalls halfway", self.first_half().then_stall()),
        ] {
            let answer = rig.play(response).await;
            if answer.end == End::Hung {
                let what = format!(
                    "it waited {:?}, with a timeout of {SHORT_TIMEOUT:?}",
                    rig.hang_timeout
                );
                report.fail(Promise::Bounded, when, what);
            } else {
                check_partial(&answer, whole, when, report);
            }
        }
    }

    async fn check_drop(&self, rig: &Rig<'_>, report: &mut Report) {
        let under_way = async {
            while rig.server.requests().is_empty() {
                sleep(Duration::from_millis(5)).await;
            }
            sleep(Duration::from_millis(100)).await;
        };
        tokio::select! {
            _ = rig.play(self.first_half().then_stall()) => {}
            () = under_way => {}
        }
        if timeout(rig.hang_timeout, rig.server.hung_up()).await.is_err() {
            report.fail(
                Promise::Bounded,
                "when the stream is dropped",
                "the connection stays open",
            );
        }
    }

    async fn check_key(&self, rig: &Rig<'_>, report: &mut Report) -> SetupResult {
        let promise = Promise::SecretKey;
        if format!("{:?}", rig.model).contains(KEY) {
            report.fail(promise, "in the model's `Debug` output", "the key shows");
        }
        let requests = rig.server.requests();
        if requests.iter().any(|request| request.path.contains(KEY)) {
            report.fail(promise, "in the URL", "the key shows");
        }
        if !requests.iter().any(holds_key) {
            report.skip(promise, "the backend never sent the key");
            return Ok(());
        }
        let echo = json!({ "error": { "message": format!("the key {KEY} is not valid") } });
        for response in [
            Response::json(&echo).status(401),
            Response::json(&echo).status(500),
            Response::ndjson([echo.clone()]),
            Response::sse([echo]),
        ] {
            let answer = rig.play(response).await;
            let shown = |error: &Error| format!("{error} {error:?} {}", json!(error));
            if answer.error().is_some_and(|error| shown(error).contains(KEY)) {
                report.fail(promise, "when the server echoes the key", "the error repeats it");
            }
        }
        let recorded = self.recorded.clone();
        let elsewhere = ReplayServer::from_fn(move |_| recorded.clone()).await?;
        for status in [302, 307] {
            rig.play(Response::new("").status(status).header("location", elsewhere.url())).await;
        }
        if elsewhere.requests().iter().any(holds_key) {
            report.fail(promise, "on a redirect", "the key went to the other server");
        }
        Ok(())
    }
}

fn holds_key(request: &crate::Request) -> bool {
    request.path.contains(KEY)
        || request.headers.iter().any(|(_, value)| value.contains(KEY))
        || String::from_utf8_lossy(&request.body).contains(KEY)
}

/// A truncated body must give an error, unless it lacks only a trailer such as the usage.
fn check_partial(answer: &Transcript, whole: &Transcript, when: &str, report: &mut Report) {
    grammar::check(answer, when, report);
    if answer.finish().is_some() && answer.content_and_finish() != whole.content_and_finish() {
        report.fail(Promise::WellFormed, when, "part of the answer finished as if it were all");
    }
}
