//! The task that keeps a seat connected. It runs while a model thinks, because the gateway gives a
//! dropped socket less time than a model may take.

use std::time::Duration;

use futures::{SinkExt, StreamExt};
use lariat_harness::{Error, ErrorKind, GameResult};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_tungstenite::tungstenite::{self, Message};

use crate::invalid;
use crate::seat::{Request, Seat};
use crate::socket::{Dialer, Socket};

const PING_EVERY: Duration = Duration::from_secs(5);
/// A socket can die without closing.
const MAX_UNANSWERED_PINGS: u32 = 3;
const SEND_TIME: Duration = Duration::from_secs(5);
/// Short enough for more than one try in the gateway's 10 seconds.
const REDIAL_TIME: Duration = Duration::from_secs(4);
const REDIAL_PAUSE: Duration = Duration::from_millis(250);
/// Past the gateway's longest timer, the 10 minutes of team selection.
const MAX_SILENCE: Duration = Duration::from_secs(11 * 60);

pub(crate) struct Session {
    dialer: Dialer,
    seat: Seat,
    orders: mpsc::Receiver<Request>,
    reconnect_time: Duration,
    last_frame: Instant,
    /// Lasts until a new socket has carried something, so one that closes at once does not reset it.
    down_since: Option<Instant>,
}

impl Session {
    pub(crate) fn new(
        dialer: Dialer,
        seat: Seat,
        orders: mpsc::Receiver<Request>,
        reconnect_time: Duration,
    ) -> Self {
        Self { dialer, seat, orders, reconnect_time, last_frame: Instant::now(), down_since: None }
    }

    pub(crate) async fn run(mut self, mut socket: Socket) {
        let end = loop {
            if let Some(end) = self.converse(&mut socket).await.transpose() {
                if end.is_err() {
                    send(&mut socket, Message::text(r#"{"type":"leave_room"}"#)).await;
                }
                send(&mut socket, Message::Close(None)).await;
                break end;
            }
            // The slot is in use for as long as the old socket is open.
            drop(socket);
            if let Some(outcome) = self.seat.evident_outcome() {
                break Ok(outcome);
            }
            socket = match self.reconnect().await {
                Ok(socket) => socket,
                Err(error) => break Err(error),
            };
        };
        self.seat.finish(end);
    }

    /// `None` when the socket is lost.
    async fn converse(&mut self, socket: &mut Socket) -> Result<Option<GameResult>, Error> {
        let (mut ping_at, mut unanswered) = (Instant::now() + PING_EVERY, 0);
        loop {
            if let Some(frame) = self.seat.outbox.take()
                && !send(socket, Message::text(frame)).await
            {
                return Ok(None);
            }
            tokio::select! {
                message = socket.next() => match message {
                    Some(Err(tungstenite::Error::Capacity(_))) => {
                        return Err(Error::new(ErrorKind::TooLarge, "the gateway sent a frame over 1 MiB"));
                    }
                    None | Some(Err(_) | Ok(Message::Close(_))) => return Ok(None),
                    Some(Ok(message)) => {
                        (self.down_since, unanswered) = (None, 0);
                        if let Some(outcome) = self.read(&message)? {
                            return Ok(Some(outcome));
                        }
                    }
                },
                order = self.orders.recv() => self.seat.take(order.ok_or_else(left)?),
                () = sleep_until(ping_at) => {
                    if unanswered == MAX_UNANSWERED_PINGS || !send(socket, Message::Ping("".into())).await {
                        return Ok(None);
                    }
                    (ping_at, unanswered) = (Instant::now() + PING_EVERY, unanswered + 1);
                }
                () = sleep_until(self.last_frame + MAX_SILENCE) => {
                    return Err(Error::new(ErrorKind::Timeout, "the gateway sent nothing for 11 minutes"));
                }
            }
        }
    }

    fn read(&mut self, message: &Message) -> Result<Option<GameResult>, Error> {
        let Message::Text(text) = message else { return Ok(None) };
        let json = serde_json::from_str::<Value>(text).unwrap_or_default();
        if !json["type"].is_string() {
            return Ok(None);
        }
        self.last_frame = Instant::now();
        self.seat.record(&json);
        // To skip a known frame could be to sit out a turn until the battle is abandoned.
        self.seat.receive(serde_json::from_value(json).map_err(|cause| {
            let message =
                format!("cannot read a frame ({cause}); the gateway's protocol may have changed");
            Error::new(ErrorKind::Protocol, message)
        })?)
    }

    async fn reconnect(&mut self) -> Result<Socket, Error> {
        let since = *self.down_since.get_or_insert_with(Instant::now);
        self.seat.notice("the connection dropped; reconnecting");
        let mut last = Error::new(ErrorKind::Network, "the gateway keeps closing the socket");
        while since.elapsed() < self.reconnect_time {
            sleep(REDIAL_PAUSE).await;
            if self.orders.is_closed() {
                return Err(left());
            }
            match self.dialer.dial(REDIAL_TIME).await {
                Ok(socket) => {
                    self.seat.reconnected();
                    return Ok(socket);
                }
                Err(error) => last = error,
            }
            // A 403 may only mean that the gateway has not yet seen the old socket close.
            if !last.is_retryable() && last.status() != Some(403) {
                break;
            }
        }
        let message = format!("the connection dropped and could not be restored: {last}");
        Err(last.with_message(message))
    }
}

async fn send(socket: &mut Socket, message: Message) -> bool {
    matches!(timeout(SEND_TIME, socket.send(message)).await, Ok(Ok(())))
}

fn left() -> Error {
    invalid("the battle was left")
}
