//! Who may do what.
//!
//! Rules only grant. A client has the sum of the rules that match it, and nothing else.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use nix::unistd::{Gid, Group};
use regex::RegexSet;
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::error::{Context, Result, error};
use crate::message::Selection;
use crate::wire::Token;

/// Shorter tokens could be guessed.
const MIN_TOKEN_BYTES: usize = 16;

/// Grants rights to some clients.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rule {
    /// Whom it is about.
    pub who: Who,
    /// What they may do.
    pub rights: Vec<Right>,
    /// In which channels; by default in all.
    pub channels: Option<Vec<String>>,
    /// With which types: a regular expression that must match the whole type. By default with all.
    pub types: Option<String>,
}

impl Rule {
    /// Grants these rights in all channels and for all types.
    pub fn new(who: Who, rights: impl Into<Vec<Right>>) -> Self {
        Self { who, rights: rights.into(), channels: None, types: None }
    }
}

/// The clients that a [`Rule`] is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Who {
    /// Those who show this token, of at least 16 bytes.
    Token(Token),
    /// Those who connect from this address or network, such as `10.1.0.0/16`.
    Address(String),
    /// The local users in this group, given by name or number.
    Group(String),
}

/// Something that a client may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Right {
    /// Read messages, and list types and clients.
    Read,
    /// Send messages.
    Publish,
    /// All that, and manage channels. Only a token can have it.
    Admin,
}

/// Where a connection comes from.
#[derive(Clone, Debug)]
pub(super) enum Peer {
    Local { user: u32, groups: Vec<Gid> },
    Remote(std::net::SocketAddr),
}

/// The rules, checked.
#[derive(Debug)]
pub(super) struct Policy(Vec<(Subject, Arc<Grant>)>);

#[derive(Debug)]
enum Subject {
    Token(Token),
    Network(IpNet),
    Group(Gid),
}

#[derive(Debug)]
struct Grant {
    rights: Vec<Right>,
    channels: Option<Vec<String>>,
    /// Anchored at both ends.
    types: Option<String>,
}

/// What one client may do.
#[derive(Clone, Debug)]
pub(super) struct Rights(Vec<Arc<Grant>>);

impl Policy {
    pub fn new(rules: &[Rule]) -> Result<Self> {
        let checked = rules.iter().zip(1..).map(|(rule, number)| {
            check(rule).map_err(|error| error.about(format_args!("access rule {number}")))
        });
        checked.collect::<Result<_>>().map(Self)
    }

    pub fn admits_other_users(&self) -> bool {
        self.0.iter().any(|(subject, _)| matches!(subject, Subject::Group(_)))
    }

    pub fn rights(&self, peer: &Peer, token: Option<&Token>) -> Result<Rights> {
        let everywhere = |rights: &[Right]| {
            Ok(Rights(vec![Arc::new(Grant { rights: rights.into(), channels: None, types: None })]))
        };
        match peer {
            Peer::Local { user, .. }
                if *user == 0 || *user == rustix::process::geteuid().as_raw() =>
            {
                return everywhere(&[Right::Admin]);
            }
            Peer::Remote(address) if self.0.is_empty() && is_loopback(address.ip()) => {
                return everywhere(&[Right::Read, Right::Publish]);
            }
            _ => {}
        }
        let matching: Vec<_> =
            self.0.iter().filter(|(subject, _)| subject.covers(peer, token)).collect();
        if token.is_some()
            && !matching.iter().any(|(subject, _)| matches!(subject, Subject::Token(_)))
        {
            return Err(error!(Denied, "access denied: the server does not know this token"));
        }
        match (matching.is_empty(), peer) {
            (false, _) => {
                Ok(Rights(matching.into_iter().map(|(_, grant)| grant.clone()).collect()))
            }
            (true, Peer::Local { user, .. }) => {
                Err(error!(Denied, "access denied: user {user} may not use this realm"))
            }
            (true, Peer::Remote(address)) => {
                Err(error!(Denied, "access denied: {} has no rights without a token", address.ip()))
            }
        }
    }
}

pub(super) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

fn check(rule: &Rule) -> Result<(Subject, Arc<Grant>)> {
    let subject = match &rule.who {
        Who::Token(token) if token.0.len() < MIN_TOKEN_BYTES => {
            return Err(error!(
                InvalidInput,
                "its token is too short: it needs at least {MIN_TOKEN_BYTES} characters"
            ));
        }
        Who::Token(token) => Subject::Token(token.clone()),
        Who::Address(text) => {
            match text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
                Ok(network) => Subject::Network(network),
                Err(_) => {
                    return Err(error!(
                        InvalidInput,
                        "invalid address {text:?}: expected one such as 10.1.2.3 or 10.1.0.0/16"
                    ));
                }
            }
        }
        Who::Group(name) => {
            let named =
                Group::from_name(name).context("cannot look up the group")?.map(|group| group.gid);
            let group = named.or_else(|| name.parse().ok().map(Gid::from_raw));
            Subject::Group(group.ok_or_else(|| error!(InvalidInput, "there is no group {name:?}"))?)
        }
    };
    if rule.rights.is_empty() {
        return Err(error!(InvalidInput, "it grants nothing: give it read, publish or admin"));
    }
    if rule.rights.contains(&Right::Admin)
        && (rule.types.is_some() || !matches!(subject, Subject::Token(_)))
    {
        return Err(error!(InvalidInput, "admin needs a token, and cannot be limited by type"));
    }
    // Checked alone first, so that a pattern such as `a)|(b` cannot break out of its anchors.
    let anchor = |pattern: &String| {
        let anchored = format!(r"\A(?:{pattern})\z");
        Selection::matching(pattern).and(Selection::matching(&anchored)).map(|_| anchored)
    };
    let types = rule.types.as_ref().map(anchor).transpose()?;
    Ok((
        subject,
        Arc::new(Grant { rights: rule.rights.clone(), channels: rule.channels.clone(), types }),
    ))
}

impl Subject {
    fn covers(&self, peer: &Peer, token: Option<&Token>) -> bool {
        match (self, peer) {
            (Self::Token(ours), _) => {
                token.is_some_and(|theirs| ours.0.as_bytes().ct_eq(theirs.0.as_bytes()).into())
            }
            (Self::Network(network), Peer::Remote(address)) => {
                network.contains(&address.ip().to_canonical())
            }
            (Self::Group(group), Peer::Local { groups, .. }) => groups.contains(group),
            _ => false,
        }
    }
}

impl Rights {
    /// Whether it has any right in this channel.
    pub fn sees(&self, channel: &str) -> bool {
        self.in_channel(channel).next().is_some()
    }

    pub fn require_any(&self, channel: &str) -> Result<()> {
        self.sees(channel)
            .then_some(())
            .ok_or_else(|| error!(Denied, "access denied: no rights in channel {channel:?}"))
    }

    /// Fails unless it has the right in this channel for some types. Says whether for all.
    pub fn require(&self, right: Right, channel: &str) -> Result<bool> {
        match self.granting(right, channel).map(|grant| grant.types.is_none()).max() {
            Some(all_types) => Ok(all_types),
            None if right == Right::Admin => Err(error!(
                Denied,
                "access denied: managing channel {channel:?} needs the Unix socket or an admin token"
            )),
            None => Err(error!(
                Denied,
                "access denied: no right to {} in channel {channel:?}",
                if right == Right::Read { "read" } else { "publish" }
            )),
        }
    }

    /// The types for which it has the right in this channel; `None` for all. This compiles them.
    pub fn types(&self, right: Right, channel: &str) -> Result<Option<RegexSet>> {
        if self.require(right, channel)? {
            return Ok(None);
        }
        let patterns = self.granting(right, channel).filter_map(|grant| grant.types.as_ref());
        RegexSet::new(patterns).map(Some).map_err(|cause| {
            error!(Denied, "access denied: the rules for this client are too large: {cause}")
        })
    }

    fn granting(&self, right: Right, channel: &str) -> impl Iterator<Item = &Grant> {
        self.in_channel(channel).filter(move |grant| {
            grant.rights.contains(&right) || grant.rights.contains(&Right::Admin)
        })
    }

    fn in_channel(&self, channel: &str) -> impl Iterator<Item = &Grant> {
        let names_it = move |names: &Vec<String>| names.iter().any(|name| name == channel);
        self.0
            .iter()
            .map(|grant| &**grant)
            .filter(move |grant| grant.channels.as_ref().is_none_or(names_it))
    }
}
