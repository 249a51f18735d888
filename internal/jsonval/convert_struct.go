package jsonval

import (
	"encoding/json"
	"errors"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func (c *converter) structure(v reflect.Value) any {
	if !c.enter(0) {
		return nil
	}
	defer c.leave()
	out := map[string]any{}
	fields, memory := typeOf(v.Type()).fields, memoryOf(v)
	for i := range fields {
		f := &fields[i]
		if f.OmitEmpty && memory.isZero(f.memory) {
			continue
		}
		field, exists := f.in(v)
		if !exists || c.omits(f, field) {
			continue
		}
		child := c.field(f, field)
		if c.err == nil && c.built && isUnset(f, child, c.partial) {
			continue
		}
		if !c.put(out, f.Name, child) {
			return nil
		}
	}
	return out
}

func (c *converter) field(f *GoField, v reflect.Value) any {
	if f.info.marshals {
		return c.marshalled(v)
	}
	child := c.plain(v)
	if f.quoted && child != nil {
		text, _ := json.Marshal(child)
		return string(text)
	}
	return child
}

// omits reports whether a field is left out, by its tags or because it is unset.
func (c *converter) omits(f *GoField, v reflect.Value) bool {
	switch {
	case c.partial && v.IsZero():
		return true
	case f.OmitZero && isZero(v):
		return true
	case !f.OmitEmpty:
		return false
	}
	switch v.Kind() {
	case reflect.String, reflect.Slice, reflect.Map, reflect.Array:
		return v.Len() == 0
	case reflect.Struct:
		// encoding/json ignores omitempty on a struct, and so would send an unset targetPort as 0.
		return c.built && f.info.marshals && v.IsZero()
	default:
		return v.IsZero()
	}
}

// isZero is the test of the tag option omitzero, which obeys a type's own IsZero method.
func isZero(v reflect.Value) bool {
	if v.IsZero() {
		return true
	}
	zeroer, ok := addressOf(v).(interface{ IsZero() bool })
	return ok && zeroer.IsZero()
}

// isUnset reports whether a field is in the output only because Go cannot leave it out.
func isUnset(f *GoField, child any, partial bool) bool {
	fields, isMap := child.(map[string]any)
	isEmptyStruct := f.Type.Kind() == reflect.Struct && isMap && len(fields) == 0
	isOptional := f.OmitEmpty || partial
	return child == nil || (isEmptyStruct && isOptional)
}

func addressOf(v reflect.Value) any {
	if v.CanAddr() {
		return v.Addr().Interface()
	}
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	return p.Interface()
}

// quantityText works on a copy, because String caches its result in the receiver.
func quantityText(q resource.Quantity) string {
	own := q.DeepCopy()
	return own.String()
}

// marshalled converts a value that has a JSON form of its own. The common ones need no round trip
// through JSON text.
func (c *converter) marshalled(v reflect.Value) any {
	p := addressOf(v)
	switch p := p.(type) {
	case *metav1.Time:
		if p.IsZero() {
			return nil
		}
		return p.UTC().Format(time.RFC3339)
	case *resource.Quantity:
		return quantityText(*p)
	case *intstr.IntOrString:
		if p.Type == intstr.String {
			return p.StrVal
		}
		return int64(p.IntVal)
	case *metav1.FieldsV1:
		if tree, ok := readFieldsV1(p, readFieldsTree); ok {
			return tree
		}
	}
	var parsed any
	raw, err := json.Marshal(p)
	if err != nil || utiljson.Unmarshal(raw, &parsed) != nil {
		// The cause may quote the value.
		return c.fail(errors.New("fails to marshal as JSON; correct its value"))
	}
	return c.json(parsed)
}
