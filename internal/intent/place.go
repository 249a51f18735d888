package intent

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/terminal"
)

// ErrNoNamespace is for an object of a namespaced kind.
var ErrNoNamespace = errors.New("it names no namespace; set metadata.namespace, or pass WithNamespace")

// Place gives the object the namespace that its kind calls for, and checks what depends on that.
// Every error is terminal. Beside one, the Intent is good only for its Identity.
func (d *Draft) Place(resource cluster.Resource) (*Intent, error) {
	wanted := scope{namespaced: resource.Namespaced, unknown: resource.ScopeUnknown}
	switch {
	case d.placed == nil:
		d.placed = &d.intent
	case d.placedAs == wanted:
		return d.placed, d.fault
	default:
		again := d.intent
		again.Namespace, d.placed = d.namespace, &again
	}
	d.placedAs, d.fault = wanted, terminal.Mark(d.placed.place(resource))
	d.placed.hash = d.placed.Identity.Hash()
	return d.placed, d.fault
}

func (in *Intent) place(resource cluster.Resource) error {
	switch {
	case resource.ScopeUnknown:
	case !resource.Namespaced:
		in.Namespace = ""
	case in.Namespace == "":
		return ErrNoNamespace
	}
	if faults := rest.IsValidPathSegmentName(in.Namespace); len(faults) > 0 {
		return fmt.Errorf("its namespace %s; correct it", faults[0])
	}
	// A member that its owner cannot own gets no reference, and the set's finalizer deletes it.
	if in.Owner != nil && in.Member == nil {
		if err := in.Owner.CheckMayOwn(in.Identity); err != nil {
			return fmt.Errorf("WithOwner: %w", err)
		}
	}
	return in.seal()
}

// seal derives the manifest and the digest, once every other field is final.
func (in *Intent) seal() error {
	in.manifest = &lazyManifest{}
	var ok bool
	if in.Digest, ok = in.digest(); !ok {
		// An object has no digest if it has no JSON form, and building the manifest says why.
		_, err := in.Manifest()
		return err
	}
	return nil
}
