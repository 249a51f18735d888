// Package shape knows the structure of a kind: which fields it has, which lists are keyed and by
// what, and which spellings of a value the server treats alike.
package shape

import "maps"

// Kind is the JSON type that a value must have.
type Kind int

// The kinds of value.
const (
	Any    Kind = iota
	Scalar      // a string or a number, such as an int-or-string
	String
	Bytes // a string in base64
	Quantity
	Number
	Boolean
	Map
	List
)

// Type describes the values at one place in an object. It never changes once built.
type Type struct {
	// Name is the Go name of a built-in struct, such as Probe.
	Name string
	Kind Kind
	// Fields are a struct's declared fields.
	Fields map[string]*Type
	// Elem is the type of a list's items, or of a map's undeclared keys. A struct has none.
	Elem *Type
	// Atomic maps and lists are owned and replaced whole.
	Atomic bool
	// Keys, sorted, identify the items of a list. One that is neither atomic nor keyed is a set.
	Keys []string

	// Default is what the server fills in, where that is known.
	Default any
	// Nullable makes null a value instead of a way to say "unset".
	Nullable bool
	// OmitsZero is true where the server stores a zero or empty value as absent.
	OmitsZero bool
	// Implied is true for a struct that the server shows even when it is empty, such as `resources: {}`.
	Implied bool
	// Guessed is true if the type comes from no schema, so defaults and list keys may be missing.
	Guessed bool
}

var (
	// freeForm is data that a schema admits without describing it.
	freeForm = &Type{Nullable: true}
	// unknown is data of which nothing is known. As on the server, its maps merge by key and its
	// lists are atomic.
	// See DeducedParseableType in https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/typed/parser.go
	unknown = &Type{Guessed: true}
)

// Schemaless returns the type of a kind whose schema we do not have.
func Schemaless() *Type { return object(nil, unknown) }

// object returns the type of a kind: its own fields, and apiVersion, kind and metadata.
func object(own map[string]*Type, elem *Type) *Type {
	fields := map[string]*Type{}
	maps.Copy(fields, own)
	fields["apiVersion"], fields["kind"], fields["metadata"] = &Type{Kind: String}, &Type{Kind: String}, objectMeta()
	return &Type{Kind: Map, Fields: fields, Elem: elem, Guessed: elem == unknown}
}

// Field returns the type under a map's key.
func (t *Type) Field(name string) *Type {
	if field := t.Fields[name]; field != nil {
		return field
	}
	return t.Item()
}

// Item returns the type of a list's items, or of a map's undeclared keys.
func (t *Type) Item() *Type {
	switch {
	case t.Elem != nil:
		return t.Elem
	case t.Kind == Any && t.Nullable:
		return freeForm
	default:
		return unknown
	}
}

// IsStruct reports whether a map has declared fields only.
func (t *Type) IsStruct() bool { return t.Kind == Map && t.Elem == nil }

// HasFields reports whether a map has declared fields, whether or not it admits other keys too.
func (t *Type) HasFields() bool { return t.IsStruct() || (t.Kind == Map && len(t.Fields) > 0) }
