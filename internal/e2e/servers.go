package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// OnReal returns a new namespace on the package's shared server.
func OnReal(t *testing.T) *Cluster { return Connect(t, testenv.Real(t)) }

// OnRealWithoutSSA is like OnReal, for a server that has server-side apply switched off.
func OnRealWithoutSSA(t *testing.T) *Cluster { return Connect(t, testenv.WithoutSSA(t)) }

// OnRealWithWebhooks is like OnReal, for a server that calls admission webhooks.
func OnRealWithWebhooks(t *testing.T) *Cluster { return Connect(t, testenv.WithWebhooks(t)) }

// ServerWithCollector returns the package's shared server on which the garbage collector runs.
func ServerWithCollector(t *testing.T) *testenv.Server {
	return testenv.WithCollector(t, func(cfg *rest.Config) { Connect(t, cfg) })
}

// OnFake returns a namespace on a new fake.
func OnFake(t *testing.T) *Cluster { return Connect(t, fake.New(t, fake.Options{}).Config()) }

// OnBoth runs a test on the real server and on the fake.
func OnBoth(t *testing.T, test func(*testing.T, *Cluster)) {
	t.Run("real", func(t *testing.T) { test(t, OnReal(t)) })
	t.Run("fake", func(t *testing.T) { test(t, OnFake(t)) })
}

// Strategy is a way to make the library use one.
type Strategy string

// Strategies are all that the library has.
var Strategies = []Strategy{"ssa", "merge", "replace"}

// UnderEach runs a test on both servers under each strategy.
func UnderEach(t *testing.T, test func(*testing.T, *Cluster, Strategy)) {
	for _, s := range Strategies {
		t.Run(string(s), func(t *testing.T) { OnBoth(t, func(t *testing.T, c *Cluster) { test(t, c, s) }) })
	}
}

// Options returns opts with what the strategy needs.
func (s Strategy) Options(opts reconcile.Options) reconcile.Options {
	opts.DisableSSA = opts.DisableSSA || s == "merge"
	return opts
}

// Mark returns a manifest that asks for the strategy.
func (s Strategy) Mark(u *unstructured.Unstructured) *unstructured.Unstructured {
	if s != "replace" {
		return u
	}
	return Annotated(u, "replace", "true")
}

// WithAndWithoutSSA runs a test on both servers under the two strategies that can write part of an object.
func WithAndWithoutSSA(t *testing.T, test func(*testing.T, *Cluster, reconcile.Options)) {
	for _, s := range []Strategy{"ssa", "merge"} {
		t.Run(string(s), func(t *testing.T) {
			OnBoth(t, func(t *testing.T, c *Cluster) { test(t, c, s.Options(reconcile.Options{})) })
		})
	}
}

// ForEachStatusWriter runs a test on both servers, with and without server-side apply. Each run gets
// a new object of a kind with a status subresource.
func ForEachStatusWriter(t *testing.T, test func(*testing.T, *Cluster, reconcile.Options, *unstructured.Unstructured)) {
	OnBoth(t, func(t *testing.T, c *Cluster) {
		kind := c.ReportingKind(true)
		for _, s := range []Strategy{"ssa", "merge"} {
			t.Run(string(s), func(t *testing.T) {
				own := *c
				own.T = t
				test(t, &own, s.Options(reconcile.Options{}), own.Create(With(kind, FreshName(), "metadata", "name"), "user"))
			})
		}
	})
}
