package explore

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// difference is a JSON value that no undisturbed run could have had. A missing value is nil.
type difference struct {
	path      string
	want, got any
	// varies says that want is only one of the undisturbed runs' values.
	varies bool
}

// differences compares a value with those that the undisturbed runs have in its place. It demands
// only what they all agree on. The order of a list does not count, since a retry often changes it.
func differences(path string, wants []any, got any) []difference {
	if isAmong(wants, got) {
		return nil
	}
	if wantMaps, gotMap, ok := allOf[map[string]any](wants, got); ok {
		return mapDifferences(path, wantMaps, gotMap)
	}
	if wantLists, gotList, ok := allOf[[]any](wants, got); ok {
		return listDifferences(path, wantLists, gotList)
	}
	varies := !agree(wants, func(want any) any { return want })
	if varies && isPlausible(wants, got) {
		return nil
	}
	return []difference{{path: path, want: wants[0], got: got, varies: varies}}
}

func isAmong(wants []any, got any) bool {
	return slices.ContainsFunc(wants, func(want any) bool { return equal(want, got) })
}

// equal is reflect.DeepEqual for JSON values, at a fraction of its cost.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	}
	return a == b
}

// agree reports whether an aspect is the same for all.
func agree[T any](all []T, aspect func(T) any) bool {
	return !slices.ContainsFunc(all[1:], func(other T) bool { return !reflect.DeepEqual(aspect(other), aspect(all[0])) })
}

// allOf gives the values as a T, if each is one or is missing.
func allOf[T any](wants []any, got any) (typedWants []T, typedGot T, ok bool) {
	var all []T
	for _, value := range append(slices.Clip(wants), got) {
		typed, isT := value.(T)
		if !isT && value != nil {
			return nil, typedGot, false
		}
		all = append(all, typed)
	}
	return all[:len(wants)], all[len(wants)], true
}

// isPlausible reports whether got could be one more of several values that differ. It must be there
// if they all are, and a text must begin and end with the words that they all do.
func isPlausible(wants []any, got any) bool {
	if got == nil || got == "" {
		return isAmong(wants, nil) || isAmong(wants, "")
	}
	texts, text, ok := allOf[string](wants, got)
	if !ok {
		return true
	}
	prefix, suffix := texts[0], reversed(texts[0])
	for _, other := range texts[1:] {
		prefix = commonStem(prefix, other)
		suffix = commonStem(suffix, reversed(other))
	}
	// The punctuation next to the random part may belong to it, as the padding of base64 does.
	prefix = strings.TrimRight(prefix, punctuation)
	suffix = strings.TrimRight(suffix, punctuation)
	return strings.HasPrefix(text, prefix) && strings.HasPrefix(reversed(text), suffix)
}

func reversed(text string) string {
	data := []byte(text)
	slices.Reverse(data)
	return string(data)
}

func mapDifferences(path string, wants []map[string]any, got map[string]any) (found []difference) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(wants[0])), maps.Keys(got))
	slices.Sort(keys)
	hasGeneratedKeys := !agree(wants, func(want map[string]any) any { return slices.Sorted(maps.Keys(want)) })
	for _, key := range slices.Compact(keys) {
		var fields []any
		for _, want := range wants {
			fields = append(fields, want[key])
		}
		if !hasGeneratedKeys || !isAmong(fields, nil) {
			found = append(found, differences(fieldPath(path, key), fields, got[key])...)
		}
	}
	if hasGeneratedKeys && agree(wants, func(want map[string]any) any { return len(want) }) && len(got) != len(wants[0]) {
		found = append(found, difference{path: "the number of keys in " + path, want: len(wants[0]), got: len(got)})
	}
	return found
}

func listDifferences(path string, wants [][]any, got []any) (found []difference) {
	if !agree(wants, func(want []any) any { return len(want) }) {
		return nil
	}
	rows := align(wants)
	partners, extra := pair(rows, got)
	for i, row := range rows {
		at := itemPath(path, row[0])
		if !agree(row, func(item any) any { return itemPath(path, item) }) {
			at = path + "[]"
		}
		if partners[i] == nil && row[0] != nil {
			found = append(found, difference{path: at, want: row[0], varies: !agree(row, func(item any) any { return item })})
		} else {
			found = append(found, differences(at, row, partners[i])...)
		}
	}
	for _, item := range extra {
		found = append(found, difference{path: itemPath(path, item), got: item})
	}
	return found
}

// align gives a row for each item of the first list, with its counterpart in each of the others.
func align(lists [][]any) [][]any {
	rows := make([][]any, len(lists[0]))
	for i, item := range lists[0] {
		rows[i] = []any{item}
	}
	for _, list := range lists[1:] {
		partners, _ := pair(rows, list)
		for i := range rows {
			rows[i] = append(rows[i], partners[i])
		}
	}
	return rows
}

// pair gives each row the item that is most like it, or nil, and returns the items that remain.
// Equal items are paired first, so that a row of random values does not take another's item.
func pair(rows [][]any, items []any) (partners, extra []any) {
	if len(rows) == 1 && len(items) == 1 {
		return items, nil
	}
	partners = make([]any, len(rows))
	paired := make([]bool, len(rows))
	extra = slices.Clone(items)
	choices := []func(row []any) int{
		func(row []any) int { return slices.IndexFunc(extra, func(item any) bool { return isAmong(row, item) }) },
		func(row []any) int {
			return slices.IndexFunc(extra, func(item any) bool { return len(differences("", row, item)) == 0 })
		},
		func(row []any) int { return nearest(row, extra) },
	}
	for _, choose := range choices {
		for i, row := range rows {
			if paired[i] {
				continue
			}
			if j := choose(row); j >= 0 {
				partners[i] = extra[j]
				paired[i] = true
				extra = slices.Delete(extra, j, j+1)
			}
		}
	}
	return partners, extra
}

// nearest returns the index of the item with the fewest differences, or -1 if there is no item.
func nearest(row, items []any) int {
	if len(items) == 0 {
		return -1
	}
	distances := make([]int, len(items))
	for i, item := range items {
		distances[i] = len(differences("", row, item))
	}
	return slices.Index(distances, slices.Min(distances))
}
