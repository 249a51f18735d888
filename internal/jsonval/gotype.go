package jsonval

import (
	"encoding"
	"encoding/json"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// GoField is a field of a Go struct as JSON sees it.
type GoField struct {
	Name                string
	Type                reflect.Type
	OmitEmpty, OmitZero bool

	index    []int
	memory   fieldMemory
	nameHash uint64
	// quoted is true for the tag option "string".
	quoted bool
	info   *goType
}

// in returns the field of a struct, and false if it is behind an embedded pointer that is nil.
func (f *GoField) in(v reflect.Value) (reflect.Value, bool) {
	if len(f.index) == 1 {
		return v.Field(f.index[0]), true
	}
	field, err := v.FieldByIndexErr(f.index)
	return field, err == nil
}

// goType is what converting and hashing need to know of a type, worked out once.
type goType struct {
	// id tells the type from all others.
	id uint64
	// marshals is true for a type that has a JSON form of its own.
	marshals bool
	fields   []GoField
	// elem is what a pointer, a slice, an array or a map holds.
	elem *goType
}

var goTypes sync.Map // reflect.Type to *goType

// GoFields lists the JSON fields of a struct type, those of embedded structs included. A type
// that marshals itself has none.
func GoFields(t reflect.Type) []GoField { return typeOf(t).fields }

func typeOf(t reflect.Type) *goType {
	if known, ok := goTypes.Load(t); ok {
		return known.(*goType)
	}
	// Types can refer to each other, so none is shared until all of them are complete.
	found := map[reflect.Type]*goType{}
	info := describeType(t, found)
	for t, info := range found {
		goTypes.Store(t, info)
	}
	return info
}

func describeType(t reflect.Type, found map[reflect.Type]*goType) *goType {
	if known, ok := goTypes.Load(t); ok {
		return known.(*goType)
	}
	if info := found[t]; info != nil {
		return info
	}
	info := &goType{id: maphash.Comparable(seed, t), marshals: marshals(t)}
	found[t] = info
	if info.marshals {
		return info
	}
	switch t.Kind() {
	case reflect.Struct:
		info.fields = outermost(fieldsOf(t, nil, []reflect.Type{t}))
		for i := range info.fields {
			f := &info.fields[i]
			f.info = describeType(f.Type, found)
			f.memory = locate(t, f)
		}
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		info.elem = describeType(t.Elem(), found)
	}
	return info
}

func marshalsItself(t reflect.Type) bool {
	// Only a named type or a struct has methods, and only a named type from a package has a path.
	canHaveMethods := t.Kind() == reflect.Struct || t.PkgPath() != ""
	return canHaveMethods && typeOf(t).marshals
}

func marshals(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// fieldsOf reads the tags of a struct as encoding/json does. enclosing holds the structs that embed
// it, since a struct can embed a pointer to itself.
func fieldsOf(t reflect.Type, index []int, enclosing []reflect.Type) []GoField {
	var fields []GoField
	for i := range t.NumField() {
		f := t.Field(i)
		tag := strings.Split(f.Tag.Get("json"), ",")
		name, options := tag[0], tag[1:]
		at := append(slices.Clone(index), i)
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case name == "-" && len(options) == 0:
		case f.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			if !slices.Contains(enclosing, inner) {
				fields = append(fields, fieldsOf(inner, at, append(enclosing, inner))...)
			}
		case f.IsExported():
			if name == "" {
				name = f.Name
			}
			fields = append(fields, GoField{
				Name: name, Type: f.Type, index: at, nameHash: HashString(name),
				OmitEmpty: slices.Contains(options, "omitempty"),
				OmitZero:  slices.Contains(options, "omitzero"),
				quoted:    slices.Contains(options, "string"),
			})
		}
	}
	return fields
}

// outermost drops the fields that one nearer to the top hides.
func outermost(fields []GoField) []GoField {
	return slices.DeleteFunc(slices.Clone(fields), func(f GoField) bool {
		return slices.ContainsFunc(fields, func(other GoField) bool {
			return other.Name == f.Name && len(other.index) < len(f.index)
		})
	})
}
