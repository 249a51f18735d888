package reconcile

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/limits"
)

// recreate deletes the object and creates it again, if that is allowed, and else returns immutable.
func (u *update) recreate(ctx context.Context, immutable *ImmutableError) (err error) {
	if immutable.wayOut, err = u.whyNotRecreate(ctx); err != nil {
		return err
	}
	if immutable.wayOut != "" {
		return immutable
	}
	u.result.Reason += "; recreated to change the immutable " + brief(immutable.Fields)
	changes, successor := u.outcome.Changes, u.successor()
	if u.plan {
		u.report(Recreated, u.live.object, changes)
		if u.live.hasFinalizers() {
			u.report(Deleted, nil, changes)
			u.awaitDeletion()
		}
		return nil
	}
	if err := u.deleteLive(ctx, metav1.DeletePropagationBackground); err != nil {
		return err
	}
	u.report(Deleted, nil, changes)
	u.live = live{}
	err = u.create(ctx, successor, Recreated, changes)
	if u.learnsNoSSA(err) {
		successor.Strategy, u.result.Strategy = engine.Merge, annotations.Merge
		err = u.create(ctx, successor, Recreated, changes)
	}
	if isRace(err) {
		// Finalizers hold the old object, and a later call creates the new one.
		u.awaitDeletion()
		return nil
	}
	return err
}

// whyNotRecreate gives the way out where the object must stay, and is "" where it may go.
// Beyond the rules, it covers what a dry-run create does not check.
func (u *update) whyNotRecreate(ctx context.Context) (string, error) {
	if lost := kinds.LostOnDelete(u.gvk.GroupKind()); lost != "" {
		return fmt.Sprintf("recreate never deletes a %s, which would lose %s, so restore the field or delete it yourself", u.gvk.Kind, lost), nil
	}
	switch {
	case !u.directives.Recreate:
		return fmt.Sprintf(`restore it, or set %s: "true" to delete the object and create it again`, u.directiveKey(annotations.KeyRecreate)), nil
	case u.asksForOwnPort():
		return "it cannot be recreated, because the old Service holds its own nodePort and so the new one cannot be checked: " +
			"leave nodePort out or choose another, or delete the Service yourself", nil
	case sizeOf(u.desired) > max(limits.SafeToStoreBytes, sizeOf(u.live.object)):
		return "it is not recreated, because the new object may be too large to store: make it smaller, or delete the old one yourself", nil
	}
	return u.whyAddressIsUnsafe(ctx)
}

func sizeOf(obj map[string]any) int {
	text, _ := json.Marshal(obj)
	return len(text)
}

func (u *update) asksForOwnPort() bool {
	ports := kinds.PoolsOf(u.gvk.GroupKind()).Ports
	held := ports.In(u.live.object)
	return slices.ContainsFunc(ports.In(u.desired), func(port any) bool { return slices.ContainsFunc(held, equalTo(port)) })
}

func equalTo(a any) func(any) bool { return func(b any) bool { return jsonval.Equal(a, b) } }

// whyAddressIsUnsafe looks for another object with an address that the manifest asks for.
func (u *update) whyAddressIsUnsafe(ctx context.Context) (string, error) {
	addresses := kinds.PoolsOf(u.gvk.GroupKind()).Addresses
	held := addresses.In(u.live.object)
	wanted := slices.DeleteFunc(addresses.In(u.desired), func(a any) bool { return slices.ContainsFunc(held, equalTo(a)) })
	if len(wanted) == 0 {
		return "", nil
	}
	all, err := u.client.Resource(u.resource.GroupVersionResource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", fmt.Errorf("it is not recreated until a list of all %s shows that its new address is free: %w", u.resource.Resource, err)
	}
	for _, other := range all.Items {
		for _, address := range addresses.In(other.Object) {
			if slices.ContainsFunc(wanted, equalTo(address)) {
				return fmt.Sprintf("it is not recreated, because the address %v is taken: choose another", address), nil
			}
		}
	}
	return "", nil
}
