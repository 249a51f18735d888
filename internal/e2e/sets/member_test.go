package sets

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestParentOf(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		role, parentless := s.Manifest("ClusterRole", ""), s.configMap()
		a.FinishSet(s.set(role))
		a.FinishSet(setWith(reconcile.Set{Name: "alone", Namespace: s.Namespace}, parentless))

		metadata := metav1.ObjectMeta{Name: role.GetName(), Annotations: s.Get(role).GetAnnotations()}
		for _, member := range []reconcile.Object{s.Get(role), &rbacv1.ClusterRole{ObjectMeta: metadata}, &metav1.PartialObjectMetadata{ObjectMeta: metadata}} {
			parent, isMember := reconcile.ParentOf(member)
			require.True(t, isMember)
			require.Equal(t, reconcile.Ref{APIVersion: "scenarios.example/v1", Kind: "Scaler", Namespace: s.Namespace, Name: s.parent.GetName()}, parent)
		}
		for _, other := range []reconcile.Object{nil, (*corev1.Secret)(nil), s.parent, s.Get(parentless), &rbacv1.ClusterRoleBinding{ObjectMeta: metadata}} {
			_, isMember := reconcile.ParentOf(other)
			require.False(t, isMember)
		}
	})
}
