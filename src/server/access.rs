//! Who may do what.
//!
//! Rules only grant. A client has the sum of the rules that match it, and nothing else.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use nix::unistd::{Gid, Group};
use regex::RegexSet;
use subtle::ConstantTimeEq;

use super::users::is_owner;
use crate::error::{Context, Result, error};
use crate::message::Selection;
use crate::wire::{End, Token, check_channel_name};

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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
#[derive(Debug, PartialEq)]
pub(super) struct Policy(Vec<(Subject, Arc<Grant>)>);

#[derive(Debug, PartialEq)]
enum Subject {
    Token(Token),
    Network(IpNet),
    Group(Gid),
}

#[derive(Debug, PartialEq)]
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

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn admits_other_users(&self) -> bool {
        self.0.iter().any(|(subject, _)| matches!(subject, Subject::Group(_)))
    }

    pub fn rights(&self, peer: &Peer, token: Option<&Token>) -> Result<Rights> {
        let everywhere = |rights: &[Right]| {
            Ok(Rights(vec![Arc::new(Grant { rights: rights.into(), channels: None, types: None })]))
        };
        match peer {
            Peer::Local { user, .. } if is_owner(*user) => {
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

/// A rule may also name a mounted channel, as `/MOUNT/NAME`.
pub(super) fn check_granted_channel(name: &str) -> Result<()> {
    if name.starts_with('/') { name.parse::<End>().map(drop) } else { check_channel_name(name) }
}

fn check(rule: &Rule) -> Result<(Subject, Arc<Grant>)> {
    check_rights(rule)?;
    let (rights, channels) = (rule.rights.clone(), rule.channels.clone());
    channels.iter().flatten().try_for_each(|name| check_granted_channel(name))?;
    let types = rule.types.as_deref().map(anchor).transpose()?;
    Ok((Subject::new(&rule.who)?, Arc::new(Grant { rights, channels, types })))
}

pub(super) fn check_who(who: &Who) -> Result<()> {
    Subject::new(who).map(drop)
}

pub(super) fn check_rights(rule: &Rule) -> Result<()> {
    let fault = if rule.rights.is_empty() {
        "the rule grants nothing: give it read, publish or admin"
    } else if rule.channels.as_ref().is_some_and(Vec::is_empty) || rule.types.as_deref() == Some("")
    {
        "the rule grants nothing: name some channels and types, or leave the key out for all"
    } else if rule.rights.contains(&Right::Admin)
        && (rule.types.is_some() || !matches!(rule.who, Who::Token(_)))
    {
        "admin needs a token, and cannot be limited by type"
    } else {
        return Ok(());
    };
    Err(error!(InvalidInput, "{fault}"))
}

/// A pattern that matches where this one matches the whole type.
pub(super) fn anchor(pattern: &str) -> Result<String> {
    let anchored = format!(r"\A(?:{pattern})\z");
    // Checked alone first, so that a pattern such as `a)|(b` cannot break out of its anchors.
    Selection::matching(pattern).and_then(|_| Selection::matching(&anchored)).map(|_| anchored)
}

impl Subject {
    fn new(who: &Who) -> Result<Self> {
        match who {
            Who::Token(token) if token.0.len() < MIN_TOKEN_BYTES => Err(error!(
                InvalidInput,
                "the token is too short: it needs at least {MIN_TOKEN_BYTES} characters"
            )),
            Who::Token(token) => Ok(Self::Token(token.clone())),
            Who::Address(text) => {
                let single =
                    |_| text.trim().parse().map(|address: IpAddr| address.to_canonical().into());
                text.trim().parse().or_else(single).map(Self::Network).map_err(|_| {
                    error!(
                        InvalidInput,
                        "invalid address {text:?}: expected one such as 10.1.2.3 or 10.1.0.0/16"
                    )
                })
            }
            Who::Group(name) => {
                let group = match name.parse() {
                    Ok(number) => Some(Gid::from_raw(number)),
                    Err(_) => Group::from_name(name)
                        .context("cannot look up the group")?
                        .map(|group| group.gid),
                };
                group
                    .map(Self::Group)
                    .ok_or_else(|| error!(InvalidInput, "there is no group {name:?}"))
            }
        }
    }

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
