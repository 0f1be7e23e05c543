//! A value in JSON, YAML or TOML, and the lines that its parts are on.

use std::fmt;

use latchd_core::{Error, Format};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// Of a YAML document's text, once its aliases are expanded.
const EXPANDED_BYTES: usize = 4 << 20;

pub(crate) fn format_named(name: &str) -> Result<Format, Error> {
    let mut all = [Format::Json, Format::Yaml, Format::Toml].into_iter();
    all.find(|format| name_of_format(*format).eq_ignore_ascii_case(name))
        .ok_or_else(|| Error::BadArgument(format!("the format {name:?} is not json, yaml or toml")))
}

pub(crate) fn name_of_format(format: Format) -> &'static str {
    match format {
        Format::Json => "json",
        Format::Yaml => "yaml",
        Format::Toml => "toml",
    }
}

/// What is wrong with a document.
#[derive(Debug)]
pub(super) struct Fault {
    pub line: Option<usize>,
    pub cause: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line.iter().try_for_each(|line| write!(f, "line {line}: "))?;
        write!(f, "{:.400}", self.cause)
    }
}

pub(super) struct Document<'a> {
    format: Format,
    text: &'a str,
    pub value: Value,
}

impl<'a> Document<'a> {
    pub fn parse(format: Format, bytes: &'a [u8]) -> Result<Self, Fault> {
        let text = str::from_utf8(bytes).map_err(|error| Fault {
            line: Some(line_at(bytes, error.valid_up_to())),
            cause: "it is not UTF-8".into(),
        })?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let value = match format {
            Format::Json => serde_json::from_str(text).map_err(json_fault),
            Format::Yaml => serde_saphyr::from_str_with_options(text, yaml_options()).map_err(yaml_fault),
            Format::Toml => toml::from_str(text)
                .map(|table| from_toml(toml::Value::Table(table)))
                .map_err(|error| toml_fault(text, &error)),
        };
        let name = name_of_format(format).to_uppercase();
        let explain = |Fault { line, cause }| Fault { line, cause: format!("not valid {name}: {cause}") };
        Ok(Self { format, text, value: value.map_err(explain)? })
    }

    /// Where the part at this path of keys and indexes is. Each parser tells where it is when it fails, so
    /// the text is read again and made to fail there.
    pub fn line_of(&self, path: &[String]) -> Option<usize> {
        let (text, stop) = (self.text, StopAt(path));
        let fault = match self.format {
            Format::Json => {
                json_fault(stop.deserialize(&mut serde_json::Deserializer::from_str(text)).err()?)
            }
            Format::Yaml => {
                let read =
                    serde_saphyr::with_deserializer_from_str_with_options(text, yaml_options(), |yaml| {
                        stop.deserialize(yaml)
                    });
                yaml_fault(read.err()?)
            }
            Format::Toml => toml_fault(text, &stop.deserialize(toml::Deserializer::parse(text).ok()?).err()?),
        };
        fault.line.or(path.is_empty().then_some(1))
    }
}

fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

/// Two parsers end their messages with the place.
fn without_place(message: &str) -> String {
    message.rsplit_once(" at line ").map_or(message, |(cause, _)| cause).to_owned()
}

fn json_fault(error: serde_json::Error) -> Fault {
    Fault { line: Some(error.line()), cause: without_place(&error.to_string()) }
}

fn yaml_options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_total_scalar_bytes: EXPANDED_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        // As in YAML 1.2, `no` and `on` are strings.
        strict_booleans: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    }
}

fn yaml_fault(error: serde_saphyr::Error) -> Fault {
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    Fault { line: error.location().map(|location| location.line() as usize), cause: without_place(&message) }
}

fn toml_fault(text: &str, error: &toml::de::Error) -> Fault {
    let line = error.span().map(|span| line_at(text.as_bytes(), span.start));
    Fault { line, cause: error.message().to_owned() }
}

/// JSON has no dates, `inf` or `nan`, so they become strings.
fn from_toml(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Float(number) => number.to_string().into(),
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(from_toml).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, item)| (key, from_toml(item))).collect(),
    }
}

/// Follows a path into a document, and fails at its end.
#[derive(Clone, Copy)]
struct StopAt<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for StopAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// A visitor fails on every scalar unless it says otherwise.
impl<'de> Visitor<'de> for StopAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the rest of the path")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (wanted, rest) = self.0.split_first().ok_or_else(|| serde::de::Error::custom("here"))?;
        while let Some(key) = map.next_key::<String>()? {
            if key == *wanted {
                return map.next_value_seed(StopAt(rest));
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let (index, rest) = self.0.split_first().ok_or_else(|| serde::de::Error::custom("here"))?;
        for _ in 0..index.parse().unwrap_or(0_usize) {
            items.next_element::<IgnoredAny>()?;
        }
        items.next_element_seed(StopAt(rest)).map(drop)
    }
}
