//! Who may do what.
//!
//! Rules only grant. A client has the sum of the rules that match it, and nothing else.

mod rights;

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use nix::unistd::{Gid, Group};
use subtle::ConstantTimeEq;

use super::users::is_owner;
use crate::error::{Context, Result, error};
use crate::message::Selection;
use crate::wire::{DEAD_LETTER_CHANNEL, End, Token, check_channel_name};
use rights::Grant;
pub use rights::Right;
pub(super) use rights::Rights;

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

    /// Whether a local client may be passed descriptors. Whoever has one can lock or cut the file,
    /// and so stop the whole server.
    pub fn lets_map(&self, peer: &Peer) -> bool {
        matches!(peer, Peer::Local { user, .. } if is_owner(*user))
            || self.covering(peer, None).any(|(_, grant)| grant.rights.contains(&Right::Map))
    }

    pub fn rights(&self, peer: &Peer, token: Option<&Token>) -> Result<Rights> {
        let everywhere = |rights: &[Right]| {
            let grant = |channels| Arc::new(Grant { rights: rights.into(), channels, types: None });
            Ok(Rights(vec![grant(None), grant(Some(vec![DEAD_LETTER_CHANNEL.to_owned()]))]))
        };
        match peer {
            Peer::Local { user, .. } if is_owner(*user) => {
                return everywhere(&[Right::Admin]);
            }
            Peer::Remote(address) if self.0.is_empty() && is_loopback(address.ip()) => {
                return everywhere(&[Right::Take, Right::Join]);
            }
            _ => {}
        }
        // Mapping is a way to use other rights, and lets nobody in.
        let lets_in = |grant: &Grant| grant.rights.iter().any(|right| *right != Right::Map);
        let matching: Vec<_> =
            self.covering(peer, token).filter(|(_, grant)| lets_in(grant)).collect();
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

    fn covering(
        &self,
        peer: &Peer,
        token: Option<&Token>,
    ) -> impl Iterator<Item = &(Subject, Arc<Grant>)> {
        self.0.iter().filter(move |(subject, _)| subject.covers(peer, token))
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
        "the rule grants nothing: give it a right, such as read or publish"
    } else if rule.channels.as_ref().is_some_and(Vec::is_empty) || rule.types.as_deref() == Some("")
    {
        "the rule grants nothing: name some channels and types, or leave the key out for all"
    } else if rule.rights.contains(&Right::Admin)
        && (rule.types.is_some() || !matches!(rule.who, Who::Token(_)))
    {
        "admin needs a token, and cannot be limited by type"
    } else if rule.rights.contains(&Right::Take) && rule.types.is_some() {
        "take cannot be limited by type, since a subscriber may select any"
    } else if rule.rights.contains(&Right::Map)
        && (rule.types.is_some() || rule.channels.is_some() || !matches!(rule.who, Who::Group(_)))
    {
        "map needs a group, and cannot be limited by channel or type; give it a rule of its own"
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
