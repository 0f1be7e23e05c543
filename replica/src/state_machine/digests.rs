//! The copies of the state that wait to be hashed, and the digests of earlier ones.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::machine::Image;

/// By log index.
pub(crate) type Digests = BTreeMap<u64, [u8; 32]>;

#[derive(Default)]
pub(crate) struct Digester {
    pub copy: Mutex<Option<(u64, Image)>>,
    pub copied: Notify,
    pub digests: Mutex<Digests>,
}

impl Digester {
    pub fn cut(&self, index: u64, image: &Image) {
        *self.copy.lock() = Some((index, image.clone()));
        self.copied.notify_one();
    }
}
