package jsonval

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/objpath"
)

var (
	errTooLarge = fmt.Errorf("the object is larger than the limit of %d bytes, which no API server takes; split it", limits.ObjectBytes)
	errTooDeep  = fmt.Errorf("the object nests deeper than the limit of %d levels, or contains itself; flatten it", limits.ObjectNesting)
)

// FromBuilt copies an object that a program built, typed or not, within the limits. It leaves out
// what a Go struct serialises though nobody set it: nil fields, and optional structs that are empty.
func FromBuilt(obj any) (map[string]any, error) {
	return newBuiltConverter().object(obj)
}

// FromPartial is [FromBuilt] for an object that states only some fields. In a Go struct, a zero
// value that is not behind a pointer is unset, and so is a struct that this leaves empty.
func FromPartial(obj any) (map[string]any, error) {
	c := newBuiltConverter()
	c.partial = true
	return c.object(obj)
}

func newBuiltConverter() *converter { return &converter{built: true, room: limits.ObjectBytes} }

// FromStored converts an object that came from a server, as runtime.DefaultUnstructuredConverter
// would, but faster. It shares its rules with [HashStored].
func FromStored(obj any) (map[string]any, error) {
	return (&converter{room: math.MaxInt}).object(obj)
}

// converter keeps the first fault, after which it returns nil for everything.
type converter struct {
	// built is true for a desired object, and false for a stored one. partial is true for a desired
	// object that states only some fields.
	built, partial bool
	// room is how many bytes the object may still grow by.
	room  int
	depth int
	err   error
	// where is the path to the fault, in reverse. Each level adds its step as the recursion returns.
	where fieldpath.Path
}

func (c *converter) object(obj any) (map[string]any, error) {
	out, isMap := c.json(obj).(map[string]any)
	switch {
	case errors.Is(c.err, errTooLarge), errors.Is(c.err, errTooDeep):
		return nil, c.err
	case c.err != nil:
		slices.Reverse(c.where)
		return nil, fmt.Errorf("`%s` %w", objpath.Of(c.where), c.err)
	case !isMap:
		return nil, fmt.Errorf("a %T does not serialise as a JSON object; pass an API type or an unstructured object", obj)
	}
	return out, nil
}

func (c *converter) fail(err error) any {
	if c.err == nil {
		c.err = err
	}
	return nil
}

// spend counts bytes against the limit, and reports whether to go on.
func (c *converter) spend(bytes int) bool {
	if c.room -= bytes; c.room < 0 {
		c.fail(errTooLarge)
	}
	return c.err == nil
}

// enter counts a map or a list against the limits. If it returns true, the caller must call leave.
func (c *converter) enter(children int) bool {
	if c.depth == limits.ObjectNesting {
		c.fail(errTooDeep)
	}
	if !c.spend(2 + 2*children) {
		return false
	}
	c.depth++
	return true
}

func (c *converter) leave() { c.depth-- }

// put stores a converted field, or notes where its fault lies.
func (c *converter) put(out map[string]any, key string, v any) bool {
	if !c.spend(len(key)) {
		// Taking the address of key itself would put it on the heap in every call.
		name := key
		c.where = append(c.where, fieldpath.PathElement{FieldName: &name})
		return false
	}
	out[key] = v
	return true
}

// json converts a value of any type. The types of unstructured objects need no reflection.
func (c *converter) json(v any) any {
	switch typed := v.(type) {
	case nil, bool, int64:
		return v
	case string:
		c.spend(len(typed))
		return v
	case map[string]any:
		if typed == nil || !c.enter(len(typed)) {
			return nil
		}
		defer c.leave()
		out := make(map[string]any, len(typed))
		for key, child := range typed {
			if !c.put(out, key, c.json(child)) {
				return nil
			}
		}
		return out
	case []any:
		if typed == nil {
			return nil
		}
		return c.list(len(typed), func(i int) any { return c.json(typed[i]) })
	default:
		return c.value(reflect.ValueOf(v))
	}
}

func (c *converter) list(length int, item func(int) any) any {
	if !c.enter(length) {
		return nil
	}
	defer c.leave()
	out := make([]any, length)
	for i := range out {
		if out[i] = item(i); c.err != nil {
			index := i
			c.where = append(c.where, fieldpath.PathElement{Index: &index})
			return nil
		}
	}
	return out
}

func (c *converter) value(v reflect.Value) any {
	if marshalsItself(v.Type()) {
		return c.marshalled(v)
	}
	return c.plain(v)
}

// plain converts a value that has no JSON form of its own.
func (c *converter) plain(v reflect.Value) any {
	switch v.Kind() {
	case reflect.String:
		c.spend(v.Len())
		if v.Type() == jsonNumberType {
			return c.number(json.Number(v.String()))
		}
		return v.String()
	case reflect.Bool:
		return v.Bool()
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return v.Int()
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		if v.Uint() > math.MaxInt64 {
			return c.fail(errors.New("is too large for a 64-bit integer; write it as a string"))
		}
		return int64(v.Uint())
	case reflect.Float32, reflect.Float64:
		return c.float(v)
	case reflect.Pointer, reflect.Interface:
		return c.indirect(v)
	case reflect.Struct:
		return c.structure(v)
	case reflect.Map:
		return c.mapping(v)
	case reflect.Slice, reflect.Array:
		return c.sequence(v)
	default:
		return c.fail(fmt.Errorf("is a %s, which has no JSON form; remove it", v.Kind()))
	}
}

var jsonNumberType = reflect.TypeFor[json.Number]()

// number keeps a desired object's json.Number, because only the schema says whether it is a string.
func (c *converter) number(n json.Number) any {
	if n == "" {
		// As in encoding/json.
		n = "0"
	}
	if c.built {
		return n
	}
	return ParseNumber(n)
}

func (c *converter) float(v reflect.Value) any {
	if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
		return c.fail(errors.New("is not a finite number, which JSON cannot hold; write it as a string"))
	}
	// The shortest text of a float32 is what its author wrote.
	f, _ := strconv.ParseFloat(strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits()), 64)
	return wholeAsInt64(f)
}

func (c *converter) indirect(v reflect.Value) any {
	switch {
	case v.IsNil():
		return nil
	case v.Kind() == reflect.Pointer:
		return c.value(v.Elem())
	case !c.enter(0):
		return nil
	}
	// An interface counts as a level, since it can point at itself.
	defer c.leave()
	return c.json(v.Interface())
}

func (c *converter) sequence(v reflect.Value) any {
	isSlice := v.Kind() == reflect.Slice
	switch {
	case isSlice && v.IsNil():
		return nil
	case isSlice && v.Type().Elem().Kind() == reflect.Uint8:
		if !c.spend(base64.StdEncoding.EncodedLen(v.Len())) {
			return nil
		}
		return base64.StdEncoding.EncodeToString(v.Bytes())
	}
	return c.list(v.Len(), func(i int) any { return c.value(v.Index(i)) })
}

func (c *converter) mapping(v reflect.Value) any {
	if v.Type().Key().Kind() != reflect.String {
		return c.marshalled(v)
	}
	if v.IsNil() || !c.enter(v.Len()) {
		return nil
	}
	defer c.leave()
	out := make(map[string]any, v.Len())
	for entries := v.MapRange(); entries.Next(); {
		child := c.value(entries.Value())
		// A Secret's nil value is an empty one.
		if child == nil && v.Type().Elem() == reflect.TypeFor[[]byte]() {
			child = ""
		}
		if !c.put(out, entries.Key().String(), child) {
			return nil
		}
	}
	return out
}
