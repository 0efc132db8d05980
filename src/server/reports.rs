//! What a client may learn about channels, in whichever protocol it asks.

use super::access::Right;
use super::blocking;
use super::census::Listing;
use super::session::Session;
use crate::error::{Result, error};
use crate::message::SelectionSource;
use crate::ring::ClientInfo;
use crate::wire::{ChannelStatus, Page, TypeSummary};

/// The types that are yet to be listed.
pub(super) struct Types(Listing);

impl Session {
    /// Those in which it has any right, in the order of their names.
    pub async fn channels(&self) -> Result<Vec<ChannelStatus>> {
        let (realm, rights) = (self.realm.clone(), self.rights.clone());
        blocking(move || {
            let seen = realm.channels.names().into_iter().filter(|name| rights.sees(name));
            // Only one that has been deleted meanwhile has no status.
            Ok(seen.filter_map(|name| realm.status(&name).ok()).collect())
        })
        .await
    }

    pub async fn status(&self, channel: String) -> Result<ChannelStatus> {
        self.rights.require_any(&channel)?;
        let realm = self.realm.clone();
        blocking(move || realm.status(&channel)).await
    }

    pub async fn clients(&self, channel: String) -> Result<Vec<ClientInfo>> {
        if !self.rights.require(Right::Read, &channel)? {
            return Err(error!(
                Denied,
                "access denied: listing clients needs the right to read all types"
            ));
        }
        let channel = self.realm.channel(&channel)?;
        blocking(move || channel.clients()).await
    }

    pub async fn types(&self, channel: &str, source: SelectionSource) -> Result<Types> {
        let selection = self.compile(channel, source).await?;
        Ok(Types(Listing::new(self.realm.clone(), self.realm.channel(channel)?, selection)))
    }
}

impl Types {
    /// The next page, which may be empty without being the last, and the rest.
    pub async fn next_page(mut self) -> Result<(Page<TypeSummary>, Self)> {
        let Page { items, last } = self.0.next_page().await?;
        Ok((Page { items: items.into_iter().map(|held| held.summary).collect(), last }, self))
    }
}
