package cluster

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// Capabilities are things that an API server does, and that the fake clients of client-go and
// controller-runtime do not. A wrapper hides the client's type, so only the answers can tell. Where they
// leave a doubt, each field has the value that is safe on an API server.
type Capabilities struct {
	// DryRuns are validated and not stored. The fakes store some, and return others untouched.
	DryRuns bool
	// ServerSideApply is worth trying. It is of no use without the managedFields that it leaves.
	ServerSideApply bool
	// Revisions can be believed: each object has a uid, its resourceVersion moves exactly if a write
	// stores something, and the write that removes its last finalizer is answered with the object.
	Revisions bool
	// UpdateRules may hold: a write raises the generation, and keeps a field that no update can remove.
	// The guards against write loops go by this, so any sign of a server makes it true.
	UpdateRules bool

	// Unproven is true while no answer has shown anything. See [Cluster.Probe].
	Unproven bool
}

var ofAPIServer = Capabilities{DryRuns: true, ServerSideApply: true, Revisions: true, UpdateRules: true}

// signs is a set of things that the client's answers have shown.
type signs uint32

const (
	// decodedError proves an API server. An error that was decoded from its reply has the kind Status,
	// and one that Go code made up has none.
	decodedError signs = 1 << iota
	// madeUpAnswer comes from a fake, or from a wrapper around a real client that builds its own errors.
	madeUpAnswer
	// storedObject has the metadata that a server sets. That proves nothing, because tests may seed
	// their fakes with such objects.
	storedObject
)

// capabilitiesFrom is the one place that decides what a client can do.
func capabilitiesFrom(seen signs, assured Capabilities) Capabilities {
	can := assured
	switch {
	case assured == ofAPIServer, seen&decodedError != 0:
		return ofAPIServer
	case seen&madeUpAnswer != 0:
		can.UpdateRules = seen&storedObject != 0
	default:
		can.Revisions = true
		can.UpdateRules = true
		can.Unproven = true
	}
	return can
}

// Capabilities returns what the client can do, going by its answers so far. It makes no request.
func (c *Cluster) Capabilities() Capabilities {
	return capabilitiesFrom(signs(c.signs.Load()), c.assured)
}

// probeName is the name of an object that nobody has.
const probeName = "kconverge-probe-of-the-client"

// Probe returns Capabilities that are not Unproven. If it must, it reads an absent object of the
// address's kind, once for the life of the Cluster.
func (c *Cluster) Probe(ctx context.Context, at Address) (Capabilities, *Refusal) {
	if c.Capabilities().Unproven {
		at.Name = probeName
		_, refusal := c.Get(ctx, at.Sub(""))
		if refusal == nil {
			c.note(madeUpAnswer)
		} else if c.Capabilities().Unproven {
			return Capabilities{}, refusal
		}
	}
	return c.Capabilities(), nil
}

func (c *Cluster) note(seen signs) { c.signs.Or(uint32(seen)) }

func signOfAnswer(obj map[string]any, err error) signs {
	hasMetadata := func(name string) bool { return jsonval.String(obj, "metadata", name) != "" }
	switch {
	case statusOf(err).Kind == "Status", apierrors.IsUnexpectedServerError(err):
		return decodedError
	case hasMetadata("uid") && hasMetadata("creationTimestamp") && len(fields.Raw(obj)) > 0:
		return storedObject
	default:
		return 0
	}
}

func signOfRead(obj map[string]any, err error) signs {
	seen := signOfAnswer(obj, err)
	if lacksUID := err == nil && jsonval.String(obj, "metadata", "uid") == ""; lacksUID || apierrors.IsNotFound(err) {
		seen |= madeUpAnswer
	}
	return seen
}
