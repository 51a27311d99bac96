//! Replicas on the real Postgres at `LARIAT_POSTGRES_URL`.

mod mail;
mod outages;

use std::time::Duration;

use lariat_server::{Agent, Server, ServerBuilder};
use lariat_test_postgres::{Proxy, Schema};
use lariat_testkit::ScriptedModel;

use crate::rig::{Counter, Replica, Stream, agent, calls, says, until, user};

/// Short enough to wait for, and long enough that a busy machine renews it in time.
const SHORT: Duration = Duration::from_secs(3);
/// No test outlasts it, so whatever happens under it does not wait for a lease to expire.
const LONG: Duration = Duration::from_secs(600);

/// An empty schema, and an agent that calls the tool `work` and then repeats its result.
struct Site {
    schema: Schema,
    counter: Counter,
    model: ScriptedModel,
}

impl Site {
    async fn with(test: impl AsyncFnOnce(&mut Self)) {
        let model = ScriptedModel::from_fn(|call| {
            match call.prompt.last().unwrap().tool_results().next() {
                None => calls("work"),
                Some(result) => says(&result.output.to_text()),
            }
        });
        let schema = Schema::create().await.unwrap();
        let mut site = Self { schema, counter: Counter::default(), model };
        test(&mut site).await;
        site.schema.remove().await.unwrap();
    }

    fn agent(&self) -> Agent {
        agent(&self.model, [self.counter.tool("work")])
    }

    async fn proxy(&self) -> Proxy {
        Proxy::start(self.schema.url(), Duration::ZERO).await.unwrap()
    }

    async fn builder(&self, url: &str) -> ServerBuilder {
        Server::builder(self.agent(), lariat_store::open(url).await.unwrap())
    }

    async fn replica(&self, url: &str, lease: Duration) -> Replica {
        Replica::start(self.builder(url).await.lease(lease))
    }

    /// Begins a run, and waits until it is inside its tool.
    async fn begin(&self, replica: &Replica) -> Stream {
        let stream = Stream::open(replica.submit(user("u", "Hi"))).await;
        until(async || self.counter.runs() == 1).await;
        stream
    }

    /// Lets the tool end, and checks that the run was never failed over.
    async fn finish(&self, stream: Stream) {
        self.counter.gate.cancel();
        assert_eq!(stream.reply().await.text(), "{}");
        assert_eq!((self.counter.runs(), self.model.calls().len()), (1, 2));
    }
}
