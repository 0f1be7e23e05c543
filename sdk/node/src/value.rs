//! Results on their way to JavaScript.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::rc::Rc;
use std::time::Duration;

use napi::bindgen_prelude::{BufferSlice, External, JsObjectValue, Null, Object, ToNapiValue, Unknown, i64n};
use napi::{Env, Error, Property, Result};

/// Something that JavaScript owns and names in later calls: a client, a hold, a subscription or a cache.
pub struct Handle(RefCell<Option<Rc<dyn Any>>>);

impl Handle {
    pub fn get<T: 'static>(&self) -> Result<Rc<T>> {
        let owned = self.0.borrow().clone().and_then(|owned| owned.downcast().ok());
        owned.ok_or_else(|| Error::from_reason("the handle was freed, or is of another kind"))
    }

    pub fn free(&self) {
        self.0.take();
    }
}

pub enum Value {
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    Signed(i64),
    Unsigned(u64),
    String(String),
    Buffer(Vec<u8>),
    List(Vec<Value>),
    Object(Vec<(&'static CStr, Value)>),
    Labels(BTreeMap<String, String>),
    Handle(Rc<dyn Any>),
}

/// An object literal, as in JavaScript.
macro_rules! object {
    ($($key:ident $(: $value:expr)?),* $(,)?) => {
        $crate::value::Value::Object(vec![$((
            const { $crate::value::key(concat!(stringify!($key), "\0")) },
            $crate::value::Value::from(object!(@value $key $($value)?)),
        )),*])
    };
    (@value $key:ident) => { $key };
    (@value $key:ident $value:expr) => { $value };
}
pub(crate) use object;

pub const fn key(terminated: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(terminated.as_bytes()) {
        Ok(key) => key,
        Err(_) => panic!("a key must end in its only NUL"),
    }
}

impl Value {
    pub fn list(items: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// A znode's data, where ZooKeeper's null differs from empty.
    pub fn data(data: Option<Vec<u8>>) -> Self {
        data.map_or(Self::Null, Self::Buffer)
    }

    pub fn into_js(self, env: &Env) -> Result<Unknown<'_>> {
        match self {
            Self::Undefined => ().into_unknown(env),
            Self::Null => Null.into_unknown(env),
            Self::Bool(flag) => flag.into_unknown(env),
            Self::Number(number) => number.into_unknown(env),
            Self::Signed(number) => i64n(number).into_unknown(env),
            Self::Unsigned(number) => number.into_unknown(env),
            Self::String(text) => text.into_unknown(env),
            Self::Buffer(bytes) => BufferSlice::copy_from(env, bytes)?.into_unknown(env),
            Self::Handle(owned) => External::new(Handle(RefCell::new(Some(owned)))).into_unknown(env),
            Self::List(items) => {
                items.into_iter().map(|item| item.into_js(env)).collect::<Result<Vec<_>>>()?.into_unknown(env)
            }
            Self::Object(fields) => {
                let mut object = Object::new(env)?;
                for (key, value) in fields {
                    object.set_c_named_property(key, value.into_js(env)?)?;
                }
                object.into_unknown(env)
            }
            // Defined rather than assigned, since a key may be `__proto__`.
            Self::Labels(labels) => {
                let mut object = Object::new(env)?;
                for (key, value) in labels {
                    let property = Property::new().with_name(env, key)?.with_napi_value(env, value)?;
                    object.define_properties(&[property])?;
                }
                object.into_unknown(env)
            }
        }
    }
}

/// Gives each type its form in JavaScript.
macro_rules! values {
    ($($type:ty: |$from:pat_param| $value:expr;)+) => {
        $(impl From<$type> for $crate::value::Value {
            fn from($from: $type) -> Self {
                $value
            }
        })+
    };
}
pub(crate) use values;

values! {
    (): |()| Self::Undefined;
    bool: |flag| Self::Bool(flag);
    i32: |number| Self::Number(number.into());
    u32: |number| Self::Number(number.into());
    f64: |number| Self::Number(number);
    i64: |number| Self::Signed(number);
    u64: |number| Self::Unsigned(number);
    String: |text| Self::String(text);
    &str: |text| Self::String(text.into());
    Vec<u8>: |bytes| Self::Buffer(bytes);
    Duration: |time| Self::Number(time.as_millis() as f64);
    BTreeMap<String, String>: |labels| Self::Labels(labels);
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Undefined, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::list(items)
    }
}
