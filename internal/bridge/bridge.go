// Package bridge lets reconcile/ctrlruntime use parts of reconcile that are not public. reconcile sets
// these variables when it is initialised. It imports this package, so its own types appear here as any.
package bridge

import "github.com/kconverge/kconverge/internal/cluster"

// NewApplier takes a reconcile.Options, and returns a *reconcile.Applier that makes its requests through c.
var NewApplier func(c *cluster.Cluster, opts any) (applier any, err error)
