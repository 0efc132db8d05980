//! LIKE patterns, matched in one pass over the text.
//!
//! `%` cuts a pattern into stretches. The first and the last are tied to the ends of the text.
//! Each other one is taken where it first occurs, which leaves the most room for the rest, so
//! nothing is ever tried twice.

use foldhash::HashMap;

/// The longest stretch between two `%` that has a `_` in it: a bit for each character.
const MAX_MASKED_CHARS: usize = u128::BITS as usize;

/// Characters, with `None` for `_`.
type Stretch = Vec<Option<char>>;

#[derive(Debug)]
pub struct Pattern {
    start: Stretch,
    middle: Vec<Needle>,
    /// Last character first. `None` if the pattern has no `%`.
    end: Option<Stretch>,
}

impl Pattern {
    pub fn compile(pattern: &str, escape: Option<char>) -> Result<Self, String> {
        let (mut stretches, mut last) = (Vec::new(), Stretch::new());
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            match character {
                _ if Some(character) == escape => {
                    let escaped = characters.next().filter(|c| ['%', '_', character].contains(c));
                    last.push(Some(escaped.ok_or_else(|| {
                        format!("expected %, _ or {character:?} after each {character:?} here")
                    })?));
                }
                '%' => stretches.push(std::mem::take(&mut last)),
                '_' => last.push(None),
                plain => last.push(Some(plain)),
            }
        }
        let mut stretches = stretches.into_iter();
        let Some(start) = stretches.next() else {
            return Ok(Self { start: last, middle: Vec::new(), end: None });
        };
        let middle = stretches.filter(|stretch| !stretch.is_empty()).map(Needle::new);
        last.reverse();
        Ok(Self { start, middle: middle.collect::<Result<_, _>>()?, end: Some(last) })
    }

    pub fn matches(&self, text: &str) -> bool {
        let mut rest = text.chars();
        if !takes(&self.start, &mut rest) {
            return false;
        }
        let Some(end) = &self.end else { return rest.next().is_none() };
        takes(end, rest.by_ref().rev())
            && self.middle.iter().try_fold(rest.as_str(), |rest, next| next.after(rest)).is_some()
    }
}

/// Whether the next characters are this stretch.
fn takes(stretch: &Stretch, mut text: impl Iterator<Item = char>) -> bool {
    stretch.iter().all(|wanted| text.next().is_some_and(|found| wanted.is_none_or(|c| c == found)))
}

/// A stretch to search for.
#[derive(Debug)]
enum Needle {
    Plain(String),
    /// For the shift-and search: a bit for each place where a character, or any, may stand.
    Masked {
        places: HashMap<char, u128>,
        any: u128,
        last: u128,
    },
}

impl Needle {
    fn new(stretch: Stretch) -> Result<Self, String> {
        if let Some(plain) = stretch.iter().copied().collect() {
            return Ok(Self::Plain(plain));
        }
        if stretch.len() > MAX_MASKED_CHARS {
            return Err(format!(
                "a stretch with _ between two % has {} characters, and the limit is {MAX_MASKED_CHARS}",
                stretch.len()
            ));
        }
        let (mut places, mut any) = (HashMap::default(), 0);
        for (place, wanted) in stretch.iter().enumerate() {
            *wanted.map_or(&mut any, |c| places.entry(c).or_default()) |= 1 << place;
        }
        Ok(Self::Masked { places, any, last: 1 << (stretch.len() - 1) })
    }

    /// What follows its first occurrence.
    fn after<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Plain(plain) => text.split_once(plain.as_str()).map(|(_, rest)| rest),
            Self::Masked { places, any, last } => {
                let (mut rest, mut matched) = (text.chars(), 0);
                while matched & last == 0 {
                    let fits = any | places.get(&rest.next()?).unwrap_or(&0);
                    matched = (matched << 1 | 1) & fits;
                }
                Some(rest.as_str())
            }
        }
    }
}
