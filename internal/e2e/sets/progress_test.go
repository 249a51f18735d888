package sets

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that a set gets further, or stops with one steady message.

func (s *setSite) secrets(count int) (secrets []*unstructured.Unstructured) {
	for range count {
		secrets = append(secrets, s.secret())
	}
	return secrets
}

func TestSetGetsFurtherInEachPassThatADeadlineEnds(t *testing.T) {
	for name, story := range map[string]struct{ tearsDown, restarts bool }{
		"prune": {}, "teardown": {tearsDown: true}, "teardown with a restart before each pass": {tearsDown: true, restarts: true},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				kept, former := s.configMap(), s.secrets(100)
				a.FinishSet(setWith(s.set(kept), former...))
				var result reconcile.SetResult
				for pass := 0; pass < 20 && !result.Done; pass++ {
					if story.restarts {
						a = s.Applier(reconcile.Options{})
					}
					ctx, cancel := context.WithCancel(t.Context())
					a.BeforeEachRequest(func(n int) bool {
						if n > 60 {
							cancel()
						}
						return n <= 60
					})
					if story.tearsDown {
						result, _ = a.DeleteSet(ctx, s.set())
					} else {
						result, _ = a.ApplySet(ctx, s.set(kept))
					}
					cancel()
				}
				require.Empty(t, memberNames(s.listAll(former[0].GroupVersionKind())))
				require.True(t, result.Done, result.Message)
			})
		})
	}
}

func TestSetGivesUpEarlyOnAnOverloadedServer(t *testing.T) {
	for name, tearsDown := range map[string]bool{"apply": false, "teardown": true} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				members := s.secrets(100)
				a.FinishSet(s.set(members...))
				call := a.ApplySet
				if tearsDown {
					call = a.DeleteSet
				}
				var mu sync.Mutex
				asked := map[string]bool{}
				a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
					mu.Lock()
					defer mu.Unlock()
					if len(asked) == 0 && !strings.Contains(r.URL.Path, "/secrets") {
						return server.RoundTrip(r)
					}
					asked[r.URL.Path] = true
					reply := e2e.Refusal(r, apierrors.NewTooManyRequests("overloaded", 0))
					reply.Header.Set("Retry-After", "0")
					return reply, nil
				}
				result, err := call(t.Context(), s.set(members...))
				require.True(t, apierrors.IsTooManyRequests(err), "%v", err)
				require.False(t, result.Done)
				require.Less(t, len(asked), len(members)/2)
				require.Len(t, s.listed(), len(members))

				a.Around = nil
				result, err = call(t.Context(), s.set(members...))
				require.NoError(t, err)
				require.True(t, result.Done, result.Message)
			})
		})
	}
}

func TestSetTearsDownGivenMembersWhenItsInventoryIsLost(t *testing.T) {
	for name, story := range map[string]struct{ isExplicit, parentLives bool }{
		"ApplySet": {}, "DeleteSet": {isExplicit: true}, "DeleteSet of a parent that lives": {isExplicit: true, parentLives: true},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				role, config, claim := s.Manifest("ClusterRole", ""), s.configMap(), s.claim()
				orphan := e2e.Annotated(s.secret(), "deletion-strategy", "orphan")
				a.FinishSet(s.heldSet(role, config, claim, orphan), s.owned())
				s.letGo(s.inventory())
				s.Delete(s.inventory())
				strangers, ofAnotherSet, absent := s.secret(), s.secret(), s.secret()
				before := s.Create(strangers, "user")
				a.FinishSet(setWith(reconcile.Set{Name: "another", Namespace: s.elsewhere().Namespace}, ofAnotherSet))
				if s.parent = s.Get(s.parent); !story.parentLives {
					s.deleteParent(metav1.DeletePropagationBackground)
				}

				a = s.Applier(reconcile.Options{})
				set := s.heldSet(role, config, claim, orphan, strangers, ofAnotherSet, absent)
				if story.isExplicit {
					require.True(t, a.MustDeleteSet(set, s.owned()).Done)
				} else {
					a.FinishSet(set, s.owned())
				}
				s.requireAbsent(role, config, absent)
				s.requireReleased(claim, orphan)
				s.requireMarked(ofAnotherSet)
				require.Equal(t, before, s.Get(strangers))
				require.Empty(t, s.inventories())
				require.Equal(t, story.parentLives, s.Get(s.parent) != nil)
			})
		})
	}
}

func TestATeardownWithoutAnInventoryWaitsForDiscovery(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		role, config := s.Manifest("ClusterRole", ""), s.configMap()
		a.FinishSet(s.heldSet(role, config), s.owned())
		s.letGo(s.inventory())
		s.Delete(s.inventory())
		s.deleteParent(metav1.DeletePropagationBackground)

		a = s.Applier(reconcile.Options{})
		a.AnswerWith(http.StatusServiceUnavailable, http.MethodGet, "/apis/rbac.authorization.k8s.io")
		neverInstalled := s.Widget("never-installed.example.com/v1")
		set := s.heldSet(role, config, neverInstalled)
		result, err := a.ApplySet(t.Context(), set, s.owned())
		require.ErrorContains(t, err, role.GetName())
		require.False(t, reconcile.IsTerminal(err))
		require.False(t, result.Done)
		require.NotNil(t, s.Get(s.parent), "the finalizer must wait for the ClusterRole")

		a.Around = nil
		a.FinishSet(set, s.owned())
		s.requireAbsent(role, config, s.parent)
	})
}

func TestSetGivesOneMessageForItsInvalidLabels(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		set := s.set(s.configMap())
		set.Labels = map[string]string{"a b": "1", "c d": "2", "e": "f g", "h": "i j", "k/l/m": "3"}
		first := a.RefusesSet(set, e2e.Words("Labels"))
		require.True(t, reconcile.IsTerminal(first.Err))
		for range 30 {
			again := a.RefusesSet(set, nil)
			require.Equal(t, first.Message, again.Message)
			require.EqualError(t, again.Err, first.Err.Error())
		}
		require.Empty(t, a.Writes())
	})
}

func TestOneCauseGivesOneMessageInASet(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a := s.Applier(reconcile.Options{})
	labelled := s.set(s.configMap())
	labelled.Labels = map[string]string{"a": "a a", "b": "b b", "c": "c c"}
	for _, set := range []reconcile.Set{labelled, s.set(s.Manifest("ConfigMap", `data: {"a a": "", "b b": "", "c c": ""}`))} {
		e2e.RequireSteady(t, func() error { _, err := a.ApplySet(t.Context(), set); return err })
	}
}
