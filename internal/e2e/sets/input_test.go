package sets

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestSetRefusesBadInputBeforeAnyWrite(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		config, namespace, crd := s.configMap(), s.namespace(), s.newCRD("")
		a.FinishSet(s.set(s.configMap()))
		// Each set has a sound member that goes first, and a former one that it would prune at once.
		sound := pruning(reconcile.PruneFirst, s.set(s.Manifest("ServiceAccount", "")))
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
		unstored := s.Manifest("Scaler", "")
		cases := map[string]struct {
			set    reconcile.Set
			option reconcile.Option
			words  []string
		}{
			"no parent and no name": {reconcile.Set{Namespace: s.Namespace}, nil, e2e.Words("Set.Parent or Set.Name")},
			"no namespace":          {reconcile.Set{Name: "x"}, nil, e2e.Words(`set "x"`, "Set.Namespace")},
			"invalid namespace":     {reconcile.Set{Name: "x", Namespace: "a/b"}, nil, e2e.Words("Set.Namespace")},
			"nil pointer as parent": {reconcile.Set{Parent: (*corev1.ConfigMap)(nil)}, nil, e2e.Words("Set.Parent", "nil")},
			"finalizer, no parent":  {reconcile.Set{Name: "x", Namespace: s.Namespace, Finalizer: setFinalizer}, nil, e2e.Words("needs a parent")},
			"finalizer of the GC":   {edited(func(set *reconcile.Set) { set.Finalizer = "orphan" }), nil, e2e.Words("not a valid finalizer")},
			"long finalizer":        {edited(func(set *reconcile.Set) { set.Finalizer, set.Name = setFinalizer, strings.Repeat("x", 60) }), nil, e2e.Words("63")},
			"invalid label":         {edited(func(set *reconcile.Set) { set.Labels = map[string]string{"a b": ""} }), nil, e2e.Words("Set.Labels")},
			"unknown policy":        {pruning(9, sound), nil, e2e.Words("Set.Prune")},
			"no kind to delete":     {edited(func(set *reconcile.Set) { set.AllowDelete = []schema.GroupKind{{}} }), nil, e2e.Words("Set.AllowDelete[0]", "no kind")},
			"a resource to delete":  {edited(func(set *reconcile.Set) { set.AllowDelete = []schema.GroupKind{{Kind: "namespaces"}} }), nil, e2e.Words(`Kind: "Namespace"`)},
			"empty manager":         {sound, reconcile.WithFieldManager(""), e2e.Words("WithFieldManager")},
			"nil owner":             {sound, reconcile.WithOwner(nil), e2e.Words("WithOwner")},
			"owner without a uid":   {sound, reconcile.WithOwner(unstored), e2e.Words("WithOwner", "uid")},
			"nameless source":       {sound, reconcile.WithTakeOver(reconcile.Set{}), e2e.Words("WithTakeOver", "neither")},

			"nil member":          {adding(nil), nil, e2e.Words("object: as number 2", "nil")},
			"nameless member":     {adding(&corev1.Secret{}), nil, e2e.Words("Secret", "number 2", "no name")},
			"member with no JSON": {adding(e2e.With(config, make(chan int), "data", "key")), nil, e2e.Words(config.GetName())},
			"duplicate":           {setWith(sound, config, e2e.With(config, "", "metadata", "namespace")), nil, e2e.Words(config.GetName(), "twice")},
			"in two versions":     {setWith(sound, crd.Unstructured, e2e.With(crd.instance(), "w", "metadata", "name"), e2e.With(e2e.With(crd.instance(), "w", "metadata", "name"), crd.group()+"/v2", "apiVersion")), nil, e2e.Words("twice")},
			"the parent":          {setWith(sound, s.Edit(s.parent, "")), nil, e2e.Words("the set's parent")},
			"the inventory":       {setWith(sound, s.Edit(s.inventory(), "")), nil, e2e.Words("the set's inventory")},
			"owner of one":        {adding(config, s.owned()), nil, e2e.Words(config.GetName(), "WithOwner holds for the whole set")},
			"manager of one":      {adding(config, reconcile.WithFieldManager("x")), nil, e2e.Words("WithFieldManager holds")},
			"dry run of one":      {adding(config, reconcile.WithDryRun()), nil, e2e.Words("WithDryRun holds")},
			"invalid path":        {adding(config, reconcile.WithIgnore("data[")), nil, e2e.Words("WithIgnore")},
			"invalid group":       {setWith(sound, e2e.Annotated(config, "readiness-group", "last")), nil, e2e.Words(config.GetName(), "readiness-group")},
			"misspelt group":      {setWith(sound, e2e.Annotated(config, "readiness-grup", "1")), nil, e2e.Words("readiness-grup", "did you mean eno.azure.io/readiness-group?")},
			"invalid expression":  {setWith(sound, e2e.Annotated(config, "readiness", "self.")), nil, e2e.Words("readiness")},
			"before its namespace": {
				setWith(sound, e2e.Annotated(namespace, "readiness-group", "1"), movedTo(namespace, config)), nil, e2e.Words(config.GetName(), namespace.GetName(), "readiness-group"),
			},
			"before its CRD": {setWith(sound, crd.Unstructured, e2e.Annotated(crd.instance(), "readiness-group", "-200")), nil, e2e.Words(crd.GetName(), "readiness-group")},
			"several faults": {setWith(adding(nil), config, config), nil, e2e.Words("nil", "twice")},

			"unowned member":    {setWith(sound, s.Manifest("ClusterRole", "")), s.owned(), e2e.Words("ClusterRole", "Set.Finalizer")},
			"unowned data":      {allowingDelete(setWith(sound, s.claim()), s.claim()), s.owned(), e2e.Words("holds data", "Set.Finalizer")},
			"unowned inventory": {edited(func(set *reconcile.Set) { set.Namespace = "default" }), s.owned(), e2e.Words("inventory", "Set.Finalizer")},
		}
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				a := s.Applier(reconcile.Options{})
				a.T = t
				err := a.RefusesSet(c.set, c.words, c.option).Err
				require.True(t, reconcile.IsTerminal(err), err)
				require.Empty(t, a.Writes())
			})
		}
	})
}

// A reconciler that picks a member by its position must not panic on a rare path.
func TestSetHasAResultForEachAddWhenItAppliesNothing(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		config, account := s.configMap(), s.Manifest("ServiceAccount", "")
		requireBlocked := func(result reconcile.SetResult, why string) {
			require.Equal(t, []string{"blocked", "blocked"}, setOutcomes(result.Members))
			require.Equal(t, account.GetName(), result.Members[1].Ref.Name)
			require.Contains(t, result.Members[1].Message, why)
			require.ErrorContains(t, result.Members[1].Into(&corev1.ServiceAccount{}), "turn has not come")
		}
		a.FinishSet(s.heldSet(config, account))
		requireBlocked(a.RefusesSet(pruning(9, s.heldSet(config, account)), nil).SetResult, "turn has not come")

		s.Delete(s.parent)
		s.parent = s.Get(s.parent)
		result := a.FinishSet(s.heldSet(config, account))
		requireBlocked(result, "the parent is being deleted")
		require.Equal(t, []string{"deleted gone", "deleted gone"}, setOutcomes(result.Removed))
	})
}

func TestSetRefusesValueOfWrongTypeAtItsTurn(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		old, invalid := s.configMap(), s.Manifest("Deployment", "spec: {replicas: three}")
		a.FinishSet(s.set(old))
		err := a.RefusesSet(s.set(invalid), e2e.Words(invalid.GetName(), "replicas")).Err
		require.True(t, reconcile.IsTerminal(err))
		s.requireMarked(old)
	})
}

func TestSetRefusesMoreThanItsInventoryHolds(t *testing.T) {
	s := newSetSite(e2e.OnFake(t))
	a, set := s.Applier(reconcile.Options{}), s.heldSet()
	for range 7000 {
		var name strings.Builder
		for range 9 {
			name.WriteString(strings.ToLower(rand.Text()))
		}
		set.Add(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name.String()}})
	}
	a.RefusesSet(set, e2e.Words("7000", "limit", "split the set"))
	require.Empty(t, a.Writes())
}

func TestSetChangesNoArgument(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		config := e2e.With(e2e.Annotated(s.configMap(), "readiness-group", "1"), "", "metadata", "namespace")
		before := []*unstructured.Unstructured{s.parent.DeepCopy(), config.DeepCopy()}
		a.FinishSet(s.heldSet(config), s.owned())
		a.MustDeleteSet(s.heldSet(config), s.owned())
		require.Equal(t, before, []*unstructured.Unstructured{s.parent, config})
	})
}

func TestSetStopsWhenCancelled(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		a.FinishSet(s.set(s.configMap()))
		a.Requests()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := a.ApplySet(ctx, s.set(s.configMap()))
		require.ErrorIs(t, err, context.Canceled)
		_, err = a.DeleteSet(ctx, s.set())
		require.ErrorIs(t, err, context.Canceled)
		require.Empty(t, a.Writes())
	})
}

// Such a member is listed before the server refuses it, and its entry must not stay for ever.
func TestSetRecoversFromMemberThatCannotExist(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		kept := s.configMap()
		for _, impossible := range []*unstructured.Unstructured{
			s.Named("No Name?#\n", "ConfigMap", nil), s.Named("not-utf-8-\xff", "ConfigMap", nil), s.Named(strings.Repeat("long", 1000), "ConfigMap", nil),
			e2e.With(s.configMap(), "No Namespace", "metadata", "namespace"), e2e.With(s.configMap(), "not-utf-8-\xff", "metadata", "namespace"),
			{Object: e2e.Parse(t, "{apiVersion: authentication.k8s.io/v1, kind: TokenReview, metadata: {name: review}}")},
		} {
			for range 2 {
				a.RefusesSet(s.set(kept, impossible), nil)
			}
			a.FinishSet(s.set(kept))
			s.requireListed(kept)
		}
	})
}

func TestSetHoldsAParentThatIsPassedWithoutItsUID(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		s.parent = s.Edit(s.parent, "")
		require.Empty(t, s.parent.GetUID())
		a.FinishSet(s.heldSet(s.configMap()))
		require.Len(t, s.Get(s.parent).GetFinalizers(), 1)
	})
}

func TestAPathForAnotherMemberIsNoMisspelling(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		login, list := s.Manifest("Secret", `stringData: {password: a}`), s.Manifest("ConfigMap", `data: {passwords: a}`)
		keep := reconcile.WithSetIfAbsent("data.password")
		a.FinishSet(s.set(login, list), keep)
		a.FinishSet(s.set(login, s.Edit(list, `data: {passwords: b}`)), keep)
		s.Wants(list, `data: {passwords: b}`)

		_, err := a.ApplySet(t.Context(), s.set(s.Edit(login, `stringData: {password: b}`)), reconcile.WithSetIfAbsent("data.pasword"))
		require.ErrorContains(t, err, "`data.password`")
	})
}

func TestDeletingRefusesAnInvalidOption(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		member, single := s.configMap(), s.Create(s.configMap(), "someone")
		a.FinishSet(s.set(member))
		a.Requests()
		for name, invalid := range map[string]reconcile.Option{
			"WithIgnore":             reconcile.WithIgnore("data["),
			"WithSetIfAbsent":        reconcile.WithSetIfAbsent(""),
			"WithAdopt":              reconcile.WithAdopt(" "),
			"WithOwner":              reconcile.WithOwner(nil),
			"WithParent":             reconcile.WithParent(nil),
			"WithTakeOver":           reconcile.WithTakeOver(reconcile.Set{}),
			"namespace":              reconcile.WithNamespace("a/b"),
			"manager":                reconcile.WithFieldManager(""),
			"misspelt key":           reconcile.WithDirectives(map[string]string{"deletion-stratgy": "orphan"}),
			"misspelt value":         reconcile.WithDirectives(map[string]string{"deletion-strategy": "orphaned"}),
			"misspelt on the parent": reconcile.WithParent(e2e.Annotated(s.parent, "deletion-stratgy", "orphan")),
			"readiness":              reconcile.WithDirectives(map[string]string{"deletion-group": "last"}),
		} {
			result, err := a.DeleteSet(t.Context(), s.set(member), invalid)
			assert.True(t, reconcile.IsTerminal(err), "DeleteSet, %s: %v", name, err)
			assert.False(t, result.Done, name)
			if name != "readiness" {
				_, err = a.Delete(t.Context(), single, invalid)
				assert.True(t, reconcile.IsTerminal(err), "Delete, %s: %v", name, err)
			}
		}
		require.Empty(t, a.Writes())

		shared := []reconcile.Option{
			reconcile.WithIgnore("spec.replicas"), reconcile.WithSetIfAbsent("data.password"), reconcile.WithNamespace(s.Namespace),
			reconcile.WithParent(s.parent), reconcile.WithDirectives(map[string]string{"recreate": "true", "readiness-group": "1"}),
		}
		a.Deletes(reconcile.Deleted, single, shared...)
		shared = append(shared, reconcile.WithTakeOver(reconcile.Set{Name: "earlier", Namespace: s.Namespace}))
		e2e.UntilSetIsDone(t, func() reconcile.SetResult { return a.MustDeleteSet(s.set(member), shared...) })
		s.requireAbsent(member)
	})
}

func TestAnEnoPatchPointsToApplyFields(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a := s.Applier(reconcile.Options{})
	patch := s.InNamespace(`{apiVersion: eno.azure.io/v1, kind: Patch, patch: {apiVersion: v1, kind: ConfigMap, ops: []}}`)
	assert.True(t, reconcile.IsTerminal(a.Refuses(patch, e2e.Words("ApplyFields"))))

	_, err := a.ApplySet(t.Context(), s.set(s.configMap(), patch))
	require.ErrorContains(t, err, "ApplyFields")
	assert.True(t, reconcile.IsTerminal(err))
	assert.Empty(t, a.Writes())

	other := &unstructured.Unstructured{Object: e2e.Parse(t, `{apiVersion: other.example/v1, kind: Patch, metadata: {name: a}}`)}
	assert.False(t, reconcile.IsTerminal(a.Refuses(other, e2e.Words("CRD"))))
}
