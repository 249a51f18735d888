package merge

import "github.com/kconverge/kconverge/internal/objpath"

// Path names fields of an object. It comes from [ParsePath] and never changes. The zero Path names
// nothing.
type Path objpath.Path

// ErrNoMatch is wrapped by the error of a [Path.Set] whose index, match or wildcard finds nothing.
var ErrNoMatch = objpath.ErrNoMatch

// ParsePath reads a path: "self", which may be left out, and then any of these steps.
//
//	.field                     a field whose name is letters, digits, _ and -
//	["key"] or ['key']         any field, with Go's backslash escapes
//	[2]                        a list item by position, from 0
//	[*]                        every item of a list, or every value of a map
//	[name="web"]               the list items with that value; numbers and booleans match by their text
//	[port=53,protocol="TCP"]   the list items with all of those values
//
// An error gives the position of the fault.
func ParsePath(text string) (Path, error) {
	path, err := objpath.Parse(text)
	return Path(path), err
}

// ParsePaths reads paths that are separated by commas or line breaks. One that stands inside quotes
// or brackets belongs to its path. Blank entries are skipped.
func ParsePaths(list string) ([]Path, error) {
	parsed, err := objpath.ParseList(list)
	var paths []Path
	for _, path := range parsed {
		paths = append(paths, Path(path))
	}
	return paths, err
}

// String returns the path's one spelling, which [ParsePath] reads back: without "self.", and with
// control characters escaped.
func (p Path) String() string { return objpath.Path(p).String() }

// Overlaps reports whether, in some object, the two paths could name the same field or one could
// name a field inside the other's.
func (p Path) Overlaps(other Path) bool { return objpath.Path(p).Overlaps(objpath.Path(other)) }

// Get returns the values at the path, not copied: list items in order, and a map's values by key.
func (p Path) Get(obj map[string]any) []any { return objpath.Path(p).Get(obj) }

// Set writes a copy of value, as JSON would carry it, to every place that the path names. It creates
// missing maps on the way but never a list item: where an index, match or wildcard finds nothing,
// the error wraps [ErrNoMatch]. An error leaves obj as it was, and never holds the value.
func (p Path) Set(obj map[string]any, value any) error { return objpath.Path(p).Set(obj, value) }

// Remove deletes every field and list item that the path names. Their parents stay, even if empty.
func (p Path) Remove(obj map[string]any) { objpath.Path(p).Remove(obj) }
