package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/reconcile"
)

const (
	// servedTimeout is how long a run waits, in all, for the kinds of its CRDs to be served.
	servedTimeout = time.Minute
	servedPoll    = 200 * time.Millisecond
)

// batch applies the objects of a run without --set, one by one. It cannot leave that to a set,
// which would mark them, write an inventory, and hold later objects back after a failure.
type batch struct {
	applier *reconcile.Applier
	opts    options
	each    []reconcile.Option
	waited  time.Duration

	// These are what the run has written so far, or in a plan would have.
	newNamespaces map[string]bool
	definitions   map[schema.GroupVersionKind]definition
}

func newBatch(applier *reconcile.Applier, opts options) *batch {
	return &batch{
		applier:       applier,
		opts:          opts,
		each:          append(opts.adoption(), reconcile.WithNamespace(opts.namespace)),
		newNamespaces: map[string]bool{},
		definitions:   map[schema.GroupVersionKind]definition{},
	}
}

func (b *batch) run(ctx context.Context, objects []input, report func(reconcile.Result, error) error) error {
	slices.SortStableFunc(objects, func(x, y input) int { return rank(x) - rank(y) })
	do := b.apply
	if b.opts.plan {
		do = b.plan
	}
	failed := 0
	for i, obj := range objects {
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted after %d of %d objects", i, len(objects))
		}
		result, err := do(ctx, obj.Unstructured)
		if err != nil {
			failed++
		} else {
			b.note(obj.Unstructured, result.Action)
		}
		if err := report(result, err); err != nil {
			return fmt.Errorf("writing the output: %w", err)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d objects failed", failed, len(objects))
	}
	return nil
}

// rank puts Namespaces and CRDs first. All other objects keep the order of the files.
func rank(obj input) int {
	if kind := obj.GroupVersionKind().GroupKind(); kind == namespaceKind || kind == crdKind {
		return 0
	}
	return 1
}

func (b *batch) note(obj *unstructured.Unstructured, action reconcile.Action) {
	switch kind := obj.GroupVersionKind().GroupKind(); {
	case kind == namespaceKind && action == reconcile.Created:
		b.newNamespaces[obj.GetName()] = true
	case kind == crdKind && action != reconcile.Skipped:
		maps.Copy(b.definitions, definitionsIn(obj, action == reconcile.Created))
	}
}

// apply waits for a kind that a CRD of this run defines. Any other unknown kind fails at once.
func (b *batch) apply(ctx context.Context, obj *unstructured.Unstructured) (reconcile.Result, error) {
	_, isDefinedHere := b.definitions[obj.GroupVersionKind()]
	for {
		result, err := b.applier.Apply(ctx, obj, b.each...)
		isNotServedYet := isDefinedHere && meta.IsNoMatchError(err)
		if !isNotServedYet || b.waited >= servedTimeout {
			return result, err
		}
		select {
		case <-ctx.Done():
			return result, err
		case <-time.After(servedPoll):
			b.waited += servedPoll
		}
	}
}
