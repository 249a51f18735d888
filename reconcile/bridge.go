package reconcile

import (
	"github.com/kconverge/kconverge/internal/bridge"
	"github.com/kconverge/kconverge/internal/cluster"
)

func init() {
	bridge.NewApplier = func(c *cluster.Cluster, opts any) (any, error) { return newApplier(c, opts.(Options)) }
}
