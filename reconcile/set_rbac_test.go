package reconcile_test

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

// Without the verb bind, the server accepts a write of a binding only while its role exists.

const withoutBind = `{apiGroups: [rbac.authorization.k8s.io], resources: ["*"], verbs: ` + everyPlainVerb + `}`

// grants returns several pairs, so that writes in no order would not pass by luck.
func (s *setSite) grants(roleKind string) (roles, bindings []*unstructured.Unstructured) {
	for range 6 {
		role := s.role(roleKind, "configmaps")
		roles = append(roles, role)
		bindings = append(bindings, s.binding(roleKind+"Binding", role, "subjects: [{kind: ServiceAccount, name: web, namespace: "+s.ns+"}]"))
	}
	return roles, bindings
}

func TestSetWritesARoleBeforeItsBinding(t *testing.T) {
	for _, kind := range words("Role", "ClusterRole") {
		t.Run(kind, func(t *testing.T) {
			s := newSetSite(onReal(t))
			roles, bindings := s.grants(kind)
			s.operator(t, withoutBind).applier(reconcile.Options{}).finishSet(setWith(s.set(bindings...), roles...))
			s.requireMarked(bindings...)
		})
	}
}

func TestSetSaysThatABindingLacksItsRole(t *testing.T) {
	s := newSetSite(onReal(t))
	roles, bindings := s.grants("Role")
	refused := s.operator(t, withoutBind).applier(reconcile.Options{}).refusesSet(s.set(bindings[0]), words(roles[0].GetName()))
	require.NotContains(t, refused.err.Error(), "install")
}

func TestSetReleasesABindingWhoseRoleIsDeleted(t *testing.T) {
	for name, isGoneAlready := range map[string]bool{"by the set": false, "by someone else": true} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(onReal(t))
			roles, bindings := s.grants("Role")
			set := s.heldSet(roles...)
			for _, binding := range bindings {
				set.Add(annotated(binding, "deletion-strategy", "orphan"))
			}
			s.applier(reconcile.Options{}).finishSet(set, s.owned())
			if isGoneAlready {
				s.delete(roles[0])
			}

			s.operator(t, withoutBind).applier(reconcile.Options{}).retryDeleteSet(set, s.owned())
			s.requireAbsent(roles...)
			s.requireReleased(bindings[1:]...)
			require.Empty(t, s.survivor(bindings[0]).GetOwnerReferences())
			require.Empty(t, s.get(s.parent).GetFinalizers())
		})
	}
}

func TestSetForgetsAClusterScopedMemberThroughANamespacedClient(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, _ *applier) {
		a := s.applierThrough(func(base client.WithWatch) client.Client { return client.NewNamespacedClient(base, s.ns) })
		role := s.manifest("ClusterRole", "")
		a.finishSet(s.heldSet(role), s.owned())
		s.delete(role)
		s.deleteParent(metav1.DeletePropagationBackground)
		a.finishSet(s.heldSet(role), s.owned())
		s.requireAbsent(s.parent)
	})
}
