package latchd

import "maps"

// each converts all of a list.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// optional converts a field that may be unset.
func optional[From, To any](field *From, convert func(*From) To) *To {
	if field == nil {
		return nil
	}
	return new(convert(field))
}

func same[T any](value T) T { return value }

// withEntry returns a copy of a map with one more entry.
func withEntry(entries map[string]string, key, value string) map[string]string {
	extended := map[string]string{}
	maps.Copy(extended, entries)
	extended[key] = value
	return extended
}
