//! Cuts a byte stream into frames. Memory follows the bytes that have come, never a stated length.

use tokio::io::{AsyncRead, AsyncReadExt};

/// Twice the largest value, so that one somewhat too large gets an error rather than a dropped connection.
const FRAME_BYTES: usize = 2 << 20;
const SMALLEST_BUFFER: usize = 1024;
const BUSY_BUFFER: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
#[error("a request of {0} bytes is over the limit of {FRAME_BYTES}")]
pub(super) struct Oversized(u32);

#[derive(Default)]
pub(super) struct Frames {
    bytes: Vec<u8>,
    taken: usize,
}

impl Frames {
    /// The next frame, if all of it has come.
    pub fn next(&mut self) -> Result<Option<&[u8]>, Oversized> {
        let Some((length, rest)) = self.bytes[self.taken..].split_first_chunk() else { return Ok(None) };
        let length = u32::from_be_bytes(*length);
        if length as usize > FRAME_BYTES {
            return Err(Oversized(length));
        }
        let frame = rest.get(..length as usize);
        self.taken += frame.map_or(0, |frame| size_of::<u32>() + frame.len());
        Ok(frame)
    }

    /// Whether `next` would give a frame or an error.
    pub fn has_next(&self) -> bool {
        self.bytes[self.taken..].split_first_chunk().is_some_and(|(length, rest)| {
            !(rest.len() + 1..=FRAME_BYTES).contains(&(u32::from_be_bytes(*length) as usize))
        })
    }

    /// The operation's code in the next frame.
    pub fn next_code(&self) -> Option<i32> {
        // It follows the length and the xid.
        self.bytes.get(self.taken + 8..)?.first_chunk().copied().map(i32::from_be_bytes)
    }

    /// Takes out of turn the next whole frame that `is_wanted`, looking from `offset` on, which it moves.
    pub fn take_ahead(&mut self, offset: &mut usize, is_wanted: impl Fn(&[u8]) -> bool) -> Option<Vec<u8>> {
        loop {
            let start = self.taken + *offset;
            let (length, rest) = self.bytes[start..].split_first_chunk()?;
            let frame = rest.get(..u32::from_be_bytes(*length) as usize)?;
            let framed = size_of::<u32>() + frame.len();
            if is_wanted(frame) {
                return Some(self.bytes.drain(start..start + framed).skip(size_of::<u32>()).collect());
            }
            *offset += framed;
        }
    }

    pub fn untaken(&self) -> usize {
        self.bytes.len() - self.taken
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// Waits for more bytes. `None` means that the stream is over.
    pub async fn fill(&mut self, reader: &mut (impl AsyncRead + Unpin)) -> Option<()> {
        let capacity = self.bytes.capacity();
        let was_full = self.bytes.len() == self.bytes.capacity();
        self.bytes.drain(..std::mem::take(&mut self.taken));
        if self.bytes.len() == capacity || (was_full && capacity < BUSY_BUFFER) {
            self.bytes.reserve_exact((capacity * 2).max(SMALLEST_BUFFER) - self.bytes.len());
        } else if self.bytes.is_empty() {
            self.bytes.shrink_to(BUSY_BUFFER);
        }
        reader.read_buf(&mut self.bytes).await.is_ok_and(|count| count > 0).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stated_length_allocates_nothing() {
        let mut frames = Frames::default();
        let mut stream = &[0, 0x20, 0, 0, 1, 2, 3][..];
        while frames.fill(&mut stream).await.is_some() {
            assert_eq!(frames.next().unwrap(), None);
        }
        assert_eq!(frames.bytes.capacity(), SMALLEST_BUFFER);
    }
}
