package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// objectsIn unpacks a document: nothing, one object, or a list of them.
func objectsIn(document any, source string) ([]Object, error) {
	switch document := document.(type) {
	case nil:
		return nil, nil
	case []any:
		return itemsIn(document, source)
	case map[string]any:
		obj := &unstructured.Unstructured{Object: document}
		if isList(obj) {
			return objectsIn(listItems(obj), source)
		}
		if err := checkIdentity(document); err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		return []Object{{obj, source}}, nil
	default:
		return nil, fmt.Errorf("%s: this is no Kubernetes object; expected apiVersion, kind and metadata", source)
	}
}

func itemsIn(items []any, source string) ([]Object, error) {
	var all []Object
	for i, item := range items {
		objects, err := objectsIn(item, fmt.Sprintf("%s, item %d", source, i+1))
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

// isList tells a list from a custom resource whose kind ends in List: that has a name.
func isList(obj *unstructured.Unstructured) bool {
	_, hasItems := obj.Object["items"]
	return hasItems && strings.HasSuffix(obj.GetKind(), "List") && (obj.GetKind() == "List" || obj.GetName() == "")
}

// listItems fills in the kind that the API server leaves out of the items of a typed list.
func listItems(list *unstructured.Unstructured) any {
	items, _ := list.Object["items"].([]any)
	kind := strings.TrimSuffix(list.GetKind(), "List")
	for _, item := range items {
		if fields, _ := item.(map[string]any); fields != nil && kind != "" && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["apiVersion"], fields["kind"] = list.GetAPIVersion(), kind
		}
	}
	return list.Object["items"]
}

// checkIdentity refuses an object that only its place in the file could name.
func checkIdentity(obj map[string]any) error {
	for _, field := range []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"} {
		value, _, err := unstructured.NestedFieldNoCopy(obj, strings.Split(field, ".")...)
		switch text, isText := value.(string); {
		case err != nil:
			return errors.New("metadata is no map; indent name and namespace under it")
		case value != nil && !isText:
			return fmt.Errorf("%s is no string; put it in quotes", field)
		case text == "" && field != "metadata.namespace":
			return fmt.Errorf("%s is missing; add it, or check the indentation", field)
		}
	}
	return nil
}

// CheckDistinct refuses two different manifests of one object, which would undo each other on every
// run. namespace is for objects that name none.
func CheckDistinct(objects []Object, namespace string) error {
	seen := map[[4]string]Object{}
	for _, obj := range objects {
		key := [4]string{obj.GroupVersionKind().Group, obj.GetKind(), cmp.Or(obj.GetNamespace(), namespace), obj.GetName()}
		if first, ok := seen[key]; ok && !reflect.DeepEqual(first.Object, obj.Object) {
			return fmt.Errorf("%s: %s %s is also defined, differently, in %s; keep one", obj.Source, obj.GetKind(), obj.GetName(), first.Source)
		}
		seen[key] = obj
	}
	return nil
}
