//! Loads replicas of `lariat-server` on a real Postgres through HTTP, and prints a table.
//! `docs/performance.md` has the method.

mod answer;
mod cases;
mod deployment;
mod model;
mod replica;
mod report;

use std::process::ExitCode;

use cases::{CASES, Scale};
use lariat_test_postgres::Result;

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let mut names: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let is_small = names.extract_if(.., |name| *name == "--small").count() > 0;
    let done = match names[..] {
        [replica::COMMAND, url] => replica::serve(url).await,
        ["--help" | "-h"] => {
            println!("{}", usage());
            Ok(())
        }
        _ => match names.iter().find(|name| !CASES.iter().any(|case| case.name == **name)) {
            Some(unknown) => {
                eprintln!("error: '{unknown}' is not a known case or option\n\n{}", usage());
                return ExitCode::from(2);
            }
            None => run(&names, if is_small { Scale::Small } else { Scale::Full }).await,
        },
    };
    // Timings are not tests: a wrong answer fails the run, and a missed target does not.
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn usage() -> String {
    let names: Vec<_> = CASES.iter().map(|case| case.name).collect();
    format!(
        "Usage: cargo xtask bench server [CASE]... [--small]

It needs the Postgres at LARIAT_POSTGRES_URL. With no case named, all run.
  cases    {}
  --small  A tenth of the sizes and one round, to try a change quickly",
        names.join(", ")
    )
}

async fn run(names: &[&str], scale: Scale) -> Result {
    #[cfg(unix)]
    raise_file_limit()?;
    let mut rows = Vec::new();
    for case in CASES.iter().filter(|case| names.is_empty() || names.contains(&case.name)) {
        let row = (case.run)(scale).await.map_err(|cause| format!("{}: {cause}", case.name))?;
        eprintln!("{}: {}", case.name, row.result);
        rows.push((case.name, row));
    }
    println!("{}", report::table(&rows));
    Ok(())
}

/// Each stream takes a file here and another in a replica, which inherits the limit.
#[cfg(unix)]
fn raise_file_limit() -> Result {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}
