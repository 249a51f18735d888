package sets

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// setFailure fails one request of a call.
type setFailure struct {
	// position counts from 1, and 0 fails none.
	position int
	// isCarriedOut is true if only the reply is lost.
	isCarriedOut bool
	// isCrash is true if no later request is sent.
	isCrash bool
}

var errSetInjected = errors.New("injected failure")

// failing makes an Applier's requests one at a time, fails one, and calls afterWrite after each write
// that reaches the server. It returns the methods of the requests so far.
func failing(a *e2e.Applier, f setFailure, afterWrite func()) (methods func() []string) {
	var mu sync.Mutex
	var seen []string
	a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if e2e.IsDiscovery(r) {
			return server.RoundTrip(r)
		}
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, r.Method)
		fails := len(seen) == f.position
		if (fails && !f.isCarriedOut) || (f.isCrash && len(seen) > f.position) {
			return nil, errSetInjected
		}
		reply, err := server.RoundTrip(r)
		if r.Method != http.MethodGet {
			afterWrite()
		}
		if fails && err == nil {
			return nil, errors.Join(errSetInjected, reply.Body.Close())
		}
		return reply, err
	}
	return func() []string { return seen }
}

// assertMarkedAreListed is the rule that keeps a set from leaking.
func (s *setSite) assertMarkedAreListed(objects []*unstructured.Unstructured) {
	listed := s.listed()
	for _, u := range objects {
		if !slices.Contains(listed, u.GetName()) {
			_, isMarked := reconcile.ParentOf(s.Get(u))
			assert.False(s.T, isMarked, "%s %s is marked and not listed", u.GetKind(), u.GetName())
		}
	}
}

// setStory is one parent's life. Each of its steps may be cut short by a failure.
type setStory struct {
	*setSite
	kept, dropped, role, claim, added, existing *unstructured.Unstructured
}

func newSetStory(c *e2e.Cluster) *setStory {
	inOwnNamespace := *c
	inOwnNamespace.Namespace = testenv.Namespace(c.T.(*testing.T), c.Config)
	s := newSetSite(&inOwnNamespace)
	return &setStory{s, s.configMap(), s.configMap(), s.Manifest("ClusterRole", ""), s.claim(), s.Manifest("Secret", ""), s.Create(s.configMap(), "user")}
}

func (s *setStory) all() []*unstructured.Unstructured {
	return []*unstructured.Unstructured{s.kept, s.dropped, s.role, s.claim, s.added, s.existing}
}

func (s *setStory) first() reconcile.Set { return s.heldSet(s.kept, s.dropped, s.role, s.claim) }

func (s *setStory) second() reconcile.Set {
	return s.heldSet(e2e.With(s.kept, "changed", "data", "key"), s.added, s.Edit(s.existing, "data: {key: value}"))
}

// setStep is a call, and what comes before it.
type setStep struct {
	name string
	// earlierManager wrote the first set, or is "" if there was none.
	earlierManager string
	prepare        func(*setStory) reconcile.Set
}

var setSteps = []setStep{
	{"install", "", (*setStory).first},
	{"upgrade", e2e.Manager, func(s *setStory) reconcile.Set { s.editParent(); return s.second() }},
	{"adopt", "earlier", func(s *setStory) reconcile.Set { return s.heldSet(s.kept, s.role, s.claim) }},
	{"teardown", e2e.Manager, func(s *setStory) reconcile.Set {
		s.deleteParent(metav1.DeletePropagationBackground)
		return s.first()
	}},
}

func setSurvivesEachFailure(t *testing.T, s *setSite, _ *e2e.Applier) {
	for _, step := range setSteps {
		t.Run(step.name, func(t *testing.T) {
			run := func(f setFailure) (methods []string) {
				t.Run(fmt.Sprintf("%+v", f), func(t *testing.T) {
					c := *s.Cluster
					c.T = t
					methods = newSetStory(&c).run(step, f)
				})
				return methods
			}
			methods := run(setFailure{})
			require.Greater(t, len(methods), 10)
			for i, method := range methods {
				run(setFailure{position: i + 1})
				// A crash after a read leaves what the crash before it does.
				if method != http.MethodGet {
					run(setFailure{position: i + 1, isCarriedOut: true})
					run(setFailure{position: i + 1, isCarriedOut: true, isCrash: true})
				}
			}
		})
	}
}

// run fails a step, and then has a new Applier go on with other members. It returns the step's requests.
func (s *setStory) run(step setStep, f setFailure) []string {
	checkListed := func() { s.assertMarkedAreListed(s.all()) }
	opts := []reconcile.Option{s.owned(), reconcile.WithAdopt()}
	if step.earlierManager != "" {
		s.Applier(reconcile.Options{FieldManager: step.earlierManager}).FinishSet(s.first(), opts...)
		opts = append(opts, reconcile.WithAdopt(step.earlierManager))
	}
	set, failed := step.prepare(s), s.Applier(reconcile.Options{})
	methods := failing(failed, f, checkListed)
	if result, err := failed.ApplySet(s.T.Context(), set, opts...); f.position == 0 || err == nil {
		require.NoError(s.T, err)
		require.True(s.T, result.Done, result.Message)
	} else {
		require.ErrorIs(s.T, err, errSetInjected)
		require.False(s.T, result.Done || reconcile.IsTerminal(err))
	}
	claimExists, existingWasAdopted := s.Get(s.claim) != nil, s.Get(s.existing) == nil || len(s.Get(s.existing).GetOwnerReferences()) > 0

	next, last := s.Applier(reconcile.Options{}), s.configMap()
	failing(next, setFailure{}, checkListed)
	if s.parent.GetDeletionTimestamp() == nil {
		s.editParent()
		next.FinishSet(s.heldSet(s.dropped, last), opts...)
		s.inventory()
		s.requireListed(s.dropped, last)
		s.requireMarked(s.dropped, last)
		s.requireAbsent(s.kept, s.role, s.added)
		s.deleteParent(metav1.DeletePropagationBackground)
	}
	next.FinishSet(s.heldSet(), opts...)
	s.requireAbsent(s.kept, s.dropped, s.role, s.added, last, s.parent)
	require.Empty(s.T, s.inventories())
	require.Equal(s.T, existingWasAdopted, s.Get(s.existing) == nil)
	if claimExists {
		s.requireReleased(s.claim)
	}
	return methods()
}
