//! Decodes requests into the tree's steps and reads.

use latchd_core::{
    Acl, Caller, Create, Data, Error, Lifetime, Path, Permissions, SessionId, Step, Target, TransactionSize,
    Version, Zxid,
};
use smallvec::SmallVec;

use super::jute::{Malformed, Reader};
use super::op::{Code, Op};
use super::watches::{Modes, Watched};

pub(super) enum Request<'a> {
    /// `ops` has the operation behind each step of a multi, and is empty otherwise.
    Write {
        steps: SmallVec<Step, 1>,
        ops: Vec<Op>,
    },
    Read(Read),
    Sync(&'a str),
    Ping,
    Auth {
        scheme: &'a str,
        credentials: &'a [u8],
    },
    Reconfig(Reconfig<'a>),
    Close,
    /// Answered with this code, after which the connection ends.
    Unsupported(Code),
}

/// What is answered from this member's copy of the tree, in its turn.
pub(super) enum Read {
    /// exists, getData, getACL, getChildren, getChildren2 or getAllChildrenNumber.
    Node {
        op: Op,
        path: Path,
        watch: bool,
    },
    Multi(Vec<(Op, Read)>),
    Ephemerals {
        prefix: String,
    },
    WhoAmI,
    AddWatch(Path, Modes),
    CheckWatches(Path, Modes),
    RemoveWatches(Path, Modes),
    SetWatches(Box<Watched>),
    Synced(String),
    /// Success, with no body.
    Done,
    Refused(Code),
}

pub(super) struct Reconfig<'a> {
    pub joining: &'a str,
    pub leaving: &'a str,
    pub new_members: &'a str,
    pub from_version: Option<u64>,
}

/// Reads one request.
pub(super) struct Decoder<'a, 'c> {
    pub body: Reader<'a>,
    pub session: SessionId,
    pub caller: &'c Caller,
}

impl<'a> Decoder<'a, '_> {
    /// The request's xid and operation, which come before its body.
    pub fn header(&mut self) -> Result<(i32, Op), Malformed> {
        Ok((self.body.int()?, Op::from_code(self.body.int()?).unwrap_or(Op::Unknown)))
    }

    pub fn request(mut self, op: Op) -> Result<Request<'a>, Malformed> {
        use Op::*;
        Ok(match op {
            Create | Create2 | CreateContainer | CreateTtl | Delete | SetData | SetAcl | Check => {
                Request::Write { steps: [self.step(op)?].into(), ops: Vec::new() }
            }
            Multi => {
                let mut size = TransactionSize::default();
                let mut fits = Ok(());
                let parts = self.multi(|this, op| {
                    let step = this.step(op)?;
                    fits = size.add(&step);
                    if fits.is_ok() { Ok(step) } else { Err(Malformed) }
                });
                if let Err(error) = fits {
                    return Ok(Request::Read(Read::Refused(error.into())));
                }
                let (ops, steps) = parts?.into_iter().unzip();
                Request::Write { steps, ops }
            }
            Sync => Request::Sync(self.body.text()?),
            Ping => Request::Ping,
            Auth => {
                self.body.int()?;
                Request::Auth {
                    scheme: self.body.text()?,
                    credentials: self.body.buffer()?.unwrap_or_default(),
                }
            }
            Reconfig => Request::Reconfig(self::Reconfig {
                joining: self.body.text()?,
                leaving: self.body.text()?,
                new_members: self.body.text()?,
                from_version: Some(self.body.long()?)
                    .filter(|version| *version != -1)
                    .map(i64::cast_unsigned),
            }),
            CloseSession => Request::Close,
            Sasl => Request::Unsupported(Code::AuthFailed),
            Unknown => Request::Unsupported(Code::Unimplemented),
            _ => Request::Read(self.read(op)?),
        })
    }

    fn multi<T>(
        &mut self,
        mut part: impl FnMut(&mut Self, Op) -> Result<T, Malformed>,
    ) -> Result<Vec<(Op, T)>, Malformed> {
        let mut parts = Vec::new();
        loop {
            let code = self.body.int()?;
            let done = self.body.bool()?;
            let _error = self.body.int()?;
            if done {
                return Ok(parts);
            }
            let op = Op::from_code(code).ok_or(Malformed)?;
            parts.push((op, part(self, op)?));
        }
    }

    /// A step with a bad argument still takes its place, so that it fails in its turn.
    fn step(&mut self, op: Op) -> Result<Step, Malformed> {
        let text = self.body.text()?;
        let path = || Path::parse(text).map_err(Error::from);
        let step = match op {
            Op::Create | Op::Create2 | Op::CreateContainer | Op::CreateTtl => self.create(op, text)?,
            Op::Delete => {
                let version = self.version()?;
                path().map(|path| Step::Delete { path, version })
            }
            Op::Check => {
                let version = self.version()?;
                path().map(|path| Step::Check { path, version })
            }
            Op::SetData => {
                let data = Data::new(self.body.buffer()?);
                let version = self.version()?;
                path().and_then(|path| Ok(Step::SetData { path, data: data?, version }))
            }
            Op::SetAcl => {
                let acl = self.acl()?;
                let version = self.version()?;
                path().and_then(|path| Ok(Step::SetAcl { path, acl: acl?, version }))
            }
            _ => return Err(Malformed),
        };
        Ok(step.unwrap_or_else(Step::Fail))
    }

    fn create(&mut self, op: Op, path: &str) -> Result<Result<Step, Error>, Malformed> {
        let data = Data::new(self.body.buffer()?);
        let acl = self.acl()?;
        let mode = self.body.int()?;
        let ttl = if op == Op::CreateTtl { u64::try_from(self.body.long()?).ok() } else { None };
        let lifetime = match (mode, ttl) {
            (0 | 2, None) => Lifetime::Persistent,
            (1 | 3, None) => Lifetime::Ephemeral(self.session),
            (4, None) => Lifetime::Container,
            (5 | 6, Some(ms)) => Lifetime::Ttl(ms),
            _ => return Ok(Err(Error::BadArgument(format!("create mode {mode} does not fit this request")))),
        };
        let target = match mode {
            2 | 3 | 6 => Target::sequential(path),
            _ => Path::parse(path).map(Target::Exact).map_err(Error::from),
        };
        Ok(target.and_then(|target| Ok(Step::Create(Create { target, acl: acl?, data: data?, lifetime }))))
    }

    fn version(&mut self) -> Result<Option<Version>, Malformed> {
        Ok(Some(self.body.int()?).filter(|version| *version != -1).map(Version))
    }

    fn acl(&mut self) -> Result<Result<Acl, Error>, Malformed> {
        let entries = self.body.list(|entry| {
            let permissions = Permissions(entry.int()? as u8 & Permissions::ALL.0);
            Ok((entry.text()?, entry.text()?, permissions))
        })?;
        Ok(Acl::parse(entries, self.caller))
    }

    fn read(&mut self, op: Op) -> Result<Read, Malformed> {
        Ok(match op {
            Op::MultiRead => Read::Multi(self.multi(|this, op| match op {
                // Each part has a watch flag, which ZooKeeper ignores.
                Op::GetData | Op::GetChildren => Ok(match this.read_at_path(op)? {
                    Read::Node { op, path, .. } => Read::Node { op, path, watch: false },
                    refused => refused,
                }),
                _ => Err(Malformed),
            })?),
            Op::GetEphemerals => Read::Ephemerals { prefix: self.body.text()?.to_owned() },
            Op::WhoAmI => Read::WhoAmI,
            Op::SetWatches | Op::SetWatches2 => Read::SetWatches(Box::new(Watched {
                since: Zxid(self.body.long()?.try_into().unwrap_or(0)),
                data: self.paths()?,
                absent: self.paths()?,
                children: self.paths()?,
                persistent: if op == Op::SetWatches2 { self.paths()? } else { Vec::new() },
                recursive: if op == Op::SetWatches2 { self.paths()? } else { Vec::new() },
            })),
            _ => self.read_at_path(op)?,
        })
    }

    fn read_at_path(&mut self, op: Op) -> Result<Read, Malformed> {
        let path = Path::parse(self.body.text()?).ok();
        let read = match op {
            Op::AddWatch => {
                path.zip(Modes::to_add(self.body.int()?)).map(|(p, modes)| Read::AddWatch(p, modes))
            }
            Op::CheckWatches => {
                path.zip(Modes::of_type(self.body.int()?)).map(|(p, m)| Read::CheckWatches(p, m))
            }
            Op::RemoveWatches => {
                path.zip(Modes::of_type(self.body.int()?)).map(|(p, m)| Read::RemoveWatches(p, m))
            }
            _ => {
                let watch = !matches!(op, Op::GetAcl | Op::GetAllChildrenNumber) && self.body.bool()?;
                path.map(|path| Read::Node { op, path, watch })
            }
        };
        Ok(read.unwrap_or(Read::Refused(Code::BadArguments)))
    }

    /// No node can have an invalid path, so a watch on one is left out.
    fn paths(&mut self) -> Result<Vec<Path>, Malformed> {
        Ok(self.body.list(Reader::text)?.into_iter().filter_map(|text| Path::parse(text).ok()).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn decodes(op: Op, body: &[u8]) -> bool {
        Decoder { body: Reader(body), session: SessionId(1), caller: &Caller::default() }.request(op).is_ok()
    }

    #[test]
    fn every_truncation_of_a_create_is_malformed() {
        let create =
            b"\0\0\0\x02/a\xff\xff\xff\xff\0\0\0\x01\0\0\0\x1f\0\0\0\x05world\0\0\0\x06anyone\0\0\0\0";
        assert!(decodes(Op::Create, create));
        assert!((0..create.len()).all(|length| !decodes(Op::Create, &create[..length])));
    }

    proptest! {
        /// Small numbers make plausible lengths, so that decoding gets past the first field.
        #[test]
        fn no_body_panics(op in prop::sample::select(Op::ALL), words in prop::collection::vec(-2..9i32, 0..24)) {
            decodes(op, &words.into_iter().flat_map(i32::to_be_bytes).collect::<Vec<_>>());
        }
    }
}
