package set

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/observe"
)

// stored is the last reading of the set's inventory.
type stored struct {
	live   *observe.Snapshot
	header inventory.Header
	digest inventory.Digest
	// entries is nil if the inventory was not unpacked, because it is known to list exactly the members.
	entries map[inventory.Key]inventory.Entry
	// confirmed is true once this pass has made sure, on the server, that it lists the members.
	confirmed bool
}

// summary is what is remembered of one revision of an inventory. It never changes.
type summary struct {
	revision observe.Revision
	header   inventory.Header
	digest   inventory.Digest
	// entries is kept only while they differ from the members, as they do while pruning has to wait.
	entries map[inventory.Key]inventory.Entry
}

// lookAtInventory reads the inventory, from the cache if that has it whole.
func (p *pass) lookAtInventory(ctx context.Context) error {
	at := p.inventoryOf(p.id)
	live, err := p.converger.Look(ctx, p.draftOf(at), converge.Options{})
	if err == nil {
		err = p.useInventory(live)
	}
	// A cache may hold only the metadata, or strip the data.
	if err != nil && live.Cached() {
		if live, err = p.converger.Look(ctx, p.draftOf(at), converge.Options{SkipCache: true}); err == nil {
			err = p.useInventory(live)
		}
	}
	return p.aboutInventory(p.id, err)
}

// useInventory unpacks a reading of the inventory, unless enough is remembered of that revision.
func (p *pass) useInventory(live *observe.Snapshot) error {
	known, isKnown := p.sets.summaries.Get(p.inventoryOf(p.id).Hash(), memory.Now())
	// A fake client gives no uid, and its revisions prove nothing.
	isSameRevision := isKnown && known.revision == live.Revision() && live.UID() != ""
	if isSameRevision && (known.entries != nil || known.digest == p.wantedDigest()) {
		p.stored = stored{live: live, header: known.header, digest: known.digest, entries: known.entries}
		return nil
	}
	inv, err := unpack(p.id, live)
	if err == nil {
		p.noteInventory(live, inv)
	}
	return err
}

func (p *pass) noteInventory(live *observe.Snapshot, inv *inventory.Inventory) {
	p.stored = stored{live: live, header: inv.Header, digest: inv.Digest(), entries: inv.Entries, confirmed: p.stored.confirmed}
	if !live.Exists() || p.tearingDown {
		return
	}
	known := &summary{revision: live.Revision(), header: inv.Header, digest: p.stored.digest}
	if known.digest != p.wantedDigest() {
		known.entries = inv.Entries
	}
	p.sets.summaries.Put(p.inventoryOf(p.id).Hash(), memory.Now(), known)
}

// unpack returns an empty inventory for a ConfigMap that does not exist.
func unpack(id inventory.ID, live *observe.Snapshot) (*inventory.Inventory, error) {
	if !live.Exists() {
		return &inventory.Inventory{Header: inventory.Header{ID: id}, Entries: map[inventory.Key]inventory.Entry{}}, nil
	}
	inv, err := inventory.Decode(jsonval.String(live.Object(), "data", inventory.DataKey))
	if err == nil && inv.ID != id {
		err = errors.New("it is another set's")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; restore it, upgrade kconverge if it is newer, or delete it (with its finalizer) to start a new one that prunes nothing", err)
	}
	return inv, nil
}

func (p *pass) aboutInventory(id inventory.ID, err error) error {
	return p.aboutInventoryAt(place{p.namespace, id}, err)
}

func (p *pass) aboutInventoryAt(at place, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("on its inventory, %s: %w", Describe(p.inventoryAt(at)), err)
}

// inventoryEdit changes the server's inventory and the metadata of its ConfigMap. live is the
// ConfigMap before that.
type inventoryEdit func(ctx context.Context, live *observe.Snapshot, inv *inventory.Inventory, metadata metav1.Object) error

// editInventory reads the inventory from the server, and writes it if the edit changes it.
func (p *pass) editInventory(ctx context.Context, edit inventoryEdit) error {
	at := p.inventoryOf(p.id)
	var inv *inventory.Inventory
	outcome, err := p.converger.Revise(ctx, p.draftOf(at), p.options(), func(ctx context.Context, live *observe.Snapshot) (_ converge.Revision, err error) {
		if inv, err = unpack(p.id, live); err != nil {
			return converge.Revision{}, err
		}
		configMap := &unstructured.Unstructured{Object: live.Copy()}
		configMap.SetGroupVersionKind(at.Kind)
		configMap.SetNamespace(at.Namespace)
		configMap.SetName(at.Name)
		if err := edit(ctx, live, inv, configMap); err != nil {
			return converge.Revision{}, err
		}
		text, err := inv.Encode()
		edited := jsonval.With(configMap.Object, text, "data", inventory.DataKey)
		// A teardown never creates an inventory, and a dry run need not try to.
		if jsonval.Equal(edited, live.Object()) || p.spec.DryRun || (p.tearingDown && !live.Exists()) {
			return converge.Revision{}, err
		}
		return converge.Revision{Store: edited}, err
	})
	if err != nil {
		return p.aboutInventory(p.id, err)
	}
	if outcome.Live == nil {
		outcome.Live = observe.OnServer(nil)
	}
	if p.spec.DryRun {
		// The revision does not hold the edit, so it must not be remembered to.
		p.stored = stored{live: outcome.Live, header: inv.Header, digest: inv.Digest(), entries: inv.Entries}
		return nil
	}
	p.noteInventory(outcome.Live, inv)
	return nil
}

// deleteInventory deletes the inventory of a set, and returns the server's last reading of it. mayGo
// gets each version that is read.
func (p *pass) deleteInventory(ctx context.Context, at place, mayGo func(*inventory.Inventory) bool) (last *observe.Snapshot, err error) {
	judge := func(_ context.Context, live *observe.Snapshot) (converge.Revision, error) {
		last = live
		inv, err := unpack(at.id, live)
		switch {
		case err != nil, !live.Exists(), !mayGo(inv):
			return converge.Revision{}, err
		case slices.Contains(live.Metadata().GetFinalizers(), inv.Finalizer):
			return changingFinalizers("", inv.Finalizer), nil
		case live.Terminating():
			return converge.Revision{}, nil
		default:
			return converge.Revision{Delete: metav1.DeletePropagationBackground}, nil
		}
	}
	// One round removes its finalizer, one deletes it, and one sees it gone.
	for range 3 {
		outcome, err := p.converger.Revise(ctx, p.draftOf(p.inventoryAt(at)), p.options(), judge)
		if err != nil || outcome.Action == converge.Unchanged {
			return last, p.aboutInventoryAt(at, err)
		}
	}
	return last, nil
}
