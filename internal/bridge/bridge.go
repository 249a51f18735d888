// Package bridge lets reconcile/ctrlruntime use parts of reconcile that are not public. reconcile sets
// these variables when it is initialised. It imports this package, so its own types appear here as any.
package bridge

import (
	"context"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/set"
)

// NewApplier takes a reconcile.Options, and returns a *reconcile.Applier that makes its requests through c.
var NewApplier func(c *cluster.Cluster, opts any) (applier any, err error)

// SetsOf returns the sets of a *reconcile.Applier. Change them only before its first call.
var SetsOf func(applier any) *set.Sets

// Control is [set.Sets.Control] for a *reconcile.Applier, a *reconcile.Set and a []reconcile.Option.
// desired adds the members to that set. The result is a reconcile.SetResult.
var Control func(ctx context.Context, applier, set, opts any, desired func() error, finalize func() (bool, error)) (result any, err error)
