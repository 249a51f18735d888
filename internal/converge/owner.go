package converge

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/terminal"
)

// This file has the guards for the owners of an object outside a set. A member's are in its set's planner.

// ownerState is what the server says of an owner. The garbage collector deletes an object whose
// owners it cannot find by uid, so this decides whether a reference is safe to write.
// See isDangling in https://github.com/kubernetes/kubernetes/blob/003e86297d18/pkg/controller/garbagecollector/garbagecollector.go
type ownerState int

const (
	// ownerMissing does not exist, or has another uid. An owner from another cluster looks the same.
	ownerMissing ownerState = iota
	ownerAlive
	// ownerTerminating may be orphaning its dependents, even without that finalizer: the collector
	// removes it as soon as it has taken the references off.
	// See attemptToOrphanWorker in https://github.com/kubernetes/kubernetes/blob/003e86297d18/pkg/controller/garbagecollector/garbagecollector.go
	ownerTerminating
	ownerForbidden
)

type checkedOwner struct {
	uid   types.UID
	state ownerState
}

// readOwner reads an owner from the server. The error is for a read that got no answer.
func (c *Converger) readOwner(ctx context.Context, owner *intent.Owner) (ownerState, error) {
	state := ownerAlive
	switch live, err := c.Look(ctx, c.Config.Named(owner.Identity, c.Config.Manager), Options{SkipCache: true}); {
	case apierrors.IsForbidden(err):
		state = ownerForbidden
	case err != nil:
		return ownerMissing, fmt.Errorf("on its owner %s: %w", owner, err)
	case live.UID() != owner.UID:
		state = ownerMissing
	case live.Terminating():
		state = ownerTerminating
	}
	c.checkedOwners.Put(owner.Hash(), memory.Now(), checkedOwner{owner.UID, state})
	return state, nil
}

// CheckOwnerIsStored accepts an owner without a uid only from a client that gives none. To tell, it may
// read an absent object at the given address. owner may be nil.
func (c *Converger) CheckOwnerIsStored(ctx context.Context, owner *intent.Owner, at cluster.Address) error {
	if owner == nil || owner.UID != "" {
		return nil
	}
	switch can, refusal := c.Cluster.Probe(ctx, at); {
	case refusal != nil:
		return refusal
	case can.Revisions:
		return terminal.Mark(intent.ErrOwnerNotStored)
	default:
		return nil
	}
}

// admit refuses a live object that has another controller.
func (s *situation) admit() step {
	in, controller := s.intent, s.live.Controller()
	if in.Member != nil || in.Owner == nil || controller == nil || in.Owner.Is(*controller) {
		return nil
	}
	return failure{intent.ErrControlledBy(*controller)}
}

// guardReferences comes before each write of a manifest. An owner reference lets the garbage collector
// delete the object, so an object that exists gains one only if it is ours, and the owner is alive.
//
// The owner is read after the object, and the write carries the object's resourceVersion. So if
// `kubectl delete --cascade=orphan` took the reference off, this read shows that deletion.
func (c *Call) guardReferences(ctx context.Context, desired map[string]any) step {
	switch {
	case c.intent.Member != nil, c.ownersAreAlive:
		return nil
	case !c.live.Exists():
		return c.guardOwnerOfNewObject(ctx)
	}
	gain := intent.GainOf(desired, c.live.Metadata())
	// Beside another owner, a plain reference only makes the object last longer. ApplyFields is for others' objects.
	becomesCollectable := len(gain.Owners) > 0 && len(c.live.Metadata().GetOwnerReferences()) == 0 && c.intent.Purpose == intent.Apply
	if gain.Controller != nil || becomesCollectable {
		if err := c.intent.CheckEvidence(c.live.Metadata()); err != nil {
			return failf("%w, and is not added to its ownerReferences: %w", intent.ErrNotControlled, err)
		}
	}
	for _, owner := range gain.Owners {
		if owner.UID == "" {
			// No API server stores such a reference.
			continue
		}
		switch state, err := c.converger.readOwner(ctx, owner); {
		case err != nil:
			return failure{err}
		case state == ownerMissing:
			return failure{owner.ErrNotInCluster()}
		case state == ownerForbidden:
			return failf("it exists, and reading its owner %s is forbidden, so a reference to that owner could get it deleted; "+
				"allow get on the owner", owner)
		case state == ownerTerminating:
			// An error here would keep the caller from reaching the code that removes its finalizer.
			return settled{action: Skipped, live: c.live, reason: fmt.Sprintf("its owner %s is being deleted, and the object has no reference to it", owner)}
		}
	}
	c.ownersAreAlive = true
	return nil
}

// guardOwnerOfNewObject refuses an owner that is not in this cluster, since the collector would delete
// each of its dependents at once. It reads an owner only once for all of them. A new object has nothing
// to lose, so an owner that may not be read gives only a warning.
func (c *Call) guardOwnerOfNewObject(ctx context.Context) step {
	owner := c.intent.Owner
	if owner == nil || owner.UID == "" || c.ties.Drops(owner.ControllerReference()) {
		return nil
	}
	checked, _ := c.converger.checkedOwners.Get(owner.Hash(), memory.Now())
	state := checked.state
	var err error
	if state == ownerMissing || checked.uid != owner.UID {
		state, err = c.converger.readOwner(ctx, owner)
	}
	switch {
	case err != nil:
		return failure{err}
	case state == ownerMissing:
		return failure{owner.ErrNotInCluster()}
	case state == ownerForbidden:
		c.outcome.Warn(fmt.Sprintf("its owner %s may not be read, so it is not known to be in this cluster; allow get on it", owner))
	}
	return nil
}
