package reconcile_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/reconcile"
)

func TestBadOptions(t *testing.T) {
	type unregistered struct{ corev1.ConfigMap }
	cache := func(kind reconcile.Object) reconcile.Cache {
		return reconcile.Cache{Kinds: []reconcile.Object{kind}, Get: func(context.Context, types.NamespacedName, reconcile.Object) error { return nil }}
	}
	for want, opts := range map[string]reconcile.Options{
		"FieldManager is empty":   {},
		"printable":               {FieldManager: "a\x00"},
		"128":                     {FieldManager: strings.Repeat("a", 129)},
		"prefix of records":       {FieldManager: "a", AnnotationPrefix: "kconverge"},
		"not a prefix":            {FieldManager: "a", AnnotationPrefix: "not a prefix"},
		"Conflicts.Default: 7":    {FieldManager: "a", Conflicts: reconcile.ConflictPolicy{Default: 7}},
		`ByManager["helm"]: -1`:   {FieldManager: "a", Conflicts: reconcile.ConflictPolicy{ByManager: map[string]reconcile.OnConflict{"helm": -1}}},
		"one of Get and Kinds":    {FieldManager: "a", Cache: reconcile.Cache{Kinds: []reconcile.Object{&corev1.Pod{}}}},
		"Kinds[0] is nil":         {FieldManager: "a", Cache: cache(nil)},
		"Kinds[0]: the scheme":    {FieldManager: "a", Cache: cache(&unregistered{})},
		"Kinds[0]: it has metada": {FieldManager: "a", Cache: cache(&metav1.PartialObjectMetadata{})},
	} {
		_, err := reconcile.NewForConfig(&rest.Config{}, opts)
		assert.ErrorContains(t, err, want)
	}
	_, err := reconcile.NewForConfig(nil, reconcile.Options{FieldManager: "a"})
	assert.ErrorContains(t, err, "nil")
	_, err = reconcile.New(nil, nil, reconcile.Options{FieldManager: "a"})
	assert.ErrorContains(t, err, "nil")
}
