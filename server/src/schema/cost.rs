//! Bounds the work of a validation before it begins, since the validator cannot be stopped.
//!
//! It walks every pair of a subschema and a part of the value that the validator might visit.

use serde_json::{Map, Value};

/// A step takes about a microsecond.
const STEPS: usize = 1_000_000;
/// Of subschemas within each other, through references too.
const DEPTH: usize = 256;
/// The validator keeps an error for each branch of a choice that fails, so those cost memory too.
const PRICE_IN_CHOICE: usize = 4;
/// About the most states that a pattern within the size limit has.
const PATTERN_STATES: usize = 20_000;

pub(super) struct TooCostly;

pub(super) struct Estimate<'a> {
    root: &'a Value,
    steps: usize,
}

#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    price: usize,
}

/// Finds the target of a reference that is a plain JSON Pointer into the schema.
pub(super) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(reference.strip_prefix('#').filter(|pointer| !pointer.contains('%'))?)
}

pub(super) fn looks_at_unevaluated(schema: &Map<String, Value>) -> bool {
    schema.contains_key("unevaluatedProperties") || schema.contains_key("unevaluatedItems")
}

impl<'a> Estimate<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, steps: 0 }
    }

    /// Adds the cost of validating the value against this part of the schema.
    pub fn add(&mut self, schema: &Value, value: &Value) -> Result<(), TooCostly> {
        self.visit(schema, value, Place { depth: 0, price: 1 })
    }

    fn spend(&mut self, steps: usize) -> Result<(), TooCostly> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > STEPS { Err(TooCostly) } else { Ok(()) }
    }

    fn visit(&mut self, schema: &Value, value: &Value, place: Place) -> Result<(), TooCostly> {
        let place = Place { depth: place.depth + 1, ..place };
        if place.depth > DEPTH {
            return Err(TooCostly);
        }
        // An error in a choice has a copy of the value.
        let copy = if place.price > 1 { size(value) / 4 } else { 0 };
        self.spend(place.price + copy + value.as_str().map_or(0, |text| text.len() / 256))?;
        match schema {
            Value::Array(schemas) => schemas.iter().try_for_each(|schema| self.visit(schema, value, place)),
            Value::Object(keywords) => {
                self.spend(keywords.len() / 8)?;
                // Finding what is unevaluated goes through the other keywords once more.
                let passes = if looks_at_unevaluated(keywords) { 2 } else { 1 };
                let mut all = keywords.iter().cycle().take(passes * keywords.len());
                all.try_for_each(|(keyword, argument)| self.keyword(keyword, argument, value, place))
            }
            _ => Ok(()),
        }
    }

    fn keyword(
        &mut self,
        name: &str,
        argument: &Value,
        value: &Value,
        place: Place,
    ) -> Result<(), TooCostly> {
        let mut members = value.as_object().into_iter().flatten();
        let mut items = value.as_array().into_iter().flatten();
        let mut named = argument.as_object().into_iter().flatten();
        match (name, argument) {
            ("$ref", Value::String(reference)) => {
                self.spend(reference.len() / 64)?;
                resolve(self.root, reference).map_or(Ok(()), |target| self.visit(target, value, place))
            }
            ("allOf" | "not" | "if" | "then" | "else", _) => self.visit(argument, value, place),
            ("anyOf" | "oneOf", _) => self.visit(argument, value, Place { price: PRICE_IN_CHOICE, ..place }),
            ("dependencies" | "dependentSchemas", _) => {
                named.try_for_each(|(_, schema)| self.visit(schema, value, place))
            }
            ("properties", Value::Object(schemas)) => {
                self.spend((schemas.len() + value.as_object().map_or(0, Map::len)) / 16)?;
                members
                    .filter_map(|(key, member)| Some((schemas.get(key)?, member)))
                    .try_for_each(|(schema, member)| self.visit(schema, member, place))
            }
            ("patternProperties", _) => named.try_for_each(|(pattern, schema)| {
                members.clone().try_for_each(|(key, member)| {
                    self.spend(cost_of_match(pattern, key))?;
                    self.visit(schema, member, place)
                })
            }),
            ("additionalProperties" | "unevaluatedProperties", _) => {
                members.try_for_each(|(_, member)| self.visit(argument, member, place))
            }
            ("propertyNames", _) => {
                members.try_for_each(|(key, _)| self.visit(argument, &key.as_str().into(), place))
            }
            ("items" | "prefixItems", Value::Array(schemas)) => {
                schemas.iter().zip(items).try_for_each(|(schema, item)| self.visit(schema, item, place))
            }
            ("items" | "additionalItems" | "unevaluatedItems" | "contains", _) => {
                items.try_for_each(|item| self.visit(argument, item, place))
            }
            ("pattern", Value::String(pattern)) => {
                self.spend(cost_of_match(pattern, value.as_str().unwrap_or_default()))
            }
            ("uniqueItems" | "contentMediaType" | "contentEncoding", _) => self.spend(size(value)),
            ("enum" | "const" | "required" | "dependentRequired", _) => {
                self.spend(size(argument) * place.price / 16)
            }
            _ => Ok(()),
        }
    }
}

/// In nodes, and a long string counts as several.
fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(members) => members.iter().map(|(key, member)| key.len() / 32 + size(member)).sum(),
        Value::String(text) => text.len() / 32,
        _ => 0,
    }
}

/// At worst, each byte of the text goes through every state of the pattern. A count such as `{1,64}` adds
/// so many, or multiplies them if it is a group's.
fn cost_of_match(pattern: &str, text: &str) -> usize {
    let (mut states, mut copies) = (pattern.len(), 1_usize);
    for (at, _) in pattern.match_indices('{') {
        let bounds = pattern[at + 1..].split(['{', '}']).next().unwrap_or_default().split(',');
        let count = bounds.filter_map(|bound| bound.trim().parse::<usize>().ok()).max().unwrap_or(1).max(1);
        if pattern[..at].trim_end().ends_with([')', '}', '*', '+', '?']) {
            copies = copies.saturating_mul(count);
        } else {
            states = states.saturating_add(count);
        }
    }
    let states = states.saturating_mul(copies);
    pattern.len() / 64 + states.min(PATTERN_STATES) * text.len() / 1024
}
