//! What members ask each other about subscribers. Other versions read these, so tags never change.

use latchd_proto::v1::{Audience, Subscriber};
use prost::{Message, Oneof};

#[derive(Clone, PartialEq, Message)]
pub(super) struct Question {
    /// The config's name.
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(oneof = "Kind", tags = "2, 3, 4")]
    pub kind: Option<Kind>,
}

#[derive(Clone, PartialEq, Oneof)]
pub(super) enum Kind {
    /// A page of the subscribers after this number.
    #[prost(uint64, tag = "2")]
    List(u64),
    #[prost(message, tag = "3")]
    Progress(Target),
    /// From a subscriber that called another member than its own.
    #[prost(message, tag = "4")]
    Acknowledge(Acknowledgement),
}

/// A revision that someone waits for.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Target {
    #[prost(uint64, tag = "1")]
    pub zxid: u64,
    /// Set for a gray release.
    #[prost(message, optional, tag = "2")]
    pub audience: Option<Audience>,
    /// Whether those who have not applied it are to be described.
    #[prost(bool, tag = "3")]
    pub with_details: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Acknowledgement {
    /// The subscriber's.
    #[prost(fixed64, tag = "1")]
    pub number: u64,
    #[prost(uint64, tag = "2")]
    pub zxid: u64,
    /// 0 if the history no longer has it.
    #[prost(int32, tag = "3")]
    pub revision: i32,
    #[prost(string, optional, tag = "4")]
    pub rejection: Option<String>,
    #[prost(bool, tag = "5")]
    pub will_retry: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Answer {
    /// In order of number: a page of a list, or those who have not applied the target.
    #[prost(message, repeated, tag = "1")]
    pub rows: Vec<Row>,
    /// The numbers of those who have applied the target, or of the one whose acknowledgement was taken.
    #[prost(fixed64, repeated, tag = "2")]
    pub done: Vec<u64>,
    /// The list goes on.
    #[prost(bool, tag = "3")]
    pub has_more: bool,
    /// Subscribers that this member has lost track of may be on their way back.
    #[prost(bool, tag = "4")]
    pub is_unsure: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Row {
    #[prost(fixed64, tag = "1")]
    pub number: u64,
    #[prost(bool, tag = "2")]
    pub is_connected: bool,
    /// It will not apply the target, however long the wait.
    #[prost(bool, tag = "3")]
    pub has_given_up: bool,
    #[prost(message, optional, boxed, tag = "4")]
    pub details: Option<Box<Subscriber>>,
}
