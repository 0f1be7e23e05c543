//! Envoy's types are `non_exhaustive`, so no struct expression can make one.

/// A message with these fields, and the others left out. The system tests use it too.
#[doc(hidden)]
#[macro_export]
macro_rules! message {
    ($name:ident { $($field:ident $(: $value:expr)?),+ $(,)? }) => {{
        let mut message = $name::default();
        $(message.$field = $crate::message!(@value $field $($value)?);)+
        message
    }};
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}
