//! Adding, listing, pausing and removing a realm's joins and mounts.

use serde::de::DeserializeOwned;

use super::Realm;
use crate::error::Result;
use crate::wire::{Credentials, End, JoinInfo, JoinOptions, JoinRequest, MountInfo, Request};

/// Joins and mounts. A join is known by its two ends, written as for [`End`]. Changing one needs the
/// admin right for those ends that are here or mounted.
impl Realm {
    /// Has the server copy what `source` receives to `destination`, each message once and in order.
    ///
    /// The join's start is fixed when this returns, so its source must answer. A destination that
    /// does not answer is tried again.
    ///
    /// ```
    /// use ringbus::{JoinOptions, Selection, Start, Wait};
    ///
    /// # let directory = tempfile::tempdir()?;
    /// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
    /// # let realm = ringbus::connect(&directory)?;
    /// # realm.create_channel("picks", ringbus::ChannelOptions::default().with_size(1 << 20))?;
    /// realm.add_join("main", "picks", &JoinOptions::new().selection(&Selection::matching(r"^pick\.")?))?;
    ///
    /// let sent = realm.channel("main")?.publisher()?.send("pick.CI.PAS", b"P 12:00:03.120")?;
    /// let mut reader = realm.channel("picks")?.reader(Selection::all(), Start::Oldest)?;
    /// let ringbus::Event::Message(copy) = reader.next(Wait::Forever)? else { panic!("no message") };
    /// assert_eq!(copy.origin().map(|origin| origin.seq), Some(sent.seq()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn add_join(&self, source: &str, destination: &str, options: &JoinOptions) -> Result<()> {
        let (source, destination) = ends(source, destination)?;
        self.tell(JoinRequest::Add { source, destination, options: Box::new(options.clone()) })
    }

    /// Stops a join where it is, through restarts too, or has it go on from there.
    pub fn pause_join(&self, source: &str, destination: &str, paused: bool) -> Result<()> {
        let (source, destination) = ends(source, destination)?;
        self.tell(JoinRequest::Pause { source, destination, paused })
    }

    /// Ends a join. What it has carried stays.
    pub fn remove_join(&self, source: &str, destination: &str) -> Result<()> {
        let (source, destination) = ends(source, destination)?;
        self.tell(JoinRequest::Remove { source, destination })
    }

    /// The joins that this server runs, and those of other servers that have an end here.
    pub fn joins(&self) -> Result<Vec<JoinInfo>> {
        self.ask(JoinRequest::List)
    }

    /// Mounts the realm at `address`, after which `/NAME/CHANNEL` works wherever a channel's name
    /// does. Clients reach it through this server, under its rules and with these credentials.
    pub fn mount(&self, name: &str, address: &str, credentials: &Credentials) -> Result<()> {
        self.tell(JoinRequest::Mount {
            name: name.to_owned(),
            address: address.to_owned(),
            credentials: credentials.clone(),
        })
    }

    /// Removes a mount that no join uses.
    pub fn unmount(&self, name: &str) -> Result<()> {
        self.tell(JoinRequest::Unmount { name: name.to_owned() })
    }

    /// The mounts, in the order of their names.
    pub fn mounts(&self) -> Result<Vec<MountInfo>> {
        self.ask(JoinRequest::Mounts)
    }

    pub(crate) fn tell(&self, about: JoinRequest) -> Result<()> {
        self.ask::<()>(about).map(drop)
    }

    fn ask<T: DeserializeOwned>(&self, about: JoinRequest) -> Result<Vec<T>> {
        self.list(&Request::Joins { about })?.collect()
    }
}

fn ends(source: &str, destination: &str) -> Result<(End, End)> {
    Ok((source.parse()?, destination.parse()?))
}
