//! Splits a filter into tokens. What fits none is passed on, for the parser to say what it expected.

use super::mistake::{Mistake, Parsed};

const KEYWORDS: [&str; 11] =
    ["AND", "OR", "NOT", "BETWEEN", "IN", "LIKE", "ESCAPE", "IS", "NULL", "TRUE", "FALSE"];
/// Longest first. Some belong to other languages, and are here so that they can get a hint.
const SYMBOLS: [&str; 20] = [
    "<>", "<=", ">=", "==", "!=", "=>", "=<", "&&", "||", "--", "=", "<", ">", "+", "-", "*", "/",
    "(", ")", ",",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, in upper case, or a symbol.
    Fixed(&'static str),
    Name,
    QuotedName,
    String,
    Number,
    Stray,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// The offset in bytes.
    pub at: usize,
}

impl<'a> Token<'a> {
    /// The first token at or after this offset.
    pub fn read(source: &'a str, from: usize) -> Parsed<Self> {
        let rest =
            source[from..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let at = source.len() - rest.len();
        let unclosed = |what, quote| {
            Mistake::new(
                at,
                format_args!("expected a closing {quote} for the {what} that starts here"),
            )
        };
        let (kind, length) = match rest.chars().next() {
            None => (Kind::End, 0),
            Some('\'') => (Kind::String, quoted(rest).ok_or_else(|| unclosed("string", '\''))?),
            Some('"') => (Kind::QuotedName, quoted(rest).ok_or_else(|| unclosed("name", '"'))?),
            Some(_) if matches!(rest.as_bytes(), [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]) => {
                (Kind::Number, number(rest))
            }
            Some(first) if is_in_name(first) => {
                let word = rest.split(|c| !is_in_name(c)).next().unwrap_or_default();
                let keyword = KEYWORDS.into_iter().find(|known| known.eq_ignore_ascii_case(word));
                (keyword.map_or(Kind::Name, Kind::Fixed), word.len())
            }
            Some(first) => match SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
                Some(symbol) => (Kind::Fixed(symbol), symbol.len()),
                None => (Kind::Stray, first.len_utf8()),
            },
        };
        Ok(Self { kind, text: &rest[..length], at })
    }

    /// What stands between the quotes of a string or a quoted name.
    pub fn unquoted(self) -> String {
        let quote = &self.text[..1];
        self.text[1..self.text.len() - 1].replace(&quote.repeat(2), quote)
    }

    /// What someone who wrote this in the wrong place may have meant.
    pub fn hint(self) -> Option<&'static str> {
        Some(match (self.kind, self.text) {
            (Kind::Fixed("NULL"), _) => "test for a missing property with IS NULL or IS NOT NULL",
            (Kind::QuotedName, _) | (_, "‘" | "’" | "“" | "”" | "`") => {
                "a string goes in straight single quotes, and a name in double quotes"
            }
            (_, "==") => "write =",
            (_, "!=") => "write <>",
            (_, "=>") => "write >=",
            (_, "=<") => "write <=",
            (_, "&&" | "&") => "write AND",
            (_, "||" | "|") => "write OR",
            (_, "!") => "write NOT",
            (_, "[") => "a list goes in parentheses",
            (_, "--") => "a filter has no comments",
            (_, "." | ":") => r#"such a name goes in double quotes, as in "data.start""#,
            _ => return None,
        })
    }
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

/// The length up to the closing quote, if there is one. A doubled quote stands for itself.
fn quoted(text: &str) -> Option<usize> {
    let (quote, mut end) = (&text[..1], 0);
    while text[end..].starts_with(quote) {
        end += text[end + 1..].find(quote)? + 2;
    }
    Some(end)
}

/// The length of a number with any letters that cling to it, so that `4x` is refused as a whole.
fn number(text: &str) -> usize {
    let is_over = |&(at, character): &(usize, char)| match character {
        '+' | '-' => !text[..at].ends_with(['e', 'E']),
        other => other != '.' && !is_in_name(other),
    };
    text.char_indices().find(is_over).map_or(text.len(), |(at, _)| at)
}
