package custom

import (
	"fmt"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
	kjson "sigs.k8s.io/json"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// family is the versions of one kind.
type family struct {
	kind     schema.GroupKind
	storage  string
	webhook  bool // a webhook converts between the versions
	versions map[string]*format
	types    func() (managedfields.TypeConverter, error)
}

func newFamily(gk schema.GroupKind) *family {
	f := &family{kind: gk, versions: map[string]*format{}}
	f.types = sync.OnceValues(func() (managedfields.TypeConverter, error) {
		models := sharedModels()
		for _, version := range f.versions {
			models[version.modelName()] = version.model()
		}
		var parsed map[string]*spec.Schema
		if err := reread(models, &parsed); err != nil {
			return nil, err
		}
		return managedfields.NewTypeConverter(parsed, false)
	})
	return f
}

// add gives the family a version. The first is the one stored, until storage is set.
func (f *family) add(version string, source map[string]any) (*format, error) {
	v := &format{family: f, gvk: f.kind.WithVersion(version), source: source, root: &node{}}
	if err := reread(source, v.root); err != nil {
		return nil, err
	}
	v.root.Embedded = true
	v.validator = sync.OnceValues(v.newValidator)
	f.versions[version] = v
	if f.storage == "" {
		f.storage = version
	}
	return v, nil
}

// format is the kind.Format of one version.
type format struct {
	family     *family
	gvk        schema.GroupVersionKind
	source     map[string]any
	root       *node
	selectable []any // as OpenAPI lists the selectable fields
	validator  func() (validator, error)
	// defaults sets what a schema cannot express. It may be nil.
	defaults func(content map[string]any)
}

func content(obj runtime.Object) map[string]any {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return u.Object
	}
	return nil
}

func (f *format) New() kind.Object {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(f.gvk)
	return obj
}

func (f *format) Decode(data []byte) (kind.Object, []error, error) {
	obj := &unstructured.Unstructured{}
	duplicates, err := kjson.UnmarshalStrict(data, &obj.Object)
	if err != nil {
		return nil, nil, err
	}
	if obj.GetKind() == "" {
		return nil, nil, runtime.NewMissingKindErr(string(data))
	}
	unknown, err := f.root.coerce(obj.Object)
	f.Default(obj)
	return obj, append(duplicates, unknown...), err
}

func (f *format) Default(obj runtime.Object) {
	f.root.fill(content(obj))
	if f.defaults != nil {
		f.defaults(content(obj))
	}
}

func (f *format) Convert(obj runtime.Object, to schema.GroupVersion) (runtime.Object, error) {
	from := obj.GetObjectKind().GroupVersionKind()
	switch {
	case from.GroupVersion() == to:
		return obj, nil
	case to.Group != f.gvk.Group || f.family.versions[to.Version] == nil:
		return nil, fmt.Errorf("request to convert CR to an invalid group/version: %s", to)
	case f.family.webhook:
		return nil, kind.NotModelled("the conversion webhook of %s, from %s to %s", f.family.kind, from.Version, to.Version)
	}
	obj = obj.DeepCopyObject()
	obj.GetObjectKind().SetGroupVersionKind(to.WithKind(from.Kind))
	return obj, nil
}

func (f *format) Store(obj kind.Object) (kind.Object, error) {
	if f.gvk.Version == f.family.storage {
		// Empty labels, say, are stored as an apply sent them, and only a read drops them.
		_, err := coerceMetadata(maps.Clone(content(obj)), nil)
		return kind.Copy(obj), err
	}
	return f.family.versions[f.family.storage].Load(obj)
}

// Load also prunes and defaults, since the schema may have changed after the write.
func (f *format) Load(stored kind.Object) (kind.Object, error) {
	obj, err := f.Convert(stored.DeepCopyObject(), f.gvk.GroupVersion())
	if err != nil {
		return nil, err
	}
	_, err = f.root.coerce(content(obj))
	return obj.(kind.Object), err
}

func (f *format) Types() (managedfields.TypeConverter, error) { return f.family.types() }
