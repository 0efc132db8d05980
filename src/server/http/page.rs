//! The status page: fixed files, which get all that they show from the JSON interface.
//!
//! They hold nothing about the realm, so a client needs no rights to load them.

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::routing::get;

/// Only our own files run or load, no string becomes markup, and no other page can frame this one.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

struct File {
    path: &'static str,
    media_type: &'static str,
    text: &'static str,
}

/// Files of one media type in `page/`, each served below `/page/`.
macro_rules! files {
    ($media_type:literal: $($name:literal),+) => {
        &[$(File {
            path: concat!("/page/", $name),
            media_type: concat!($media_type, "; charset=utf-8"),
            text: include_str!(concat!("page/", $name)),
        }),+]
    };
}

const FILES: &[&[File]] = &[
    &[File {
        path: "/",
        media_type: "text/html; charset=utf-8",
        text: include_str!("page/index.html"),
    }],
    files!("text/css": "style.css"),
    files!("image/svg+xml": "icon.svg"),
    files!("text/javascript":
        "api.js", "channels.js", "detail.js", "dom.js", "events.js", "follow.js", "format.js",
        "main.js", "places.js", "poll.js", "rate.js", "readers.js", "ring.js", "tables.js",
        "tail.js", "token.js"
    ),
];

pub(super) fn routes() -> Router {
    FILES.iter().copied().flatten().fold(Router::new(), |router, file| {
        let headers = [(CONTENT_TYPE, file.media_type), (CONTENT_SECURITY_POLICY, POLICY)];
        router.route(file.path, get((headers, file.text)))
    })
}
