package ctrlruntime

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// setClaim has what identifies a Controller's sets, apart from each parent's name.
type setClaim struct {
	// elected stands for the manager, which need not be comparable.
	elected            <-chan struct{}
	parent             reflect.Type
	fieldManager, name string
}

// claims has the setClaim of each Controller whose manager has not stopped.
var claims sync.Map

// claimSet refuses a second Controller for the same sets. Each would prune the other's members without end.
func claimSet(mgr manager.Manager, claim setClaim) error {
	claim.elected = mgr.Elected()
	if _, isTaken := claims.LoadOrStore(claim, true); isTaken {
		return fmt.Errorf("kconverge: the manager already has a Controller of %s with this FieldManager and the Set.Name %q, "+
			"and each would prune the other's members; give this one another Set.Name", claim.parent.Elem(), claim.name)
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		<-ctx.Done()
		claims.Delete(claim)
		return nil
	}))
}
