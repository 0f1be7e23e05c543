//! Python's arguments, as the Rust client takes them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMapping, PyString};

use crate::error::Fault;

/// Calls the builder's method of the same name for each option that is given, and each flag that is set.
macro_rules! with {
    ($builder:expr $(, $option:ident)* $(; $($flag:ident),+)?) => {{
        let builder = $builder;
        $(let builder = match $option {
            Some(value) => builder.$option($crate::arguments::Argument::value(value)),
            None => builder,
        };)*
        $($(let builder = if $flag { builder.$flag() } else { builder };)+)?
        builder
    }};
}

/// An option, for [`with!`].
pub trait Argument {
    type Value;

    fn value(self) -> Self::Value;
}

macro_rules! plain_arguments {
    ($($type:ty),+) => {$(
        impl Argument for $type {
            type Value = Self;

            fn value(self) -> Self {
                self
            }
        }
    )+};
}

plain_arguments!(std::path::PathBuf, String, i32, u32, u64, NonZeroU32);

macro_rules! arguments {
    ($($(#[$doc:meta])+ $name:ident($type:ty) = $extract:ident;)+) => {$(
        $(#[$doc])+
        pub struct $name(pub $type);

        impl FromPyObject<'_, '_> for $name {
            type Error = PyErr;

            fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
                $extract(&object).map(Self)
            }
        }

        impl Argument for $name {
            type Value = $type;

            fn value(self) -> $type {
                self.0
            }
        }
    )+};
}

arguments! {
    /// A number of seconds, or a `timedelta`.
    Seconds(Duration) = seconds;
    /// Text, which is stored as UTF-8, or anything like `bytes`.
    Data(Vec<u8>) = data;
    /// An ACL as text.
    Acl(latchd_client::Acl) = acl;
    /// A `latchd.Fence`.
    Fence(latchd_client::Fence) = fence;
    /// A mapping from text to text.
    Labels(BTreeMap<String, String>) = labels;
    /// A `latchd.Instance`, or only its `host:port`.
    Instance(latchd_client::Instance) = instance;
}

fn wrong_type(expected: &str, object: &Bound<'_, PyAny>) -> PyErr {
    match object.get_type().name() {
        Ok(name) => PyTypeError::new_err(format!("expected {expected}, not {name}")),
        Err(error) => error,
    }
}

fn seconds(object: &Bound<'_, PyAny>) -> PyResult<Duration> {
    let number = object.extract().or_else(|_| object.call_method0("total_seconds")?.extract());
    let number = number.map_err(|_| wrong_type("seconds or a timedelta", object))?;
    Duration::try_from_secs_f64(number)
        .map_err(|_| PyValueError::new_err(format!("a time must be finite and at least 0, not {object}")))
}

fn data(object: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    if let Ok(bytes) = object.cast::<PyBytes>() {
        Ok(bytes.as_bytes().to_vec())
    } else if let Ok(text) = object.cast::<PyString>() {
        Ok(text.to_str()?.into())
    } else {
        PyBuffer::<u8>::get(object).map_err(|_| wrong_type("bytes or str", object))?.to_vec(object.py())
    }
}

fn acl(object: &Bound<'_, PyAny>) -> PyResult<latchd_client::Acl> {
    Ok(object.cast::<PyString>()?.to_str()?.parse().map_err(Fault::Call)?)
}

fn fence(object: &Bound<'_, PyAny>) -> PyResult<latchd_client::Fence> {
    let field = |name| object.getattr(name).map_err(|_| wrong_type("a Fence, such as held.fence", object));
    Ok(latchd_client::Fence { path: field("path")?.extract()?, token: field("token")?.extract()? })
}

fn labels(object: &Bound<'_, PyAny>) -> PyResult<BTreeMap<String, String>> {
    object.cast::<PyMapping>()?.items()?.iter().map(|pair| pair.extract()).collect()
}

fn instance(object: &Bound<'_, PyAny>) -> PyResult<latchd_client::Instance> {
    if let Ok(address) = object.cast::<PyString>() {
        return Ok(address.to_str()?.into());
    }
    let field = |name| object.getattr(name).map_err(|_| wrong_type("an Instance or host:port", object));
    Ok(latchd_client::Instance {
        address: field("address")?.extract()?,
        id: field("id")?.extract()?,
        metadata: labels(&field("metadata")?)?,
        weight: field("weight")?.extract()?,
        draining: field("draining")?.extract()?,
        ..Default::default()
    })
}
