package server

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// track records in managedFields what a write other than an apply changes.
func (c *call) track(live, obj kind.Object) (kind.Object, error) {
	manager, err := c.view().Manager(c.Subresource)
	if err != nil {
		return nil, err
	}
	if live == nil {
		live = c.view().Format.New()
	}
	if tracked, err := manager.Update(live, obj, c.Manager); err == nil {
		return tracked.(kind.Object), nil
	}
	// A real server lets the write through, and loses every entry.
	// See UpdateNoErrors in https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/util/managedfields/internal/fieldmanager.go
	obj.SetManagedFields(nil)
	return obj, nil
}

// keepTimesOfNoOp undoes new times in managedFields when nothing else differs.
// See IgnoreManagedFieldsTimestampsTransformer in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/endpoints/handlers/fieldmanager/equality.go
func keepTimesOfNoOp(obj, live kind.Object) {
	entries, before := slices.Clone(obj.GetManagedFields()), live.GetManagedFields()
	if len(entries) != len(before) || len(entries) == 0 {
		return
	}
	for i := range entries {
		entries[i].Time = before[i].Time
	}
	undone := kind.Copy(obj)
	undone.SetManagedFields(entries)
	equal := equality.Semantic.DeepEqual
	if _, ok := obj.(*unstructured.Unstructured); ok {
		// Here an empty map differs from none.
		equal = reflect.DeepEqual
	}
	if equal(undone, live) {
		obj.SetManagedFields(entries)
	}
}
