package jsonval

import (
	"encoding"
	"encoding/json"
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
	quoted   bool
	marshals bool
}

// in returns the field of a struct, and false if it is behind an embedded pointer that is nil.
func (f *GoField) in(v reflect.Value) (reflect.Value, bool) {
	if len(f.index) == 1 {
		return v.Field(f.index[0]), true
	}
	field, err := v.FieldByIndexErr(f.index)
	return field, err == nil
}

// goType is what conversion needs to know of a type, worked out once.
type goType struct {
	fields   []GoField
	marshals bool
}

var goTypes sync.Map // reflect.Type to *goType

// GoFields lists the JSON fields of a struct type, those of embedded structs included. A type
// that marshals itself has none.
func GoFields(t reflect.Type) []GoField { return typeOf(t).fields }

func typeOf(t reflect.Type) *goType {
	if known, ok := goTypes.Load(t); ok {
		return known.(*goType)
	}
	info := &goType{marshals: marshals(t)}
	if t.Kind() == reflect.Struct && !info.marshals {
		info.fields = outermost(fieldsOf(t, nil, []reflect.Type{t}))
	}
	goTypes.Store(t, info)
	return info
}

func marshalsItself(t reflect.Type) bool {
	// Only a named type has methods, and only one from a package has a path.
	return (t.Kind() == reflect.Struct || t.PkgPath() != "") && typeOf(t).marshals
}

func marshals(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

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
				Name: name, Type: f.Type, index: at, marshals: marshals(f.Type),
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
