package sets

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that a set gains the power to delete an object only on evidence that it is ours.

func TestSetRefusesAStrangersObjectOfAMembersName(t *testing.T) {
	for name, story := range map[string]struct {
		setName, directive string
		isOwned            bool
	}{
		"with an owner": {isOwned: true}, "without an owner": {}, "a named set": {setName: "named"},
		"disable-updates": {directive: "disable-updates", isOwned: true}, "replace": {directive: "replace"},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				secret, opts := s.secret(), []reconcile.Option{reconcile.WithAdopt("unrelated")}
				if story.isOwned {
					opts = append(opts, s.owned())
				}
				before := s.Create(e2e.With(secret, e2e.Encode("theirs"), "data", "key"), "user")
				if story.directive != "" {
					secret = e2e.Annotated(secret, story.directive, "true")
				}
				without := setWith(reconcile.Set{Parent: s.parent, Name: story.setName}, s.configMap())
				// By the second pass the inventory may list it, which is no evidence.
				for range 2 {
					refused := a.RefusesSet(setWith(without, secret), e2e.Words(secret.GetName(), "WithAdopt()"), opts...)
					require.False(t, reconcile.IsTerminal(refused.Err))
				}
				require.True(t, a.MustDeleteSet(setWith(without, secret), opts...).Done)
				require.Equal(t, before, s.Get(secret))
			})
		})
	}
}

func TestSetAdoptsAndPrunesOnEvidence(t *testing.T) {
	// An object without a creator is written by Apply.
	for name, story := range map[string]struct {
		creator               string
		isControlled, isOwned bool
		adopt                 reconcile.Option
	}{
		"our manager created it":      {creator: e2e.Manager},
		"Apply created it":            {},
		"the owner controls it":       {creator: "earlier", isControlled: true, isOwned: true},
		"the parent controls it":      {creator: "earlier", isControlled: true},
		"WithAdopt names its manager": {creator: "earlier", adopt: reconcile.WithAdopt("earlier")},
		"WithAdopt names no manager":  {creator: "user", adopt: reconcile.WithAdopt()},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				kept, secret := s.configMap(), s.secret()
				if story.creator == "" {
					s.Applier(reconcile.Options{DisableSSA: true}).Must(reconcile.Created, secret)
				} else {
					s.Create(secret, story.creator)
				}
				if story.isControlled {
					s.Patch(secret, story.creator, e2e.ControllerPatch(s.parent))
				}
				var owner reconcile.Option
				if story.isOwned {
					owner = s.owned()
				}
				s.Patch(secret, "user", "data: {theirs: eA==}")
				uid := s.Get(secret).GetUID()
				result := a.FinishSet(s.set(kept, secret), owner, story.adopt)
				require.Empty(t, resultFor(t, result.Members, secret).Warnings)
				s.requireMarked(secret)
				s.Wants(secret, "{data: {theirs: eA==}, metadata: {uid: "+string(uid)+"}}")

				s.Applier(reconcile.Options{}).FinishSet(s.set(kept))
				s.requireAbsent(secret)
			})
		})
	}
}

func TestSetOnlyEverReleasesWhatItTookWithoutEvidence(t *testing.T) {
	for name, tearsDown := range map[string]bool{"prune": false, "teardown": true} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				orphaned := func(u *unstructured.Unstructured) *unstructured.Unstructured {
					return e2e.Annotated(u, "deletion-strategy", "orphan")
				}
				kept, theirClaim, theirSecret, theirNamespace := s.configMap(), s.claim(), s.secret(), s.namespace()
				ourClaim, ourSecret := s.claim(), s.secret()
				for _, u := range []*unstructured.Unstructured{theirClaim, theirSecret, theirNamespace} {
					s.Create(u, "user")
				}
				a.FinishSet(s.heldSet(kept, theirClaim, orphaned(theirSecret), theirNamespace, ourClaim, orphaned(ourSecret)), s.owned())

				// By now each has our marker and our manager, and another process runs.
				a = s.Applier(reconcile.Options{})
				remaining := allowingDelete(s.heldSet(kept), ourClaim, theirNamespace)
				a.FinishSet(setWith(remaining, theirClaim, theirSecret, theirNamespace, ourClaim, ourSecret), s.owned())
				require.Empty(t, s.Get(theirSecret).GetOwnerReferences())
				require.Len(t, s.Get(ourSecret).GetOwnerReferences(), 1)

				if tearsDown {
					a.MustDeleteSet(remaining, s.owned())
				} else {
					a.MustApplySet(remaining, s.owned())
				}
				s.requireDeleted(ourClaim)
				// No controller takes the claim's protection off on the real server.
				if s.Get(ourClaim) != nil {
					s.letGo(ourClaim)
				}
				if tearsDown {
					require.True(t, a.MustDeleteSet(remaining, s.owned()).Done)
				} else {
					a.FinishSet(remaining, s.owned())
				}
				s.requireReleased(theirClaim, theirSecret, theirNamespace)
				s.requireAbsent(ourSecret)
			})
		})
	}
}

func TestSetWithDirectivesBorrowsNoWayToWriteFromItsParent(t *testing.T) {
	for name, story := range map[string]struct {
		ofCall, ofMember func(*setSite) []reconcile.Option
		isLent           bool
	}{
		"WithDirectives on the call":   {ofCall: ownDirectivesOnly},
		"WithDirectives on the member": {ofMember: ownDirectivesOnly},
		"without WithDirectives":       {isLent: true},
		"WithParent too": {ofCall: ownDirectivesOnly, isLent: true, ofMember: func(s *setSite) []reconcile.Option {
			return []reconcile.Option{reconcile.WithParent(s.parent)}
		}},
	} {
		for directive, value := range map[string]string{"replace": "true", "replace-when": "true", "disable-updates": "true"} {
			t.Run(name+" "+directive, func(t *testing.T) {
				onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
					config := s.configMap()
					a.FinishSet(s.set(config))
					s.Patch(config, "third-party", "metadata: {annotations: {theirs: kept}}")
					s.parent = s.Patch(s.parent, "user", "metadata: {annotations: {eno.azure.io/"+directive+": '"+value+"'}}")
					var ofCall, ofMember []reconcile.Option
					if story.ofCall != nil {
						ofCall = story.ofCall(s)
					}
					if story.ofMember != nil {
						ofMember = story.ofMember(s)
					}
					set := s.set()
					set.Add(e2e.With(config, "new", "data", "key"), ofMember...)
					a.FinishSet(set, ofCall...)
					switch {
					case !story.isLent:
						s.Wants(config, "{data: {key: new}, metadata: {annotations: {theirs: kept}}}")
					case directive == "disable-updates":
						s.Wants(config, "data: {key: value}")
					default:
						s.Wants(config, "{data: {key: new}, metadata: {annotations: {theirs: null}}}")
					}
				})
			})
		}
	}
}

func ownDirectivesOnly(*setSite) []reconcile.Option {
	return []reconcile.Option{reconcile.WithDirectives(nil)}
}

func TestSetWithDirectivesStillBorrowsPauseOrphanAndInterval(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		kept, former, none := s.configMap(), s.configMap(), reconcile.WithDirectives(nil)
		s.parent = s.Patch(s.parent, "user", "metadata: {annotations: {eno.azure.io/deletion-strategy: orphan, eno.azure.io/reconcile-interval: 1h}}")
		require.InDelta(t, time.Hour, a.FinishSet(s.set(kept, former), none, s.owned()).RequeueAfter, float64(15*time.Minute))
		a.FinishSet(s.set(kept), none, s.owned())
		s.requireReleased(former)

		s.parent = s.Patch(s.parent, "user", "metadata: {annotations: {eno.azure.io/disable-reconciliation: 'true'}}")
		require.Equal(t, "Paused", a.MustApplySet(s.set(e2e.With(kept, "new", "data", "key")), none, s.owned()).Condition("Ready").Reason)
		s.Wants(kept, "data: {key: value}")
	})
}

func TestSetTakesBackAReleasedMemberThatHasNoFields(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, how e2e.Strategy) {
		s, a := newSetSite(c), c.Applier(how.Options(reconcile.Options{}))
		account := how.Mark(s.Manifest("ServiceAccount", ""))
		a.FinishSet(s.heldSet(account), s.owned())
		a.RetryDeleteSet(s.heldSet(), s.owned(), reconcile.WithDirectives(map[string]string{"deletion-strategy": "orphan"}))
		s.requireReleased(account)
		s.parent = s.Get(s.parent)
		a.FinishSet(s.heldSet(account), s.owned())
		require.Len(t, s.Get(account).GetOwnerReferences(), 1)
	})
}

func TestSetDoesNotRecreateABorrowedMember(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		theirs := s.Create(s.Manifest("Secret", "{immutable: true, data: {theirs: dmFsdWU=}}"), "user")
		ours := e2e.Annotated(e2e.Annotated(s.Edit(theirs, "data: {key: dmFsdWU=}"), "deletion-strategy", "orphan"), "recreate", "true")
		a.RefusesSet(s.set(ours), e2e.Words("existed before it became a member"), s.owned())
		require.Equal(t, theirs.GetUID(), s.survivor(theirs).GetUID(), "%v", s.Get(theirs).Object)
	})
}

func TestSetReleasesABorrowedMemberThatHasLostOrphan(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, how e2e.Strategy) {
		s, a := newSetSite(c), c.Applier(how.Options(reconcile.Options{}))
		theirs, other := s.Create(s.secret(), "user"), s.configMap()
		ours := how.Mark(s.Edit(theirs, "data: {ours: dmFsdWU=}"))
		a.FinishSet(s.set(other, e2e.Annotated(ours, "deletion-strategy", "orphan")), s.owned())
		a.FinishSet(s.set(other, ours), s.owned())
		a.FinishSet(s.set(other), s.owned())
		s.requireReleased(theirs)
	})
}

func TestSetLeavesNoEvidenceOnABorrowedMember(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		theirs := s.Create(s.secret(), "user")
		ours := s.Edit(theirs, "data: {ours: dmFsdWU=}")
		a.FinishSet(s.set(e2e.Annotated(ours, "deletion-strategy", "orphan")), s.owned())
		a.RetryDeleteSet(s.set(), s.owned())
		_, err := a.Apply(t.Context(), ours, s.owned())
		require.ErrorContains(t, err, "nothing shows that it is ours")
		require.Empty(t, s.survivor(theirs).GetOwnerReferences())
	})
}
