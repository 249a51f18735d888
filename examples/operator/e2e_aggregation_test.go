package main

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/kconverge/kconverge/annotations"
	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// aggregatedRulesStartNoLoop wires an Applier as the operator does. The operator itself keeps no
// aggregated ClusterRole, since writing one takes the verb escalate.
func aggregatedRulesStartNoLoop(t *testing.T, plane *controlPlane, strategy annotations.Strategy) {
	informers, err := cache.New(plane.admin, cache.Options{Scheme: scheme})
	require.NoError(t, err)
	background(t, informers.Start)
	require.True(t, informers.WaitForCacheSync(t.Context()))
	requests := &traffic{}
	newApplier := func() *kreconcile.Applier {
		applier, err := kreconcile.NewForConfig(requests.watch(plane.admin), kreconcile.Options{
			FieldManager: operatorName, DisableSSA: strategy == annotations.Merge,
			Cache: kreconcile.Cache{
				Kinds: []kreconcile.Object{&rbacv1.ClusterRole{}},
				Get: func(ctx context.Context, key types.NamespacedName, into kreconcile.Object) error {
					return informers.Get(ctx, key, into)
				},
			},
		})
		require.NoError(t, err)
		return applier
	}
	member := map[string]string{"example.com/aggregate-to": string(strategy)}
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{
			Name:        "viewer-" + string(strategy),
			Annotations: map[string]string{"eno.azure.io/replace": strconv.FormatBool(strategy == annotations.Replace)},
		},
		AggregationRule: &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: member}}},
		Rules:           []rbacv1.PolicyRule{},
	}
	apply := func(applier *kreconcile.Applier, want kreconcile.Action) kreconcile.Result {
		result, err := applier.Apply(t.Context(), role)
		require.NoError(t, err)
		require.Equal(t, want, result.Action, result.Changes)
		require.Equal(t, strategy, result.Strategy)
		return result
	}
	applier := newApplier()
	apply(applier, kreconcile.Created)

	rules := []rbacv1.PolicyRule{{APIGroups: []string{"demo.example.com"}, Resources: []string{"apps"}, Verbs: []string{"get"}}}
	require.NoError(t, plane.person.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: "part-", Labels: member}, Rules: rules}))
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, rules, live(t, informers, role).Rules) })
	for range 3 {
		apply(applier, kreconcile.Unchanged)
		apply(newApplier(), kreconcile.Unchanged)
	}
	assert.Len(t, requests.writes(), 1)

	// The reply shows the rules before the controller could have put them back.
	role.Labels = map[string]string{"example.com/tier": "1"}
	var written rbacv1.ClusterRole
	require.NoError(t, apply(applier, kreconcile.Updated).Into(&written))
	assert.Equal(t, rules, written.Rules)
	apply(applier, kreconcile.Unchanged)
	assert.Len(t, requests.writes(), 2)
}
