//! Messages whose last bytes are not copied, so that one large value can go to many callers.

use bytes::{BufMut, Bytes, BytesMut};
use latchd_core::Data;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint, key_len};

use crate::budget::SHAREABLE_BYTES;

/// A message as a head that is written for each caller, and a tail that may be shared. Protobuf lets fields come in
/// any order.
pub(super) trait Payload {
    fn head_len(&self) -> usize;

    fn put_head(&self, out: &mut BytesMut);

    /// It is empty, or longer than `SHAREABLE_BYTES`.
    fn tail(&self) -> Bytes {
        Bytes::new()
    }
}

impl<M: Message> Payload for M {
    fn head_len(&self) -> usize {
        self.encoded_len()
    }

    fn put_head(&self, out: &mut BytesMut) {
        self.encode_raw(out);
    }
}

/// An encoded message.
#[derive(Clone, Default)]
pub(super) struct Encoded {
    pub head: Bytes,
    pub tail: Bytes,
}

impl Encoded {
    pub fn of(payload: &impl Payload) -> Self {
        let mut head = BytesMut::with_capacity(payload.head_len());
        payload.put_head(&mut head);
        match (head.freeze(), payload.tail()) {
            (head, tail) if tail.is_empty() && head.len() > SHAREABLE_BYTES => {
                Self { head: tail, tail: head }
            }
            (head, tail) => Self { head, tail },
        }
    }

    pub fn len(&self) -> usize {
        self.head.len() + self.tail.len()
    }
}

impl Payload for Encoded {
    fn head_len(&self) -> usize {
        self.head.len()
    }

    fn put_head(&self, out: &mut BytesMut) {
        out.put_slice(&self.head);
    }

    fn tail(&self) -> Bytes {
        self.tail.clone()
    }
}

/// The contents of a field of bytes.
pub(super) struct Value(pub Data);

impl AsRef<[u8]> for Value {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}

impl Value {
    fn head(&self) -> &[u8] {
        if self.as_ref().len() > SHAREABLE_BYTES { &[] } else { self.as_ref() }
    }

    /// `None` for null data.
    pub fn of(data: &Data) -> Option<Self> {
        (!data.is_null()).then(|| Self(data.clone()))
    }
}

impl Payload for Value {
    fn head_len(&self) -> usize {
        self.head().len()
    }

    fn put_head(&self, out: &mut BytesMut) {
        out.put_slice(self.head());
    }

    fn tail(&self) -> Bytes {
        if self.as_ref().len() > SHAREABLE_BYTES {
            Bytes::from_owner(Self(self.0.clone()))
        } else {
            Bytes::new()
        }
    }
}

/// A message, with one more field of bytes or of a message at its end.
pub(super) struct WithField<M, P> {
    message: M,
    number: u32,
    /// With its whole length.
    field: Option<(P, usize)>,
}

impl<M, P: Payload> WithField<M, P> {
    /// `number` is the field's, and the message must lack it.
    pub fn new(message: M, number: u32, field: Option<P>) -> Self {
        let with_length = |field: P| {
            let length = field.head_len() + field.tail().len();
            (field, length)
        };
        Self { message, number, field: field.map(with_length) }
    }
}

impl<M: Message, P: Payload> Payload for WithField<M, P> {
    fn head_len(&self) -> usize {
        let framed = |(field, length): &(P, usize)| {
            key_len(self.number) + encoded_len_varint(*length as u64) + field.head_len()
        };
        self.message.encoded_len() + self.field.as_ref().map_or(0, framed)
    }

    fn put_head(&self, out: &mut BytesMut) {
        self.message.encode_raw(out);
        if let Some((field, length)) = &self.field {
            encode_key(self.number, WireType::LengthDelimited, out);
            encode_varint(*length as u64, out);
            field.put_head(out);
        }
    }

    fn tail(&self) -> Bytes {
        self.field.as_ref().map(|(field, _)| field.tail()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use latchd_proto::v1::{Revision, SubscribeResponse};

    use super::*;

    #[test]
    fn head_and_tail_decode_as_the_whole_message() {
        for length in [0, 127, 128, SHAREABLE_BYTES, SHAREABLE_BYTES + 1] {
            let data = Data::new(Some(&vec![7; length])).unwrap();
            let revision = Revision { revision: 3, gray: true, ..Default::default() };
            let inner = WithField::new(revision.clone(), 2, Value::of(&data));
            let Encoded { head, tail } = Encoded::of(&WithField::new(
                SubscribeResponse { gap: true, ..Default::default() },
                1,
                Some(inner),
            ));
            let whole = SubscribeResponse {
                current: Some(Revision { value: vec![7; length], ..revision }),
                acknowledge_again: false,
                gap: true,
            };
            assert_eq!(SubscribeResponse::decode(&*[&head[..], &tail].concat()), Ok(whole));
            assert_eq!(tail.as_ptr() == data.bytes().as_ptr(), length > SHAREABLE_BYTES);
        }
    }
}
