//! Between stored types and those in memory.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::tree::Attempt;
use crate::types::{HoldId, Password, Path, Permissions, RequestId, SessionId, Version, Zxid};

/// The stored form of a `T`.
pub(crate) trait Stores<T> {
    fn store(value: &T) -> Self;
    fn load(self) -> T;
}

/// Declares a stored type, and converts it to and from the type in memory whose fields or variants have the
/// same names. When the two no longer match, this fails to compile: then write its `Stores` by hand.
macro_rules! stored {
    (struct $name:ident for $memory:path { $($field:ident: $type:ty),* $(,)? }) => {
        #[derive(Debug, serde::Serialize, serde::Deserialize)]
        pub(crate) struct $name { $($field: $type),* }

        impl Stores<$memory> for $name {
            fn store(value: &$memory) -> Self {
                Self { $($field: Stores::store(&value.$field)),* }
            }

            fn load(self) -> $memory {
                type Memory = $memory;
                Memory { $($field: Stores::load(self.$field)),* }
            }
        }
    };
    // Each variant names its form in memory, which is written so that it is both a pattern and an expression.
    (enum $name:ident as $memory:path {
        $($variant:ident $(($($item:ident: $item_type:ty),*))? $({ $($field:ident: $type:ty),* })? = [$($form:tt)*]),* $(,)?
    }) => {
        #[derive(Debug, serde::Serialize, serde::Deserialize)]
        #[allow(clippy::large_enum_variant, reason = "it lives only while it is encoded or decoded")]
        pub(crate) enum $name { $($variant $(($($item_type),*))? $({ $($field: $type),* })?),* }

        impl Stores<$memory> for $name {
            fn store(value: &$memory) -> Self {
                type Memory = $memory;
                match value {
                    $($($form)* => {
                        Self::$variant $(($(Stores::store($item)),*))? $({ $($field: Stores::store($field)),* })?
                    })*
                }
            }

            fn load(self) -> $memory {
                type Memory = $memory;
                match self {
                    $(Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        $($(let $item = Stores::load($item);)*)?
                        $($(let $field = Stores::load($field);)*)?
                        $($form)*
                    })*
                }
            }
        }
    };
    (enum $name:ident for $memory:path {
        $($variant:ident $(($($item:ident: $item_type:ty),*))? $({ $($field:ident: $type:ty),* })?),* $(,)?
    }) => {
        stored!(enum $name as $memory {
            $($variant $(($($item: $item_type),*))? $({ $($field: $type),* })?
                = [Memory::$variant $(($($item),*))? $({ $($field),* })?]),*
        });
    };
}

pub(super) use stored;

macro_rules! as_itself {
    ($($type:ty),*) => {$(
        impl Stores<$type> for $type {
            fn store(value: &Self) -> Self {
                value.to_owned()
            }

            fn load(self) -> Self {
                self
            }
        }
    )*};
}

as_itself!(bool, u16, i32, u32, i64, u64, usize, String, SmolStr, Duration, IpAddr);
as_itself!((SmolStr, SmolStr), (SmolStr, Range<u32>));

macro_rules! as_its_field {
    ($($wrapper:ident($type:ty)),*) => {$(
        impl Stores<$wrapper> for $type {
            fn store(value: &$wrapper) -> Self {
                value.0.to_owned()
            }

            fn load(self) -> $wrapper {
                $wrapper(self)
            }
        }
    )*};
}

as_its_field!(Zxid(u64), SessionId(u64), RequestId(u64), HoldId(u64), Attempt(u64));
as_its_field!(Version(i32), Permissions(u8), Password([u8; 16]), Path(SmolStr));

macro_rules! item_by_item {
    ($($stored:ty => $memory:ty),*) => {$(
        impl<T, S: Stores<T>> Stores<$memory> for $stored {
            fn store(items: &$memory) -> Self {
                items.iter().map(S::store).collect()
            }

            fn load(self) -> $memory {
                self.into_iter().map(S::load).collect()
            }
        }
    )*};
}

item_by_item!(Vec<S> => Vec<T>, Vec<S> => VecDeque<T>, SmallVec<S, 1> => SmallVec<T, 1>);

impl<T, S: Stores<T>> Stores<Option<T>> for Option<S> {
    fn store(value: &Option<T>) -> Self {
        value.as_ref().map(S::store)
    }

    fn load(self) -> Option<T> {
        self.map(S::load)
    }
}

impl<T, E, S: Stores<T>, F: Stores<E>> Stores<Result<T, E>> for Result<S, F> {
    fn store(value: &Result<T, E>) -> Self {
        value.as_ref().map(S::store).map_err(F::store)
    }

    fn load(self) -> Result<T, E> {
        self.map(S::load).map_err(F::load)
    }
}

impl<T, S: Stores<T>> Stores<Box<T>> for Box<S> {
    fn store(value: &Box<T>) -> Self {
        Box::new(S::store(value))
    }

    fn load(self) -> Box<T> {
        Box::new(S::load(*self))
    }
}

impl<T, S: Stores<T>> Stores<Arc<T>> for Shared<S> {
    fn store(value: &Arc<T>) -> Self {
        Self(S::store(value))
    }

    fn load(self) -> Arc<T> {
        Arc::new(self.0.load())
    }
}

/// Is stored just as what it wraps, and is behind an `Arc` in memory.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub(crate) struct Shared<S>(S);
