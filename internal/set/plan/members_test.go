package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/set/plan"
)

func TestWhatCannotBeAMember(t *testing.T) {
	s := newStory(t)
	s.want.Owner, s.want.AllowDelete = s.want.Parent, []schema.GroupKind{kinds.PersistentVolumeClaim}
	says := map[plan.Key]string{
		oldSecret: "twice", keyOf(s.want.Parent): "the set's parent", s.inventory(): "the set's inventory",
		role: "cannot have a reference", claim: "holds data",
	}
	s.want.Members = []plan.Member{member(oldSecret, ""), member(namespace, "")}
	for key := range says {
		s.want.Members = append(s.want.Members, member(key, ""))
	}
	faults := s.want.Complete()
	require.Len(t, faults, len(says))
	for i, err := range faults {
		require.ErrorContains(t, err, says[s.want.Members[i].Key])
	}
}

func TestTheInventorysNamespaceComesFirst(t *testing.T) {
	s := newStory(t)
	s.want.Namespace = namespace.Name
	s.writeErrors[namespace] = errInjected
	s.pass(member(secretInside, ""), member(namespace, ""))
	require.Empty(t, s.writes)

	clear(s.writeErrors)
	s.installs(member(secretInside, ""), member(namespace, ""))
	require.Equal(t, []string{"apply " + namespace.String(), "store " + s.inventory().String(), "apply " + secretInside.String()}, s.writes)
}

func TestAMemberThatMayNotBeReadIsNotListed(t *testing.T) {
	s := newStory(t)
	s.readErrors[secretInside] = errForbidden
	s.pass(member(secretInside, ""), member(oldSecret, ""))
	require.Len(t, s.objects[s.inventory()].Inventory.Entries, 1)
	require.True(t, s.tearsDown().Done)
}

func TestAMemberWithAnotherControllerIsRefused(t *testing.T) {
	s := newStory(t)
	s.want.Owner = s.want.Parent
	s.objects[oldSecret] = plan.Object{Exists: true, Owners: []metav1.OwnerReference{ownerNamed("other").ControllerReference()}}
	_, view := s.pass(member(oldSecret, ""))
	require.ErrorIs(t, view.Members[0].Err, intent.ErrNotControlled)
	require.Empty(t, s.wrote())
}

func TestAnEntryDeletesNothingUntilItsOverridesAreDecided(t *testing.T) {
	s := newStory(t)
	late := member(web, "")
	late.HasOverrides = true
	s.writeErrors[oldSecret] = errInjected
	strategy := func() annotations.DeletionStrategy { return s.objects[s.inventory()].Inventory.Entries[web].Strategy }
	s.pass(member(oldSecret, ""), late)
	require.Equal(t, annotations.Orphan, strategy())

	clear(s.writeErrors)
	s.installs(member(oldSecret, ""), late)
	require.Empty(t, strategy())

	// Its manifest's orphan counts even if its turn does not come.
	s.writeErrors[oldSecret], late.Strategy = errInjected, annotations.Orphan
	s.pass(member(oldSecret, ""), late)
	require.Equal(t, annotations.Orphan, strategy())
}

func TestAPassThatGivesUpAsksForNothingMore(t *testing.T) {
	s := newStory(t)
	s.want.Members = []plan.Member{member(oldSecret, "")}
	s.want.Complete()
	view := plan.NewView(&s.want)
	view.GaveUp = errInjected
	finish, isOver := plan.Next(&s.want, view).(plan.Finish)
	require.True(t, isOver)
	require.ErrorIs(t, finish.Err, errInjected)
}
