//! Remembers which types a selection wants, so that a type is checked and matched only once.
//!
//! Memory is bounded: when the cache is full it starts again, empty.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Properties, Selection, check_type, short};

const MAX_TYPES: usize = 1 << 16;
const MAX_NAME_BYTES: usize = 2 << 20;

/// What is known of one type. It is good until the next look-up.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Verdict {
    start: u32,
    length: u8,
    selected: Selected,
}

/// Which messages of a type are selected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Selected {
    #[default]
    None,
    All,
    ByFilter,
}

impl Verdict {
    /// The default verdict is about no type at all.
    #[inline]
    pub fn is_known(self) -> bool {
        self.length > 0
    }

    #[inline]
    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.length)
    }
}

#[derive(Debug)]
pub(super) struct Verdicts {
    pub selection: Selection,
    /// The names of all cached types, end to end.
    names: String,
    table: HashTable<Verdict>,
    hasher: RandomState,
    /// How often the patterns have been run.
    pub searches: u64,
}

impl Verdicts {
    pub fn new(selection: Selection) -> Self {
        Self {
            selection,
            names: String::new(),
            table: HashTable::new(),
            hasher: RandomState::default(),
            searches: 0,
        }
    }

    /// Gives back its memory. No verdict from before may be used again.
    pub fn forget(&mut self) {
        (self.names, self.table) = Default::default();
    }

    #[inline]
    pub fn name(&self, verdict: Verdict) -> &str {
        self.names.get(verdict.range()).unwrap_or_default()
    }

    /// Whether a message of this type is selected. Its metadata is looked at only for a filter.
    #[inline(always)]
    pub fn selects<'a>(&self, verdict: Verdict, metadata: impl FnOnce() -> &'a [u8]) -> bool {
        if verdict.selected == Selected::All {
            return true;
        }
        // Keeps the call, and the registers that it costs, off the path of a reader with no filter.
        #[cold]
        fn ask(selection: &Selection, metadata: &[u8]) -> bool {
            selection.selects_properties(Properties(metadata))
        }
        verdict.selected == Selected::ByFilter && ask(&self.selection, metadata())
    }

    /// The verdict on a type, tried first against the `last` one; `None` if it is no valid type.
    #[inline]
    pub fn look_up(&mut self, name: &[u8], last: Verdict) -> Option<Verdict> {
        let names = self.names.as_bytes();
        let is_it = |verdict: &Verdict| {
            names.get(verdict.range()).is_some_and(|known| short::same(known, name))
        };
        if last.is_known() && is_it(&last) {
            return Some(last);
        }
        let hash = self.hasher.hash_one(name);
        self.table.find(hash, is_it).copied().or_else(|| self.learn(name, hash))
    }

    #[cold]
    fn learn(&mut self, name: &[u8], hash: u64) -> Option<Verdict> {
        let name = str::from_utf8(name).ok().filter(|name| check_type(name).is_ok())?;
        if self.table.len() == MAX_TYPES || self.names.len() + name.len() > MAX_NAME_BYTES {
            self.table.clear();
            self.names.clear();
        }
        let verdict = Verdict {
            start: self.names.len() as u32,
            length: name.len() as u8,
            selected: match (self.selection.selects_type(name), self.selection.has_filter()) {
                (false, _) => Selected::None,
                (true, false) => Selected::All,
                (true, true) => Selected::ByFilter,
            },
        };
        self.searches += 1;
        self.names.push_str(name);
        let rehash = |known: &Verdict| self.hasher.hash_one(&self.names.as_bytes()[known.range()]);
        self.table.insert_unique(hash, verdict, rehash);
        Some(verdict)
    }
}
