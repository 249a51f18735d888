package reconcile_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/testenv/testsize"
	"github.com/kconverge/kconverge/reconcile"
)

func refusal(r *http.Request, err *apierrors.StatusError) *http.Response {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	body, _ := json.Marshal(status)
	return &http.Response{
		StatusCode: int(status.Code), Request: r, Body: io.NopCloser(bytes.NewReader(body)),
		Header: http.Header{"Content-Type": {"application/json"}},
	}
}

// fault answers a request in the server's place. cancel ends the call's context.
type fault func(r *http.Request, cancel func()) (*http.Response, error)

func answering(err *apierrors.StatusError) fault {
	return func(r *http.Request, _ func()) (*http.Response, error) { return refusal(r, err), nil }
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
	prepare func(*cluster, strategy) *unstructured.Unstructured
	opts    []reconcile.Option
	deletes int
	// isDelete calls Delete. want is the live object afterwards, or "" for none.
	isDelete bool
	want     string
}

func appliedThenEdited(kind, first, foreign, second string) func(*cluster, strategy) *unstructured.Unstructured {
	return func(c *cluster, s strategy) *unstructured.Unstructured {
		u := c.manifest(kind, first)
		c.applier(s.options(reconcile.Options{})).must(reconcile.Created, s.mark(u))
		c.patch(u, "on-call", foreign)
		return c.edit(u, second)
	}
}

const theirFinalizer = `metadata: {finalizers: [scenarios.example/theirs]}`

var errands = map[string]errand{
	"create": {
		prepare: func(c *cluster, _ strategy) *unstructured.Unstructured {
			return c.manifest("ConfigMap", `data: {a: "1"}`)
		},
		want: `data: {a: "1"}`,
	},
	"update": {
		prepare: appliedThenEdited("Scaler", `spec: {budget: 1, fallback: {replicas: 1}}`,
			`{metadata: {finalizers: [scenarios.example/theirs]}, status: {id: "42"}}`, `spec: {budget: 2}`),
		want: `{metadata: {finalizers: [scenarios.example/theirs]}, spec: {budget: 2, fallback: null}, status: {id: "42"}}`,
	},
	"adopt": {
		prepare: func(c *cluster, _ strategy) *unstructured.Unstructured {
			u := c.manifest("Deployment", `{spec: {replicas: 5}, container: {args: [old]}}`)
			c.create(u, "helm")
			c.patch(u, "on-call", theirFinalizer)
			return c.edit(u, `{}`)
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
			underEach(t, func(t *testing.T, c *cluster, s strategy) {
				for name, f := range faults {
					if isInSample := name == "lost reply" || name == "409"; !isInSample && !testsize.Full() {
						continue
					}
					for _, arrives := range []bool{false, true} {
						t.Run(fmt.Sprintf("%s/arrives=%t", name, arrives), func(t *testing.T) {
							own := *c
							own.t = t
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
func (e errand) failAt(c *cluster, s strategy, n int, f fault, arrives bool) bool {
	desired := s.mark(e.prepare(c, s))
	ctx, cancel := context.WithCancel(c.t.Context())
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
		require.NoError(c.t, reply.Body.Close())
		return f(r, cancel)
	}
	call := func(ctx context.Context) error {
		a := c.applier(s.options(reconcile.Options{}))
		a.around = around
		do := a.Apply
		if e.isDelete {
			do = a.Delete
		}
		_, err := do(ctx, desired, e.opts...)
		return err
	}

	err := call(ctx)
	assert.False(c.t, reconcile.IsTerminal(err), "request %d: %v", n, err)
	failed := requests >= n
	requests = n
	require.NoError(c.t, call(c.t.Context()), "after request %d failed", n)

	assert.Equal(c.t, e.deletes, deleted, "after request %d failed", n)
	if e.want == "" {
		assert.Nil(c.t, c.get(desired))
	} else {
		c.wants(desired, e.want)
	}
	return failed
}

func TestALostReplyIsNotForgotten(t *testing.T) {
	withCachedConfigMap(t, func(_ *testing.T, c *cluster, m cachedConfigMap) {
		m.cache.sync()
		m.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			reply, err := server.RoundTrip(r)
			if err != nil || r.Method == http.MethodGet {
				return reply, err
			}
			return nil, errors.Join(errors.New("the connection broke"), reply.Body.Close())
		}
		_ = m.refuses(m.b, words("the connection broke"))
		m.around = nil
		m.must(reconcile.Updated, m.a)
		c.wants(m.a, `data: {key: a}`)
	})
}

func TestAWriteThatLosesARaceIsDecidedAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		desired := annotated(c.manifest("ConfigMap", `data: {a: "1"}`), "replace-when", "has(self.data.legacy)")
		c.create(c.edit(desired, `data: {legacy: "1"}`), "on-call")
		a := c.applier(reconcile.Options{})
		a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method == http.MethodPut {
				c.patch(desired, "on-call", `data: {legacy: null, theirs: "1"}`)
			}
			return server.RoundTrip(r)
		}
		assert.EqualValues(t, "ssa", a.must(reconcile.Updated, desired).Strategy)
		c.wants(desired, `data: {a: "1", theirs: "1"}`)
	})
}

func TestRacesAreRetriedABoundedNumberOfTimes(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		desired := c.manifest("ConfigMap", `data: {a: "1"}`)
		c.create(c.edit(desired, `data: {a: "0"}`), "on-call")
		a := c.applier(s.options(reconcile.Options{}))
		a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method != http.MethodGet {
				c.patch(desired, "on-call", `data: {theirs: `+freshName()+`}`)
			}
			return server.RoundTrip(r)
		}
		err := a.refuses(s.mark(desired), words("6 attempts"))
		assert.True(t, apierrors.IsConflict(err))
		assert.Len(t, a.writes(), 6)
		c.wants(desired, `data: {a: "0"}`)
	})
}
