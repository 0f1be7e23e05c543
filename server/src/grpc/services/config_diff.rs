//! What changed between two revisions of a config.

use std::time::Duration;

use latchd_core::{Error, Revision, Version};
use latchd_proto::v1::{DiffRequest, DiffResponse};
use latchd_recipes::{config, gray};
use similar::TextDiff;

use crate::grpc::reading::Reading;
use crate::grpc::routes::Routes;
use crate::share::LARGE;

/// Past this, the differences are still right, but may not be the fewest.
const DIFF_TIME: Duration = Duration::from_millis(100);

pub(super) fn add(routes: &mut Routes) {
    routes.read(diff);
}

fn diff(reading: Reading<'_>, request: DiffRequest) -> Result<DiffResponse, Error> {
    reading.afford(|| LARGE)?;
    let (tree, path) = (reading.tree, config::path(&request.name)?);
    let gray = gray::release(tree, &path)?.map(|release| release.revision);
    let find = |number: Option<i32>| match &gray {
        Some(gray) if Some(gray.version.0) == number => Ok(gray.clone()),
        _ => config::get(tree, &path, number.map(Version)),
    };
    let new = find(request.to_revision)?;
    let old = match request.from_revision {
        None if new.version.0 <= 1 => find(Some(0)).ok().filter(|_| new.version.0 == 1),
        number => Some(find(number.or(Some(new.version.0 - 1)))?),
    };
    let (from_revision, to_revision) = (old.as_ref().map_or(0, |old| old.version.0), new.version.0);
    let (from, to) = (format!("revision {from_revision}"), format!("revision {to_revision}"));
    let (old, new) = (old.as_ref().map_or(&[][..], bytes), bytes(&new));
    let diff = match (str::from_utf8(old), str::from_utf8(new)) {
        _ if old == new => String::new(),
        (Ok(old), Ok(new)) => {
            let lines = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
            lines.unified_diff().header(&from, &to).to_string()
        }
        _ => format!("The binary values of {from} and {to} differ.\n"),
    };
    Ok(DiffResponse { diff, from_revision, to_revision })
}

fn bytes(revision: &Revision) -> &[u8] {
    revision.data.bytes()
}
