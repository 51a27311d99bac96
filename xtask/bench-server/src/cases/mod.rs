//! One case for each row of the table.

mod handover;
mod lists;
mod posts;
mod quiet;
mod reader;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use lariat_test_postgres::Result;

use crate::report::Row;

pub(crate) struct Case {
    pub(crate) name: &'static str,
    pub(crate) run: fn(Scale) -> LocalBoxFuture<'static, Result<Row>>,
}

pub(crate) const CASES: [Case; 6] = [
    Case { name: "posts", run: |scale| posts::run(scale).boxed_local() },
    Case { name: "quiet", run: |scale| quiet::run(scale).boxed_local() },
    Case { name: "reader", run: |scale| reader::run(scale).boxed_local() },
    Case { name: "approvals", run: |scale| lists::approvals(scale).boxed_local() },
    Case { name: "page", run: |scale| lists::page(scale).boxed_local() },
    Case { name: "handover", run: |scale| handover::run(scale).boxed_local() },
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scale {
    Full,
    Small,
}

impl Scale {
    fn size(self, full: usize) -> usize {
        if self == Self::Full { full } else { full / 10 }
    }

    fn rounds(self) -> usize {
        if self == Self::Full { 5 } else { 1 }
    }
}
