use latchd_core::{Committed, Data, Error, Path, Stat, TreeView};
use latchd_proto::v1::*;
use latchd_recipes::group::{self, member_path};

use crate::grpc::listing::{Entries, Listing};
use crate::grpc::routes::Routes;
use crate::grpc::wait::Acquire;
use crate::grpc::{convert, paging};

pub(super) fn add(routes: &mut Routes) {
    routes.hold("Group/Hold", "group", |call, JoinRequest { path, id, status, acl, when_absent }| {
        let status = Data::new(Some(&status))?;
        let acl = convert::acl_or_open(&acl, call.caller())?;
        let join = if when_absent { group::join_when_absent } else { group::join };
        let recipe = join(member_path(&Path::parse(&path)?, &id)?, status, acl);
        Ok(Acquire { recipe, wait_ms: None, reply: |_, hold| Joined { hold: hold.0 } })
    });
    routes.write(|_, UpdateStatusRequest { path, id, status }| {
        let plan = group::update(member_path(&Path::parse(&path)?, &id)?, Data::new(Some(&status))?);
        Ok((plan, |_: &Committed| UpdateStatusResponse {}))
    });
    routes.read(|reading, ListGroupRequest { path, after }| {
        let path = Path::parse(&path)?;
        reading.afford(|| reading.tree.read(&path).map_or(0, paging::weight_of_children))?;
        let all = group::members(reading.tree, &path, &after)?;
        let (members, next) =
            paging::page_by(all.map(|(id, node)| member(id, &node.data, &node.stat())), |member| &member.id);
        Ok(ListGroupResponse { members, next })
    });
    routes
        .feed(|_, WatchGroupRequest { path }| Ok(Listing { parent: Path::parse(&path)?, entries: Members }));
}

fn member(id: &str, status: &Data, stat: &Stat) -> GroupMember {
    GroupMember { id: id.to_owned(), status: status.bytes().to_vec(), since_ms: stat.ctime }
}

struct Members;

impl Entries for Members {
    type Part = WatchGroupResponse;

    fn variant(&self) -> String {
        "group".into()
    }

    fn present<'a>(
        &'a self,
        tree: TreeView<'a>,
        group: &Path,
        after: &str,
    ) -> Result<impl Iterator<Item = (String, GroupMember)>, Error> {
        Ok(group::members(tree, group, after)?
            .map(|(id, node)| (id.to_owned(), member(id, &node.data, &node.stat()))))
    }

    fn of_event(&self, id: &str, status: &Data, stat: &Stat) -> Option<GroupMember> {
        Some(member(id, status, stat))
    }
}
