//! Long lists, cut into pages of bounded size.

use latchd_core::Node;
use prost::Message;

use crate::share::LARGE;

/// The most items, and about the most bytes, in one page or one message of a stream.
pub(super) const PAGE_ITEMS: usize = 10_000;
const PAGE_BYTES: usize = 1 << 20;

/// About how long these take to send with their data. It stops counting at about `LARGE`.
pub(super) fn weight<'a>(nodes: impl Iterator<Item = &'a Node>) -> usize {
    nodes.take(LARGE).map(|node| 1 + node.data.bytes().len() / 512).sum()
}

pub(super) fn weight_of_children(parent: &Node) -> usize {
    match parent.child_count() {
        count @ LARGE.. => count,
        _ => weight(parent.children().map(|(_, child)| child)),
    }
}

/// Takes one page of items, and says whether more follow.
pub(super) fn page<T>(
    mut items: impl Iterator<Item = T>,
    most: usize,
    size: impl Fn(&T) -> usize,
) -> (Vec<T>, bool) {
    (fill(&mut items, most, size), items.next().is_some())
}

fn fill<T>(items: &mut impl Iterator<Item = T>, most: usize, size: impl Fn(&T) -> usize) -> Vec<T> {
    let mut page = Vec::new();
    let mut bytes = 0;
    while page.len() < most
        && bytes < PAGE_BYTES
        && let Some(item) = items.next()
    {
        bytes += size(&item);
        page.push(item);
    }
    page
}

/// All the items, a page at a time.
pub(super) fn pages<T>(
    items: impl Iterator<Item = T>,
    size: impl Fn(&T) -> usize,
) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.fuse();
    std::iter::from_fn(move || Some(fill(&mut items, PAGE_ITEMS, &size)).filter(|page| !page.is_empty()))
}

/// One page of items, and the `next` that leads to the following page: the last one's key, or else empty.
pub(super) fn page_and_next<T, K: Default>(
    items: impl Iterator<Item = T>,
    most: usize,
    size: impl Fn(&T) -> usize,
    key: impl Fn(&T) -> K,
) -> (Vec<T>, K) {
    let (items, more) = page(items, most, size);
    let next = items.last().filter(|_| more).map(key).unwrap_or_default();
    (items, next)
}

pub(super) fn page_by<T: Message>(
    items: impl Iterator<Item = T>,
    key: fn(&T) -> &String,
) -> (Vec<T>, String) {
    page_and_next(items, PAGE_ITEMS, Message::encoded_len, |item| key(item).clone())
}

pub(super) fn page_of_names(names: impl Iterator<Item = String>, most: usize) -> (Vec<String>, String) {
    page_and_next(names, most, String::len, String::clone)
}
