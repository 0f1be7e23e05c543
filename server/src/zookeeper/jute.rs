//! Jute, ZooKeeper's encoding: big-endian numbers, and lengths in which -1 means null.

use bytes::BufMut;

/// The bytes are not the record that they claim to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a message is malformed")]
pub struct Malformed;

/// Reads from one whole frame. Text and data are borrowed, so a false length allocates nothing.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (head, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        self.0 = rest;
        Ok(*head)
    }

    pub fn bool(&mut self) -> Result<bool, Malformed> {
        Ok(self.array()? != [0])
    }

    pub fn int(&mut self) -> Result<i32, Malformed> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn long(&mut self) -> Result<i64, Malformed> {
        self.array().map(i64::from_be_bytes)
    }

    fn length(&mut self) -> Result<Option<usize>, Malformed> {
        match self.int()? {
            -1 => Ok(None),
            length => length.try_into().map(Some).map_err(|_| Malformed),
        }
    }

    pub fn buffer(&mut self) -> Result<Option<&'a [u8]>, Malformed> {
        self.length()?.map(|length| self.0.split_off(..length).ok_or(Malformed)).transpose()
    }

    /// Null reads as empty: some clients write the one for the other.
    pub fn text(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.buffer()?.unwrap_or_default()).map_err(|_| Malformed)
    }

    /// The list grows by the items that are there, whatever its length claims.
    pub fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T, Malformed>) -> Result<Vec<T>, Malformed> {
        let mut items = Vec::new();
        for _ in 0..self.length()?.unwrap_or(0) {
            items.push(item(self)?);
        }
        Ok(items)
    }
}

/// Appends to a buffer. Numbers come from `BufMut`.
pub trait Writer: BufMut {
    fn put_buffer(&mut self, data: Option<&[u8]>);
    fn put_text(&mut self, text: &str);
    fn put_list<T>(&mut self, items: impl IntoIterator<Item = T>, put: impl FnMut(&mut Self, T));
    /// Puts the length of what `body` writes before it.
    fn put_frame(&mut self, body: impl FnOnce(&mut Self));
}

impl Writer for Vec<u8> {
    fn put_buffer(&mut self, data: Option<&[u8]>) {
        self.put_i32(data.map_or(-1, |data| data.len() as i32));
        self.extend_from_slice(data.unwrap_or_default());
    }

    fn put_text(&mut self, text: &str) {
        self.put_buffer(Some(text.as_bytes()));
    }

    fn put_list<T>(&mut self, items: impl IntoIterator<Item = T>, mut put: impl FnMut(&mut Self, T)) {
        put_counted(self, |out| items.into_iter().map(|item| put(out, item)).count());
    }

    fn put_frame(&mut self, body: impl FnOnce(&mut Self)) {
        put_counted(self, |out| {
            let start = out.len();
            body(out);
            out.len() - start
        });
    }
}

fn put_counted(out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>) -> usize) {
    let at = out.len();
    out.put_i32(0);
    let count = body(out) as i32;
    out[at..at + 4].copy_from_slice(&count.to_be_bytes());
}
