//! The tagged entries that a record's metadata and a frame's trailer are made of.
//!
//! ```text
//! u8     tag      readers pass over tags that they do not know
//! u16    length
//! bytes  content
//! ```

pub const HEAD_BYTES: usize = 3;

/// Every tag, so that none is given twice.
pub mod tag {
    pub const STRING: u8 = 1;
    pub const INTEGER: u8 = 2;
    pub const FLOAT: u8 = 3;
    pub const BOOLEAN: u8 = 4;
    pub const DELAY: u8 = 5;
    pub const NOT_BEFORE: u8 = 6;
    pub const TIME_TO_LIVE: u8 = 7;
    pub const RECIPIENT: u8 = 8;
    pub const ORIGIN: u8 = 9;
    /// In a trailer: the frame stands for messages that a join could not carry.
    pub const LOSS: u8 = 17;
    /// In a trailer: which remote publisher sent the frame, and its number for it.
    pub const PRODUCER: u8 = 16;
}

/// Appends an entry whose content is these parts, which must come to less than 64 KiB.
#[inline(always)]
pub fn put(out: &mut Vec<u8>, tag: u8, parts: &[&[u8]]) {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    let [low, high] = (length as u16).to_le_bytes();
    out.extend_from_slice(&[tag, low, high]);
    parts.iter().for_each(|part| out.extend_from_slice(part));
}

/// Each entry's tag and content, up to the first that runs past the end.
#[inline]
pub fn iter(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> + Clone {
    std::iter::from_fn(move || {
        let (&[tag, length @ ..], rest) = bytes.split_first_chunk::<HEAD_BYTES>()?;
        let content;
        (content, bytes) = rest.split_at_checked(u16::from_le_bytes(length).into())?;
        Some((tag, content))
    })
}

/// Removes the entries that `unwanted` picks.
pub fn remove(bytes: &mut Vec<u8>, unwanted: impl Fn(u8, &[u8]) -> bool) {
    let mut start = 0;
    while let Some((length, goes)) = {
        iter(&bytes[start..])
            .next()
            .map(|(tag, content)| (HEAD_BYTES + content.len(), unwanted(tag, content)))
    } {
        if goes {
            bytes.drain(start..start + length);
        } else {
            start += length;
        }
    }
}
