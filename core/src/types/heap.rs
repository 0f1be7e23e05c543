//! What values take of the heap.

/// What the allocator sets aside for a request. It has four size classes for each power of two, and touches no more
/// of a large block than is used.
pub const fn allocation(bytes: usize) -> usize {
    match bytes {
        0..=128 => bytes.next_multiple_of(16),
        129..=65_536 => bytes.next_multiple_of(bytes.next_power_of_two() / 8),
        _ => bytes,
    }
}

/// For a name or a path. A short one is kept inline.
pub const fn text(text: &str) -> usize {
    if text.len() <= 23 { 0 } else { allocation(16 + text.len()) }
}

/// For each entry of a B-tree, whose pages are partly empty.
pub const fn tree_entry<T>() -> usize {
    size_of::<T>() * 7 / 4
}
