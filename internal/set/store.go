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
}

// lookAtInventory reads the inventory, from the cache if that has it whole.
func (p *pass) lookAtInventory(ctx context.Context, wanted inventory.Digest) error {
	at := p.inventoryOf(p.id)
	for _, skipCache := range []bool{false, true} {
		live, err := p.converger.Look(ctx, p.draftOf(at), converge.Options{SkipCache: skipCache})
		if err != nil {
			return p.aboutInventory(p.id, err)
		}
		known, ok := p.sets.summaries.Get(at.Hash(), memory.Now())
		if ok && known.revision == live.Revision() && known.digest == wanted && live.UID() != "" {
			p.stored = stored{live: live, header: known.header, digest: known.digest}
			return nil
		}
		inv, err := unpack(p.id, live)
		if err == nil {
			p.noteInventory(live, inv)
			return nil
		}
		// A cache may hold only the metadata, or strip the data.
		if !live.Cached() {
			return p.aboutInventory(p.id, err)
		}
	}
	return nil
}

func (p *pass) noteInventory(live *observe.Snapshot, inv *inventory.Inventory) {
	p.stored = stored{live: live, header: inv.Header, digest: inv.Digest(), entries: inv.Entries, confirmed: p.stored.confirmed}
	if key := p.inventoryOf(p.id).Hash(); live.Exists() {
		p.sets.summaries.Put(key, memory.Now(), &summary{revision: live.Revision(), header: inv.Header, digest: p.stored.digest})
	}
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
	if err == nil {
		return nil
	}
	return fmt.Errorf("on its inventory, %s: %w", Describe(p.inventoryOf(id)), err)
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

// deleteInventory deletes the inventory of a set, and reports whether the server then shows it gone.
// mayGo gets each version of it that is read.
func (p *pass) deleteInventory(ctx context.Context, id inventory.ID, mayGo func(*inventory.Inventory) bool) (gone bool, err error) {
	var exists, leftAlone bool
	judge := func(_ context.Context, live *observe.Snapshot) (converge.Revision, error) {
		inv, err := unpack(id, live)
		if exists, leftAlone = live.Exists(), true; err != nil || !exists || !mayGo(inv) {
			return converge.Revision{}, err
		}
		switch leftAlone = false; {
		case inv.Finalizer != "" && slices.Contains(live.Metadata().GetFinalizers(), inv.Finalizer):
			return changingFinalizers("", inv.Finalizer), nil
		case !live.Terminating():
			return converge.Revision{Delete: metav1.DeletePropagationBackground}, nil
		default:
			leftAlone = true
			return converge.Revision{}, nil
		}
	}
	// One round removes its finalizer, one deletes it, and one sees it gone.
	for round := 0; round < 3 && !leftAlone; round++ {
		if _, err := p.converger.Revise(ctx, p.draftOf(p.inventoryOf(id)), p.options(), judge); err != nil {
			return false, p.aboutInventory(id, err)
		}
	}
	return !exists, nil
}
