//! Tests that apply commands to a whole state.

mod limits;
mod quotas;
