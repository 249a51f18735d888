package reconcile_test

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
			onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
				kept, former := s.configMap(), s.secrets(100)
				a.finishSet(setWith(s.set(kept), former...))
				var result reconcile.SetResult
				for pass := 0; pass < 20 && !result.Done; pass++ {
					if story.restarts {
						a = s.applier(reconcile.Options{})
					}
					ctx, cancel := context.WithCancel(t.Context())
					a.beforeEachRequest(func(n int) bool {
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
			onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
				members := s.secrets(100)
				a.finishSet(s.set(members...))
				call := a.ApplySet
				if tearsDown {
					call = a.DeleteSet
				}
				var mu sync.Mutex
				asked := map[string]bool{}
				a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
					mu.Lock()
					defer mu.Unlock()
					if len(asked) == 0 && !strings.Contains(r.URL.Path, "/secrets") {
						return server.RoundTrip(r)
					}
					asked[r.URL.Path] = true
					reply := refusal(r, apierrors.NewTooManyRequests("overloaded", 0))
					reply.Header.Set("Retry-After", "0")
					return reply, nil
				}
				result, err := call(t.Context(), s.set(members...))
				require.True(t, apierrors.IsTooManyRequests(err), "%v", err)
				require.False(t, result.Done)
				require.Less(t, len(asked), len(members)/2)
				require.Len(t, s.listed(), len(members))

				a.around = nil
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
			onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
				role, config, claim := s.manifest("ClusterRole", ""), s.configMap(), s.claim()
				orphan := annotated(s.secret(), "deletion-strategy", "orphan")
				a.finishSet(s.heldSet(role, config, claim, orphan), s.owned())
				s.letGo(s.inventory())
				s.delete(s.inventory())
				strangers, ofAnotherSet, absent := s.secret(), s.secret(), s.secret()
				before := s.create(strangers, "user")
				a.finishSet(setWith(reconcile.Set{Name: "another", Namespace: s.elsewhere().ns}, ofAnotherSet))
				if s.parent = s.get(s.parent); !story.parentLives {
					s.deleteParent(metav1.DeletePropagationBackground)
				}

				a = s.applier(reconcile.Options{})
				set := s.heldSet(role, config, claim, orphan, strangers, ofAnotherSet, absent)
				if story.isExplicit {
					require.True(t, a.deleteSet(set, s.owned()).Done)
				} else {
					a.finishSet(set, s.owned())
				}
				s.requireAbsent(role, config, absent)
				s.requireReleased(claim, orphan)
				s.requireMarked(ofAnotherSet)
				require.Equal(t, before, s.get(strangers))
				require.Empty(t, s.inventories())
				require.Equal(t, story.parentLives, s.get(s.parent) != nil)
			})
		})
	}
}

func TestSetGivesOneMessageForItsInvalidLabels(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		set := s.set(s.configMap())
		set.Labels = map[string]string{"a b": "1", "c d": "2", "e": "f g", "h": "i j", "k/l/m": "3"}
		first := a.refusesSet(set, words("Labels"))
		require.True(t, reconcile.IsTerminal(first.err))
		for range 30 {
			again := a.refusesSet(set, nil)
			require.Equal(t, first.Message, again.Message)
			require.EqualError(t, again.err, first.err.Error())
		}
		require.Empty(t, a.writes())
	})
}
