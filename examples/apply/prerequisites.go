package main

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/ready"
	"github.com/kconverge/kconverge/reconcile"
)

// rank puts first the objects without which the server refuses others, which are those of a set's first
// stage. All later stages share one rank, so that they keep the order of the files.
func rank(obj input) int {
	return min(ready.Stage(obj.GroupVersionKind().GroupKind()), 1)
}

// prerequisites are the Namespaces that a run has created and the kinds that its CRDs define, or in a
// plan those that it would.
type prerequisites struct {
	namespaces map[string]bool
	kinds      map[schema.GroupVersionKind]definition
}

type definition struct {
	namespaced bool
	action     reconcile.Action // of the CRD
}

func newPrerequisites() prerequisites {
	return prerequisites{map[string]bool{}, map[schema.GroupVersionKind]definition{}}
}

func (p prerequisites) note(obj *unstructured.Unstructured, action reconcile.Action) {
	switch kind := obj.GroupVersionKind().GroupKind(); {
	case kind == kinds.Namespace && action == reconcile.Created:
		p.namespaces[obj.GetName()] = true
	case kind == kinds.CRD && action != reconcile.Skipped:
		scope := jsonval.String(obj.Object, "spec", "scope")
		for _, served := range kinds.ServedBy(obj.Object) {
			p.kinds[served] = definition{namespaced: scope == "Namespaced", action: action}
		}
	}
}
