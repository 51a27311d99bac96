//! A list must cost the same however much is stored. Postgres is not delayed here, since a delay
//! would add the same to both sides and hide a difference.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use lariat_test_postgres::Result;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Scale;
use crate::answer::Answer;
use crate::deployment::Deployment;
use crate::model::{PAY, QUICK};
use crate::report::{Row, percentile};

/// The items in each list that is timed.
const ITEMS: usize = 50;
const REQUESTS: usize = 500;

/// What one request costs.
struct Cost {
    median_ms: f64,
    bytes_from_postgres: usize,
}

pub(super) async fn approvals(scale: Scale) -> Result<Row> {
    let bytes = scale.size(500_000);
    let [small, large] = with_two(async |small, large| {
        fill(small, ITEMS, &message(PAY, 100)).await?;
        fill(large, ITEMS, &message(PAY, bytes)).await?;
        compare([(small, "approvals"), (large, "approvals")], "approvals").await
    })
    .await?;
    let ratio = large.median_ms / small.median_ms;
    let read = [small.bytes_from_postgres, large.bytes_from_postgres];
    Ok(Row {
        case: format!(
            "Listing {ITEMS} approvals, in conversations of {} kB over 100 bytes",
            bytes / 1000
        ),
        result: format!(
            "{}; {} bytes from Postgres over {}",
            times(&small, &large),
            read[1],
            read[0]
        ),
        target: "the same, within a fifth",
        is_met: ratio <= 1.2 && read[1] * 5 <= read[0] * 6,
    })
}

pub(super) async fn page(scale: Scale) -> Result<Row> {
    let (few, many) = (scale.size(1000), scale.size(20_000));
    let pages = with_two(async |small, large| {
        fill(small, few, QUICK).await?;
        fill(large, many, QUICK).await?;
        let first = &*format!("chat?limit={ITEMS}");
        let middles = [page_after(small, few / 2).await?, page_after(large, many / 2).await?];
        Ok([
            compare([(small, first), (large, first)], "conversations").await?,
            compare([(small, &middles[0]), (large, &middles[1])], "conversations").await?,
        ])
    })
    .await?;
    let [first, middle] = pages.each_ref().map(|[small, large]| times(small, large));
    Ok(Row {
        case: format!("A page of {ITEMS}, from {many} conversations over {few}"),
        result: format!("The first page {first}; the middle one {middle}"),
        target: "≤ 2 times",
        is_met: pages.iter().all(|[small, large]| large.median_ms <= 2.0 * small.median_ms),
    })
}

fn times(small: &Cost, large: &Cost) -> String {
    let (small, large) = (small.median_ms, large.median_ms);
    format!("{:.2} times ({large:.2} ms over {small:.2})", large / small)
}

async fn with_two<T>(work: impl AsyncFnOnce(&Deployment, &Deployment) -> Result<T>) -> Result<T> {
    Deployment::with(1, Duration::ZERO, async |small| {
        Deployment::with(1, Duration::ZERO, async |large| work(small, large).await).await
    })
    .await
}

/// A message of about `bytes` bytes, which Postgres cannot compress away.
fn message(word: &str, bytes: usize) -> String {
    let numbers = (1..=bytes as u64 / 17).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    numbers.fold(word.to_owned(), |text, number| text + &format!(" {number:016x}"))
}

async fn fill(deployment: &Deployment, conversations: usize, text: &str) -> Result {
    let post = |id| Answer::whole(deployment.replicas[0].begin(format!("{id:05}"), text));
    let answers = stream::iter(0..conversations).map(post).buffer_unordered(32);
    answers.map_ok(drop).try_collect().await
}

/// The path of the page that follows `conversations` others.
async fn page_after(deployment: &Deployment, conversations: usize) -> Result<String> {
    let mut path = format!("chat?limit={ITEMS}");
    for _ in 0..conversations / ITEMS {
        let page = deployment.replicas[0].json(&path).await?;
        let cursor = page["nextCursor"].as_str().ok_or("the pages ended early")?;
        path =
            format!("chat?limit={ITEMS}&cursor={}", utf8_percent_encode(cursor, NON_ALPHANUMERIC));
    }
    Ok(path)
}

/// Requests the two lists by turns, so that both meet the same noise.
async fn compare(sides: [(&Deployment, &str); 2], field: &str) -> Result<[Cost; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for (deployment, _) in sides {
        deployment.proxy.take_traffic();
    }
    for _ in 0..REQUESTS {
        for ((deployment, path), times) in sides.iter().zip(&mut times) {
            let began = Instant::now();
            let list = deployment.replicas[0].json(path).await?;
            times.push(began.elapsed());
            if list[field].as_array().map(Vec::len) != Some(ITEMS) {
                return Err(format!("{path} does not list {ITEMS} {field}").into());
            }
        }
    }
    Ok([0, 1].map(|side| Cost {
        median_ms: percentile(&times[side], 50),
        bytes_from_postgres: sides[side].0.proxy.take_traffic().bytes_received / REQUESTS,
    }))
}
