//! Notices when the client hangs up. rmcp says so only after it has waited five seconds for the
//! calls under way, and by then a client may have ended the process.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use lariat_agent_loop::CancelToken;
use tokio::io::{AsyncRead, ReadBuf};

pub(super) struct Input<R> {
    pub(super) reader: R,
    pub(super) hung_up: CancelToken,
}

impl<R: AsyncRead + Unpin> AsyncRead for Input<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let read = ready!(Pin::new(&mut self.reader).poll_read(context, buffer));
        if read.is_err() || room > 0 && buffer.remaining() == room {
            self.hung_up.cancel();
        }
        Poll::Ready(read)
    }
}
