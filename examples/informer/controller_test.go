package main

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/reconcile"
)

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestItCreatesRepairsAndDeletes(t *testing.T) {
	var out strings.Builder

	require.NoError(t, run(patient(t), &out))

	assert.Equal(t, `ConfigMap shop/team created (ssa)
ConfigMap shop/team updated (ssa)
  data.team: ops -> web, was set by kubectl-edit
ConfigMap shop/team deleted
`, out.String())
}

func TestAFailedWriteIsRetriedAndASettledPassCostsNoRequest(t *testing.T) {
	var writes atomic.Int32
	cluster := fake.New(t, fake.Options{
		Objects: []runtime.Object{
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{teamLabel: "web"}}},
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "unlabelled", Name: configMapName}},
		},
		Intercept: func(r fake.Request) error {
			if r.IsWrite() && writes.Add(1) <= 3 {
				return apierrors.NewServiceUnavailable("etcd is down")
			}
			return nil
		},
	})
	ctx, stop := context.WithCancel(patient(t))
	defer stop()
	var c *controller
	c, err := newController(cluster.Config(), func(_ context.Context, result reconcile.Result, _ error) {
		if _, err := c.configMaps.ConfigMaps("shop").Get(configMapName); err == nil && result.Action == reconcile.Unchanged {
			stop()
		}
	})
	require.NoError(t, err)
	require.NoError(t, c.run(ctx))
	assert.EqualValues(t, 4, writes.Load())

	before := len(cluster.Requests())
	result, err := c.sync(t.Context(), "shop")
	require.NoError(t, err)
	assert.Equal(t, reconcile.Unchanged, result.Action)
	_, err = c.sync(t.Context(), "unlabelled")
	require.NoError(t, err)
	assert.Empty(t, cluster.Requests()[before:])
}
