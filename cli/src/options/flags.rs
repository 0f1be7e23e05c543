//! The flags that many commands take, and how they become the options of a request.

use anyhow::{Context, Result};
use clap::Args;
use latchd_client::{Acl, Fence};

/// The ACL of what a command creates.
#[derive(Args)]
pub struct NewAcl {
    /// For what this creates: open, read-only, creator-only, or SCHEME:ID:cdrwa,...
    #[arg(long)]
    acl: Option<Acl>,
}

impl NewAcl {
    pub fn get(&self) -> Acl {
        self.acl.clone().unwrap_or_default()
    }
}

/// The hold that guards a write.
#[derive(Args)]
pub struct Guarded {
    /// Write only while this hold lasts; a command under `lock` or `elect` has it in $LATCHD_FENCE
    #[arg(long, value_name = "PATH:TOKEN", value_parser = parse_fence)]
    pub fence: Option<Fence>,
}

fn parse_fence(text: &str) -> Result<Fence> {
    let (path, token) = text.rsplit_once(':').context("a fence is PATH:TOKEN")?;
    Ok(Fence { path: path.to_owned(), token: token.parse().context("the token is not a number")? })
}

/// Applies an option of a request if its flag was given.
pub trait Optional: Sized {
    fn given<T>(self, flag: Option<T>, apply: impl FnOnce(Self, T) -> Self) -> Self {
        match flag {
            Some(value) => apply(self, value),
            None => self,
        }
    }

    fn when(self, flag: bool, apply: impl FnOnce(Self) -> Self) -> Self {
        if flag { apply(self) } else { self }
    }
}

impl<T> Optional for T {}

pub fn parse_pair(text: &str) -> Result<(String, String)> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).context("expected KEY=VALUE")
}
