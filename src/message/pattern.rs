//! Compiles a regular expression, within limits on time and memory.
//!
//! The library limits only what it has compiled. Before that, it spells out each class as ranges, and
//! folds case one character at a time: a pattern of classes could take it minutes and 250 MB. So
//! that work is counted first, from the syntax tree.

use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ast::{self, Ast, ClassSetItem, Flag, Flags, Span, parse::Parser};
use regex_syntax::hir::{Class, HirKind};

use crate::error::{Error, Result, error};

/// The longest pattern, which is room for a list of several thousand types.
const MAX_PATTERN_BYTES: usize = 64 << 10;
/// The most memory that a compiled pattern may take. Each `.` in such a list needs about 1 KiB.
const MAX_COMPILED_BYTES: usize = 32 << 20;
/// The most ranges in all classes. That is more `\w` than can be compiled.
const MAX_RANGES: u64 = 1 << 20;
/// The most characters folded and ranges merged, each of which takes a few nanoseconds.
const MAX_STEPS: u64 = 1 << 27;
const ALL_CHARS: u64 = char::MAX as u64 + 1;

pub fn compile(pattern: &str) -> Result<Regex> {
    compile_for(pattern, true)
}

pub fn compile_for(pattern: &str, is_unicode: bool) -> Result<Regex> {
    let length = pattern.len();
    if length > MAX_PATTERN_BYTES {
        return Err(error!(
            InvalidInput,
            "invalid regex: it is {length} bytes long, and the limit is {MAX_PATTERN_BYTES}"
        ));
    }
    let tree = Parser::new().parse(pattern).map_err(invalid)?;
    ast::visit(&tree, Cost { pattern, is_unicode, ..Cost::default() })?;
    RegexBuilder::new(pattern)
        .unicode(is_unicode)
        .size_limit(MAX_COMPILED_BYTES)
        .build()
        .map_err(invalid)
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    error!(InvalidInput, "invalid regex: {cause}")
}

/// An upper bound on the work for the classes so far. A flag counts from where it is first set.
#[derive(Default)]
struct Cost<'a> {
    pattern: &'a str,
    is_unicode: bool,
    folds_case: bool,
    ranges: u64,
    steps: u64,
    /// The ranges and characters within the outermost open bracket.
    open_ranges: u64,
    open_chars: u64,
}

impl Cost<'_> {
    fn note_flags(&mut self, flags: &Flags) {
        self.is_unicode |= flags.flag_state(Flag::Unicode) == Some(true);
        self.folds_case |= flags.flag_state(Flag::CaseInsensitive) == Some(true);
    }

    fn merge(&mut self, ranges: u64, chars: u64) {
        self.ranges += ranges;
        self.open_ranges += ranges;
        self.open_chars += chars;
        self.steps += self.open_ranges;
    }

    fn fold(&mut self, chars: u64) {
        if self.is_unicode && self.folds_case {
            self.steps += chars.min(ALL_CHARS);
        }
    }

    /// Merges a class such as `\w` or `\p{Greek}`, and returns how many characters it has.
    fn merge_named(&mut self, span: &Span) -> u64 {
        let text = &self.pattern[span.start.offset..span.end.offset];
        let class = self.is_unicode.then(|| regex_syntax::parse(text).ok()).flatten();
        let ranges = match class.as_ref().map(|class| class.kind()) {
            Some(HirKind::Class(Class::Unicode(class))) => class.ranges(),
            _ => &[],
        };
        let chars = ranges.iter().map(|range| range.len() as u64).sum();
        self.merge(ranges.len() as u64, chars);
        chars
    }

    fn merge_unicode(&mut self, class: &ast::ClassUnicode) {
        let chars = self.merge_named(&class.span);
        // It is folded before it is negated.
        self.fold(if class.is_negated() { ALL_CHARS } else { chars });
    }

    fn check(&self) -> Result<()> {
        if self.ranges > MAX_RANGES || self.steps > MAX_STEPS {
            return Err(invalid(
                "its classes would take too long to compile; use fewer, or ASCII ones such as [0-9A-Za-z]",
            ));
        }
        Ok(())
    }
}

impl ast::Visitor for Cost<'_> {
    type Output = ();
    type Err = Error;

    fn finish(self) -> Result<()> {
        self.check()
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<()> {
        (self.open_ranges, self.open_chars) = (0, 0);
        match node {
            Ast::Flags(set) => self.note_flags(&set.flags),
            Ast::Group(group) => group.flags().into_iter().for_each(|flags| self.note_flags(flags)),
            Ast::ClassPerl(class) => _ = self.merge_named(&class.span),
            Ast::ClassUnicode(class) => self.merge_unicode(class),
            _ => {}
        }
        self.check()
    }

    fn visit_post(&mut self, node: &Ast) -> Result<()> {
        if let Ast::ClassBracketed(_) = node {
            self.fold(self.open_chars);
        }
        Ok(())
    }

    fn visit_class_set_item_post(&mut self, item: &ClassSetItem) -> Result<()> {
        match item {
            ClassSetItem::Empty(_) | ClassSetItem::Union(_) => {}
            ClassSetItem::Literal(_) => self.merge(1, 1),
            ClassSetItem::Range(range) => {
                self.merge(1, u64::from(range.end.c) - u64::from(range.start.c) + 1)
            }
            ClassSetItem::Ascii(class) => {
                self.merge(4, if class.negated { ALL_CHARS } else { 128 })
            }
            ClassSetItem::Perl(class) => _ = self.merge_named(&class.span),
            ClassSetItem::Unicode(class) => self.merge_unicode(class),
            ClassSetItem::Bracketed(class) => {
                self.fold(self.open_chars);
                self.merge(1, if class.negated { ALL_CHARS } else { 0 });
            }
        }
        self.check()
    }

    fn visit_class_set_binary_op_post(&mut self, _: &ast::ClassSetBinaryOp) -> Result<()> {
        // Each side is folded by itself.
        (0..2).for_each(|_| self.fold(self.open_chars));
        self.merge(0, 0);
        self.check()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_that_would_take_long_are_refused_before_they_are_compiled() {
        let folded = [r"[\s\S]", r"\p{Any}", r"\P{Any}", "[a[^b]]", "[[:^alpha:]a]", r"[\D&&a]"];
        let literals: String = ('\u{800}'..).step_by(2).take(20_000).collect();
        let others = [r"\w".repeat(30_000), format!("[{literals}]")];
        for pattern in
            folded.map(|class| format!("(?i:{})", class.repeat(4000))).iter().chain(&others)
        {
            let error = compile(pattern).unwrap_err();
            assert!(error.message().contains("too long to compile"), "{pattern:.20}: {error}");
        }
        assert!(compile_for(&format!("(?iu){}", r"[\s\S]".repeat(4000)), false).is_err());
    }

    #[test]
    fn long_lists_of_usual_classes_are_compiled() {
        let list = |entry: &str, count| format!("(?i){}", vec![entry; count].join("|"));
        assert!(compile(&list(r"[a-z][^.]\d", 1000)).unwrap().is_match(b"Ax7"));
        assert!(compile(&list(r"[\w-]", 10)).unwrap().is_match("É".as_bytes()));
        assert!(compile_for(&list(r"[\w\S]", 4000), false).unwrap().is_match(b"a"));
    }
}
