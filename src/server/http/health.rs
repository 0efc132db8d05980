//! `/health`: whether every channel keeps its promises. Anyone may know that, and no more.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;
use tokio::sync::Semaphore;

use super::query::NoQuery;
use super::reply::{Reply, json};
use crate::server::caller::Caller;
use crate::server::session::Session;
use crate::server::{Realm, blocking};

/// Callers with no rights must not be able to occupy more threads than this.
static CHECKS: Semaphore = Semaphore::const_new(2);

pub(super) async fn answer(
    Extension(Caller { realm, .. }): Extension<Caller>,
    session: Reply<Session>,
    _: NoQuery,
) -> Reply {
    let _turn = CHECKS.acquire().await;
    let problems = blocking(move || Ok(problems(&realm))).await?;
    let mut report = json!({ "healthy": problems.is_empty() });
    if let Ok(session) = session {
        let seen = problems.iter().filter(|(channel, _)| session.rights.sees(channel));
        report["problems"] = seen
            .map(|(channel, problem)| json!({ "channel": channel, "problem": problem }))
            .collect();
    }
    let status = if problems.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    Ok((status, json(&report)).into_response())
}

fn problems(realm: &Realm) -> Vec<(String, String)> {
    let problem = |name: String| {
        let problem = match realm.channels.find(&name).ok()? {
            Ok(channel) => channel.problem()?,
            Err(cause) => cause.to_string(),
        };
        // One that has been deleted meanwhile is no problem.
        realm.channels.find(&name).is_ok().then_some((name, problem))
    };
    realm.channels.names().into_iter().filter_map(problem).collect()
}
