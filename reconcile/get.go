package reconcile

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/terminal"
)

// Get overwrites obj with the live object of its kind, namespace and name. Use it to derive one value
// from another that the cluster keeps, such as a connection string from a generated password.
//
// It reads from the cache if that holds the whole object and is not older than this Applier's own writes,
// and otherwise from the server. Only the server can say that the object is absent, and
// apierrors.IsNotFound is then true for the error. After any error, obj is as it was.
func (a *Applier) Get(ctx context.Context, obj Object) error {
	id, err := intent.Identify(obj, "", a.opts.Scheme)
	if err != nil {
		return errorAbout(refOf(id), terminal.Mark(err))
	}
	_, isMetadataOnly := obj.(*metav1.PartialObjectMetadata)
	found, err := a.converger.Get(ctx, id, converge.Options{NeedsObject: !isMetadataOnly})
	if errors.Is(err, intent.ErrNoNamespace) {
		err = terminal.Errorf("it names no namespace; set metadata.namespace")
	}
	if err == nil {
		err = terminal.Mark(fill(obj, found.Live.Copy()))
	}
	return errorAbout(refOf(found.Identity), err)
}
