package cluster

import (
	"context"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// dynamicClient is a Client on client-go's dynamic client.
type dynamicClient struct{ client dynamic.Interface }

func (d dynamicClient) endpoint(at Address) dynamic.ResourceInterface {
	return d.client.Resource(at.GroupVersionResource()).Namespace(at.Namespace)
}

func (d dynamicClient) Get(ctx context.Context, at Address) (map[string]any, error) {
	return content(d.endpoint(at).Get(ctx, at.Name, metav1.GetOptions{}, subresources(at)...))
}

func (d dynamicClient) List(ctx context.Context, of Address, opts metav1.ListOptions) (_ []map[string]any, err error) {
	// client-go's fake panics for a kind whose list it was not told of.
	defer func() {
		value := recover()
		if text, _ := value.(string); strings.HasPrefix(text, "coding error: you must register resource to list kind") {
			err = CannotList(of, "the fake client has no list kind for it")
		} else if value != nil {
			panic(value)
		}
	}()
	list, err := d.endpoint(of).List(ctx, opts)
	if err != nil {
		return nil, err
	}
	return Items(list), nil
}

func (d dynamicClient) Create(ctx context.Context, at Address, obj map[string]any, opts metav1.CreateOptions) (map[string]any, error) {
	return content(d.endpoint(at).Create(ctx, &unstructured.Unstructured{Object: obj}, opts))
}

func (d dynamicClient) Update(ctx context.Context, at Address, obj map[string]any, opts metav1.UpdateOptions) (map[string]any, error) {
	return content(d.endpoint(at).Update(ctx, &unstructured.Unstructured{Object: obj}, opts, subresources(at)...))
}

func (d dynamicClient) Patch(ctx context.Context, at Address, kind types.PatchType, patch []byte, opts metav1.PatchOptions) (map[string]any, error) {
	return content(d.endpoint(at).Patch(ctx, at.Name, kind, patch, opts, subresources(at)...))
}

func (d dynamicClient) Delete(ctx context.Context, at Address, opts metav1.DeleteOptions) error {
	return d.endpoint(at).Delete(ctx, at.Name, opts)
}

func subresources(at Address) []string { return strings.Fields(at.Subresource) }

// errNoObject does not quote the reply, as client-go's error does, because that may hold a Secret's values.
var errNoObject = errors.New("the reply is not a Kubernetes object; check for a proxy in front of the API server")

func content(obj *unstructured.Unstructured, err error) (map[string]any, error) {
	switch {
	case runtime.IsMissingKind(err), err == nil && obj.GetKind() == "Status" && obj.GetAPIVersion() == "v1":
		return nil, errNoObject
	case err != nil:
		return nil, err
	default:
		return obj.Object, nil
	}
}

// Items returns the objects of a list as a Client does.
func Items(list *unstructured.UnstructuredList) []map[string]any {
	items := make([]map[string]any, len(list.Items))
	for i, item := range list.Items {
		items[i] = item.Object
	}
	return items
}
