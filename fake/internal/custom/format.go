// Package custom serves the kinds that an OpenAPI schema describes and no Go type does. It prunes,
// defaults and validates them with the API server's own packages.
package custom

import (
	"fmt"
	"maps"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	kjson "sigs.k8s.io/json"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/openapi"
)

// Converter gives an object in another version of its kind.
type Converter func(obj *unstructured.Unstructured, to schema.GroupVersion) (*unstructured.Unstructured, error)

// family is the versions of one kind.
type family struct {
	kind    schema.GroupKind
	storage string
	// convert is nil if the versions differ in nothing but their name.
	convert  Converter
	versions map[string]*format
	types    func() (managedfields.TypeConverter, error)
}

func newFamily(gk schema.GroupKind) *family {
	f := &family{kind: gk, versions: map[string]*format{}}
	f.types = sync.OnceValues(func() (managedfields.TypeConverter, error) {
		models := openapi.Models{}
		for _, version := range f.versions {
			own, err := version.Models()
			if err != nil {
				return nil, err
			}
			maps.Copy(models, own)
		}
		return managedfields.NewTypeConverter(models, false)
	})
	return f
}

// add gives the family a version. The first is the one stored, until storage is set.
func (f *family) add(version string, source *apiextensionsv1.JSONSchemaProps) *format {
	v := &format{family: f, gvk: f.kind.WithVersion(version), source: source}
	v.schema = sync.OnceValues(func() (*compiled, error) { return compile(source) })
	f.versions[version] = v
	if f.storage == "" {
		f.storage = version
	}
	return v
}

// format is the kind.Format of one version.
type format struct {
	family *family
	gvk    schema.GroupVersionKind
	source *apiextensionsv1.JSONSchemaProps
	// schema is compiled on first use, since a test seldom uses every kind that it installs.
	schema     func() (*compiled, error)
	scale      *apiextensionsv1.CustomResourceSubresourceScale // or nil
	selectable []apiextensionsv1.SelectableField
}

func content(obj runtime.Object) map[string]any { return obj.(*unstructured.Unstructured).Object }

func (f *format) New() kind.Object {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(f.gvk)
	return obj
}

func (f *format) Decode(data []byte) (kind.Object, []error, error) {
	obj := &unstructured.Unstructured{}
	strict, err := kjson.UnmarshalStrict(data, &obj.Object)
	if err != nil {
		return nil, nil, err
	}
	if obj.GetKind() == "" {
		return nil, nil, runtime.NewMissingKindErr(string(data))
	}
	unknown, err := f.prune(obj)
	for _, path := range unknown {
		strict = append(strict, fmt.Errorf("unknown field %q", path))
	}
	f.Default(obj)
	return obj, strict, err
}

func (f *format) Default(obj runtime.Object) {
	// Decode and Load report a schema that does not compile.
	if s, err := f.schema(); err == nil {
		defaulting.Default(content(obj), s.structural)
	}
}

func (f *format) Convert(obj runtime.Object, to schema.GroupVersion) (runtime.Object, error) {
	from := obj.GetObjectKind().GroupVersionKind()
	if from.GroupVersion() == to {
		return obj, nil
	}
	if to.Group != f.gvk.Group || f.family.versions[to.Version] == nil {
		return nil, fmt.Errorf("request to convert CR to an invalid group/version: %s", to)
	}
	// The field manager starts from an object with only apiVersion and kind, which no webhook is shown.
	if isEmpty := len(content(obj)) <= 2; f.family.convert != nil && !isEmpty {
		converted, err := f.family.convert(obj.(*unstructured.Unstructured), to)
		if err != nil {
			return nil, err
		}
		return converted, nil
	}
	obj = obj.DeepCopyObject()
	obj.GetObjectKind().SetGroupVersionKind(to.WithKind(from.Kind))
	return obj, nil
}

func (f *format) Store(obj kind.Object) (kind.Object, error) {
	if f.gvk.Version == f.family.storage {
		// Empty labels, say, are stored as an apply sent them, and only a read drops them.
		_, _, err := objectmeta.GetObjectMeta(content(obj), false)
		return kind.Copy(obj), err
	}
	return f.family.versions[f.family.storage].receive(kind.Copy(obj))
}

// Load also prunes and defaults, since the schema may have changed after the write. As on a server,
// the defaults are those of the version in which the object is stored.
func (f *format) Load(stored kind.Object) (kind.Object, error) {
	obj := kind.Copy(stored)
	if own := f.family.versions[obj.GetObjectKind().GroupVersionKind().Version]; own != nil {
		if _, err := own.prune(obj); err != nil {
			return nil, err
		}
		own.Default(obj)
		if own == f {
			return obj, nil
		}
	}
	return f.receive(obj)
}

// receive converts an object to this version, and drops what this version does not have. It may change obj.
func (f *format) receive(obj kind.Object) (kind.Object, error) {
	converted, err := f.Convert(obj, f.gvk.GroupVersion())
	if err != nil {
		return nil, err
	}
	_, err = f.prune(converted)
	return converted.(kind.Object), err
}

func (f *format) Types() (managedfields.TypeConverter, error) { return f.family.types() }
