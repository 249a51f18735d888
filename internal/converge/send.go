package converge

import (
	"context"
	"errors"
	"fmt"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/redact"
)

func (c *call) writeAddress() cluster.Address {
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
func (c *call) redactor(versions ...map[string]any) redact.Redactor {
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

// afterRefusal finds the next step for the refusals that another pass can get past. For the others
// it returns proceed and the refusal, for the caller to explain. Any other error ends the call.
func (p *pass) afterRefusal(ctx context.Context, request engine.Request, err error) (next, *cluster.Refusal, error) {
	c := p.call
	var refusal *cluster.Refusal
	// A refusal inside another error is about another object, such as a set's inventory.
	if !errors.As(err, &refusal) || error(refusal) != err { //nolint:errorlint // It must be this very error.
		return done, nil, err
	}
	switch kind := c.intent.Kind.GroupKind(); {
	case refusal.IsNotFound() && c.writesStatusSubresource():
		return p.afterStatusNotFound(ctx, refusal), nil, nil
	case refusal.Reason == cluster.NotServed && !c.lessons.rediscovered:
		return rediscover, nil, nil
	case refusal.Reason == cluster.Changed, refusal.Reason == cluster.AlreadyExists, refusal.IsNotFound() && p.live.Exists():
		p.race = refusal
		return lostRace, nil, nil
	case refusal.Reason == cluster.UnsupportedMediaType && request.Method == engine.Apply && !c.cluster.Has(cluster.RefusesApply, kind):
		c.cluster.Note(cluster.RefusesApply, kind)
		return planAgain, nil, nil
	default:
		return proceed, refusal, nil
	}
}

// stepAfter is afterRefusal for a request whose refusals need no explanation.
func (p *pass) stepAfter(ctx context.Context, request engine.Request, err error) (next, error) {
	if step, _, err := p.afterRefusal(ctx, request, err); step != proceed {
		return step, err
	}
	return done, err
}

// blameManifest is for a refusal that no live object has a part in. It is terminal, unless the
// next version of a CRD may accept the manifest.
func (p *pass) blameManifest(refusal *cluster.Refusal, err error) error {
	if !p.call.isBuiltIn() && refusal.MayBeNewerThanSchema() {
		return fmt.Errorf("%w, or upgrade its CRD", err)
	}
	return p.call.intent.Fault(err)
}
