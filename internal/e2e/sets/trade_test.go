package sets

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that a member can pass from one set to another, and is the same object afterwards.

func TestSetsTradeMembers(t *testing.T) {
	for name, story := range map[string]struct {
		sharesParent bool
		otherManager string
	}{
		"two parents": {}, "two names": {sharesParent: true}, "two managers": {sharesParent: true, otherManager: "other"},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, east *setSite, a *e2e.Applier) {
				west, b := newSetSite(east.Cluster), east.Applier(reconcile.Options{FieldManager: story.otherManager})
				westSet := west.set()
				if story.sharesParent {
					west = east
					westSet = east.set()
				}
				if story.sharesParent && story.otherManager == "" {
					westSet.Name = "west"
				}
				first, second, unwanted := east.configMap(), east.secret(), east.secret()
				a.FinishSet(east.set(first, unwanted), east.owned())
				b.FinishSet(setWith(westSet, second), west.owned())
				firstUID := east.Get(first).GetUID()

				// As long as the other set wants its member, nothing is deleted.
				a.RefusesSet(east.set(second), e2e.Words(second.GetName()), east.owned())
				east.survivor(first)
				east.requireMarked(second, unwanted)

				for range 4 {
					_, _ = b.ApplySet(t.Context(), setWith(westSet, first), west.owned())
					_, _ = a.ApplySet(t.Context(), east.set(second), east.owned())
				}
				a.FinishSet(east.set(second), east.owned())
				b.FinishSet(setWith(westSet, first), west.owned())
				east.Wants(first, "metadata: {uid: "+string(firstUID)+", ownerReferences: [{name: "+west.parent.GetName()+"}]}")
				// The second set had all that it wanted, and so pruned this one before the first could take it.
				east.Wants(second, "metadata: {ownerReferences: [{name: "+east.parent.GetName()+"}]}")
				east.requireAbsent(unwanted)
				east.requireListed(first, second)

				require.True(t, a.MustDeleteSet(east.set(), east.owned()).Done)
				east.requireAbsent(second)
				east.requireMarked(first)
			})
		})
	}
}

func TestSetTakesMemberFromAnotherManagersSetOnItsParent(t *testing.T) {
	for name, setName := range map[string]string{"of the same name": "", "of another name": "from"} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				other, from := s.Applier(reconcile.Options{FieldManager: "other"}), reconcile.Set{Parent: s.parent, Name: setName}
				stays, moves := s.configMap(), s.configMap()
				other.FinishSet(setWith(from, stays, moves), s.owned())
				uid := s.Get(moves).GetUID()

				a.RefusesSet(s.set(moves), e2e.Words(moves.GetName()), s.owned())
				a.FinishSet(s.set(moves), s.owned(), reconcile.WithTakeOver(from))
				other.FinishSet(setWith(from, stays), s.owned())
				require.Equal(t, uid, s.survivor(moves).GetUID())

				// It took one member, and not the other manager's set.
				require.True(t, a.MustDeleteSet(s.set(), s.owned(), reconcile.WithTakeOver(from)).Done)
				s.requireAbsent(moves)
				s.requireMarked(stays)
			})
		})
	}
}

func TestSetThatTakesAMemberRemovesTheFormerOwnersReference(t *testing.T) {
	for name, story := range map[string]struct{ ownerWasParent, hasOwner, isOtherName bool }{
		"from its parent to an owner":   {ownerWasParent: true, hasOwner: true},
		"from its parent to no owner":   {ownerWasParent: true},
		"from a third to an owner":      {hasOwner: true},
		"from a third to no owner":      {},
		"between the sets of a parent":  {hasOwner: true, isOtherName: true},
		"from the one parent to nobody": {ownerWasParent: true, isOtherName: true},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(_ *testing.T, from *setSite, a *e2e.Applier) {
				formerOwner, to := newSetSite(from.Cluster), newSetSite(from.Cluster)
				if story.ownerWasParent {
					formerOwner = from
				}
				if story.isOtherName {
					to = from
				}
				plain, frozen := from.configMap(), e2e.Annotated(from.configMap(), "disable-updates", "true")
				a.FinishSet(from.set(plain, frozen), formerOwner.owned())

				opts, references := []reconcile.Option{reconcile.WithTakeOver(from.set())}, "null"
				if story.hasOwner {
					opts = append(opts, to.owned())
					references = "[{name: " + to.parent.GetName() + "}]"
				}
				a.FinishSet(setWith(reconcile.Set{Parent: to.parent, Name: "to"}, plain, frozen), opts...)
				to.Wants(frozen, "metadata: {ownerReferences: "+references+"}")
				to.Wants(plain, "metadata: {ownerReferences: "+references+"}")
			})
		})
	}
}

func TestSetOffersNoMemberThatIsInUse(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		rival, taken, secret := newSetSite(s.Cluster), s.configMap(), s.secret()
		a.FinishSet(rival.set(taken), rival.owned())
		frozen := alwaysReady(e2e.Annotated(s.Manifest("Deployment", "pod: {volumes: [{name: v, secret: {secretName: "+secret.GetName()+"}}]}"), "disable-updates", "true"))
		a.FinishSet(s.set(secret, frozen), s.owned())
		a.RefusesSet(s.set(taken, frozen), e2e.Words("another set"), s.owned())
		a.FinishSet(s.set(frozen), s.owned())
		a.RefusesSet(rival.set(taken, s.Edit(secret, "data: {other: dmFsdWU=}")), e2e.Words("another set"), rival.owned())
		s.Wants(secret, "data: {key: dmFsdWU=}")
	})
}
