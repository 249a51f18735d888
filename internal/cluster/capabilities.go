package cluster

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// Capabilities is a set of things that an API server does, and that the fake clients of client-go
// and controller-runtime do not.
type Capabilities uint8

const (
	// DryRuns are validated and not stored. The fakes store some, and return others untouched.
	DryRuns Capabilities = 1 << iota
	// ServerSideApply is worth trying. It is of no use without the managedFields that it leaves.
	ServerSideApply
	// UIDs are given to every object.
	UIDs

	// AllCapabilities are those of an API server.
	AllCapabilities = DryRuns | ServerSideApply | UIDs
)

// What stands behind a client. A wrapper hides the client's type, so only the answers can tell.
const (
	backendUnknown int32 = iota
	backendFake
	backendAPIServer
)

// probeName is the name of an object that nobody has.
const probeName = "kconverge-probe-of-the-client"

// Can reports whether the client has a capability. If no answer has shown that yet, it reads an
// absent object of the address's kind, once for the life of the Cluster.
func (c *Cluster) Can(ctx context.Context, wanted Capabilities, at Address) (bool, error) {
	if c.assured&wanted == wanted {
		return true, nil
	}
	if c.backend.Load() == backendUnknown {
		at.Name, at.Subresource = probeName, ""
		_, refusal := c.Get(ctx, at)
		if refusal != nil && c.backend.Load() == backendUnknown {
			return false, refusal
		}
	}
	return c.backend.Load() == backendAPIServer, nil
}

// IsFake reports whether the answers so far came from a fake client.
func (c *Cluster) IsFake() bool { return c.backend.Load() == backendFake }

// noteAnswer learns from the answer to a read.
//
// An error that was decoded from a server's reply has the kind Status, and one that Go code made up
// has none. An object with a uid proves nothing, because tests seed their fakes with such objects.
// A wrapper around a real client may make up an error too, so proof of a server always wins.
func (c *Cluster) noteAnswer(obj map[string]any, err error) {
	lacksUID := err == nil && jsonval.String(obj, "metadata", "uid") == ""
	switch {
	case statusOf(err).Kind == "Status", apierrors.IsUnexpectedServerError(err):
		c.backend.Store(backendAPIServer)
	case lacksUID, apierrors.IsNotFound(err):
		c.backend.CompareAndSwap(backendUnknown, backendFake)
	}
}
