#![no_main]

use lariat_fuzz::{Backend, decoding, target};

target!("responses", |data| decoding::check(Backend::Responses, data));
