package converge

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/printable"
)

// recreation is the change that deletes the object and creates it again.
type recreation struct {
	refusedUpdate
	// fields are the immutable ones.
	fields []string
}

func (r *recreation) refuse(wayOut string) step {
	return failure{&ImmutableError{Fields: r.fields, Refusal: r.refusal.Err, WayOut: wayOut}}
}

// awaitsFinalizers ends a recreate whose old object is still there. A later call creates the new one.
var awaitsFinalizers = settled{action: Deleted, requeue: WhileDeleting}

// prepareRecreate is for fields that are proven to be immutable. created is how the server answered
// a dry-run create under the object's own name.
func (u refusedUpdate) prepareRecreate(ctx context.Context, fields []string, created *cluster.Refusal) step {
	c := u.call
	// unverified is a refusal that hid what admission makes of a new object.
	var unverified *cluster.Refusal
	switch {
	case created.Reason != cluster.AlreadyExists:
		unverified = created
	case c.admitted == nil:
		var err error
		if unverified, err = u.findAdmitted(ctx); err != nil {
			return failure{err}
		}
		if c.admitted != nil {
			return prepare
		}
	}
	if unverified != nil && unverified.Reason == cluster.Other {
		return failf("%w; whether a new object would differ is not known, as the dry run of a copy failed: %s", u.refusal, unverified.Error())
	}

	r := &recreation{refusedUpdate: u, fields: fields}
	if wayOut := c.whyNotRecreate(u.plan.Successor(), unverified); wayOut != "" {
		return r.refuse(wayOut)
	}
	if refused := r.checkAddresses(ctx); refused != nil {
		return refused
	}
	// The successor takes over the replicas, so we must know where a custom kind has them now.
	if next := c.kind.refresh(ctx); next != nil {
		return next
	}
	if next := c.kind.findScale(ctx, c.server.at, c.live); next != nil {
		return next
	}
	return r
}

// whyNotRecreate gives the way out where the object must stay, and is "" where it may go. Beyond
// what the user allows, it covers what a dry-run create does not check.
func (s *situation) whyNotRecreate(successor map[string]any, unverified *cluster.Refusal) string {
	in, directives, live := s.intent, &s.decision.Directives, s.live.Object()
	kind, key := in.Kind.GroupKind(), in.DirectiveKey(annotations.KeyRecreate)
	// The garbage collector would delete the claims, and with them the volumes.
	wouldLoseClaims := kinds.OwnsData(kind, live) && !directives.KeepDependents
	switch lost := kinds.LostOnDelete(kind); {
	case lost != "":
		return fmt.Sprintf("recreate never deletes a %s, which would lose %s, so restore the field or delete it yourself", kind.Kind, lost)
	case wouldLoseClaims:
		return fmt.Sprintf("deleting it would delete its PersistentVolumeClaims, because its persistentVolumeClaimRetentionPolicy.whenDeleted is Delete: "+
			"restore the field, or set %s: keep-dependents to keep its pods and claims", key)
	case !directives.Recreate && in.HasTTL() && !kinds.JobHasFinished(live):
		return "it is recreated once it has finished, as its ttlSecondsAfterFinished allows"
	case !directives.Recreate && !in.HasTTL():
		return fmt.Sprintf(`restore it, or set %s: "true" to delete the object and create it again`, key)
	case in.Member == nil && in.Owner != nil && in.CheckEvidence(s.live.Metadata()) != nil:
		// An orphan gets no reference, so it has come this far without evidence.
		return "it is not recreated, because nothing shows that it is ours: use another name, or pass WithAdopt() if it is yours to delete"
	case kinds.PoolsOf(kind).Ports.Shared(successor, live):
		return "it cannot be recreated, because the old Service holds its own nodePort and so the new one cannot be checked: " +
			"leave nodePort out or choose another, or delete the Service yourself"
	case sizeOf(successor) > max(limits.SafeToStoreBytes, sizeOf(live)):
		return "it is not recreated, because the new object may be too large to store: make it smaller, or delete the old one yourself"
	case unverified == nil:
		return ""
	case unverified.Reason == cluster.OverQuota:
		return "it is not recreated, because a ResourceQuota has no room to check the new object beside the old one: " +
			"raise the quota, or delete the old one yourself"
	default:
		return "it is not recreated, because a dry-run copy under another name was refused, so admission may be what makes it differ " +
			"(" + printable.Abridge(unverified.Err.Error()) + "): ignore the field, or delete the object yourself"
	}
}

func sizeOf(obj map[string]any) int {
	text, _ := json.Marshal(obj)
	return len(text)
}

// checkAddresses looks for another object with an address that the manifest asks for. A dry-run
// create does not notice that.
func (r *recreation) checkAddresses(ctx context.Context) step {
	server, addresses := &r.call.server, kinds.PoolsOf(r.input.Kind).Addresses
	wanted := addresses.Gained(r.input.Desired, r.input.Live)
	if len(wanted) == 0 {
		return nil
	}
	all, err := server.List(ctx, server.at, 0)
	if err != nil {
		return failf("it is not recreated until a list of all %s shows that its new address is free: %w", server.at.Resource, err)
	}
	for _, other := range all {
		if taken := addresses.Among(other, wanted); len(taken) > 0 {
			return r.refuse(fmt.Sprintf("it is not recreated, because the address %v is taken: choose another", taken[0]))
		}
	}
	return nil
}

func (r *recreation) commit(ctx context.Context, c *Call) step {
	if !c.mayRecreate {
		c.waiting = r
		return awaitPermit
	}
	successor := creation{input: r.successor(), action: Recreated}
	if refused := (carrier{c}).pickUp(ctx, r, &successor); refused != nil {
		return refused
	}
	c.outcome.Reason += "; recreated to change the immutable " + printable.List(r.fields)

	old := deletion{metav1.DeletePropagationBackground}
	if c.decision.Directives.KeepDependents {
		old.propagation = metav1.DeletePropagationOrphan
		if kinds.StrandsPods(successor.input.Desired, r.input.Live) {
			c.outcome.Warn("the new selector does not match the old pods, so they keep running and nothing adopts them; " +
				"delete them, and their ReplicaSets if they have any")
		}
	}
	if refusal := c.server.delete(ctx, c.live, old.propagation); refusal != nil {
		return carrier{c}.afterRefusedDelete(ctx, successor, refusal)
	}
	c.outcome.Action = Deleted
	c.outcome.Changes = r.plan.Changes
	// Finalizers may be gone a moment later, so outside a dry run only the create can tell.
	if c.opts.DryRun && old.mayLinger(c.live) {
		return awaitsFinalizers
	}
	c.live = observe.OnServer(nil)
	return c.prepareCreate(successor)
}
