package converge

import (
	"context"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/redact"
)

func (c *Call) writeAddress() cluster.Address {
	if c.writesStatusSubresource() {
		return c.address().Sub("status")
	}
	return c.address()
}

// canDryRun is false for a fake client, which would store the request or return it untouched.
func (p *pass) canDryRun(ctx context.Context) (bool, error) {
	return p.call.cluster.Can(ctx, cluster.DryRuns, p.call.address())
}

// send makes one request. Neither its refusal nor its warnings hold a Secret's values.
func (p *pass) send(ctx context.Context, at cluster.Address, request engine.Request, dryRun bool) (map[string]any, *cluster.Refusal) {
	c := p.call
	creates := !p.live.Exists() || request.Method == engine.Create
	reply, refusal := c.cluster.Write(ctx, at, cluster.Write{Request: request, Manager: c.intent.Manager, Creates: creates, DryRun: dryRun})
	if refusal != nil {
		return nil, p.redacted(ctx, refusal)
	}
	for _, warning := range reply.Warnings {
		p.outcome.Warn(c.redactor(p.desired, p.live.Object(), reply.Object).Text(warning))
	}
	return reply.Object, nil
}

// redactor masks the values of a Secret, as the manifest and the given versions of it have them.
func (c *Call) redactor(versions ...map[string]any) redact.Redactor {
	if c.intent.Kind.GroupKind() != kinds.Secret {
		return redact.New()
	}
	manifest, _ := c.intent.Manifest()
	return redact.New(append(versions, manifest)...)
}

// redacted takes a Secret's values out of a refusal.
func (p *pass) redacted(ctx context.Context, refusal *cluster.Refusal) *cluster.Refusal {
	c := p.call
	// Admission sees the stored object before the server compares the resourceVersion. So it may
	// quote a value that was written after we read the object.
	mayQuoteStored := refusal.FromServer() && (refusal.Reason == cluster.Denied || refusal.Reason == cluster.Malformed || refusal.Reason == cluster.Other)
	var stored map[string]any
	if c.intent.Kind.GroupKind() == kinds.Secret && mayQuoteStored {
		var failed *cluster.Refusal
		if stored, failed = c.cluster.Get(ctx, c.address()); failed != nil && !failed.IsNotFound() {
			return refusal.WithMessage("the server's message is withheld, because it may quote values that could not be read for masking")
		}
	}
	refusal.Err = c.redactor(p.desired, p.live.Object(), stored).Error(refusal.Err)
	return refusal
}
