package reconcile_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
			onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
				secret, opts := s.secret(), []reconcile.Option{reconcile.WithAdopt("unrelated")}
				if story.isOwned {
					opts = append(opts, s.owned())
				}
				before := s.create(with(secret, encode("theirs"), "data", "key"), "user")
				if story.directive != "" {
					secret = annotated(secret, story.directive, "true")
				}
				without := setWith(reconcile.Set{Parent: s.parent, Name: story.setName}, s.configMap())
				// By the second pass the inventory may list it, which is no evidence.
				for range 2 {
					refused := a.refusesSet(setWith(without, secret), words(secret.GetName(), "WithAdopt()"), opts...)
					require.False(t, reconcile.IsTerminal(refused.err))
				}
				require.True(t, a.deleteSet(setWith(without, secret), opts...).Done)
				require.Equal(t, before, s.get(secret))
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
		"our manager created it":      {creator: manager},
		"Apply created it":            {},
		"the owner controls it":       {creator: "earlier", isControlled: true, isOwned: true},
		"the parent controls it":      {creator: "earlier", isControlled: true},
		"WithAdopt names its manager": {creator: "earlier", adopt: reconcile.WithAdopt("earlier")},
		"WithAdopt names no manager":  {creator: "user", adopt: reconcile.WithAdopt()},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
				kept, secret := s.configMap(), s.secret()
				if story.creator == "" {
					s.applier(reconcile.Options{DisableSSA: true}).must(reconcile.Created, secret)
				} else {
					s.create(secret, story.creator)
				}
				if story.isControlled {
					s.patch(secret, story.creator, controllerPatch(s.parent))
				}
				var owner reconcile.Option
				if story.isOwned {
					owner = s.owned()
				}
				s.patch(secret, "user", "data: {theirs: eA==}")
				uid := s.get(secret).GetUID()
				result := a.finishSet(s.set(kept, secret), owner, story.adopt)
				require.Empty(t, resultFor(t, result.Members, secret).Warnings)
				s.requireMarked(secret)
				s.wants(secret, "{data: {theirs: eA==}, metadata: {uid: "+string(uid)+"}}")

				s.applier(reconcile.Options{}).finishSet(s.set(kept))
				s.requireAbsent(secret)
			})
		})
	}
}

func TestSetOnlyEverReleasesWhatItTookWithoutEvidence(t *testing.T) {
	for name, tearsDown := range map[string]bool{"prune": false, "teardown": true} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
				orphaned := func(u *unstructured.Unstructured) *unstructured.Unstructured {
					return annotated(u, "deletion-strategy", "orphan")
				}
				kept, theirClaim, theirSecret, theirNamespace := s.configMap(), s.claim(), s.secret(), s.namespace()
				ourClaim, ourSecret := s.claim(), s.secret()
				for _, u := range []*unstructured.Unstructured{theirClaim, theirSecret, theirNamespace} {
					s.create(u, "user")
				}
				a.finishSet(s.heldSet(kept, theirClaim, orphaned(theirSecret), theirNamespace, ourClaim, orphaned(ourSecret)), s.owned())

				// By now each has our marker and our manager, and another process runs.
				a = s.applier(reconcile.Options{})
				remaining := allowingDelete(s.heldSet(kept), ourClaim, theirNamespace)
				a.finishSet(setWith(remaining, theirClaim, theirSecret, theirNamespace, ourClaim, ourSecret), s.owned())
				require.Empty(t, s.get(theirSecret).GetOwnerReferences())
				require.Len(t, s.get(ourSecret).GetOwnerReferences(), 1)

				if tearsDown {
					a.deleteSet(remaining, s.owned())
				} else {
					a.applySet(remaining, s.owned())
				}
				s.requireDeleted(ourClaim)
				// No controller takes the claim's protection off on the real server.
				if s.get(ourClaim) != nil {
					s.letGo(ourClaim)
				}
				if tearsDown {
					require.True(t, a.deleteSet(remaining, s.owned()).Done)
				} else {
					a.finishSet(remaining, s.owned())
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
				onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
					config := s.configMap()
					a.finishSet(s.set(config))
					s.patch(config, "third-party", "metadata: {annotations: {theirs: kept}}")
					s.parent = s.patch(s.parent, "user", "metadata: {annotations: {eno.azure.io/"+directive+": '"+value+"'}}")
					var ofCall, ofMember []reconcile.Option
					if story.ofCall != nil {
						ofCall = story.ofCall(s)
					}
					if story.ofMember != nil {
						ofMember = story.ofMember(s)
					}
					set := s.set()
					set.Add(with(config, "new", "data", "key"), ofMember...)
					a.finishSet(set, ofCall...)
					switch {
					case !story.isLent:
						s.wants(config, "{data: {key: new}, metadata: {annotations: {theirs: kept}}}")
					case directive == "disable-updates":
						s.wants(config, "data: {key: value}")
					default:
						s.wants(config, "{data: {key: new}, metadata: {annotations: {theirs: null}}}")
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
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		kept, former, none := s.configMap(), s.configMap(), reconcile.WithDirectives(nil)
		s.parent = s.patch(s.parent, "user", "metadata: {annotations: {eno.azure.io/deletion-strategy: orphan, eno.azure.io/reconcile-interval: 1h}}")
		require.InDelta(t, time.Hour, a.finishSet(s.set(kept, former), none, s.owned()).RequeueAfter, float64(15*time.Minute))
		a.finishSet(s.set(kept), none, s.owned())
		s.requireReleased(former)

		s.parent = s.patch(s.parent, "user", "metadata: {annotations: {eno.azure.io/disable-reconciliation: 'true'}}")
		require.Equal(t, "Paused", a.applySet(s.set(with(kept, "new", "data", "key")), none, s.owned()).Condition("Ready").Reason)
		s.wants(kept, "data: {key: value}")
	})
}

func TestSetTakesBackAReleasedMemberThatHasNoFields(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, how strategy) {
		s, a := newSetSite(c), c.applier(how.options(reconcile.Options{}))
		account := how.mark(s.manifest("ServiceAccount", ""))
		a.finishSet(s.heldSet(account), s.owned())
		a.retryDeleteSet(s.heldSet(), s.owned(), reconcile.WithDirectives(map[string]string{"deletion-strategy": "orphan"}))
		s.requireReleased(account)
		s.parent = s.get(s.parent)
		a.finishSet(s.heldSet(account), s.owned())
		require.Len(t, s.get(account).GetOwnerReferences(), 1)
	})
}

func TestSetDoesNotRecreateABorrowedMember(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		theirs := s.create(s.manifest("Secret", "{immutable: true, data: {theirs: dmFsdWU=}}"), "user")
		ours := annotated(annotated(s.edit(theirs, "data: {key: dmFsdWU=}"), "deletion-strategy", "orphan"), "recreate", "true")
		a.refusesSet(s.set(ours), words("existed before it became a member"), s.owned())
		require.Equal(t, theirs.GetUID(), s.survivor(theirs).GetUID(), "%v", s.get(theirs).Object)
	})
}

func TestSetReleasesABorrowedMemberThatHasLostOrphan(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, how strategy) {
		s, a := newSetSite(c), c.applier(how.options(reconcile.Options{}))
		theirs, other := s.create(s.secret(), "user"), s.configMap()
		ours := how.mark(s.edit(theirs, "data: {ours: dmFsdWU=}"))
		a.finishSet(s.set(other, annotated(ours, "deletion-strategy", "orphan")), s.owned())
		a.finishSet(s.set(other, ours), s.owned())
		a.finishSet(s.set(other), s.owned())
		s.requireReleased(theirs)
	})
}

func TestSetLeavesNoEvidenceOnABorrowedMember(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		theirs := s.create(s.secret(), "user")
		ours := s.edit(theirs, "data: {ours: dmFsdWU=}")
		a.finishSet(s.set(annotated(ours, "deletion-strategy", "orphan")), s.owned())
		a.retryDeleteSet(s.set(), s.owned())
		_, err := a.Apply(t.Context(), ours, s.owned())
		require.ErrorContains(t, err, "nothing shows that it is ours")
		require.Empty(t, s.survivor(theirs).GetOwnerReferences())
	})
}
