package jsonval

import "reflect"

// Fingerprint digests a Go value without converting it. Values for which FromBuilt differs have
// different fingerprints. It is false for a value that FromBuilt refuses for its size or nesting.
func Fingerprint(v any) (uint64, bool) {
	f := fingerprinter{newBuiltConverter()}
	h := f.value(reflect.ValueOf(v))
	return Mix(h, HashString(reflect.TypeOf(v).String())), f.err == nil
}

// fingerprinter walks a value as its converter would, and leaves the rare forms to it.
type fingerprinter struct{ *converter }

func (f fingerprinter) value(v reflect.Value) uint64 {
	if marshalsItself(v.Type()) {
		return Hash(f.marshalled(v))
	}
	return f.plain(v)
}

func (f fingerprinter) plain(v reflect.Value) uint64 {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		f.spend(v.Len())
		return HashString(v.String())
	case kind == reflect.Pointer && !v.IsNil():
		return f.value(v.Elem())
	case kind == reflect.Struct:
		return f.structure(v)
	case kind == reflect.Slice && v.Len() > 0 && v.Type().Elem().Kind() != reflect.Uint8:
		return f.items(v)
	case kind == reflect.Map && v.Len() > 0 && v.Type() == reflect.TypeFor[map[string]string]():
		var sum uint64
		for key, text := range v.Interface().(map[string]string) {
			f.spend(len(key) + len(text))
			sum += Mix(HashString(key), HashString(text))
		}
		return Mix(tagMap, sum)
	default:
		return Hash(f.converter.plain(v))
	}
}

func (f fingerprinter) structure(v reflect.Value) uint64 {
	h := uint64(tagMap)
	if !f.enter(0) {
		return h
	}
	defer f.leave()
	fields := typeOf(v.Type()).fields
	for i := range fields {
		switch field, exists := fields[i].in(v); {
		case !exists || f.omits(&fields[i], field):
		case fields[i].marshals:
			h = Mix(h+uint64(i), Hash(f.marshalled(field)))
		default:
			h = Mix(h+uint64(i), f.plain(field))
		}
	}
	return h
}

func (f fingerprinter) items(v reflect.Value) uint64 {
	h := uint64(tagList)
	if !f.enter(v.Len()) {
		return h
	}
	defer f.leave()
	for i := range v.Len() {
		h = Mix(h, f.value(v.Index(i)))
	}
	return h
}
