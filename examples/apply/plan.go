package main

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/kconverge/kconverge/reconcile"
)

// plan also answers for an object whose Namespace or CRD this run would create first. The library
// decides what to do with it as with any other, and only the server's dry run is missing.
func (b *batch) plan(ctx context.Context, obj *unstructured.Unstructured) (reconcile.Result, error) {
	result, err := b.applier.Plan(ctx, obj, b.each...)
	crd, isDefinedHere := b.definitions[obj.GroupVersionKind()]
	switch {
	case b.newNamespaces[missingNamespace(err)]:
		return unchecked(result, "Namespace"), nil
	case !meta.IsNoMatchError(err) || !isDefinedHere:
		return result, err
	case crd.isNew:
		return b.planBeforeCRD(ctx, obj, crd)
	default:
		// The object may exist under another version, so nothing can be foreseen.
		return result, fmt.Errorf("%w; its version comes with a CRD of this input, so apply that first and plan again", err)
	}
}

// planBeforeCRD asks the library what it would do in an empty cluster that has the kind.
func (b *batch) planBeforeCRD(ctx context.Context, obj *unstructured.Unstructured, crd definition) (reconcile.Result, error) {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(obj.GroupVersionKind(), crd.scope)
	applier, err := reconcile.New(dynamicfake.NewSimpleDynamicClient(runtime.NewScheme()), mapper, b.opts.library)
	if err != nil {
		return reconcile.Result{}, err
	}
	result, err := applier.Plan(ctx, obj, b.each...)
	if result.Action == reconcile.Created {
		result = unchecked(result, "CRD")
	}
	return result, err
}

// unchecked completes the result of a create that the server could not try.
func unchecked(result reconcile.Result, awaited string) reconcile.Result {
	result.Action = reconcile.Created
	result.Warnings = append(result.Warnings, "the server has not checked this object, since its "+awaited+" does not exist yet")
	return result
}

func missingNamespace(err error) string {
	var status apierrors.APIStatus
	if !apierrors.IsNotFound(err) || !errors.As(err, &status) {
		return ""
	}
	if details := status.Status().Details; details != nil && details.Kind == "namespaces" {
		return details.Name
	}
	return ""
}
