//! How values compare and combine. Integers and floats are one type; nothing else is converted.

use std::cmp::Ordering;

use foldhash::HashSet;

use crate::message::Value;

/// A value that a filter owns.
#[derive(Debug)]
pub enum Literal {
    String(Box<str>),
    Other(Value<'static>),
}

impl Literal {
    #[inline]
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::String(text) => Value::String(text),
            Self::Other(value) => *value,
        }
    }
}

/// The order of two values, if they are of like types.
#[inline]
fn order(left: Value<'_>, right: Value<'_>) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Boolean(left), Value::Boolean(right)) => Some(left.cmp(&right)),
        (Value::Integer(left), Value::Integer(right)) => Some(left.cmp(&right)),
        (Value::Float(left), Value::Float(right)) => left.partial_cmp(&right),
        (Value::Integer(left), Value::Float(right)) => exact_order(left, right),
        (Value::Float(left), Value::Integer(right)) => {
            exact_order(right, left).map(Ordering::reverse)
        }
        _ => None,
    }
}

/// Rounding can only make a false tie, and the float is then a whole number that an `i128` holds.
fn exact_order(integer: i64, float: f64) -> Option<Ordering> {
    let rounded = (integer as f64).partial_cmp(&float)?;
    Some(rounded.then_with(|| i128::from(integer).cmp(&(float as i128))))
}

#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    /// Unknown if either side is NULL. False between unlike types, as JMS has it.
    #[inline]
    pub fn test(self, left: Option<Value<'_>>, right: Option<Value<'_>>) -> Option<bool> {
        Some(order(left?, right?).is_some_and(|order| match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operation {
    /// Integers that overflow go on as floats. What has no numeric result is NULL.
    pub fn apply(self, left: Value<'_>, right: Value<'_>) -> Option<Value<'static>> {
        if let (Value::Integer(left), Value::Integer(right)) = (left, right)
            && let Some(exact) = self.on_integers(left, right)
        {
            return Some(Value::Integer(exact));
        }
        let (left, right) = (as_float(left)?, as_float(right)?);
        let result = match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide if right == 0.0 => return None,
            Self::Divide => left / right,
        };
        (!result.is_nan()).then_some(Value::Float(result))
    }

    fn on_integers(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
        }
    }
}

fn as_float(value: Value<'_>) -> Option<f64> {
    match value {
        Value::Integer(number) => Some(number as f64),
        Value::Float(number) => Some(number),
        Value::String(_) | Value::Boolean(_) => None,
    }
}

/// The values of an IN list.
#[derive(Debug, Default)]
pub struct Set {
    strings: HashSet<Box<str>>,
    /// Sorted.
    others: Vec<Value<'static>>,
}

impl Set {
    pub fn new(literals: Vec<Literal>) -> Self {
        let mut set = Self::default();
        for literal in literals {
            match literal {
                Literal::String(text) => _ = set.strings.insert(text),
                Literal::Other(value) => set.others.push(value),
            }
        }
        set.others.sort_unstable_by(|left, right| Self::order(*left, *right));
        set
    }

    pub fn contains(&self, value: Value<'_>) -> bool {
        match value {
            Value::String(text) => self.strings.contains(text),
            _ => self.others.binary_search_by(|known| Self::order(*known, value)).is_ok(),
        }
    }

    /// Numbers, and then booleans.
    fn order(left: Value<'_>, right: Value<'_>) -> Ordering {
        let is_boolean = |value| matches!(value, Value::Boolean(_));
        order(left, right).unwrap_or_else(|| is_boolean(left).cmp(&is_boolean(right)))
    }
}
