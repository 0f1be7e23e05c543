//! A queue in the layout of Curator's SimpleDistributedQueue: items are `qn-<sequence>`, taken in order of name.
//!
//! Delayed items and consumers that wait are in the folder `waiting`, and items that are not yet
//! acknowledged in `taken`. Both sort after the items, where Curator's consumers do not look.

use latchd_core::{
    Acl, Condition, Create, Data, Effect, Error, Hold, Lifetime, NodeKind, Path, QueueStep, Stat, Step,
    TAKEN, Target, TreeView, WAITING,
};

use crate::claim;
use crate::claim::ClaimOptions;
use crate::plan::{Plan, protect};
use crate::recipe::{Recipe, Verdict, first_node, only_node};

const ITEM: &str = "qn-";
const CONSUMER: &str = "take-";

#[derive(Clone)]
pub struct Queue {
    path: Path,
    waiting: Path,
    taken: Path,
}

pub struct Put {
    pub data: Data,
    /// Higher goes first.
    pub priority: u32,
    pub delay_ms: u64,
    /// The most items that the queue may have afterwards, delayed and unacknowledged ones included.
    pub bound: Option<u32>,
    pub acl: Acl,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub data: Data,
    /// When it was put.
    pub put_ms: i64,
    /// How often it was taken before, and came back.
    pub returns: u32,
}

impl Item {
    fn new(data: &Data, stat: &Stat) -> Self {
        Self { data: data.clone(), put_ms: stat.ctime, returns: stat.version.0.unsigned_abs() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub ready: usize,
    pub delayed: usize,
    pub taken: usize,
    pub consumers_waiting: usize,
}

impl Queue {
    pub fn at(path: Path) -> Result<Self, Error> {
        Ok(Self { waiting: path.join(WAITING)?, taken: path.join(TAKEN)?, path })
    }

    fn folders(&self) -> Vec<Path> {
        vec![self.path.clone(), self.waiting.clone(), self.taken.clone()]
    }

    pub fn put(&self, Put { data, priority, delay_ms, bound, acl }: Put) -> Plan {
        // A dash sorts before any digit.
        let prefix = if priority == 0 { ITEM.into() } else { format!("{ITEM}-{:08x}-", !priority).into() };
        let (parent, lifetime, kind) = match delay_ms {
            0 => (self.path.clone(), Lifetime::Persistent, NodeKind::Ordinary),
            _ => (self.waiting.clone(), Lifetime::Ttl(delay_ms), NodeKind::DelayedItem),
        };
        let check = bound.map(|bound| Step::If {
            all: vec![Condition::ItemsAtMost(self.folders(), bound.saturating_sub(1))],
            then: Vec::new(),
            otherwise: vec![Step::Fail(Error::Full { path: self.path.clone(), bound })],
        });
        let ensure = match kind {
            NodeKind::DelayedItem => Step::EnsureFolder { path: parent.clone(), acl: acl.clone() },
            _ => Step::Ensure { path: parent.clone(), lifetime: Lifetime::Container, acl: acl.clone() },
        };
        let protect = protect(&self.path, &acl);
        let create = Create { target: Target::Sequential { parent, prefix }, data, acl, lifetime };
        check.into_iter().chain(protect).chain([ensure, Step::CreateOfKind(create, kind)]).collect()
    }

    /// Removes the first item for good, if there is one.
    pub fn pop(&self) -> Plan {
        [Step::Queue(QueueStep::Take { queue: self.path.clone(), prefix: ITEM.into(), folder: None })].into()
    }

    pub fn counts(&self, view: TreeView<'_>) -> Result<Counts, Error> {
        let items_in = |folder| view.count_items(std::slice::from_ref(folder));
        let delayed = items_in(&self.waiting)?;
        let taken = items_in(&self.taken)?;
        let consumers_waiting = view.find(&self.waiting)?.map_or(0, |folder| folder.wait_queue().len());
        Ok(Counts {
            ready: view.count_items(&self.folders())? - delayed - taken,
            delayed,
            taken,
            consumers_waiting,
        })
    }

    fn has_item(&self) -> Condition {
        Condition::HasChild { parent: self.path.clone(), prefix: ITEM.into() }
    }

    fn borrow_item(&self) -> Step {
        Step::Queue(QueueStep::Take {
            queue: self.path.clone(),
            prefix: ITEM.into(),
            folder: Some(TAKEN.into()),
        })
    }
}

/// How a node must end, if its path is that of a delayed item or of one that a consumer has: both go to their
/// queue. A ready item has such a path too, in a queue that is named like one of the folders.
pub fn kind_by_path(path: &Path) -> Option<NodeKind> {
    match path.parent().filter(|_| path.name().starts_with(ITEM))?.name() {
        WAITING => Some(NodeKind::DelayedItem),
        TAKEN => Some(NodeKind::TakenItem),
        _ => None,
    }
}

pub(crate) fn is_item(path: &Path) -> bool {
    path.name().starts_with(ITEM)
}

pub fn popped(effects: &[Effect]) -> Option<Item> {
    let Effect::Selected { data, stat, .. } = effects.last()? else { return None };
    Some(Item::new(data, stat))
}

/// Takes an item, which goes back unless it is acknowledged. With none there it joins a wait queue, so
/// that a put wakes one consumer. A newcomer passes those that wait, or all takes would go one at a time.
pub struct Take {
    pub queue: Queue,
    pub consumer: ClaimOptions,
}

impl Recipe for Take {
    type Grant = Item;

    fn plan(&self) -> Plan {
        let Self { queue, consumer } = self;
        let wait = protect(&queue.path, &consumer.acl)
            .into_iter()
            .chain(consumer.join_in_folder(&queue.waiting, CONSUMER));
        [Step::If { all: vec![queue.has_item()], then: vec![queue.borrow_item()], otherwise: wait.collect() }]
            .into()
    }

    fn made(&self, hold: &Hold) -> bool {
        only_node(hold).is_some_and(|node| {
            claim::is_claim(node, &self.queue.waiting, CONSUMER)
                || node.parent().as_ref() == Some(&self.queue.taken)
        })
    }

    /// With others waiting, a consumer that got an item at once costs a spare write.
    fn granted_if(&self) -> Vec<Condition> {
        vec![Condition::ChildrenAtMost(self.queue.waiting.clone(), 0)]
    }

    fn evaluate(&self, view: TreeView<'_>, hold: &Hold) -> Result<Verdict<Item>, Error> {
        if let Some(item) = popped(hold.effects()) {
            return Ok(Verdict::Granted(item));
        }
        Ok(match claim::evaluate(view, first_node(hold)?)? {
            Verdict::WaitFor(predecessor) => Verdict::WaitFor(predecessor),
            _ if self.queue.has_item().holds(view)? => Verdict::Exchange(vec![self.queue.borrow_item()]),
            _ => Verdict::WaitBelow(self.queue.path.clone()),
        })
    }
}
