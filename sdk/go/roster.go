package latchd

import (
	"maps"
	"reflect"
	"slices"
)

// Roster has a service's instances or a group's members, after a change.
type Roster[T any] struct {
	// All of them, by id.
	All map[string]T
	// Those that are new, that differ and that are gone since the last update.
	Joined, Changed, Gone []T
}

// rosterPart is one message of a stream of resets and changes.
type rosterPart[W any] interface {
	GetReset_() bool
	GetPresent() []W
	GetGone() []string
	GetMore() bool
}

// followRoster is the fold that gives the roster after the last part of each change.
func followRoster[P rosterPart[W], W interface{ GetId() string }, T any](
	convert func(W) T,
) func() func(P) (Roster[T], bool) {
	return func() func(P) (Roster[T], bool) {
		var next Roster[T]
		known := map[string]T{}
		// What was known before a reset and has not been named since.
		unconfirmed := map[string]T{}
		return func(part P) (Roster[T], bool) {
			if part.GetReset_() {
				maps.Copy(unconfirmed, known)
				clear(known)
			}
			for _, id := range part.GetGone() {
				if entry, wasKnown := known[id]; wasKnown {
					next.Gone = append(next.Gone, entry)
					delete(known, id)
				}
			}
			for _, wire := range part.GetPresent() {
				id, entry := wire.GetId(), convert(wire)
				before, wasKnown := known[id]
				if !wasKnown {
					before, wasKnown = unconfirmed[id]
					delete(unconfirmed, id)
				}
				if known[id] = entry; !wasKnown {
					next.Joined = append(next.Joined, entry)
				} else if !reflect.DeepEqual(before, entry) {
					next.Changed = append(next.Changed, entry)
				}
			}
			if part.GetMore() {
				return Roster[T]{}, false
			}
			for _, id := range slices.Sorted(maps.Keys(unconfirmed)) {
				next.Gone = append(next.Gone, unconfirmed[id])
			}
			clear(unconfirmed)
			roster := next
			roster.All, next = maps.Clone(known), Roster[T]{}
			return roster, true
		}
	}
}
