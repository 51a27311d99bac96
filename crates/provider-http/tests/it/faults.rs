use std::time::{Duration, SystemTime};

use tokio::time::{Instant, pause};

use super::*;

const BRIEF: Duration = Duration::from_millis(50);

/// A loopback port that refuses connections for as long as the socket is held.
fn closed_port() -> (tokio::net::TcpSocket, Settings) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let settings = Settings::new().base_url(format!("http://{}", socket.local_addr().unwrap()));
    (socket, settings)
}

#[tokio::test]
async fn a_server_that_is_down_is_named_with_its_address() {
    let (socket, settings) = closed_port();
    let error = read::<SSE>(settings).await.1.unwrap();
    assert_error(&error, K::Network, &format!("Acme at http://{}", socket.local_addr().unwrap()));
    assert!(error.is_retryable());
}

#[tokio::test]
async fn each_status_has_its_kind_and_is_sent_once() {
    for (status, kind, retryable) in [
        (400, K::InvalidRequest, false),
        (401, K::Auth, false),
        (402, K::Quota, false),
        (408, K::Timeout, true),
        (413, K::TooLarge, false),
        (429, K::RateLimit, true),
        (500, K::Server, true),
        (503, K::Overloaded, true),
    ] {
        let server = serve(Response::json(&json!({ "error": "No." })).status(status)).await;
        let error = read::<SSE>(at(&server)).await.1.unwrap();
        assert_error(&error, kind, &format!("Acme answered {status}: No; "));
        assert_eq!((error.status(), error.is_retryable()), (Some(status), retryable));
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn the_wait_is_read_in_each_form() {
    let wait = async |headers: &[(&str, &str)]| {
        let busy = Response::new("").status(429);
        let busy = headers.iter().fold(busy, |busy, (name, value)| busy.header(*name, *value));
        failure::<SSE>(busy).await.retry_after().map(|wait| wait.as_millis())
    };
    assert_eq!(wait(&[("retry-after", "2"), ("retry-after-ms", "0")]).await, Some(2000));
    assert_eq!(wait(&[("retry-after", "2"), ("retry-after-ms", "1500")]).await, Some(1500));
    for nonsense in ["-1", "NaN", "1e99", "soon"] {
        assert_eq!(wait(&[("retry-after", nonsense)]).await, None);
    }
    let later = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
    assert!(wait(&[("retry-after", &later)]).await.is_some_and(|wait| wait > 3_000_000));
}

#[tokio::test]
async fn a_servers_words_reach_the_message_short_and_harmless() {
    let words = format!("Bad\u{1b}[2J\nnews {}", "é ".repeat(20_000));
    for response in [
        Response::json(&json!({ "error": &words[..9001] })).status(500),
        Response::ndjson([json!({ "error": words })]),
        Response::new(words.clone()).status(502).then_repeat(words.clone()),
    ] {
        let message = failure::<NDJSON>(response).await.to_string();
        assert!(message.contains("Bad [2J news") && message.len() < 2200, "{message}");
    }
    let unexpected = parse_event::<u8>("Acme", &json!(words).to_string()).unwrap_err();
    assert!(unexpected.to_string().len() < 1000);
}

#[tokio::test]
async fn a_server_that_never_answers_times_out() {
    let server = serve(Response::silence()).await;
    let (_, error) = read::<SSE>(at(&server).response_timeout(BRIEF)).await;
    assert_error(&error.unwrap(), K::Timeout, "raise the response timeout");
}

#[tokio::test]
async fn a_stalled_stream_times_out_by_default_and_is_closed() {
    let server = serve(Response::ndjson([json!("a")]).then_stall()).await;
    let mut response = open::<NDJSON>(&acme(at(&server)), &CallOptions::default()).await.unwrap();
    assert_eq!(response.stream.by_ref().take(3).count().await, 3);
    pause();
    let start = Instant::now();
    assert_error(&response.stream.next().await.unwrap().unwrap_err(), K::Timeout, "stalled");
    assert_eq!(start.elapsed().as_secs_f64().round(), 120.0);
    server.hung_up().await;
}

#[tokio::test]
async fn bytes_that_never_end_their_line_do_not_put_the_timeout_off() {
    let server = serve(Response::new("\"").pace(BRIEF / 10).then_repeat("x")).await;
    let settings = at(&server).idle_timeout(BRIEF);
    assert_error(&read::<NDJSON>(settings.clone()).await.1.unwrap(), K::Timeout, "idle timeout");
    let whole = acme(settings).get("list").json::<Value>().await;
    assert_error(&whole.unwrap_err(), K::Timeout, "idle timeout");
}

#[tokio::test]
async fn keep_alives_put_the_timeout_off_for_half_an_hour_and_no_longer() {
    // A comment, a blank line, and an event that adds nothing.
    for keep_alive in [": thinking\n\n", "\n", "data: \"\"\n\n"] {
        let response = Response::new("data: \"a\"\n\n").pace(BRIEF / 50).then_repeat(keep_alive);
        let server = serve(response).await;
        let transport = acme(at(&server).idle_timeout(Duration::from_secs(20 * 60)));
        let mut stream = open::<SSE>(&transport, &CallOptions::default()).await.unwrap().stream;
        assert_eq!(stream.by_ref().take(3).count().await, 3);
        // The clock jumps a minute after each try, and the server's next line is then due.
        let mut minutes = 0;
        let error = loop {
            match tokio::time::timeout(BRIEF / 5, stream.next()).await {
                Ok(item) => break item.unwrap().unwrap_err(),
                Err(_) => minutes += 1,
            }
            assert!(minutes < 40, "{keep_alive:?} kept the stream open");
            pause();
            tokio::time::advance(Duration::from_secs(60)).await;
            tokio::time::resume();
        };
        assert_error(&error, K::Timeout, "raise the output timeout");
        assert!(minutes >= 29, "{keep_alive:?} ended it after {minutes} minutes");
    }
}

#[tokio::test]
async fn each_part_starts_the_output_timeout_again() {
    // Each read brings one whole event, so a timeout of nothing is never passed.
    let events = vec![json!("ab"); 20].into_iter().chain([json!(null)]);
    let server = serve(Response::ndjson(events).split(5).pace(BRIEF / 10)).await;
    let settings = at(&server).output_timeout(Duration::ZERO);
    assert_eq!(read::<NDJSON>(settings).await.1.map(|error| error.kind()), None);
}

#[tokio::test]
async fn an_answer_that_never_ends_is_refused() {
    let server = serve(Response::new("").then_repeat("\"again\"\n".repeat(100))).await;
    let (text, error) = read::<NDJSON>(at(&server).max_stream_size(10_000)).await;
    assert_error(&error.unwrap(), K::TooLarge, "max_stream_size");
    assert!(text.starts_with("againagain"));
}

#[tokio::test]
async fn a_slow_reader_is_not_a_stall() {
    let server = serve(Response::ndjson([json!("a"), json!("b"), json!(null)]).split(4)).await;
    let mut response = open::<NDJSON>(&acme(at(&server)), &CallOptions::default()).await.unwrap();
    assert_eq!(response.stream.by_ref().take(3).count().await, 3);
    pause();
    tokio::time::advance(Duration::from_secs(3600)).await;
    tokio::time::resume();
    assert_eq!(drain(response.stream).await, ("b".into(), None));
}

#[tokio::test]
async fn dropping_the_stream_closes_the_connection() {
    let server = serve(Response::ndjson([json!("a")]).then_stall()).await;
    let transport = acme(at(&server));
    drop(open::<NDJSON>(&transport, &CallOptions::default()).await.unwrap());
    tokio::time::timeout(Duration::from_secs(60), server.hung_up()).await.unwrap();
}

#[tokio::test]
async fn a_finished_answer_does_not_wait_for_the_body_to_end() {
    let server =
        serve(Response::ndjson([json!("a"), json!(null), json!("late")]).then_stall()).await;
    assert_eq!(read::<NDJSON>(at(&server)).await, ("a".into(), None));
}

#[tokio::test]
async fn only_a_request_that_may_have_arrived_has_possible_effects() {
    let service = ACME.effects(true);
    let has_effects = async |settings| {
        let transport = Transport::new(service.clone(), settings).unwrap();
        let error = match open::<SSE>(&transport, &CallOptions::default()).await {
            Ok(response) => drain(response.stream).await.1.unwrap(),
            Err(error) => error,
        };
        error.may_have_effects()
    };
    assert!(!has_effects(closed_port().1).await);
    for (status, expected) in [(429, false), (500, true), (200, true)] {
        assert_eq!(has_effects(at(&serve(Response::new("").status(status)).await)).await, expected);
    }
}

#[tokio::test]
async fn bad_settings_are_refused_before_anything_is_sent() {
    for url in ["", "localhost:11434", "ftp://127.0.0.1"] {
        let error = Transport::new(ACME, Settings::new().base_url(url)).unwrap_err();
        assert_error(&error, K::InvalidRequest, "write it as http://HOST:PORT");
    }
    let server = serve(Response::new("")).await;
    assert!(Transport::new(ACME, at(&server).root_certificates("not PEM")).is_err());
    let mut call = CallOptions::default();
    call.temperature = Some(f64::NAN);
    let error = open::<SSE>(&acme(at(&server)), &call).await.unwrap_err();
    assert_error(&error, K::InvalidRequest, "temperature is NaN");
    assert!(server.requests().is_empty());
}
