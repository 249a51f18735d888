package converge

import (
	"context"
	"errors"
	"fmt"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
)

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
