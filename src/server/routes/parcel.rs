//! A message on its way out, and the facts about it that every destination is told.

use crate::message::{Message, Value};

/// The subscriber that a route works for.
#[derive(Clone, Debug)]
pub struct Origin {
    pub channel: String,
    pub subscriber: String,
}

#[derive(Clone, Copy, Debug)]
pub struct Parcel<'a> {
    pub origin: &'a Origin,
    pub message: Message<'a>,
    pub tries: u32,
}

impl Parcel<'_> {
    pub const FACTS: [&'static str; 7] =
        ["type", "seq", "time", "tries", "channel", "subscriber", "id"];

    /// Each name in [`Self::FACTS`] with its value, which is the publisher's text for `type`.
    pub fn facts(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        Self::FACTS.into_iter().zip([
            self.message.type_name().to_owned(),
            self.message.seq().to_string(),
            self.message.time().to_string(),
            self.tries.to_string(),
            self.origin.channel.clone(),
            self.origin.subscriber.clone(),
            self.id(),
        ])
    }

    /// The same at each try, and for no other message anywhere.
    pub fn id(&self) -> String {
        format!("{}-{}", self.message.bookmark().ring(), self.message.seq())
    }

    /// All its properties as one JSON object, which holds no NUL and no line end.
    pub fn properties(&self) -> String {
        serde_json::to_string(&self.message.properties()).expect("names are strings")
    }
}

/// A property's value, with no quotes around a string.
pub fn plain_text(value: Value<'_>) -> String {
    match value {
        Value::String(text) => text.to_owned(),
        other => serde_json::json!(other).to_string(),
    }
}
