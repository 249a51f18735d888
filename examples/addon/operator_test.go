package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/fake"
)

func TestTheOperatorKeepsTheAddOnInstalled(t *testing.T) {
	s := newSite(t, fake.New(t, fake.Options{AutoReady: true}).Config())
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- operate(ctx, s.config) }()
	defer func() {
		stop()
		assert.NoError(t, <-stopped)
	}()
	await := func(named client.Object, exists bool) {
		t.Helper()
		require.Eventually(t, func() bool {
			err := s.client.Get(ctx, client.ObjectKeyFromObject(named), named.DeepCopyObject().(client.Object))
			return (exists && err == nil) || (!exists && apierrors.IsNotFound(err))
		}, 2*time.Minute, 20*time.Millisecond)
	}
	wish := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: wishNamespace, Name: wishName}, Data: map[string]string{"release": "v2"}}
	require.NoError(t, s.client.Create(ctx, wish))

	for _, member := range []client.Object{greeting("default"), &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "greeter"}}} {
		await(member, true)
		require.NoError(t, s.client.Delete(ctx, member))
		await(member, true)
	}

	require.NoError(t, s.client.Delete(ctx, wish))
	await(wish, false)
	assert.Equal(t, []string{"Namespace greeter"}, s.existing())
}
