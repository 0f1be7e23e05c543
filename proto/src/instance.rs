//! An address alone is enough to describe an instance.

use crate::v1::Instance;

impl From<String> for Instance {
    fn from(address: String) -> Self {
        Self { address, ..Self::default() }
    }
}

impl From<&str> for Instance {
    fn from(address: &str) -> Self {
        address.to_owned().into()
    }
}
