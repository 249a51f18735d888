package ctrlruntime

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// claim is what one Controller writes for each parent.
type claim struct {
	// elected stands for the manager, which need not be comparable.
	elected <-chan struct{}
	parent  reflect.Type
	// fieldManager and name identify its sets.
	fieldManager, name string
	// condition is empty if it writes none.
	condition string
}

// claims has one for each Controller whose manager has not stopped.
var claims struct {
	sync.Mutex
	all []claim
}

// claim refuses a second Controller for the same sets or the same condition. Each would undo the other's writes without end.
func (r *reconciler[P]) claim(mgr manager.Manager) error {
	own := claim{elected: mgr.Elected(), parent: reflect.TypeFor[P](), fieldManager: r.Options.FieldManager, name: r.Set.Name}
	if r.shape.hasConditions {
		own.condition = r.Condition
	}
	if err := own.register(); err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		<-ctx.Done()
		claims.Lock()
		defer claims.Unlock()
		claims.all = slices.DeleteFunc(claims.all, func(other claim) bool { return other == own })
		return nil
	}))
}

func (c claim) register() error {
	claims.Lock()
	defer claims.Unlock()
	for _, other := range claims.all {
		switch {
		case other.elected != c.elected || other.parent != c.parent:
		case other.fieldManager == c.fieldManager && other.name == c.name:
			return fmt.Errorf("kconverge: the manager already has a Controller of %s with this FieldManager and the Set.Name %q, "+
				"and each would prune the other's members; give this one another Set.Name", c.parent.Elem(), c.name)
		case other.condition == c.condition && c.condition != "":
			return fmt.Errorf("kconverge: the manager already has a Controller of %s that writes the condition %s, "+
				"and each would overwrite the other's; give this one another Condition, or \"-\" for none", c.parent.Elem(), c.condition)
		}
	}
	claims.all = append(claims.all, c)
	return nil
}
