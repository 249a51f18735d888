package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kfake "github.com/kconverge/kconverge/fake"
	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// This file has the README's example of a single Apply.

func reconcileSettings(ctx context.Context, applier *kreconcile.Applier, colour string) (kreconcile.Result, error) {
	return applier.Apply(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "settings"},
		Data:       map[string]string{"colour": colour},
	})
}

func TestSettings(t *testing.T) {
	cluster := kfake.New(t, kfake.Options{})
	applier, err := kreconcile.NewForConfig(cluster.Config(), kreconcile.Options{FieldManager: "shop"})
	require.NoError(t, err)

	for _, want := range []kreconcile.Action{kreconcile.Created, kreconcile.Unchanged} {
		result, err := reconcileSettings(t.Context(), applier, "blue")
		require.NoError(t, err)
		require.Equal(t, want, result.Action)
	}
}
