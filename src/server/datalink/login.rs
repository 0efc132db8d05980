//! What one connection may do in its channel, by its address and its token.

use regex::RegexSet;

use crate::error::Result;
use crate::message::Selection;
use crate::server::access::Right;
use crate::server::blocking;
use crate::server::caller::Caller;
use crate::server::publishing::check_allowed;
use crate::server::session::Session;
use crate::wire::Token;

/// The types that a right covers, which is all if `None`, or else why the client lacks it.
type Types = Result<Option<RegexSet>>;

#[derive(Debug)]
pub struct Login {
    pub token: Option<Token>,
    pub readable: Types,
    pub writable: Types,
}

impl Login {
    /// What the present rules grant, which may be nothing.
    pub async fn new(caller: &Caller, token: Option<Token>, channel: &str) -> Result<Self> {
        let rights = Session::admit(caller.clone(), token.as_ref(), "", 0).map(|it| it.rights);
        let channel = channel.to_owned();
        let _turn = caller.realm.selections.compilers.acquire().await;
        blocking(move || {
            let types = |right| rights.clone()?.types(right, &channel);
            Ok(Self { token, readable: types(Right::Read), writable: types(Right::Publish) })
        })
        .await
    }

    pub fn require_any(&self) -> Result<()> {
        self.writable.as_ref().or(self.readable.as_ref()).map(drop).map_err(Clone::clone)
    }

    /// Those of the selected types that it may read.
    pub fn narrow(&self, selection: &Selection) -> Result<Selection> {
        Ok(selection.clone().within(self.readable.clone()?))
    }

    pub fn reads_all(&self) -> bool {
        matches!(self.readable, Ok(None))
    }

    #[inline]
    pub fn check_write(&self, type_name: &str) -> Result<()> {
        check_allowed(type_name, self.writable.as_ref().map_err(Clone::clone)?.as_ref())
    }
}
