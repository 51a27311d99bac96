//! rmcp's transport over a program's pipes, with one message a line.

use std::future::ready;
use std::io;
use std::sync::Arc;

use futures::{SinkExt, StreamExt};
use rmcp::RoleClient;
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::JsonRpcMessageCodec;
use rmcp::transport::sink_stream::SinkStreamTransport;
use tokio::process::{ChildStdin, ChildStdout};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead, FramedWrite};

use crate::link::Link;

pub(crate) fn transport(
    link: &Arc<Link>,
    stdin: ChildStdin,
    stdout: ChildStdout,
) -> impl Transport<RoleClient> + use<> {
    let (on_failure, on_send, on_line) = (link.clone(), link.clone(), link.clone());
    let outgoing = FramedWrite::new(stdin, JsonRpcMessageCodec::<ClientJsonRpcMessage>::default())
        .sink_map_err(move |cause| {
            on_failure.retire();
            io::Error::from(cause)
        })
        .with(move |message| match on_send.before_send(&message) {
            true => ready(Ok(message)),
            false => ready(Err(io::Error::other("the request was withdrawn"))),
        });
    // rmcp's own reader would parse each line into its types, which lose parts of a result.
    let lines = AnyDelimiterCodec::new_with_max_length(vec![b'\n'], vec![], link.max_message_size);
    let incoming = FramedRead::with_capacity(stdout, lines, 64 << 10).filter_map(move |line| {
        if matches!(line, Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) {
            on_line.fail_too_large();
        }
        ready(line.ok().and_then(|line| on_line.on_receive(&String::from_utf8_lossy(&line))))
    });
    SinkStreamTransport::new(outgoing, incoming)
}
