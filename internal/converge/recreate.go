package converge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/carry"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/printable"
)

// resolveImmutable is for fields that are proven to be immutable. created is how the server answered
// a dry-run create under the object's own name.
func (u refusedUpdate) resolveImmutable(ctx context.Context, fields []string, created *cluster.Refusal) (next, error) {
	p := u.pass
	// unverified is a refusal that hid what admission makes of a new object.
	var unverified *cluster.Refusal
	switch {
	case created.Reason != cluster.AlreadyExists:
		unverified = created
	case p.reading.admitted == nil:
		var err error
		if unverified, err = u.findAdmitted(ctx); err != nil {
			return done, err
		}
		if p.reading.admitted != nil {
			return planAgain, nil
		}
	}
	if unverified != nil && unverified.Reason == cluster.Other {
		return done, fmt.Errorf("%w; whether a new object would differ is not known, as the dry run of a copy failed: %s", u.refusal, unverified.Error())
	}

	wayOut, err := u.whyNotRecreate(ctx, unverified)
	if err != nil {
		return done, err
	}
	if wayOut != "" {
		return done, &ImmutableError{Fields: fields, Refusal: u.refusal.Err, WayOut: wayOut}
	}
	// The successor takes over the replicas, so we must know where a custom kind has them now.
	if step, err := p.recheckKind(ctx); step != proceed {
		return step, err
	}
	if step, err := p.recheckScale(ctx); step != proceed {
		return step, err
	}
	if p.call.intent.Member != nil && !p.reading.permit.MayRecreate {
		return p.leaveOpen(true)
	}
	if values := u.carried(); values != nil {
		switch wayOut, err := (carrier{p}).whyNotStore(ctx, *values); {
		case err != nil:
			return done, err
		case wayOut != "":
			return done, &ImmutableError{Fields: fields, Refusal: u.refusal.Err, WayOut: wayOut}
		}
		if err := (carrier{p}).pickUp(ctx, *values); err != nil {
			return p.stepAfter(ctx, engine.Request{Method: engine.Update}, err)
		}
	}
	p.outcome.Reason += "; recreated to change the immutable " + printable.List(fields)
	return u.recreate(ctx)
}

// carried returns the values to store, or nil if the manifest alone gives the same new object.
func (u refusedUpdate) carried() *carry.Values {
	manifest, successor := u.pass.desired, u.plan.Successor()
	// A value that is set if absent may equal the manifest's now, and be generated anew for the next call.
	keepsValue := slices.ContainsFunc(u.input.SetIfAbsent, func(path objpath.Path) bool { return len(path.Get(u.input.Live)) > 0 })
	keepsValue = keepsValue || u.pass.call.sources.mustCarry(u.pass.decision.Directives, u.input)
	if u.pass.call.isBuiltIn() && jsonval.Get(manifest, usualReplicas...) == nil && jsonval.Get(successor, usualReplicas...) != nil {
		// One replica is the default of each built-in workload.
		manifest = jsonval.With(manifest, int64(1), usualReplicas...)
	}
	// A marked object may have values stored from an earlier try, which must not outlive this one.
	if !keepsValue && jsonval.Equal(successor, manifest) && !isMarked(u.pass.live) {
		return nil
	}
	values := carry.Of(u.pass.call.intent, engine.Carried(u.input))
	return &values
}

// recreate deletes the object and creates it again.
func (u refusedUpdate) recreate(ctx context.Context) (next, error) {
	p, successor := u.pass, u.successor()
	propagation := metav1.DeletePropagationBackground
	if p.decision.Directives.KeepDependents {
		propagation = metav1.DeletePropagationOrphan
		p.warnOfStrandedDependents(successor.Desired)
	}
	lingers, err := p.call.executor.delete(ctx, p, propagation)
	if err != nil {
		return p.stepAfter(ctx, engine.Request{Method: engine.Update}, carrier{p}.afterRefusedDelete(ctx, err))
	}
	p.outcome.Action, p.outcome.Changes, p.live = Deleted, u.plan.Changes, observe.OnServer(nil)
	// A refusal of the create may quote a Secret's value that was carried over.
	p.desired = successor.Desired

	step := planAgain
	for step == planAgain && !lingers {
		if p.call.cluster.Has(cluster.RefusesApply, successor.Kind) && successor.Strategy == engine.SSA {
			successor.Strategy, p.outcome.Strategy = engine.Merge, annotations.Merge
		}
		step, err = p.create(ctx, successor, Recreated)
	}
	if step != done {
		// Finalizers hold the old object, and a later call creates the new one.
		p.outcome.requeueWithin(WhileDeleting)
	}
	return done, err
}

// carriedOver names what the new object may take from the old one.
func (u refusedUpdate) carriedOver() string {
	if len(u.input.SetIfAbsent) > 0 {
		return "replicas and set-if-absent values"
	}
	return "replicas"
}

// mayBeDeleted reports whether an object may be gone though its delete failed. The reply may have been
// lost, or another call may have come first.
func mayBeDeleted(err error) bool {
	var refusal *cluster.Refusal
	return errors.As(err, &refusal) && (refusal.Reason == cluster.Other || refusal.Reason == cluster.Changed || refusal.IsNotFound())
}

// whyNotRecreate gives the way out where the object must stay, and is "" where it may go. Beyond
// what the user allows, it covers what a dry-run create does not check.
func (u refusedUpdate) whyNotRecreate(ctx context.Context, unverified *cluster.Refusal) (string, error) {
	in, directives := u.pass.call.intent, u.pass.decision.Directives
	kind, key := in.Kind.GroupKind(), in.DirectiveKey(annotations.KeyRecreate)
	// The garbage collector would delete the claims, and with them the volumes.
	wouldLoseClaims := kinds.OwnsData(kind, u.input.Live) && !directives.KeepDependents
	switch lost := kinds.LostOnDelete(kind); {
	case lost != "":
		return fmt.Sprintf("recreate never deletes a %s, which would lose %s, so restore the field or delete it yourself", kind.Kind, lost), nil
	case wouldLoseClaims:
		return fmt.Sprintf("deleting it would delete its PersistentVolumeClaims, because its persistentVolumeClaimRetentionPolicy.whenDeleted is Delete: "+
			"restore the field, or set %s: keep-dependents to keep its pods and claims", key), nil
	case !directives.Recreate && in.HasTTL() && !kinds.JobHasFinished(u.input.Live):
		return "it is recreated once it has finished, as its ttlSecondsAfterFinished allows", nil
	case !directives.Recreate && !in.HasTTL():
		return fmt.Sprintf(`restore it, or set %s: "true" to delete the object and create it again`, key), nil
	case u.asksForOwnPort():
		return "it cannot be recreated, because the old Service holds its own nodePort and so the new one cannot be checked: " +
			"leave nodePort out or choose another, or delete the Service yourself", nil
	case sizeOf(u.plan.Successor()) > max(limits.SafeToStoreBytes, sizeOf(u.input.Live)):
		return "it is not recreated, because the new object may be too large to store: make it smaller, or delete the old one yourself", nil
	case unverified != nil:
		return wayPastRefusedCopy(unverified), nil
	default:
		return u.whyAddressIsUnsafe(ctx)
	}
}

func wayPastRefusedCopy(refusal *cluster.Refusal) string {
	if refusal.Reason == cluster.OverQuota {
		return "it is not recreated, because a ResourceQuota has no room to check the new object beside the old one: " +
			"raise the quota, or delete the old one yourself"
	}
	return "it is not recreated, because a dry-run copy under another name was refused, so admission may be what makes it differ " +
		"(" + printable.Abridge(refusal.Err.Error()) + "): ignore the field, or delete the object yourself"
}

func sizeOf(obj map[string]any) int {
	text, _ := json.Marshal(obj)
	return len(text)
}

func (u refusedUpdate) asksForOwnPort() bool {
	ports := kinds.PoolsOf(u.input.Kind).Ports
	inUse := ports.In(u.input.Live)
	return slices.ContainsFunc(ports.In(u.plan.Successor()), func(port any) bool { return containsValue(inUse, port) })
}

func containsValue(values []any, wanted any) bool {
	return slices.ContainsFunc(values, func(v any) bool { return jsonval.Equal(v, wanted) })
}

// whyAddressIsUnsafe looks for another object with an address that the manifest asks for. A dry-run
// create does not notice that.
func (u refusedUpdate) whyAddressIsUnsafe(ctx context.Context) (string, error) {
	c, addresses := u.pass.call, kinds.PoolsOf(u.input.Kind).Addresses
	inUse := addresses.In(u.input.Live)
	wanted := slices.DeleteFunc(addresses.In(u.input.Desired), func(address any) bool { return containsValue(inUse, address) })
	if len(wanted) == 0 {
		return "", nil
	}
	all, err := c.cluster.List(ctx, c.address(), 0)
	if err != nil {
		return "", fmt.Errorf("it is not recreated until a list of all %s shows that its new address is free: %w", c.resource.Resource, err)
	}
	for _, other := range all {
		for _, address := range addresses.In(other) {
			if containsValue(wanted, address) {
				return fmt.Sprintf("it is not recreated, because the address %v is taken: choose another", address), nil
			}
		}
	}
	return "", nil
}
