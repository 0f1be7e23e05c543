//! The native part of the python SDK.
