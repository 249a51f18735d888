package reconcile_test

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/reconcile"
)

func TestSetRefusesBadInputBeforeAnyWrite(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		config, namespace, crd := s.configMap(), s.namespace(), s.newCRD("")
		a.finishSet(s.set(s.configMap()))
		// Each set has a sound member that goes first, and a former one that it would prune at once.
		sound := pruning(reconcile.PruneFirst, s.set(s.manifest("ServiceAccount", "")))
		adding := func(obj reconcile.Object, opts ...reconcile.Option) reconcile.Set {
			set := sound
			set.Add(obj, opts...)
			return set
		}
		edited := func(edit func(*reconcile.Set)) reconcile.Set {
			set := sound
			edit(&set)
			return set
		}
		unstored := s.manifest("Scaler", "")
		cases := map[string]struct {
			set    reconcile.Set
			option reconcile.Option
			words  []string
		}{
			"no parent and no name": {reconcile.Set{Namespace: s.ns}, nil, words("Set.Parent or Set.Name")},
			"no namespace":          {reconcile.Set{Name: "x"}, nil, words(`set "x"`, "Set.Namespace")},
			"invalid namespace":     {reconcile.Set{Name: "x", Namespace: "a/b"}, nil, words("Set.Namespace")},
			"nil pointer as parent": {reconcile.Set{Parent: (*corev1.ConfigMap)(nil)}, nil, words("Set.Parent", "nil")},
			"finalizer, no parent":  {reconcile.Set{Name: "x", Namespace: s.ns, Finalizer: setFinalizer}, nil, words("needs a parent")},
			"finalizer of the GC":   {edited(func(set *reconcile.Set) { set.Finalizer = "orphan" }), nil, words("not a valid finalizer")},
			"long finalizer":        {edited(func(set *reconcile.Set) { set.Finalizer, set.Name = setFinalizer, strings.Repeat("x", 60) }), nil, words("63")},
			"invalid label":         {edited(func(set *reconcile.Set) { set.Labels = map[string]string{"a b": ""} }), nil, words("Set.Labels")},
			"unknown policy":        {pruning(9, sound), nil, words("Set.Prune")},
			"no kind to delete":     {edited(func(set *reconcile.Set) { set.AllowDelete = []schema.GroupKind{{}} }), nil, words("Set.AllowDelete[0]", "no kind")},
			"a resource to delete":  {edited(func(set *reconcile.Set) { set.AllowDelete = []schema.GroupKind{{Kind: "namespaces"}} }), nil, words(`Kind: "Namespace"`)},
			"empty manager":         {sound, reconcile.WithFieldManager(""), words("WithFieldManager")},
			"nil owner":             {sound, reconcile.WithOwner(nil), words("WithOwner")},
			"owner without a uid":   {sound, reconcile.WithOwner(unstored), words("WithOwner", "uid")},
			"nameless source":       {sound, reconcile.WithTakeOver(reconcile.Set{}), words("WithTakeOver", "neither")},

			"nil member":          {adding(nil), nil, words("object: as number 2", "nil")},
			"nameless member":     {adding(&corev1.Secret{}), nil, words("Secret", "number 2", "no name")},
			"member with no JSON": {adding(with(config, make(chan int), "data", "key")), nil, words(config.GetName())},
			"duplicate":           {setWith(sound, config, with(config, "", "metadata", "namespace")), nil, words(config.GetName(), "twice")},
			"in two versions":     {setWith(sound, crd.Unstructured, with(crd.instance(), "w", "metadata", "name"), with(with(crd.instance(), "w", "metadata", "name"), crd.group()+"/v2", "apiVersion")), nil, words("twice")},
			"the parent":          {setWith(sound, s.edit(s.parent, "")), nil, words("the set's parent")},
			"the inventory":       {setWith(sound, s.edit(s.inventory(), "")), nil, words("the set's inventory")},
			"owner of one":        {adding(config, s.owned()), nil, words(config.GetName(), "WithOwner holds for the whole set")},
			"manager of one":      {adding(config, reconcile.WithFieldManager("x")), nil, words("WithFieldManager holds")},
			"dry run of one":      {adding(config, reconcile.WithDryRun()), nil, words("WithDryRun holds")},
			"invalid path":        {adding(config, reconcile.WithIgnore("data[")), nil, words("WithIgnore")},
			"invalid group":       {setWith(sound, annotated(config, "readiness-group", "last")), nil, words(config.GetName(), "readiness-group")},
			"misspelt group":      {setWith(sound, annotated(config, "readiness-grup", "1")), nil, words("readiness-grup", "did you mean eno.azure.io/readiness-group?")},
			"invalid expression":  {setWith(sound, annotated(config, "readiness", "self.")), nil, words("readiness")},
			"before its namespace": {
				setWith(sound, annotated(namespace, "readiness-group", "1"), movedTo(namespace, config)), nil, words(config.GetName(), namespace.GetName(), "readiness-group"),
			},
			"before its CRD": {setWith(sound, crd.Unstructured, annotated(crd.instance(), "readiness-group", "-200")), nil, words(crd.GetName(), "readiness-group")},
			"several faults": {setWith(adding(nil), config, config), nil, words("nil", "twice")},

			"unowned member":    {setWith(sound, s.manifest("ClusterRole", "")), s.owned(), words("ClusterRole", "Set.Finalizer")},
			"unowned data":      {allowingDelete(setWith(sound, s.claim()), s.claim()), s.owned(), words("holds data", "Set.Finalizer")},
			"unowned inventory": {edited(func(set *reconcile.Set) { set.Namespace = "default" }), s.owned(), words("inventory", "Set.Finalizer")},
		}
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				a := s.applier(reconcile.Options{})
				a.t = t
				err := a.refusesSet(c.set, c.words, c.option).err
				require.True(t, reconcile.IsTerminal(err), err)
				require.Empty(t, a.writes())
			})
		}
	})
}

// A reconciler that picks a member by its position must not panic on a rare path.
func TestSetHasAResultForEachAddWhenItAppliesNothing(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		config, account := s.configMap(), s.manifest("ServiceAccount", "")
		requireBlocked := func(result reconcile.SetResult, why string) {
			require.Equal(t, []string{"blocked", "blocked"}, setOutcomes(result.Members))
			require.Equal(t, account.GetName(), result.Members[1].Ref.Name)
			require.Contains(t, result.Members[1].Message, why)
			require.ErrorContains(t, result.Members[1].Into(&corev1.ServiceAccount{}), "turn has not come")
		}
		a.finishSet(s.heldSet(config, account))
		requireBlocked(a.refusesSet(pruning(9, s.heldSet(config, account)), nil).SetResult, "turn has not come")

		s.delete(s.parent)
		s.parent = s.get(s.parent)
		result := a.finishSet(s.heldSet(config, account))
		requireBlocked(result, "the parent is being deleted")
		require.Equal(t, []string{"deleted gone", "deleted gone"}, setOutcomes(result.Removed))
	})
}

func TestSetRefusesValueOfWrongTypeAtItsTurn(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		old, invalid := s.configMap(), s.manifest("Deployment", "spec: {replicas: three}")
		a.finishSet(s.set(old))
		err := a.refusesSet(s.set(invalid), words(invalid.GetName(), "replicas")).err
		require.True(t, reconcile.IsTerminal(err))
		s.requireMarked(old)
	})
}

func TestSetRefusesMoreThanItsInventoryHolds(t *testing.T) {
	s := newSetSite(onFake(t))
	a, set := s.applier(reconcile.Options{}), s.heldSet()
	for range 7000 {
		var name strings.Builder
		for range 9 {
			name.WriteString(strings.ToLower(rand.Text()))
		}
		set.Add(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name.String()}})
	}
	a.refusesSet(set, words("7000", "limit", "split the set"))
	require.Empty(t, a.writes())
}

func TestSetChangesNoArgument(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		config := with(annotated(s.configMap(), "readiness-group", "1"), "", "metadata", "namespace")
		before := []*unstructured.Unstructured{s.parent.DeepCopy(), config.DeepCopy()}
		a.finishSet(s.heldSet(config), s.owned())
		a.deleteSet(s.heldSet(config), s.owned())
		require.Equal(t, before, []*unstructured.Unstructured{s.parent, config})
	})
}

func TestSetStopsWhenCancelled(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		a.finishSet(s.set(s.configMap()))
		a.requests()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := a.ApplySet(ctx, s.set(s.configMap()))
		require.ErrorIs(t, err, context.Canceled)
		_, err = a.DeleteSet(ctx, s.set())
		require.ErrorIs(t, err, context.Canceled)
		require.Empty(t, a.writes())
	})
}

// Such a member is listed before the server refuses it, and its entry must not stay for ever.
func TestSetRecoversFromMemberThatCannotExist(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		kept := s.configMap()
		for _, impossible := range []*unstructured.Unstructured{
			s.named("No Name?#\n", "ConfigMap", nil), s.named("not-utf-8-\xff", "ConfigMap", nil), s.named(strings.Repeat("long", 1000), "ConfigMap", nil),
			with(s.configMap(), "No Namespace", "metadata", "namespace"), with(s.configMap(), "not-utf-8-\xff", "metadata", "namespace"),
			{Object: parse(t, "{apiVersion: authentication.k8s.io/v1, kind: TokenReview, metadata: {name: review}}")},
		} {
			for range 2 {
				a.refusesSet(s.set(kept, impossible), nil)
			}
			a.finishSet(s.set(kept))
			s.requireListed(kept)
		}
	})
}

func TestSetHoldsAParentThatIsPassedWithoutItsUID(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		s.parent = s.edit(s.parent, "")
		require.Empty(t, s.parent.GetUID())
		a.finishSet(s.heldSet(s.configMap()))
		require.Len(t, s.get(s.parent).GetFinalizers(), 1)
	})
}
