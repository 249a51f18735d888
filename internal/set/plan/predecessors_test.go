package plan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/set/plan"
)

func TestASetMovesOnlyIfItIsTold(t *testing.T) {
	s := newStory(t)
	s.want.Finalizer = cleanUp
	s.installs(member(oldSecret, ""))
	former := s.inventory()
	s.want.Namespace = "elsewhere"
	finish, _ := s.pass(member(newSecret, ""))
	require.ErrorContains(t, finish.Err, "WithTakeOver")
	require.Empty(t, s.writes)

	s.want.TakeOver, s.want.Finalizer = []plan.Name{s.want.Name}, renamedCleanUp
	finish, _ = s.pass(member(newSecret, ""))
	require.ErrorContains(t, finish.Err, "both Set.Namespace and Set.Finalizer have changed")
	require.Empty(t, s.writes)

	// The parent's own namespace needs no list.
	s.want.Finalizer, s.listErrors["configmaps"] = cleanUp, errForbidden
	s.installs(member(newSecret, ""))
	require.Equal(t, []string{"apply " + newSecret.String(), "delete " + oldSecret.String()}, s.wrote())
	require.False(t, s.objects[former].Exists)
	require.Empty(t, s.objects[s.inventory()].Inventory.MovedFrom)
}

func TestATeardownDeletesNoDataForANamesakeInAnotherNamespace(t *testing.T) {
	s := newStory(t)
	s.want.Finalizer = cleanUp
	s.installs(member(oldSecret, ""), member(claim, ""))
	s.want.Namespace, s.want.AllowDelete = "elsewhere", []schema.GroupKind{kinds.PersistentVolumeClaim}
	s.edit(keyOf(s.want.Parent), func(o *plan.Object) { o.Terminating = true })
	requireRemoved(t, s.tearsDown(), "claim released", "old gone")
}

func TestAMemberIsTakenFromAnotherSetWithItsOwnersReference(t *testing.T) {
	s := newStory(t)
	s.want.Name.Name, s.want.Owner = "from", s.add(ownerNamed("former"))
	s.installs(member(oldSecret, ""))
	taken := member(oldSecret, "")
	from := s.want.Name
	s.want.Name.Name, s.want.Owner = "to", s.want.Parent
	_, view := s.pass(taken)
	require.ErrorContains(t, view.Members[0].Err, "member of another set")

	taken.TakeOver = []plan.Name{from}
	s.installs(taken)
	require.Len(t, s.objects[oldSecret].Owners, 1)
	require.True(t, s.want.Parent.Is(s.objects[oldSecret].Owners[0]))
}

func TestTwoSetsTradeMembers(t *testing.T) {
	s := newStory(t)
	as := func(name string, key plan.Key) plan.Finish {
		s.want.Name.Name = name
		finish, _ := s.pass(member(key, ""))
		return finish
	}
	as("east", oldSecret)
	as("west", newSecret)
	require.False(t, as("east", newSecret).Done)
	require.Equal(t, []string{"edit " + oldSecret.String()}, s.wrote())
	require.True(t, as("west", oldSecret).Done)
	require.True(t, as("east", newSecret).Done)
	require.Empty(t, s.objects[oldSecret].OfferedBy)
}

func TestReferencesFollowTheOwner(t *testing.T) {
	s := newStory(t)
	former := s.add(ownerNamed("former"))
	s.want.Owner, s.want.Prune = former, plan.PruneNever
	s.installs(member(oldSecret, ""))

	inNextVersion := *former
	inNextVersion.Kind.Version = "v2"
	s.want.Owner = &inNextVersion
	s.installs()
	for _, key := range []plan.Key{oldSecret, s.inventory()} {
		require.Equal(t, "example.com/v2", s.objects[key].Owners[0].APIVersion)
	}

	s.want.Owner = s.add(ownerNamed("next"))
	finish, _ := s.pass()
	require.ErrorIs(t, finish.Err, intent.ErrNotControlled)
	s.want.TakeOver = []plan.Name{{Parent: former, Namespace: home}}
	s.installs()
	require.Empty(t, s.objects[oldSecret].Owners)
}

func TestAnOwnerThatIsNotTheParent(t *testing.T) {
	owner := ownerNamed("owner")
	disown := func(o *plan.Object) { o.Owners = nil }
	for name, c := range map[string]struct {
		then func(*story)
		// says is empty if the member gets its reference back.
		says string
	}{
		"is alive":        {func(*story) {}, ""},
		"is gone":         {func(s *story) { delete(s.objects, keyOf(owner)) }, "owner no longer exists"},
		"does not answer": {func(s *story) { s.readErrors[keyOf(owner)] = errInjected }, "injected"},
		"may not be read": {func(s *story) { s.readErrors[keyOf(owner)] = errForbidden }, ""},
		"may have orphaned": {func(s *story) {
			s.readErrors[keyOf(owner)] = errForbidden
			s.edit(s.inventory(), disown)
		}, "allow get on the owner"},
		"is in another cluster": {func(s *story) {
			delete(s.objects, keyOf(owner))
			delete(s.objects, s.inventory())
		}, "not in this cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.want.Owner = s.add(owner)
			s.installs(member(oldSecret, ""))
			s.edit(oldSecret, disown)
			c.then(s)
			finish, _ := s.pass(member(oldSecret, ""))
			require.Contains(t, fmt.Sprint(finish.Halt, finish.Err), c.says)
			require.Equal(t, c.says == "", len(s.objects[oldSecret].Owners) == 1)
		})
	}
}
