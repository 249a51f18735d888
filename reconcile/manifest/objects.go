package manifest

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// objectsIn unpacks a document: nothing, one object, or a list of them.
func objectsIn(document any, source string) ([]*unstructured.Unstructured, error) {
	switch document := document.(type) {
	case nil:
		return nil, nil
	case []any:
		return objectsInEach(document, source+", item")
	case map[string]any:
		obj := &unstructured.Unstructured{Object: document}
		if isList(obj) {
			return objectsIn(listItems(obj), source)
		}
		if err := checkIdentity(document); err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		return []*unstructured.Unstructured{obj}, nil
	default:
		return nil, fmt.Errorf("%s: this is no Kubernetes object; expected apiVersion, kind and metadata", source)
	}
}

// objectsInEach unpacks the documents of a file or the items of a list. In an error, each is named by
// label and its number.
func objectsInEach(values []any, label string) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for i, value := range values {
		objects, err := objectsIn(value, fmt.Sprintf("%s %d", label, i+1))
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
	isTypedList := strings.HasSuffix(obj.GetKind(), "List") && obj.GetName() == ""
	return hasItems && (obj.GetKind() == "List" || isTypedList)
}

// listItems fills in the kind that the API server leaves out of the items of a typed list.
func listItems(list *unstructured.Unstructured) any {
	items, _ := list.Object["items"].([]any)
	kind := strings.TrimSuffix(list.GetKind(), "List")
	for _, item := range items {
		fields, isMap := item.(map[string]any)
		lacksKind := isMap && fields["kind"] == nil && fields["apiVersion"] == nil
		if lacksKind && kind != "" {
			fields["apiVersion"], fields["kind"] = list.GetAPIVersion(), kind
		}
	}
	return list.Object["items"]
}

// checkIdentity refuses an object without an apiVersion, a kind or a name. An Applier would refuse it
// too, but could not say where in the file it is.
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
