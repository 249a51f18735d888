package merge

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/shape"
)

// Schema knows the fields and list keys of kinds. The zero value knows client-go's built-in kinds.
// Of any other kind it knows only the metadata, and treats the other lists as atomic: each is compared
// and replaced as one value. Use [ParseOpenAPI] for a custom resource.
type Schema struct {
	groupVersion schema.GroupVersion
	custom       map[string]*shape.Type
}

// ParseOpenAPI returns a Schema that knows the built-in kinds, and the kinds of one more group and
// version. document is a server's OpenAPI v2 or v3 document in JSON. It is an error if it has no kind of gv.
func ParseOpenAPI(document []byte, gv schema.GroupVersion) (Schema, error) {
	custom, err := shape.FromOpenAPI(document, gv)
	if err == nil && len(custom) == 0 {
		err = fmt.Errorf("the OpenAPI document has no kind of %q; pass the one from /openapi/v3/apis/GROUP/VERSION", gv)
	}
	return Schema{gv, custom}, err
}

// typeOf returns the kind and type of obj, which other, unless nil, must share.
func (s Schema) typeOf(obj, other map[string]any) (schema.GroupKind, *shape.Type, error) {
	gvk := (&unstructured.Unstructured{Object: obj}).GroupVersionKind()
	if gvk.Kind == "" || gvk.Version == "" {
		return schema.GroupKind{}, nil, errors.New("the object has no apiVersion or no kind; set both")
	}
	if theirs := (&unstructured.Unstructured{Object: other}).GroupVersionKind(); other != nil && theirs != gvk {
		return schema.GroupKind{}, nil, fmt.Errorf("the objects are a %q and a %q; pass two of one kind and version", gvk, theirs)
	}
	t := shape.BuiltIn(gvk)
	if t == nil && gvk.GroupVersion() == s.groupVersion {
		t = s.custom[gvk.Kind]
	}
	if t == nil {
		t = shape.Schemaless()
	}
	return gvk.GroupKind(), t, nil
}
