//! Reads a call's arguments and options by name, and refuses any that is malformed or unknown.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use latchd_client::{Acl, Audience, Fence, Instance};
use napi::bindgen_prelude::{BigInt, FromNapiValue, JsObjectValue, Object, Uint8ArraySlice, Unknown};
use napi::{Error, Result, Status, ValueType};

/// The properties that have not been read yet. One that is `undefined` counts as absent.
pub struct Args<'env>(Vec<(String, Unknown<'env>)>);

impl<'env> Args<'env> {
    pub fn of_call(objects: impl IntoIterator<Item = Object<'env>>) -> Result<Self> {
        let mut args = Self::new(objects)?;
        // JavaScript deals with it.
        args.take("signal");
        Ok(args)
    }

    pub fn new(objects: impl IntoIterator<Item = Object<'env>>) -> Result<Self> {
        let mut properties = Vec::new();
        for object in objects {
            let keys = object.get_property_names()?;
            for index in 0..keys.get_array_length_unchecked()? {
                let key: Unknown = keys.get_element(index)?;
                let value: Unknown = object.get_property_unchecked(key)?;
                if value.get_type()? != ValueType::Undefined {
                    properties.push((String::from_unknown(key)?, value));
                }
            }
        }
        Ok(Self(properties))
    }

    /// None unless it is an object that keeps its contents in properties, as a Map or an array does not.
    fn of_plain(value: Unknown<'env>) -> Option<Self> {
        let object: Object = typed(value, ValueType::Object)?;
        let entries: Unknown = object.get_named_property_unchecked("entries").ok()?;
        (entries.get_type().ok()? != ValueType::Function).then(|| Self::new([object]).ok())?
    }

    pub fn optional<T: Arg<'env>>(&mut self, name: &str) -> Result<Option<T>> {
        self.take(name).map(|value| T::read(value).ok_or_else(|| malformed::<T>(name))).transpose()
    }

    pub fn required<T: Arg<'env>>(&mut self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| malformed::<T>(name))
    }

    pub fn or_default<T: Arg<'env> + Default>(&mut self, name: &str) -> Result<T> {
        self.optional(name).map(Option::unwrap_or_default)
    }

    pub fn string(&mut self, name: &str) -> Result<String> {
        self.required(name)
    }

    pub fn bytes(&mut self, name: &str) -> Result<Vec<u8>> {
        self.required(name)
    }

    /// Fails if any is left, since a misspelt `fence` or `wait` must not pass unnoticed.
    pub fn finish(&self) -> Result<()> {
        self.0.first().map_or(Ok(()), |(name, _)| Err(invalid(format!("\"{name}\" is not an option here"))))
    }

    fn take(&mut self, name: &str) -> Option<Unknown<'env>> {
        let index = self.0.iter().position(|(key, _)| key == name)?;
        Some(self.0.remove(index).1)
    }
}

/// Calls a builder's method for each option that is given: `method(_)` with its value, and
/// `method()` if it is true.
macro_rules! with_options {
    ($args:ident, $builder:expr, $($name:literal => $method:ident $takes:tt),+ $(,)?) => {{
        let mut builder = $builder;
        $($crate::args::with_options!(@apply $args, builder, $name, $method $takes);)+
        builder
    }};
    (@apply $args:ident, $builder:ident, $name:literal, $method:ident(_)) => {
        if let Some(value) = $args.optional($name)? {
            $builder = $builder.$method(value);
        }
    };
    (@apply $args:ident, $builder:ident, $name:literal, $method:ident(String)) => {
        if let Some(value) = $args.optional::<String>($name)? {
            $builder = $builder.$method(value);
        }
    };
    (@apply $args:ident, $builder:ident, $name:literal, $method:ident()) => {
        if $args.or_default($name)? {
            $builder = $builder.$method();
        }
    };
}
pub(crate) use with_options;

/// JavaScript makes a `TypeError` of it.
pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(Status::InvalidArg, message.into())
}

fn malformed<'env, T: Arg<'env>>(name: &str) -> Error {
    invalid(format!("\"{name}\" must be {}", T::EXPECTED))
}

pub trait Arg<'env>: Sized {
    const EXPECTED: &'static str;

    fn read(value: Unknown<'env>) -> Option<Self>;
}

macro_rules! args {
    ($env:lifetime; $($type:ty, $expected:literal: |$value:ident| $read:expr;)+) => {
        $(impl<$env> Arg<$env> for $type {
            const EXPECTED: &'static str = $expected;

            fn read($value: Unknown<$env>) -> Option<Self> {
                $read
            }
        })+
    };
}

pub type Labels = BTreeMap<String, String>;

/// A znode's data. None is ZooKeeper's null.
pub type Data = Option<Vec<u8>>;

args! {
    'env;
    bool, "true or false": |value| typed(value, ValueType::Boolean);
    String, "a string": |value| typed(value, ValueType::String);
    PathBuf, "the path of a file": |value| String::read(value).map(Into::into);
    i32, "a 32-bit integer": |value| integer(value);
    i64, "a 64-bit integer": |value| integer(value);
    u32, "an integer from 0 to 4294967295": |value| integer(value);
    u64, "an unsigned 64-bit integer": |value| integer(value);
    NonZeroU32, "an integer from 1 to 4294967295": |value| NonZeroU32::new(integer(value)?);
    Duration, "a number of milliseconds, at least 0": |value| {
        let milliseconds = typed::<f64>(value, ValueType::Number).filter(|number| *number >= 0.0)?;
        Some(Duration::from_nanos((milliseconds * 1e6) as u64))
    };
    Vec<u8>, "a string or a Uint8Array": |value| match String::read(value) {
        Some(text) => Some(text.into_bytes()),
        None => Uint8ArraySlice::from_unknown(value).ok().map(|bytes| bytes.to_vec()),
    };
    Data, "a string, a Uint8Array or null": |value| match value.get_type().ok()? {
        ValueType::Null => Some(None),
        _ => Vec::read(value).map(Some),
    };
    Acl, "open, read-only, creator-only, or entries such as world:anyone:cdrwa": |value| {
        String::read(value)?.parse().ok()
    };
    Args<'env>, "an object": |value| Args::of_plain(value);
    Vec<Args<'env>>, "an array of objects": |value| list(value);
    Vec<String>, "an array of strings": |value| list(value);
    Labels, "a plain object of strings": |value| {
        Args::of_plain(value)?.0.into_iter().map(|(key, value)| Some((key, String::read(value)?))).collect()
    };
    (String, String), "a user and a password": |value| {
        let [user, password] = list::<String>(value)?.try_into().ok()?;
        Some((user, password))
    };
    Vec<(String, String)>, "an array of [user, password]": |value| list(value);
    Fence, "a hold's fence: { path, token }": |value| fields(value, |fields| {
        Ok(Fence { path: fields.required("path")?, token: fields.required("token")? })
    });
    Audience, "{ percent, labels? }": |value| fields(value, |fields| {
        Ok(Audience { percent: fields.required("percent")?, labels: fields.or_default("labels")? })
    });
    Instance, "\"host:port\" or { address, id?, metadata?, weight? }": |value| {
        String::read(value).map(Into::into).or_else(|| fields(value, instance))
    };
}

fn instance(fields: &mut Args) -> Result<Instance> {
    Ok(Instance {
        id: fields.or_default("id")?,
        address: fields.required("address")?,
        metadata: fields.or_default("metadata")?,
        weight: fields.or_default("weight")?,
        load: fields.or_default("load")?,
        persistent: fields.or_default("persistent")?,
        draining: fields.or_default("draining")?,
        unhealthy: fields.or_default("unhealthy")?,
    })
}

/// The type is checked first, since a conversion that fails puts the whole value into its error.
fn typed<T: FromNapiValue>(value: Unknown, expected: ValueType) -> Option<T> {
    (value.get_type().ok()? == expected).then(|| T::from_unknown(value).ok())?
}

fn fields<T>(value: Unknown, read: fn(&mut Args) -> Result<T>) -> Option<T> {
    let mut fields = Args::of_plain(value)?;
    read(&mut fields).ok().filter(|_| fields.finish().is_ok())
}

fn list<'env, T: Arg<'env>>(value: Unknown<'env>) -> Option<Vec<T>> {
    Vec::<Unknown>::from_unknown(value).ok()?.into_iter().map(T::read).collect()
}

/// From a bigint, or from a number that cannot have been rounded.
fn integer<T: TryFrom<i128>>(value: Unknown) -> Option<T> {
    const MAX_SAFE_INTEGER: f64 = ((1u64 << 53) - 1) as f64;
    let (whole, is_exact) = match value.get_type().ok()? {
        ValueType::BigInt => BigInt::from_unknown(value).ok()?.get_i128(),
        _ => {
            let number = typed::<f64>(value, ValueType::Number)?;
            (number as i128, number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER)
        }
    };
    whole.try_into().ok().filter(|_| is_exact)
}
