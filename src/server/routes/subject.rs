//! The template of a mail's subject, such as `M{prop.mag} at {prop.place}`.

use super::parcel::{Parcel, plain_text};
use crate::error::{Result, error};

const MAX_CHARACTERS: usize = 200;

#[derive(Debug)]
pub struct Subject(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Text(String),
    Fact(String),
    Property(String),
}

impl Subject {
    pub fn parse(template: &str) -> Result<Self> {
        let invalid = || {
            let facts = Parcel::FACTS.join(", ");
            error!(
                InvalidInput,
                "invalid subject {template:?}: braces may hold {facts} or prop.NAME"
            )
        };
        let (mut pieces, mut rest) = (Vec::new(), template);
        while let Some((text, after)) = rest.split_once('{') {
            let name;
            (name, rest) = after.split_once('}').ok_or_else(invalid)?;
            let field = match name.strip_prefix("prop.") {
                Some(property) => Piece::Property(property.into()),
                None if Parcel::FACTS.contains(&name) => Piece::Fact(name.into()),
                None => return Err(invalid()),
            };
            pieces.extend([Piece::Text(text.into()), field]);
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Self(pieces))
    }

    /// One line, in which a property that the message lacks is empty.
    pub(super) fn fill(&self, parcel: Parcel<'_>) -> String {
        let pieces = self.0.iter().filter_map(|piece| match piece {
            Piece::Text(text) => Some(text.clone()),
            Piece::Fact(name) => parcel.facts().find(|fact| fact.0 == name).map(|fact| fact.1),
            Piece::Property(name) => parcel.message.properties().get(name).map(plain_text),
        });
        let line = String::from_iter(pieces).replace(char::is_control, " ");
        // A mail reader would decode what follows `=?`, line ends and all.
        line.replace("=?", "= ?").chars().take(MAX_CHARACTERS).collect()
    }
}
