package reconcile_test

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

func onSetSitesWithOverrides(t *testing.T, test func(*testing.T, *setSite, *applier)) {
	onBoth(t, func(t *testing.T, c *cluster) {
		test(t, newSetSite(c), c.applier(reconcile.Options{AllowOverrides: true}))
	})
}

// overridingData gives a member an override that touches no directive.
func overridingData(u *unstructured.Unstructured) *unstructured.Unstructured {
	return annotated(u, "overrides", `[{"path": "self.data.extra", "value": "x"}]`)
}

func overridingDirective(u *unstructured.Unstructured, directive, value string) *unstructured.Unstructured {
	return annotated(u, "overrides", `[{"path": "self.metadata.annotations[\"eno.azure.io/`+directive+`\"]", "value": "`+value+`"}]`)
}

func TestSetListsDirectivesOfBlockedMemberWithOverrides(t *testing.T) {
	onSetSitesWithOverrides(t, func(_ *testing.T, s *setSite, a *applier) {
		late := func() *unstructured.Unstructured {
			return annotated(overridingData(s.configMap()), "readiness-group", "1")
		}
		orphan, paused, plain := late(), late(), late()
		byOverride := overridingDirective(late(), "deletion-strategy", "orphan")
		a.finishSet(s.heldSet(orphan, paused, plain, byOverride))
		a.applySet(s.heldSet(s.manifest("Deployment", ""), plain, byOverride,
			annotated(orphan, "deletion-strategy", "orphan"), annotated(paused, "disable-reconciliation", "true")))
		a.deleteSet(s.heldSet())
		s.requireReleased(orphan, byOverride)
		s.survivor(paused)
		s.requireAbsent(plain)
	})
}

func TestSetListsDirectivesBeforeItWritesMemberWithOverrides(t *testing.T) {
	onSetSitesWithOverrides(t, func(t *testing.T, s *setSite, a *applier) {
		config := overridingData(s.configMap())
		a.answerWith(http.StatusInternalServerError, http.MethodPut, "kconverge-")
		a.refusesSet(s.set(config), words("inventory"), s.owned())
		s.requireAbsent(config)

		writes := a.recordWrites()
		a.finishSet(s.set(config), s.owned())
		require.Equal(t, words("PUT inventory", "APPLY "+config.GetName()), writes())

		a.finishSet(s.set(annotated(config, "deletion-strategy", "orphan")), s.owned())
		require.Equal(t, "PUT inventory", writes()[0])
		a.deleteSet(s.set(), s.owned())
		s.requireReleased(config)
	})
}

func TestSetRestsWhileOverridesClearDirectives(t *testing.T) {
	onSetSitesWithOverrides(t, func(t *testing.T, s *setSite, a *applier) {
		deleted := overridingDirective(annotated(s.configMap(), "deletion-strategy", "orphan"), "deletion-strategy", "")
		resumed := overridingDirective(annotated(s.configMap(), "disable-reconciliation", "true"), "disable-reconciliation", "false")
		a.finishSet(s.set(deleted, resumed), s.owned())
		s.requireMarked(deleted, resumed)
		a.requests()
		a.finishSet(s.set(deleted, resumed), s.owned())
		require.Empty(t, a.writes())
		a.answerWith(http.StatusInternalServerError, http.MethodPatch, deleted.GetName())
		a.refusesSet(s.set(with(deleted, "other", "data", "key"), resumed), words(deleted.GetName()), s.owned())
		require.NotContains(t, a.writes(), "PUT")
		a.deleteSet(s.set(), s.owned())
		s.requireAbsent(deleted, resumed)
	})
}

// In a foreground deletion, the collector may well delete the inventory before the members.
func TestSetDeletesAMemberWithOverridesWithoutItsInventory(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, _ *applier) {
		a := s.applier(reconcile.Options{AllowOverrides: true})
		member := annotated(s.configMap(), "overrides", `[{"path": "self.data.extra", "value": "x"}]`)
		a.finishSet(s.set(member), s.owned())
		s.hold(s.parent)
		s.deleteParent(metav1.DeletePropagationBackground)
		s.delete(s.inventory())
		a.finishSet(s.set(member), s.owned())
		s.requireAbsent(member)
	})
}
