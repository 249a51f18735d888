package fake

import (
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/fake/internal/server"
)

var errClosed = errors.New("the fake cluster is closed")

// transport hands a client's requests to the server.
type transport struct {
	cluster  *Cluster
	observed bool
	client   server.Client
}

// Server is how fake/explore gets from a config to the store.
func (t transport) Server() *server.Server { return t.cluster.server }

func (t transport) RoundTrip(in *http.Request) (*http.Response, error) {
	r, err := t.cluster.server.Read(in, t.client)
	if err != nil {
		return nil, err
	}
	if err := t.usable(in); err != nil {
		return nil, err
	}
	if err = t.cluster.server.Authenticate(r); err == nil && t.observed {
		err = t.cluster.observe(describe(r))
	}
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return server.Refuse(r, err), nil
	}
	if err == nil {
		// Intercept may have cancelled the request or closed the cluster.
		err = t.usable(in)
	}
	if err != nil {
		return nil, err
	}
	return t.cluster.server.Serve(r), nil
}

func (t transport) usable(in *http.Request) error {
	if t.cluster.server.Closed() {
		return errClosed
	}
	return in.Context().Err()
}

func (c *Cluster) observe(r Request) error {
	c.mu.Lock()
	c.requests = append(c.requests, r)
	c.mu.Unlock()
	if c.intercept == nil {
		return nil
	}
	return c.intercept(r)
}
