package jsonval

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// hasher walks an object as a converter does, but gives the [Hash] of each part instead of building
// it. Most calls find that nothing has changed, and for them converting would be most of the work.
//
// It only knows the common kinds of value. The converter decides which fields count, keeps to the
// limits, and converts the rare values.
type hasher struct{ c converter }

// json hashes a value of any type. The types of unstructured objects need no reflection.
func (h *hasher) json(v any, omit omissions) uint64 {
	switch typed := v.(type) {
	case nil, bool, int64:
		return Hash(v)
	case string:
		return h.text(typed)
	case map[string]any:
		return hashMap(h, typed, omit, h.json)
	case []any:
		if typed == nil {
			return tagNull
		}
		return h.list(len(typed), func(i int) uint64 { return h.json(typed[i], omissions{}) })
	}
	value := reflect.ValueOf(v)
	t := typeOf(value.Type())
	sum := h.value(value, t, omit)
	if h.c.built && sum != tagNull {
		// A fingerprint leaves out zero fields, and only the type says what they convert to.
		return Mix(t.id, sum)
	}
	return sum
}

func (h *hasher) value(v reflect.Value, t *goType, omit omissions) uint64 {
	if t.marshals {
		return h.marshalled(v, omit)
	}
	switch v.Kind() {
	case reflect.String:
		if v.Type() != jsonNumberType {
			return h.text(v.String())
		}
	case reflect.Bool:
		return hashBool(v.Bool())
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return hashInteger(v.Int())
	case reflect.Pointer, reflect.Interface:
		return h.indirect(v, t, omit)
	case reflect.Struct:
		return h.structure(v, t, omit)
	case reflect.Map:
		return h.mapping(v, t, omit)
	case reflect.Slice, reflect.Array:
		return h.sequence(v, t)
	}
	return Hash(h.c.plain(v))
}

func (h *hasher) text(s string) uint64 {
	if !h.c.spend(len(s)) {
		return 0
	}
	return HashString(s)
}

func (h *hasher) marshalled(v reflect.Value, omit omissions) uint64 {
	converted := h.c.marshalled(v)
	if len(omit.paths) == 0 {
		return Hash(converted)
	}
	// Converting has counted the value against the limit, and it must not count twice.
	again := newStoredHasher()
	again.c.built = h.c.built
	return again.json(converted, omit)
}

func (h *hasher) indirect(v reflect.Value, t *goType, omit omissions) uint64 {
	switch {
	case v.IsNil():
		return tagNull
	case v.Kind() == reflect.Pointer:
		return h.value(v.Elem(), t.elem, omit)
	case !h.c.enter(0):
		return 0
	}
	defer h.c.leave()
	return h.json(v.Interface(), omit)
}

func (h *hasher) structure(v reflect.Value, t *goType, omit omissions) uint64 {
	if !h.c.enter(0) {
		return 0
	}
	defer h.c.leave()
	var sum uint64
	var memory structMemory
	if len(omit.paths) == 0 {
		// An omitted value must not be read, so such a struct goes by reflection.
		memory = memoryOf(v)
	}
	for i := range t.fields {
		f := &t.fields[i]
		if scalar, isZero, ok := h.peek(memory, f.memory); ok {
			omitsZero := f.OmitEmpty || h.c.partial
			if !isZero || !omitsZero {
				sum += Mix(f.nameHash, scalar)
			}
			continue
		}
		field, exists := f.in(v)
		if !exists && h.c.built {
			// Behind a nil embedded pointer, a field is absent even if its zero value would be sent.
			sum += Mix(f.nameHash, tagNull)
		}
		if !exists || h.c.omits(f, field) {
			continue
		}
		switch below, isOmitted := omit.under(f.Name); {
		case isOmitted:
			sum += h.omitted(f.nameHash, field)
		case f.quoted:
			sum += Mix(f.nameHash, Hash(h.c.field(f, field)))
		default:
			sum += Mix(f.nameHash, h.value(field, f.info, below))
		}
	}
	return Mix(tagMap, sum)
}

// omitted returns what an omitted key adds to the hash of its map. In a desired object it matters that
// there is a value, because dropping the key can prune it. It also matters whether that is a zero, which
// a server may not store.
func (h *hasher) omitted(keyHash uint64, value any) uint64 {
	switch {
	case !h.c.built:
		return 0
	case isNull(value):
		return Mix(keyHash, tagNull)
	case isEmpty(value):
		return Mix(keyHash, tagOmittedZero)
	default:
		return Mix(keyHash, tagOmitted)
	}
}

func (h *hasher) sequence(v reflect.Value, t *goType) uint64 {
	isSlice := v.Kind() == reflect.Slice
	switch {
	case isSlice && v.IsNil():
		return tagNull
	case isSlice && v.Type().Elem().Kind() == reflect.Uint8:
		return Hash(h.c.sequence(v))
	}
	return h.list(v.Len(), func(i int) uint64 { return h.value(v.Index(i), t.elem, omissions{}) })
}

func (h *hasher) list(length int, item func(int) uint64) uint64 {
	if !h.c.enter(length) {
		return 0
	}
	defer h.c.leave()
	sum := uint64(tagList)
	for i := range length {
		sum = Mix(sum, item(i))
	}
	return sum
}

func (h *hasher) mapping(v reflect.Value, t *goType, omit omissions) uint64 {
	// Reflection allocates for each entry of a map, so the two map types that every workload has avoid it.
	switch typed := v.Interface().(type) {
	case map[string]string:
		return hashMap(h, typed, omit, func(s string, _ omissions) uint64 { return h.text(s) })
	case corev1.ResourceList:
		return hashMap(h, typed, omit, func(q resource.Quantity, _ omissions) uint64 { return HashString(quantityText(q)) })
	}
	switch {
	case v.IsNil():
		return tagNull
	case v.Type().Key().Kind() != reflect.String:
		return h.marshalled(v, omit)
	}
	entries := make(map[string]reflect.Value, v.Len())
	for key, child := range v.Seq2() {
		entries[key.String()] = child
	}
	return hashMap(h, entries, omit, func(child reflect.Value, below omissions) uint64 {
		if child.Type() == reflect.TypeFor[[]byte]() && child.IsNil() {
			// A Secret's nil value is an empty one.
			return HashString("")
		}
		return h.value(child, t.elem, below)
	})
}

func hashMap[K ~string, V any](h *hasher, entries map[K]V, omit omissions, hashValue func(V, omissions) uint64) uint64 {
	if entries == nil {
		return tagNull
	}
	if !h.c.enter(len(entries)) {
		return 0
	}
	defer h.c.leave()
	var sum uint64
	for key, child := range entries {
		keyHash := h.text(string(key))
		if below, isOmitted := omit.under(string(key)); isOmitted {
			sum += h.omitted(keyHash, child)
		} else {
			sum += Mix(keyHash, hashValue(child, below))
		}
	}
	return Mix(tagMap, sum)
}

// isNull reports whether the value of a map's entry converts to null.
func isNull(child any) bool {
	v := reflected(child)
	switch v.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Pointer, reflect.Map, reflect.Slice:
		// A Secret's nil value is an empty one.
		return v.IsNil() && v.Type() != reflect.TypeFor[[]byte]()
	default:
		return false
	}
}

func isEmpty(child any) bool {
	v := reflected(child)
	if v.Kind() == reflect.Map || v.Kind() == reflect.Slice {
		return v.Len() == 0
	}
	return v.IsZero()
}

// reflected takes a value or its reflect.Value, and looks through any interface.
func reflected(child any) reflect.Value {
	v, isReflected := child.(reflect.Value)
	if !isReflected {
		v = reflect.ValueOf(child)
	}
	for v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}
