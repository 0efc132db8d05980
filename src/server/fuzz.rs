//! What the fuzz targets need of the server's private parts.

pub(crate) use super::datalink::fuzz::TARGET as DATALINK;
use super::publishing;
use crate::message::Body;

/// Whether a remote publisher or a join may store this body.
pub(crate) fn admits(body: Body<'_>) -> bool {
    [false, true].into_iter().any(|is_joined| publishing::check(body, None, is_joined).is_ok())
}
