package explore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake/internal/server"
)

// process is the controller from one call of Start until it crashes.
type process struct {
	run *run
	// ctx ends with the process, and no later request has an effect.
	ctx       context.Context
	end       context.CancelFunc
	reconcile func(context.Context) error
	abandoned atomic.Bool
}

func newProcess(r *run) *process {
	p := &process{run: r}
	p.ctx, p.end = context.WithCancel(r.ctx)
	return p
}

// start may fail because of a fault. The process then ends, and is started again as a pod would be.
func (p *process) start() error {
	err := p.call("Start", func() (err error) {
		p.reconcile, err = p.run.scenario.Start(p.config(false), p.config(true))
		if err == nil && p.reconcile == nil {
			return errors.New("it returns no reconcile function")
		}
		return err
	})
	if err == nil {
		return nil
	}
	p.end()
	p.run.mu.Lock()
	defer p.run.mu.Unlock()
	err = fmt.Errorf("the call of Start fails: %w", err)
	if p.run.record.fault == none {
		p.run.halt(err)
	}
	return err
}

func (p *process) pass() error {
	return p.call("reconcile", func() error { return p.reconcile(p.ctx) })
}

func (p *process) call(name string, f func() error) error {
	err := p.run.guard.call(p.ctx, name, f)
	if p.ctx.Err() != nil {
		// A real process would be gone, so what this one has done since, even a panic, does not count.
		p.abandoned.Store(errors.Is(err, errAbandoned))
		return errCrashed
	}
	var panicked *problem
	if errors.As(err, &panicked) {
		p.run.halt(panicked)
	}
	return err
}

func (p *process) config(cached bool) *rest.Config {
	cfg := p.run.cluster.Config()
	cfg.Transport = &connection{process: p, next: cfg.Transport, cached: cached}
	return cfg
}

// connection carries a process's requests to the cluster.
type connection struct {
	*process
	next   http.RoundTripper
	cached bool
}

func (c *connection) RoundTrip(in *http.Request) (*http.Response, error) {
	if c.abandoned.Load() {
		// A loop that retries for ever would take a core from all later runs.
		select {}
	}
	// The body is read twice: here, to name the request, and by the cluster.
	var body bytes.Buffer
	in = in.Clone(in.Context())
	if in.Body != nil {
		defer in.Body.Close()
		in.Body = io.NopCloser(io.TeeReader(in.Body, &body))
	}
	parsed, err := c.run.server.Read(in, server.Client{})
	if err != nil {
		return nil, err
	}
	in.Body = io.NopCloser(&body)

	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	switch {
	case c.ctx.Err() != nil:
		return nil, errCrashed
	case in.Context().Err() != nil:
		return nil, in.Context().Err()
	case parsed.Verb == "watch":
		err := fmt.Errorf("the controller watches %s, and no run could be repeated with an informer in the background; "+
			"let it get and list through the config cached instead", parsed.Resource.Resource)
		c.run.halt(err)
		return nil, err
	case parsed.Verb == server.Discover, isEvent(parsed.Resource.GroupResource()):
		// client-go hides a failure of discovery from its caller, and sends Events when it likes.
		return c.forward(in)
	}
	return c.disturb(in, parsed)
}

// forward lets the cluster answer. That may call the scenario's Intercept and Webhooks, which may hang.
func (c *connection) forward(in *http.Request) (*http.Response, error) {
	if options := c.run.scenario.Cluster; options.Intercept == nil && options.Webhooks == nil {
		return c.next.RoundTrip(in)
	}
	var reply *http.Response
	err := await(c.run.ctx, "Intercept", func() (err error) {
		reply, err = c.next.RoundTrip(in) //nolint:bodyclose // The caller does.
		return err
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}
