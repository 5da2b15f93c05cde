//! The body of an answer to a client.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use hyper::Response;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::ext::ReasonPhrase;
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue};

use super::slots::Slot;
use crate::net::http::Rejection;
use crate::net::mask::Mask;

pub struct Reply {
    /// The server's, until it ends.
    incoming: Option<Incoming>,
    /// Sent last: sbx's own text, or what may be the start of a secret.
    held: Bytes,
    mask: Option<Arc<Mask>>,
    slot: Option<Arc<Slot>>,
}

impl Reply {
    pub fn own(Rejection { status, message }: Rejection) -> Response<Self> {
        let held = format!("{message}\n").into();
        let mut response = Response::new(Self { incoming: None, held, mask: None, slot: None });
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        if let Ok(reason) = ReasonPhrase::try_from(message) {
            response.extensions_mut().insert(reason);
        }
        response
    }

    /// While the server answers, the end of a run has nothing to wait for.
    pub fn passed_on(incoming: Incoming, mask: Option<Arc<Mask>>, slot: &Arc<Slot>) -> Self {
        slot.set_delivered(true);
        Self { incoming: Some(incoming), held: Bytes::new(), mask, slot: Some(Arc::clone(slot)) }
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        self.slot.iter().for_each(|slot| slot.set_delivered(false));
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { incoming, held, mask, .. } = self.get_mut();
        while let Some(body) = incoming {
            let Some(frame) = ready!(Pin::new(body).poll_frame(context)) else { break };
            // Trailers are not passed on.
            let data = frame?.into_data().unwrap_or_default();
            let data = match mask {
                Some(mask) => mask.apply_to_stream(held, data),
                None => data,
            };
            if !data.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(data))));
            }
        }
        *incoming = None;
        let last = Some(std::mem::take(held)).filter(|last| !last.is_empty());
        Poll::Ready(last.map(|last| Ok(Frame::data(last))))
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_empty() && self.incoming.as_ref().is_none_or(Incoming::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let left = self.incoming.as_ref().map_or(Some(0), |body| body.size_hint().exact());
        left.map_or_else(SizeHint::new, |left| SizeHint::with_exact(left + self.held.len() as u64))
    }
}
