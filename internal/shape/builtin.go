package shape

import (
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	smd "sigs.k8s.io/structured-merge-diff/v4/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// builtInScheme has only the built-in kinds. client-go's scheme.Scheme will not do, because programs add
// their own kinds to it.
var builtInScheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	// Registering a fixed set of types in an empty scheme cannot fail.
	_ = scheme.AddToScheme(s)
	return s
})

// compiled caches the types that have been built. The mutex guards types.
var compiled = struct {
	sync.Mutex
	types map[reflect.Type]*Type
	kinds sync.Map // schema.GroupVersionKind to *Type
}{types: map[reflect.Type]*Type{}}

// BuiltIn returns the type of a kind in client-go's compiled schema, or nil.
func BuiltIn(gvk schema.GroupVersionKind) *Type {
	if t, ok := compiled.kinds.Load(gvk); ok {
		return t.(*Type)
	}
	goType, ok := builtInScheme().AllKnownTypes()[gvk]
	if !ok {
		return nil
	}
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(gvk)
	typed, err := applyconfigurations.NewTypeConverter(builtInScheme()).ObjectToTyped(empty)
	if err != nil {
		return nil
	}
	// client-go's structured-merge-diff changes its major version from release to release. Its
	// type definitions are copied into ours by field name, and only those that the kind needs.
	c := compiler{definition: func(name string) (def smd.TypeDef) {
		theirs, _ := typed.Schema().FindNamedType(name)
		copyExported(reflect.ValueOf(&def).Elem(), reflect.ValueOf(theirs))
		return def
	}}
	compiled.Lock()
	defer compiled.Unlock()
	t := c.typeOf(smd.TypeRef{NamedType: typed.TypeRef().NamedType}, goType)
	compiled.kinds.Store(gvk, t)
	return t
}

// copyExported copies between two types with the same field names. Marshalling would also read the
// unexported fields, which other users of client-go's schema write to.
func copyExported(dst, src reflect.Value) {
	if dst.Kind() != src.Kind() {
		return
	}
	switch dst.Kind() {
	case reflect.Struct:
		for i := range dst.NumField() {
			if field := dst.Type().Field(i); field.IsExported() {
				copyExported(dst.Field(i), src.FieldByName(field.Name))
			}
		}
	case reflect.Pointer:
		if !src.IsNil() {
			dst.Set(reflect.New(dst.Type().Elem()))
			copyExported(dst.Elem(), src.Elem())
		}
	case reflect.Slice:
		dst.Set(reflect.MakeSlice(dst.Type(), src.Len(), src.Len()))
		for i := range src.Len() {
			copyExported(dst.Index(i), src.Index(i))
		}
	default:
		dst.Set(src.Convert(dst.Type()))
	}
}

func objectMeta() *Type {
	return BuiltIn(schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}).Field("metadata")
}

// compiler joins the compiled schema, which knows list keys, with the Go types, which know how
// the server spells a value.
type compiler struct {
	definition func(name string) smd.TypeDef
}

// typeOf returns a Type that the caller may adjust.
func (c compiler) typeOf(ref smd.TypeRef, goType reflect.Type) *Type {
	for goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	t := &Type{}
	switch named := compiled.types[goType]; {
	case ref.NamedType == nil:
		c.fill(t, ref.Inlined, goType)
	case named != nil:
		*t = *named
	default:
		// It is cached before it is filled, so that a type which contains itself ends the recursion.
		compiled.types[goType] = t
		c.fill(t, c.definition(*ref.NamedType).Atom, goType)
		own := *t
		t = &own
	}
	if ref.ElementRelationship != nil {
		t.Atomic = *ref.ElementRelationship == smd.Atomic
	}
	return t
}

func (c compiler) fill(t *Type, atom smd.Atom, goType reflect.Type) {
	switch kind := goType.Kind(); {
	case goType == reflect.TypeFor[resource.Quantity]():
		t.Kind = Quantity
	case goType == reflect.TypeFor[[]byte]():
		t.Kind = Bytes
	case atom.Scalar != nil && atom.Map == nil:
		t.Kind = map[smd.Scalar]Kind{smd.String: String, smd.Numeric: Number, smd.Boolean: Boolean, smd.Untyped: Scalar}[*atom.Scalar]
	case atom.List != nil && kind == reflect.Slice:
		t.Kind, t.Atomic = List, atom.List.ElementRelationship == smd.Atomic
		t.Keys = slices.Sorted(slices.Values(atom.Keys))
		t.Elem = c.typeOf(atom.List.ElementType, goType.Elem())
	case atom.Map != nil && kind == reflect.Map:
		t.Kind, t.Atomic = Map, atom.Map.ElementRelationship == smd.Atomic
		t.Elem = c.typeOf(atom.Map.ElementType, goType.Elem())
	case atom.Map != nil && kind == reflect.Struct && len(atom.Fields) > 0:
		t.Name, t.Kind, t.Atomic = goType.Name(), Map, atom.Map.ElementRelationship == smd.Atomic
		t.Fields = map[string]*Type{}
		c.fillFields(t, atom.Map, goType)
	default:
		t.Atomic = atom.Map != nil && atom.Map.ElementRelationship == smd.Atomic
	}
}

func (c compiler) fillFields(t *Type, definition *smd.Map, goType reflect.Type) {
	for _, f := range jsonval.GoFields(goType) {
		declared, ok := definition.FindField(f.Name)
		if !ok {
			continue
		}
		field := c.typeOf(declared.Type, f.Type)
		kind := f.Type.Kind()
		field.Implied = kind == reflect.Struct && field.Kind == Map
		isOmittedScalar := f.OmitEmpty && kind != reflect.Pointer && kind != reflect.Struct
		// Storage does not tell an empty list or map from none, whatever the JSON tag says.
		field.OmitsZero = kind == reflect.Slice || kind == reflect.Map || isOmittedScalar
		field.Default = kinds.Default(t.Name, f.Name)
		if field.Default == nil {
			field.Default = scalar(declared.Default)
		}
		t.Fields[f.Name] = field
	}
}

// scalar returns a default of the compiled schema as a JSON value, if it is a scalar.
func scalar(v any) any {
	switch v := v.(type) {
	case int:
		return int64(v)
	case int64, string, bool:
		return v
	default:
		return nil
	}
}
