package merge

import "github.com/kconverge/kconverge/internal/objpath"

// Path names one or more fields of an object. It comes from [ParsePath], and is safe for concurrent use.
// The zero Path names nothing.
type Path objpath.Path

// ErrNoMatch is wrapped by the error of a [Path.Set] whose index, match or wildcard finds nothing.
var ErrNoMatch = objpath.ErrNoMatch

// ParsePath reads a path such as spec.containers[name="web"].image. It may start with "self.", as in CEL,
// and has any number of these steps:
//
//	.field                     a field whose name is letters, digits, _ and -
//	["key"] or ['key']         any field, with Go's backslash escapes
//	[2]                        a list item by position, from 0
//	[*]                        every item of a list, or every value of a map
//	[name="web"]               the list items with that value; numbers and booleans match by their text
//	[port=53,protocol="TCP"]   the list items with all of those values
//
// An error gives the position in the text, and what was expected there.
func ParsePath(text string) (Path, error) {
	path, err := objpath.Parse(text)
	return Path(path), err
}

// ParsePaths reads paths that are separated by commas or line breaks. A comma or line break inside
// quotes or brackets is part of its path. Blank entries are skipped.
func ParsePaths(list string) ([]Path, error) {
	parsed, err := objpath.ParseList(list)
	var paths []Path
	for _, path := range parsed {
		paths = append(paths, Path(path))
	}
	return paths, err
}

// String returns the canonical spelling of the path, which [ParsePath] reads back. It has no "self.", and
// control characters are escaped.
func (p Path) String() string { return objpath.Path(p).String() }

// Overlaps reports whether, in some object, the two paths could name the same field or one could
// name a field inside the other's.
func (p Path) Overlaps(other Path) bool { return objpath.Path(p).Overlaps(objpath.Path(other)) }

// Get returns every value that the path names, or nil if there is none. List items come in their order,
// and a map's values in the order of their keys. The values are not copied.
func (p Path) Get(obj map[string]any) []any { return objpath.Path(p).Get(obj) }

// Set writes a copy of value to every place that the path names. The value may be anything that
// encoding/json can marshal.
//
// Set creates missing maps on the way, but never a list item. If an index, a match or a wildcard finds
// nothing, the error wraps [ErrNoMatch]. An error leaves obj as it was, and never quotes the value.
func (p Path) Set(obj map[string]any, value any) error { return objpath.Path(p).Set(obj, value) }

// Remove deletes every field and list item that the path names. Their parents stay, even if empty.
func (p Path) Remove(obj map[string]any) { objpath.Path(p).Remove(obj) }
