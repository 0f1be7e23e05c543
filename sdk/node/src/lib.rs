//! The native part of the node SDK.
