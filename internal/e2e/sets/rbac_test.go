package sets

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// Without the verb bind, the server accepts a write of a binding only while its role exists.

const withoutBind = `{apiGroups: [rbac.authorization.k8s.io], resources: ["*"], verbs: ` + everyPlainVerb + `}`

// grants returns several pairs, so that writes in no order would not pass by luck.
func (s *setSite) grants(roleKind string) (roles, bindings []*unstructured.Unstructured) {
	for range 6 {
		role := s.role(roleKind, "configmaps")
		roles = append(roles, role)
		bindings = append(bindings, s.binding(roleKind+"Binding", role, "subjects: [{kind: ServiceAccount, name: web, namespace: "+s.Namespace+"}]"))
	}
	return roles, bindings
}

func TestSetWritesARoleBeforeItsBinding(t *testing.T) {
	for _, kind := range e2e.Words("Role", "ClusterRole") {
		t.Run(kind, func(t *testing.T) {
			s := newSetSite(e2e.OnReal(t))
			roles, bindings := s.grants(kind)
			s.operator(t, withoutBind).Applier(reconcile.Options{}).FinishSet(setWith(s.set(bindings...), roles...))
			s.requireMarked(bindings...)
		})
	}
}

func TestSetSaysThatABindingLacksItsRole(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	roles, bindings := s.grants("Role")
	refused := s.operator(t, withoutBind).Applier(reconcile.Options{}).RefusesSet(s.set(bindings[0]), e2e.Words(roles[0].GetName()))
	require.NotContains(t, refused.Err.Error(), "install")
}

func TestSetReleasesABindingWhoseRoleIsDeleted(t *testing.T) {
	for name, isGoneAlready := range map[string]bool{"by the set": false, "by someone else": true} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(e2e.OnReal(t))
			roles, bindings := s.grants("Role")
			set := s.heldSet(roles...)
			for _, binding := range bindings {
				set.Add(e2e.Annotated(binding, "deletion-strategy", "orphan"))
			}
			s.Applier(reconcile.Options{}).FinishSet(set, s.owned())
			if isGoneAlready {
				s.Delete(roles[0])
			}

			s.operator(t, withoutBind).Applier(reconcile.Options{}).RetryDeleteSet(set, s.owned())
			s.requireAbsent(roles...)
			s.requireReleased(bindings[1:]...)
			require.Empty(t, s.survivor(bindings[0]).GetOwnerReferences())
			require.Empty(t, s.Get(s.parent).GetFinalizers())
		})
	}
}

func TestSetForgetsAClusterScopedMemberThroughANamespacedClient(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, _ *e2e.Applier) {
		a := s.applierThrough(func(base client.WithWatch) client.Client { return client.NewNamespacedClient(base, s.Namespace) })
		role := s.Manifest("ClusterRole", "")
		a.FinishSet(s.heldSet(role), s.owned())
		s.Delete(role)
		s.deleteParent(metav1.DeletePropagationBackground)
		a.FinishSet(s.heldSet(role), s.owned())
		s.requireAbsent(s.parent)
	})
}
