//! A set of named entries, kept from a stream of resets and changes.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

/// A service's instances or a group's members, after a change.
#[derive(Clone, Debug, Default)]
pub struct Roster<T> {
    /// All of them, by id.
    pub all: Arc<BTreeMap<String, T>>,
    /// Those that are new since the last update.
    pub joined: Vec<T>,
    /// Those that differ since the last update.
    pub changed: Vec<T>,
    /// Those that are gone since the last update.
    pub gone: Vec<T>,
}

/// One message of the stream.
pub(crate) struct Part<T> {
    pub reset: bool,
    pub present: Vec<T>,
    pub gone: Vec<String>,
    pub more: bool,
}

/// Gives a function that takes each part, and gives the roster after the last part of each change.
pub(crate) fn follow<T: Clone + Default + PartialEq>(
    id: fn(&T) -> &String,
) -> impl FnMut(Part<T>) -> Option<Roster<T>> {
    // What was known before a reset and has not been named since.
    let mut roster = Roster::<T>::default();
    let mut unconfirmed = BTreeMap::new();
    move |part| {
        let Roster { all, joined, changed, gone } = &mut roster;
        let known = Arc::make_mut(all);
        if part.reset {
            unconfirmed.append(known);
        }
        gone.extend(part.gone.iter().filter_map(|id| known.remove(id)));
        for entry in part.present {
            match known.insert(id(&entry).clone(), entry.clone()).or_else(|| unconfirmed.remove(id(&entry))) {
                None => joined.push(entry),
                Some(before) if before != entry => changed.push(entry),
                Some(_) => {}
            }
        }
        (!part.more).then(|| {
            gone.extend(mem::take(&mut unconfirmed).into_values());
            Roster {
                all: all.clone(),
                joined: mem::take(joined),
                changed: mem::take(changed),
                gone: mem::take(gone),
            }
        })
    }
}
