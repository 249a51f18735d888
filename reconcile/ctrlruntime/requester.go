package ctrlruntime

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// requester is a cluster.Client on controller-runtime's client. It uses unstructured objects, which
// lose no field and which a manager's client reads from the server.
//
// The client overwrites the object that it is given with the reply, so it gets a copy.
type requester struct{ client client.Client }

func named(at cluster.Address) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(at.Kind)
	obj.SetNamespace(at.Namespace)
	obj.SetName(at.Name)
	return obj
}

// replyOf returns what a request has left in obj.
func replyOf(obj *unstructured.Unstructured, at cluster.Address, err error) (map[string]any, error) {
	if err != nil {
		return nil, err
	}
	// The fake clears apiVersion and kind for a kind that has a Go type.
	if obj.GetKind() == "" {
		obj.SetGroupVersionKind(at.Kind)
	}
	if at.Kind.Group == "" && at.Kind.Kind == "Service" {
		dropUnsetTargetPorts(obj.Object)
	}
	return obj.Object, nil
}

// dropUnsetTargetPorts is for the fake, which keeps a Service in its Go type and so shows a targetPort
// that is unset as 0. A server never stores that, and a replace would try to remove it on every call.
func dropUnsetTargetPorts(service map[string]any) {
	ports, _ := jsonval.Get(service, "spec", "ports").([]any)
	for _, item := range ports {
		if port, _ := item.(map[string]any); port["targetPort"] == int64(0) {
			delete(port, "targetPort")
		}
	}
}

func (r requester) Get(ctx context.Context, at cluster.Address) (map[string]any, error) {
	obj := named(at)
	if at.Subresource == "" {
		return replyOf(obj, at, r.client.Get(ctx, client.ObjectKeyFromObject(obj), obj))
	}
	subresource := &unstructured.Unstructured{}
	return replyOf(subresource, at, r.client.SubResource(at.Subresource).Get(ctx, obj, subresource))
}

func (r requester) List(ctx context.Context, of cluster.Address, opts metav1.ListOptions) ([]map[string]any, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(of.Kind.GroupVersion().WithKind(of.Kind.Kind + "List"))
	var sent sentOptions
	if err := r.client.List(ctx, list, &client.ListOptions{Namespace: of.Namespace, Limit: opts.Limit, Raw: &opts}, &sent); err != nil {
		return nil, err
	}
	// An empty list lets a set delete a CRD or a Namespace, so a part must not pass for the whole.
	if sent.options != nil && sent.options.Namespace != of.Namespace {
		if isNamespaced, err := r.client.IsObjectNamespaced(named(of)); isNamespaced || err != nil {
			return nil, cluster.CannotList(of, fmt.Sprintf("the client lists only in the namespace %q; use one without that limit", sent.options.Namespace))
		}
	}
	return cluster.Items(list), nil
}

// sentOptions keeps hold of a list's options, to which a wrapper such as client.NewNamespacedClient
// adds its own without a word.
type sentOptions struct{ options *client.ListOptions }

func (s *sentOptions) ApplyToList(options *client.ListOptions) { s.options = options }

func (r requester) Create(ctx context.Context, at cluster.Address, body map[string]any, opts metav1.CreateOptions) (map[string]any, error) {
	obj := &unstructured.Unstructured{Object: body}
	return replyOf(obj, at, r.client.Create(ctx, obj,
		&client.CreateOptions{DryRun: opts.DryRun, FieldManager: opts.FieldManager, FieldValidation: opts.FieldValidation}))
}

func (r requester) Update(ctx context.Context, at cluster.Address, body map[string]any, opts metav1.UpdateOptions) (map[string]any, error) {
	obj := &unstructured.Unstructured{Object: body}
	options := client.UpdateOptions{DryRun: opts.DryRun, FieldManager: opts.FieldManager, FieldValidation: opts.FieldValidation}
	if at.Subresource == "" {
		return replyOf(obj, at, r.client.Update(ctx, obj, &options))
	}
	return replyOf(obj, at, r.subresource(at).Update(ctx, obj, &client.SubResourceUpdateOptions{UpdateOptions: options}))
}

func (r requester) Patch(ctx context.Context, at cluster.Address, patchType types.PatchType, body []byte, opts metav1.PatchOptions) (map[string]any, error) {
	obj, patch := named(at), client.RawPatch(patchType, body)
	options := client.PatchOptions{DryRun: opts.DryRun, Force: opts.Force, FieldManager: opts.FieldManager, FieldValidation: opts.FieldValidation}
	if at.Subresource == "" {
		return replyOf(obj, at, r.client.Patch(ctx, obj, patch, &options))
	}
	return replyOf(obj, at, r.subresource(at).Patch(ctx, obj, patch, &client.SubResourcePatchOptions{PatchOptions: options}))
}

// subresource writes a status through Status, since that is the method which wrappers override.
func (r requester) subresource(at cluster.Address) client.SubResourceWriter {
	if at.Subresource == "status" {
		return r.client.Status()
	}
	return r.client.SubResource(at.Subresource)
}

func (r requester) Delete(ctx context.Context, at cluster.Address, opts metav1.DeleteOptions) error {
	return r.client.Delete(ctx, named(at), &client.DeleteOptions{Preconditions: opts.Preconditions, PropagationPolicy: opts.PropagationPolicy})
}
