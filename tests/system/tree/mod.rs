//! Znodes, ACLs and watches.

mod acls;
mod import;
mod nodes;
mod watches;
