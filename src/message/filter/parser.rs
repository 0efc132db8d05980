//! Compiles a filter by recursive descent, and refuses types that no message could make fit.
//!
//! ```text
//! or         and {OR and}
//! and        not {AND not}
//! not        NOT not | predicate
//! predicate  sum [comparison sum | IS [NOT] NULL | [NOT] BETWEEN sum AND sum
//!                | [NOT] IN ( literal {, literal} ) | [NOT] LIKE string [ESCAPE string]]
//! sum        product {(+ | -) product}
//! product    factor {(* | /) factor}
//! factor     literal | name | (+ | -) factor | ( or )
//! ```

use super::expression::{Expression, Junction};
use super::lexer::{Kind, Token};
use super::like::Pattern;
use super::mistake::{EXCERPT_CHARS, Mistake, Parsed};
use super::scalar::{Comparison, Literal, Operation, Set};
use crate::message::Value;
use crate::message::record::check_name;

/// How deep parentheses, NOT and signs may nest. This bounds the stack.
const MAX_DEPTH: usize = 64;
/// The most names and values, apart from those in IN lists. This bounds the work for a message.
const MAX_OPERANDS: usize = 8192;

const COMPARISONS: [(&str, Comparison); 6] = [
    ("=", Comparison::Equal),
    ("<>", Comparison::Unequal),
    ("<", Comparison::Less),
    ("<=", Comparison::AtMost),
    (">", Comparison::Greater),
    (">=", Comparison::AtLeast),
];
const SUMS: [(&str, Operation); 2] = [("+", Operation::Add), ("-", Operation::Subtract)];
const PRODUCTS: [(&str, Operation); 2] = [("*", Operation::Multiply), ("/", Operation::Divide)];

pub fn parse(source: &str) -> Parsed<Expression> {
    let mut parser = Parser { source, token: Token::read(source, 0)?, depth: 0, operands: 0 };
    let filter = parser.or()?;
    if parser.token.kind != Kind::End {
        return Err(parser.expected("an operator or the end"));
    }
    filter.of_type(Some(Type::Condition))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Condition,
    Number,
    String,
}

impl Type {
    fn name(self) -> &'static str {
        match self {
            Self::Condition => "a condition",
            Self::Number => "a number",
            Self::String => "a string",
        }
    }
}

/// An expression, and the offset where it starts.
struct Term(Expression, usize);

impl Term {
    /// `None` if it depends on the message.
    fn known_type(&self) -> Option<Type> {
        match &self.0 {
            Expression::Property(_) => None,
            Expression::Literal(Literal::String(_)) => Some(Type::String),
            Expression::Literal(Literal::Other(Value::Integer(_) | Value::Float(_)))
            | Expression::Arithmetic(..) => Some(Type::Number),
            _ => Some(Type::Condition),
        }
    }

    fn of_type(self, wanted: Option<Type>) -> Parsed<Expression> {
        match wanted.zip(self.known_type()) {
            Some((wanted, found)) if wanted != found => Err(Mistake::new(
                self.1,
                format_args!("expected {}, found {}", wanted.name(), found.name()),
            )),
            _ => Ok(self.0),
        }
    }
}

struct Parser<'a> {
    source: &'a str,
    /// The first token that is not yet taken.
    token: Token<'a>,
    depth: usize,
    operands: usize,
}

type Rule<'a> = fn(&mut Parser<'a>) -> Parsed<Term>;

/// The grammar.
impl<'a> Parser<'a> {
    fn or(&mut self) -> Parsed<Term> {
        self.join("OR", Junction::Or, Self::and)
    }

    fn and(&mut self) -> Parsed<Term> {
        self.join("AND", Junction::And, Self::not)
    }

    fn join(&mut self, keyword: &'static str, junction: Junction, part: Rule<'a>) -> Parsed<Term> {
        let first = part(self)?;
        if !self.sees(keyword) {
            return Ok(first);
        }
        let (at, mut parts) = (first.1, vec![first.of_type(Some(Type::Condition))?]);
        while self.takes(keyword)? {
            parts.push(self.typed(part, Type::Condition)?);
        }
        Ok(Term(Expression::Join(junction, parts), at))
    }

    fn not(&mut self) -> Parsed<Term> {
        if !self.sees("NOT") {
            return self.predicate();
        }
        let at = self.token.at;
        let condition = self.nested(Self::not)?.of_type(Some(Type::Condition))?;
        Ok(Term(Expression::Not(condition.into()), at))
    }

    fn predicate(&mut self) -> Parsed<Term> {
        let subject = self.sum()?;
        let at = subject.1;
        if let Some(comparison) = self.sees_one_of(&COMPARISONS) {
            self.advance()?;
            let other = self.sum()?.of_type(subject.known_type())?;
            if self.sees_one_of(&COMPARISONS).is_some() {
                return Err(self.expected("AND or OR between two comparisons"));
            }
            return Ok(Term(Expression::Compare(subject.0.into(), comparison, other.into()), at));
        }
        let (has_is, has_not) = (self.takes("IS")?, self.takes("NOT")?);
        let test = if has_is {
            self.require("NULL", "NULL")?;
            Expression::IsNull(subject.0.into())
        } else if self.takes("BETWEEN")? {
            return self.range(subject, has_not);
        } else if self.takes("IN")? {
            Expression::In(subject.0.into(), self.list()?.into())
        } else if self.takes("LIKE")? {
            Expression::Like(subject.of_type(Some(Type::String))?.into(), self.pattern()?.into())
        } else if has_not {
            return Err(self.expected("BETWEEN, IN or LIKE"));
        } else {
            return Ok(subject);
        };
        Ok(Term(if has_not { Expression::Not(test.into()) } else { test }, at))
    }

    fn range(&mut self, subject: Term, is_outside: bool) -> Parsed<Term> {
        let low = self.sum()?;
        let wanted = subject.known_type().or(low.known_type());
        self.require("AND", "AND")?;
        let (low, high) = (low.of_type(wanted)?, self.sum()?.of_type(wanted)?);
        let (junction, bounds) = if is_outside {
            (Junction::Or, [(Comparison::Less, low), (Comparison::Greater, high)])
        } else {
            (Junction::And, [(Comparison::AtLeast, low), (Comparison::AtMost, high)])
        };
        Ok(Term(Expression::Range(subject.0.into(), junction, bounds.into()), subject.1))
    }

    fn list(&mut self) -> Parsed<Set> {
        self.require("(", "a list in parentheses")?;
        let mut literals = Vec::new();
        while literals.is_empty() || self.takes(",")? {
            let literal = self.literal()?;
            literals.push(literal.ok_or_else(|| self.expected("a 'string' or a number"))?);
        }
        self.require(")", "a comma or )")?;
        Ok(Set::new(literals))
    }

    fn pattern(&mut self) -> Parsed<Pattern> {
        let (pattern, mut escape) = (self.string()?, None);
        if self.takes("ESCAPE")? {
            let token = self.string()?;
            let mistake =
                |_| Mistake::new(token.at, "expected exactly one character to ESCAPE with");
            escape = Some(token.unquoted().parse().map_err(mistake)?);
        }
        Pattern::compile(&pattern.unquoted(), escape).map_err(|why| Mistake::new(pattern.at, why))
    }

    fn sum(&mut self) -> Parsed<Term> {
        self.arithmetic(&SUMS, |parser| parser.arithmetic(&PRODUCTS, Self::factor))
    }

    fn arithmetic(&mut self, table: &[(&'static str, Operation)], part: Rule<'a>) -> Parsed<Term> {
        let first = part(self)?;
        if self.sees_one_of(table).is_none() {
            return Ok(first);
        }
        let (at, first, mut steps) = (first.1, first.of_type(Some(Type::Number))?, Vec::new());
        while let Some(operation) = self.sees_one_of(table) {
            self.advance()?;
            steps.push((operation, self.typed(part, Type::Number)?));
        }
        Ok(Term(Expression::Arithmetic(first.into(), steps), at))
    }

    fn factor(&mut self) -> Parsed<Term> {
        let at = self.token.at;
        if self.sees("(") {
            let inner = self.nested(Self::or)?;
            self.require(")", "an operator or )")?;
            return Ok(Term(inner.0, at));
        }
        self.operands += 1;
        if self.operands > MAX_OPERANDS {
            let what = format!("too many names and values: the limit is {MAX_OPERANDS}; use IN");
            return Err(Mistake::new(at, what));
        }
        let expression = if let Some(literal) = self.literal()? {
            Expression::Literal(literal)
        } else if let Some(sign) = self.sees_one_of(&SUMS) {
            let zero = Expression::Literal(Literal::Other(Value::Integer(0)));
            let operand = self.nested(Self::factor)?.of_type(Some(Type::Number))?;
            Expression::Arithmetic(zero.into(), vec![(sign, operand)])
        } else {
            Expression::Property(self.name()?.into())
        };
        Ok(Term(expression, at))
    }

    fn typed(&mut self, rule: Rule<'a>, wanted: Type) -> Parsed<Expression> {
        rule(self)?.of_type(Some(wanted))
    }

    /// Takes the token that opens a level, and parses what is in it.
    fn nested(&mut self, rule: Rule<'a>) -> Parsed<Term> {
        if self.depth == MAX_DEPTH {
            let what = format!("nested too deeply: the limit is {MAX_DEPTH} levels");
            return Err(Mistake::new(self.token.at, what));
        }
        self.advance()?;
        self.depth += 1;
        let inner = rule(self);
        self.depth -= 1;
        inner
    }
}

/// Single tokens.
impl<'a> Parser<'a> {
    fn literal(&mut self) -> Parsed<Option<Literal>> {
        // A sign is part of its number, or the lowest integer could not be written.
        let is_signed = self.sees_one_of(&SUMS).is_some() && self.peek()?.kind == Kind::Number;
        let sign = if is_signed { self.advance()?.text } else { "" };
        let literal = match self.token.kind {
            Kind::String => Literal::String(self.token.unquoted().into()),
            Kind::Fixed("TRUE") => Literal::Other(true.into()),
            Kind::Fixed("FALSE") => Literal::Other(false.into()),
            Kind::Number => Literal::Other(self.number(sign)?),
            _ => return Ok(None),
        };
        self.advance()?;
        Ok(Some(literal))
    }

    fn number(&self, sign: &str) -> Parsed<Value<'static>> {
        let text = [sign, self.token.text].concat();
        if self.token.text.bytes().all(|byte| byte.is_ascii_digit()) {
            let integer = text.parse().map(Value::Integer);
            return integer.map_err(|_| self.expected("an integer that fits in 64 bits"));
        }
        let float = text.parse().ok().filter(|number: &f64| number.is_finite());
        float.map(Value::Float).ok_or_else(|| self.expected("a finite number, such as 4.5 or 1e-3"))
    }

    fn name(&mut self) -> Parsed<String> {
        let name = match self.token.kind {
            Kind::Name => self.token.text.to_owned(),
            Kind::QuotedName => self.token.unquoted(),
            _ => return Err(self.expected("a name or a value")),
        };
        check_name("property name", &name).map_err(|why| Mistake::new(self.token.at, why))?;
        self.advance()?;
        Ok(name)
    }

    fn string(&mut self) -> Parsed<Token<'a>> {
        if self.token.kind != Kind::String {
            return Err(self.expected("a 'string'"));
        }
        self.advance()
    }

    fn peek(&self) -> Parsed<Token<'a>> {
        Token::read(self.source, self.token.at + self.token.text.len())
    }

    fn advance(&mut self) -> Parsed<Token<'a>> {
        let next = self.peek()?;
        Ok(std::mem::replace(&mut self.token, next))
    }

    fn sees(&self, fixed: &'static str) -> bool {
        self.token.kind == Kind::Fixed(fixed)
    }

    fn sees_one_of<T: Copy>(&self, table: &[(&'static str, T)]) -> Option<T> {
        table.iter().find(|(fixed, _)| self.sees(fixed)).map(|(_, meaning)| *meaning)
    }

    fn takes(&mut self, fixed: &'static str) -> Parsed<bool> {
        Ok(self.sees(fixed) && self.advance().map(|_| true)?)
    }

    fn require(&mut self, fixed: &'static str, what: &str) -> Parsed<()> {
        if self.takes(fixed)? { Ok(()) } else { Err(self.expected(what)) }
    }

    fn expected(&self, what: &str) -> Mistake {
        let found = match self.token.kind {
            Kind::End => "the end".to_owned(),
            _ => format!("`{:.EXCERPT_CHARS$}`", self.token.text.replace(char::is_control, " ")),
        };
        let hint = self.token.hint().map(|hint| format!("; {hint}")).unwrap_or_default();
        Mistake::new(self.token.at, format_args!("expected {what}, found {found}{hint}"))
    }
}
