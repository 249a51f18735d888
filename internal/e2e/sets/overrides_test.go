package sets

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func onSetSitesWithOverrides(t *testing.T, test func(*testing.T, *setSite, *e2e.Applier)) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		test(t, newSetSite(c), c.Applier(reconcile.Options{AllowOverrides: true}))
	})
}

// overridingData gives a member an override that touches no directive.
func overridingData(u *unstructured.Unstructured) *unstructured.Unstructured {
	return e2e.Annotated(u, "overrides", `[{"path": "self.data.extra", "value": "x"}]`)
}

func overridingDirective(u *unstructured.Unstructured, directive, value string) *unstructured.Unstructured {
	return e2e.Annotated(u, "overrides", `[{"path": "self.metadata.annotations[\"eno.azure.io/`+directive+`\"]", "value": "`+value+`"}]`)
}

func TestSetListsDirectivesOfBlockedMemberWithOverrides(t *testing.T) {
	onSetSitesWithOverrides(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		late := func() *unstructured.Unstructured {
			return e2e.Annotated(overridingData(s.configMap()), "readiness-group", "1")
		}
		orphan, paused, plain := late(), late(), late()
		byOverride := overridingDirective(late(), "deletion-strategy", "orphan")
		a.FinishSet(s.heldSet(orphan, paused, plain, byOverride))
		a.MustApplySet(s.heldSet(s.Manifest("Deployment", ""), plain, byOverride,
			e2e.Annotated(orphan, "deletion-strategy", "orphan"), e2e.Annotated(paused, "disable-reconciliation", "true")))
		a.MustDeleteSet(s.heldSet())
		s.requireReleased(orphan, byOverride)
		s.survivor(paused)
		s.requireAbsent(plain)
	})
}

func TestSetListsDirectivesBeforeItWritesMemberWithOverrides(t *testing.T) {
	onSetSitesWithOverrides(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		config := overridingData(s.configMap())
		a.AnswerWith(http.StatusInternalServerError, http.MethodPut, "kconverge-")
		a.RefusesSet(s.set(config), e2e.Words("inventory"), s.owned())
		s.requireAbsent(config)

		writes := a.RecordWrites()
		a.FinishSet(s.set(config), s.owned())
		require.Equal(t, e2e.Words("PUT inventory", "APPLY "+config.GetName()), writes())

		a.FinishSet(s.set(e2e.Annotated(config, "deletion-strategy", "orphan")), s.owned())
		require.Equal(t, "PUT inventory", writes()[0])
		a.MustDeleteSet(s.set(), s.owned())
		s.requireReleased(config)
	})
}

func TestSetRestsWhileOverridesClearDirectives(t *testing.T) {
	onSetSitesWithOverrides(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		deleted := overridingDirective(e2e.Annotated(s.configMap(), "deletion-strategy", "orphan"), "deletion-strategy", "")
		resumed := overridingDirective(e2e.Annotated(s.configMap(), "disable-reconciliation", "true"), "disable-reconciliation", "false")
		a.FinishSet(s.set(deleted, resumed), s.owned())
		s.requireMarked(deleted, resumed)
		a.Requests()
		a.FinishSet(s.set(deleted, resumed), s.owned())
		require.Empty(t, a.Writes())
		a.AnswerWith(http.StatusInternalServerError, http.MethodPatch, deleted.GetName())
		a.RefusesSet(s.set(e2e.With(deleted, "other", "data", "key"), resumed), e2e.Words(deleted.GetName()), s.owned())
		require.NotContains(t, a.Writes(), "PUT")
		a.MustDeleteSet(s.set(), s.owned())
		s.requireAbsent(deleted, resumed)
	})
}

// In a foreground deletion, the collector may well delete the inventory before the members.
func TestSetDeletesAMemberWithOverridesWithoutItsInventory(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, _ *e2e.Applier) {
		a := s.Applier(reconcile.Options{AllowOverrides: true})
		member := e2e.Annotated(s.configMap(), "overrides", `[{"path": "self.data.extra", "value": "x"}]`)
		a.FinishSet(s.set(member), s.owned())
		s.hold(s.parent)
		s.deleteParent(metav1.DeletePropagationBackground)
		s.Delete(s.inventory())
		a.FinishSet(s.set(member), s.owned())
		s.requireAbsent(member)
	})
}
