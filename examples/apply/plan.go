package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/reconcile"
)

// plan also answers for an object whose Namespace or CRD this run would create first, which the
// server's dry run cannot do.
func (b *batch) plan(ctx context.Context, obj *unstructured.Unstructured) (reconcile.Result, error) {
	result, err := b.applier.Plan(ctx, obj, b.each...)
	crd := b.made.kinds[obj.GroupVersionKind()]
	switch {
	case b.made.namespaces[missingNamespace(err)]:
		return b.foresee(ctx, obj, result.Ref, "Namespace")
	case meta.IsNoMatchError(err) && crd.action == reconcile.Created:
		result.Ref.Namespace = ""
		if crd.namespaced {
			result.Ref.Namespace = cmp.Or(obj.GetNamespace(), b.opts.namespace)
		}
		return b.foresee(ctx, obj, result.Ref, "CRD")
	case meta.IsNoMatchError(err) && crd.action == reconcile.Updated:
		// The object may exist under another version, so nothing can be foreseen.
		return result, fmt.Errorf("%w; its version comes with a CRD of this input, so apply that first and plan again", err)
	}
	return result, err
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

// foresee gives the result for an object that cannot exist yet, from its directives alone.
func (b *batch) foresee(ctx context.Context, obj *unstructured.Unstructured, ref reconcile.Ref, awaited string) (reconcile.Result, error) {
	result := reconcile.Result{Ref: ref}
	decision, warnings, err := b.decideAbsent(ctx, obj)
	if err != nil {
		return result, fmt.Errorf("%s: %w", ref, err)
	}
	result.Action, result.Strategy, result.Reason, result.Warnings = reconcile.Skipped, decision.Strategy, decision.Reason, warnings
	if decision.Skip == 0 {
		result.Action = reconcile.Created
		result.Warnings = append(result.Warnings, "the server has not checked this object, since its "+awaited+" does not exist yet")
	}
	return result, nil
}

func (b *batch) decideAbsent(ctx context.Context, obj *unstructured.Unstructured) (annotations.Decision, []string, error) {
	config := annotations.Config{OnBothReplace: b.opts.library.OnBothReplace, AllowOverrides: b.opts.library.AllowOverrides}
	state := annotations.State{Vars: cel.Vars{Desired: obj.Object}}
	if b.opts.library.DisableSSA {
		state.NoSSA = "server-side apply is disabled"
	}
	own, err := config.Read(obj)
	if err != nil {
		return annotations.Decision{}, nil, err
	}
	directives, err := config.Parse(own, nil)
	if err != nil {
		return annotations.Decision{}, nil, err
	}
	if directives, _, err = directives.Override(ctx, state); err != nil {
		return annotations.Decision{}, nil, err
	}
	decision, err := directives.Decide(ctx, state)
	return decision, directives.Warnings, err
}
