//! A compiled filter, and its evaluation. `None` is NULL as a value, and unknown as a truth.

use super::like::Pattern;
use super::scalar::{Comparison, Literal, Operation, Set};
use crate::message::{Properties, Value};

#[derive(Debug)]
pub enum Expression {
    Literal(Literal),
    Property(Box<str>),
    /// Worked from left to right.
    Arithmetic(Box<Self>, Vec<(Operation, Self)>),
    Compare(Box<Self>, Comparison, Box<Self>),
    /// One value, compared with two bounds.
    Range(Box<Self>, Junction, Box<[(Comparison, Self); 2]>),
    In(Box<Self>, Box<Set>),
    Like(Box<Self>, Box<Pattern>),
    IsNull(Box<Self>),
    Not(Box<Self>),
    Join(Junction, Vec<Self>),
}

impl Expression {
    pub fn truth(&self, properties: Properties<'_>) -> Option<bool> {
        match self {
            Self::Compare(left, comparison, right) => {
                comparison.test(left.value(properties), right.value(properties))
            }
            Self::Range(subject, junction, bounds) => {
                let value = subject.value(properties);
                junction
                    .of(bounds.iter().map(|(to, bound)| to.test(value, bound.value(properties))))
            }
            Self::In(subject, set) => Some(set.contains(subject.value(properties)?)),
            Self::Like(subject, pattern) => Some(
                matches!(subject.value(properties)?, Value::String(text) if pattern.matches(text)),
            ),
            Self::IsNull(subject) => Some(subject.value(properties).is_none()),
            Self::Not(condition) => condition.truth(properties).map(|truth| !truth),
            Self::Join(junction, parts) => {
                junction.of(parts.iter().map(|part| part.truth(properties)))
            }
            Self::Literal(_) | Self::Property(_) | Self::Arithmetic(..) => {
                match self.value(properties)? {
                    Value::Boolean(truth) => Some(truth),
                    _ => None,
                }
            }
        }
    }

    #[inline]
    fn value<'a>(&'a self, properties: Properties<'a>) -> Option<Value<'a>> {
        match self {
            Self::Literal(literal) => Some(literal.value()),
            Self::Property(name) => properties.get(name),
            Self::Arithmetic(first, steps) => first.followed_by(steps, properties),
            _ => self.truth(properties).map(Value::Boolean),
        }
    }

    fn followed_by<'a>(
        &'a self,
        steps: &[(Operation, Self)],
        properties: Properties<'a>,
    ) -> Option<Value<'a>> {
        steps.iter().try_fold(self.value(properties)?, |left, (operation, right)| {
            operation.apply(left, right.value(properties)?)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Junction {
    And,
    Or,
}

impl Junction {
    /// Stops at the first truth that settles it.
    #[inline]
    fn of(self, truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
        let settling = self == Self::Or;
        let mut result = Some(!settling);
        for truth in truths {
            match truth {
                Some(known) if known == settling => return truth,
                Some(_) => {}
                None => result = None,
            }
        }
        result
    }
}
