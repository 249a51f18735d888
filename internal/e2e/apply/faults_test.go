package apply

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
	"github.com/kconverge/kconverge/reconcile"
)

// fault answers a request in the server's place. cancel ends the call's context.
type fault func(r *http.Request, cancel func()) (*http.Response, error)

func answering(err *apierrors.StatusError) fault {
	return func(r *http.Request, _ func()) (*http.Response, error) { return e2e.Refusal(r, err), nil }
}

var faults = map[string]fault{
	"lost reply": func(*http.Request, func()) (*http.Response, error) { return nil, errors.New("the connection broke") },
	"time-out":   func(*http.Request, func()) (*http.Response, error) { return nil, context.DeadlineExceeded },
	"cancelled": func(_ *http.Request, cancel func()) (*http.Response, error) {
		cancel()
		return nil, context.Canceled
	},
	"409": answering(apierrors.NewConflict(schema.GroupResource{}, "", errors.New("modified"))),
	"429": answering(apierrors.NewTooManyRequests("slow down", 0)),
	"500": answering(apierrors.NewInternalError(errors.New("etcd is unwell"))),
}

// errand is a call that needs several requests.
type errand struct {
	// prepare makes the starting object, and returns the manifest of the call.
	prepare func(*e2e.Cluster, e2e.Strategy) *unstructured.Unstructured
	opts    []reconcile.Option
	deletes int
	// isDelete calls Delete. want is the live object afterwards, or "" for none.
	isDelete bool
	want     string
}

func appliedThenEdited(kind, first, foreign, second string) func(*e2e.Cluster, e2e.Strategy) *unstructured.Unstructured {
	return func(c *e2e.Cluster, s e2e.Strategy) *unstructured.Unstructured {
		u := c.Manifest(kind, first)
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Created, s.Mark(u))
		c.Patch(u, "on-call", foreign)
		return c.Edit(u, second)
	}
}

const theirFinalizer = `metadata: {finalizers: [scenarios.example/theirs]}`

var errands = map[string]errand{
	"create": {
		prepare: func(c *e2e.Cluster, _ e2e.Strategy) *unstructured.Unstructured {
			return c.Manifest("ConfigMap", `data: {a: "1"}`)
		},
		want: `data: {a: "1"}`,
	},
	"update": {
		prepare: appliedThenEdited("Scaler", `spec: {budget: 1, fallback: {replicas: 1}}`,
			`{metadata: {finalizers: [scenarios.example/theirs]}, status: {id: "42"}}`, `spec: {budget: 2}`),
		want: `{metadata: {finalizers: [scenarios.example/theirs]}, spec: {budget: 2, fallback: null}, status: {id: "42"}}`,
	},
	"adopt": {
		prepare: func(c *e2e.Cluster, _ e2e.Strategy) *unstructured.Unstructured {
			u := c.Manifest("Deployment", `{spec: {replicas: 5}, container: {args: [old]}}`)
			c.Create(u, "helm")
			c.Patch(u, "on-call", theirFinalizer)
			return c.Edit(u, `{}`)
		},
		opts: []reconcile.Option{reconcile.WithAdopt("helm")},
		want: `{metadata: {finalizers: [scenarios.example/theirs]}, spec: {replicas: 5, template: {spec: {containers: [{args: null}]}}}}`,
	},
	"recreate": {
		prepare: appliedThenEdited("RoleBinding", `{}`, `{}`, `{metadata: {annotations: {eno.azure.io/recreate: "true"}}, roleRef: {name: writer}}`),
		deletes: 1, want: `roleRef: {name: writer}`,
	},
	"delete": {prepare: appliedThenEdited("ConfigMap", `{}`, `{}`, `{}`), isDelete: true, deletes: 1},
	"delete with a finalizer": {
		prepare: appliedThenEdited("ConfigMap", `{}`, theirFinalizer, `{}`), isDelete: true, deletes: 1, want: theirFinalizer,
	},
}

func TestEveryRequestMayFail(t *testing.T) {
	t.Parallel()
	for name, e := range errands {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
				for name, f := range faults {
					if isInSample := name == "lost reply" || name == "409"; !isInSample && !testsize.Full() {
						continue
					}
					for _, arrives := range []bool{false, true} {
						t.Run(fmt.Sprintf("%s/arrives=%t", name, arrives), func(t *testing.T) {
							own := *c
							own.T = t
							n := 1
							for e.failAt(&own, s, n, f, arrives) {
								n++
							}
							require.Greater(t, n, 2, "there is at least a read and a write")
						})
					}
				}
			})
		})
	}
}

// failAt fails the nth request of the errand, and lets a new Applier finish it. It is false if
// there were fewer requests.
func (e errand) failAt(c *e2e.Cluster, s e2e.Strategy, n int, f fault, arrives bool) bool {
	desired := s.Mark(e.prepare(c, s))
	ctx, cancel := context.WithCancel(c.T.Context())
	defer cancel()
	requests, deleted := 0, 0
	around := func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if requests++; requests == n && !arrives {
			return f(r, cancel)
		}
		reply, err := server.RoundTrip(r)
		if err == nil && r.Method == http.MethodDelete && reply.StatusCode < 300 {
			deleted++
		}
		if err != nil || requests != n {
			return reply, err
		}
		require.NoError(c.T, reply.Body.Close())
		return f(r, cancel)
	}
	call := func(ctx context.Context) error {
		a := c.Applier(s.Options(reconcile.Options{}))
		a.Around = around
		do := a.Apply
		if e.isDelete {
			do = a.Delete
		}
		_, err := do(ctx, desired, e.opts...)
		return err
	}

	err := call(ctx)
	assert.False(c.T, reconcile.IsTerminal(err), "request %d: %v", n, err)
	failed := requests >= n
	requests = n
	require.NoError(c.T, call(c.T.Context()), "after request %d failed", n)

	assert.Equal(c.T, e.deletes, deleted, "after request %d failed", n)
	if e.want == "" {
		assert.Nil(c.T, c.Get(desired))
	} else {
		c.Wants(desired, e.want)
	}
	return failed
}

func TestALostReplyIsNotForgotten(t *testing.T) {
	withCachedConfigMap(t, func(_ *testing.T, c *e2e.Cluster, m cachedConfigMap) {
		m.cache.Sync()
		m.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			reply, err := server.RoundTrip(r)
			if err != nil || r.Method == http.MethodGet {
				return reply, err
			}
			return nil, errors.Join(errors.New("the connection broke"), reply.Body.Close())
		}
		_ = m.Refuses(m.b, e2e.Words("the connection broke"))
		m.Around = nil
		m.Must(reconcile.Updated, m.a)
		c.Wants(m.a, `data: {key: a}`)
	})
}

func TestAWriteThatLosesARaceIsDecidedAgain(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		desired := e2e.Annotated(c.Manifest("ConfigMap", `data: {a: "1"}`), "replace-when", "has(self.data.legacy)")
		c.Create(c.Edit(desired, `data: {legacy: "1"}`), "on-call")
		a := c.Applier(reconcile.Options{})
		a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method == http.MethodPut {
				c.Patch(desired, "on-call", `data: {legacy: null, theirs: "1"}`)
			}
			return server.RoundTrip(r)
		}
		assert.EqualValues(t, "ssa", a.Must(reconcile.Updated, desired).Strategy)
		c.Wants(desired, `data: {a: "1", theirs: "1"}`)
	})
}

func TestRacesAreRetriedABoundedNumberOfTimes(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		desired := c.Manifest("ConfigMap", `data: {a: "1"}`)
		c.Create(c.Edit(desired, `data: {a: "0"}`), "on-call")
		a := c.Applier(s.Options(reconcile.Options{}))
		a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method != http.MethodGet {
				c.Patch(desired, "on-call", `data: {theirs: `+e2e.FreshName()+`}`)
			}
			return server.RoundTrip(r)
		}
		err := a.Refuses(s.Mark(desired), e2e.Words("6 attempts"))
		assert.True(t, apierrors.IsConflict(err))
		assert.Len(t, a.Writes(), 6)
		c.Wants(desired, `data: {a: "0"}`)
	})
}
