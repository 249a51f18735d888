package converge

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/observe"
)

// OwnerState is what the server says of an owner. The garbage collector deletes an object whose
// owners it cannot find by uid, so this decides whether a reference is safe to write.
type OwnerState int

const (
	// OwnerAlive exists with the uid that was passed, and is not being deleted.
	OwnerAlive OwnerState = iota + 1
	// OwnerOrphaning is being deleted with orphan propagation, so its dependents are to stay.
	OwnerOrphaning
	// OwnerDeleting is being deleted, and has no orphan finalizer. It may have had one: the collector
	// removes that as soon as it has taken the references off the dependents.
	OwnerDeleting
	// OwnerGone does not exist, or has another uid. An owner from another cluster looks the same.
	OwnerGone
	// OwnerForbidden may not be read.
	OwnerForbidden
)

// OwnerStateOf classifies a reading of an owner. One that was passed without a uid goes by its name.
func OwnerStateOf(owner *intent.Owner, live *observe.Snapshot) OwnerState {
	switch {
	case !live.Exists(), owner.UID != "" && owner.UID != live.UID():
		return OwnerGone
	case !live.Terminating():
		return OwnerAlive
	case slices.Contains(live.Metadata().GetFinalizers(), metav1.FinalizerOrphanDependents):
		return OwnerOrphaning
	default:
		return OwnerDeleting
	}
}

// ReadOwner reads an owner from the server. The error is for a read that got no answer.
func (c *Converger) ReadOwner(ctx context.Context, owner *intent.Owner) (OwnerState, error) {
	live, err := c.Look(ctx, c.Config.Named(owner.Identity, c.Config.Manager), Options{SkipCache: true})
	state := OwnerStateOf(owner, live)
	if apierrors.IsForbidden(err) {
		state = OwnerForbidden
	} else if err != nil {
		return 0, fmt.Errorf("on its owner %s: %w", owner, err)
	}
	if state == OwnerGone {
		c.checkedOwners.Delete(owner.HashWithUID())
	} else {
		c.checkedOwners.Put(owner.HashWithUID(), memory.Now(), state)
	}
	return state, nil
}

// CheckOwnerUID comes before a new object is created with a reference to an owner, which may be nil.
// It refuses one that is not in this cluster, since the collector would delete each object at once.
// It reads an owner only once for all of its dependents.
//
// A new object has nothing to lose, so an owner that may not be read gives only a warning.
func (c *Converger) CheckOwnerUID(ctx context.Context, owner *intent.Owner) (warning string, err error) {
	// No API server stores a reference without a uid. See [Converger.CheckOwnerIsStored].
	if owner == nil || owner.UID == "" {
		return "", nil
	}
	state, isChecked := c.checkedOwners.Get(owner.HashWithUID(), memory.Now())
	if !isChecked {
		if state, err = c.ReadOwner(ctx, owner); err != nil {
			return "", err
		}
	}
	if state == OwnerForbidden {
		return fmt.Sprintf("its owner %s may not be read, so it is not known to be in this cluster; allow get on it", owner), nil
	}
	return "", state.Err(owner)
}

// Err says why an existing object may not gain a reference to an owner that is gone, or that may not
// be read. It is nil for the other states, and never terminal.
func (s OwnerState) Err(owner *intent.Owner) error {
	switch s {
	case OwnerGone:
		return owner.ErrNotInCluster()
	case OwnerForbidden:
		return fmt.Errorf("it exists, and reading its owner %s is forbidden, so a reference to that owner could get it deleted; "+
			"allow get on the owner", owner)
	default:
		return nil
	}
}

// guardReferences comes before each write of a manifest outside a set. An owner reference lets the
// garbage collector delete the object, so an object that exists gains one only if it is ours, and
// the owner is alive.
//
// The owner is read after the object, and the write carries the object's resourceVersion. So if
// `kubectl delete --cascade=orphan` took the reference off, this read shows that deletion.
func (p *pass) guardReferences(ctx context.Context) (next, error) {
	in, converger := p.call.intent, p.call.converger
	if !p.live.Exists() {
		if in.Owner == nil || p.decision.Disowns(in.Owner.ControllerReference()) {
			return proceed, nil
		}
		warning, err := converger.CheckOwnerUID(ctx, in.Owner)
		if err != nil {
			return done, err
		}
		p.outcome.Warn(warning)
		return proceed, nil
	}

	gain := intent.GainOf(p.desired, p.live.Metadata())
	if gain.Controller != nil {
		if err := in.CheckEvidence(p.live.Metadata()); err != nil {
			return done, fmt.Errorf("%w, and is not added to its ownerReferences: %w", intent.ErrNotControlled, err)
		}
	}
	for _, owner := range gain.Owners {
		if owner.UID == "" {
			continue
		}
		state, err := converger.ReadOwner(ctx, owner)
		switch {
		case err != nil:
			return done, err
		case state == OwnerOrphaning, state == OwnerDeleting:
			// An error here would keep the caller from reaching the code that removes its finalizer.
			p.outcome.Strategy = ""
			return p.leave(Skipped, fmt.Sprintf("its owner %s is being deleted, and the object has no reference to it", owner))
		case state != OwnerAlive:
			return done, state.Err(owner)
		}
	}
	return proceed, nil
}
