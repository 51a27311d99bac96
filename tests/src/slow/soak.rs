//! Many two-step runs through the loop and every HTTP backend, over loopback sockets. A fifth of
//! them meet a fault or are stopped. It measures the whole process, so it must run alone.

mod fate;
mod process;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use fate::Fate;
use futures::{StreamExt, stream};
use lariat_agent_loop::Agent;
use lariat_project_tools::Project;
use lariat_testkit::ReplayServer;
use process::{Held, Memory};

use crate::backends::Backend;

const AT_ONCE: usize = 32;
/// One for each crate. A tenth of the runs must be a whole number of rounds.
const BACKENDS: [Backend; 5] =
    [Backend::Anthropic, Backend::Gemini, Backend::Giselle, Backend::Ollama, Backend::OpenAi];
const ROUND: usize = 100 * BACKENDS.len();

/// By backend and fate. They last for the whole soak, as a server's would.
type Agents = BTreeMap<(usize, Fate), Agent>;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "takes minutes, and must have its process to itself"]
async fn a_hundred_thousand_runs_leave_nothing_behind() {
    soak(100_000).await;
}

/// After the first tenth of the runs the heap may grow by 512 KiB, as tables come and go.
/// In the full soak that is 6 bytes a run.
pub(crate) async fn soak(runs: usize) {
    let folder = tempfile::tempdir().unwrap();
    let project = Project::open(&folder).unwrap();
    let (before, start) = (Held::now(project.folder()), Instant::now());
    let memory = tokio::time::timeout(Duration::from_secs(3600), load(runs, &project)).await;
    let memory = memory.expect("a run hung");
    let heap: Vec<_> = memory.iter().map(|memory| memory.heap).collect();
    let resident: Vec<_> = memory.iter().map(|memory| memory.resident).collect();
    println!("{runs} runs in {:.0?}. KiB after each tenth:", start.elapsed());
    println!("heap {heap:?}\nresident {resident:?}");
    assert!(heap[9] <= heap[0] + 512, "the heap grew");
    settle(project.folder(), before).await;
}

/// Returns the memory in use after each tenth of the runs.
async fn load(runs: usize, project: &Project) -> Vec<Memory> {
    let (mut servers, mut agents) = (Vec::new(), Agents::new());
    for (at, backend) in BACKENDS.into_iter().enumerate() {
        let server = ReplayServer::from_fn(move |request| Fate::respond(backend, request)).await;
        let server = server.unwrap();
        agents.extend(
            Fate::all().map(|fate| ((at, fate), fate.agent(backend, server.url(), project))),
        );
        servers.push(server);
    }
    let (folder, mut memory) = (project.folder(), Vec::with_capacity(10));
    let idle = Held::now(folder);
    for _ in 0..10 {
        for _ in 0..runs / 10 / ROUND {
            round(&agents, folder).await;
            servers.iter().for_each(|server| drop(server.take_requests()));
        }
        // Pooled connections come and go, and their buffers would hide a small leak.
        servers.iter().for_each(ReplayServer::close_connections);
        // Each pool keeps one task, which expires its idle connections.
        settle(folder, Held { tasks: idle.tasks + agents.len(), ..idle }).await;
        memory.push(Memory::now());
    }
    // This time the servers close nothing, so a connection that a run left open would stay.
    round(&agents, folder).await;
    assert!(agents.values().all(|agent| agent.scheduler().active().is_empty()));
    drop(agents);
    settle(folder, idle).await;
    memory
}

/// A hundred runs on each backend.
async fn round(agents: &Agents, folder: &Path) {
    let runs = stream::iter(0..ROUND).map(|number| {
        let fate = Fate::of_run(number);
        let (agent, folder) = (agents[&(number / 100, fate)].clone(), folder.to_owned());
        tokio::spawn(async move { fate.play(&agent, &folder).await })
    });
    runs.buffer_unordered(AT_ONCE).for_each(async |ended| ended.unwrap()).await;
}

/// Waits for what was dropped to be gone.
async fn settle(folder: &Path, expected: Held) {
    let start = Instant::now();
    loop {
        let now = Held::now(folder);
        if now.tasks <= expected.tasks && now == (Held { tasks: now.tasks, ..expected }) {
            return;
        }
        assert!(start.elapsed() < Duration::from_secs(30), "{now:?} is left, not {expected:?}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
