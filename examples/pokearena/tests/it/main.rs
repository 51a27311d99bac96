//! The client over real sockets: against the practice gateway, and against a peer that a test scripts.
#![cfg(test)]

mod adapter;
mod corpus;
mod frames;
mod links;
mod live;
mod peer;
mod practice;
mod programs;
mod reconnecting;
mod views;

use lariat_harness::{Harness, Player};
use pokearena::Battle;
use pokearena_gateway::{Gateway, Settings};

async fn gateway(change: impl FnOnce(&mut Settings)) -> Gateway {
    let mut settings = Settings::default();
    change(&mut settings);
    Gateway::start("127.0.0.1:0", settings).await.unwrap()
}

fn first_action() -> Harness<Battle> {
    Harness::new(Player::code("first", |view| view.actions().next().map(|(number, _)| number)))
}
