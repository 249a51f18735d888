package jsonval

import (
	"reflect"
	"unsafe"
)

// Most fields of an API struct are unset, and most of the others are strings or numbers. Reaching
// them by reflection takes longer than hashing them, so we read their memory directly.
// We never write it, and this is the only file that uses unsafe.

// fieldMemory is a field's offset in its struct, and its kind.
type fieldMemory struct {
	offset uintptr
	// kind is Invalid for a field that only reflection may read.
	kind reflect.Kind
}

func locate(t reflect.Type, f *GoField) fieldMemory {
	if f.quoted || f.OmitZero || f.info.marshals || f.Type == jsonNumberType {
		return fieldMemory{}
	}
	var offset uintptr
	for _, i := range f.index {
		if t.Kind() != reflect.Struct {
			// The field lies behind an embedded pointer, and so outside the struct.
			return fieldMemory{}
		}
		field := t.Field(i)
		offset, t = offset+field.Offset, field.Type
	}
	return fieldMemory{offset, t.Kind()}
}

// structMemory is the address of a struct, or nil if it has none.
type structMemory struct{ address unsafe.Pointer }

func memoryOf(v reflect.Value) structMemory {
	if !v.CanAddr() {
		return structMemory{}
	}
	return structMemory{unsafe.Pointer(v.UnsafeAddr())}
}

// isZero is true for a nil field or an empty string. False says nothing of a field of another kind.
func (in structMemory) isZero(f fieldMemory) bool {
	if in.address == nil {
		return false
	}
	switch p := unsafe.Add(in.address, f.offset); f.kind {
	case reflect.String:
		return *(*string)(p) == ""
	case reflect.Pointer, reflect.Map, reflect.Slice:
		return *(*unsafe.Pointer)(p) == nil
	default:
		return false
	}
}

// peek hashes a scalar or a nil field of a struct. For any other, ok is false.
func (h *hasher) peek(in structMemory, f fieldMemory) (sum uint64, isZero, ok bool) {
	if in.address == nil {
		return 0, false, false
	}
	switch p := unsafe.Add(in.address, f.offset); f.kind {
	case reflect.String:
		return h.text(*(*string)(p)), *(*string)(p) == "", true
	case reflect.Bool:
		return hashBool(*(*bool)(p)), !*(*bool)(p), true
	case reflect.Int32:
		return hashInteger(int64(*(*int32)(p))), *(*int32)(p) == 0, true
	case reflect.Pointer, reflect.Map, reflect.Slice:
		// Each of these starts with a pointer, which is nil exactly if the value is.
		isNil := *(*unsafe.Pointer)(p) == nil
		return tagNull, isNil, isNil
	default:
		return 0, false, false
	}
}
