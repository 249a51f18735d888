package converge

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
)

// getPast returns the step that can get past a refusal, or nil if there is none.
func (c *Call) getPast(ctx context.Context, method engine.Method, refusal *cluster.Refusal) step {
	switch kind := c.kind.GroupKind(); {
	case refusal.IsNotFound() && c.writesStatusSubresource():
		return c.afterStatusNotFound(ctx, refusal)
	case refusal.Reason == cluster.NotServed && !c.kind.isRediscovered:
		return rediscover
	case refusal.Reason == cluster.Changed, refusal.Reason == cluster.AlreadyExists, refusal.IsNotFound() && c.live.Exists():
		return lostRace{refusal}
	case refusal.Reason == cluster.UnsupportedMediaType && method == engine.Apply && !c.server.Has(cluster.RefusesApply, kind):
		c.server.Note(cluster.RefusesApply, kind)
		return decide
	default:
		return nil
	}
}

// afterRefusal is for a request that carries no manifest, whose refusals need no explanation.
func (c *Call) afterRefusal(ctx context.Context, refusal *cluster.Refusal) step {
	return cmp.Or[step](c.getPast(ctx, engine.Patch, refusal), failure{refusal})
}

// explain adds the way out to the refusal of a manifest.
func (s *situation) explain(refusal *cluster.Refusal) step {
	switch creates := !s.live.Exists(); {
	case refusal.Reason == cluster.Malformed, refusal.Reason == cluster.Invalid && creates:
		return s.blameManifest(refusal, fmt.Errorf("%w; correct the manifest", refusal))
	case refusal.Reason == cluster.NamespaceNotFound:
		return failf("%w; create the namespace first", refusal)
	case refusal.Reason == cluster.ObjectNotFound:
		// A create cannot miss its own object. This is how a binding is refused whose role is missing.
		return failf("%w; what is missing is an object that it refers to, such as the role of a binding, so create that first", refusal)
	case refusal.IsNotFound():
		return failf("%w; check that the kind is still installed", refusal)
	default:
		return failure{refusal}
	}
}

// blameManifest is for a refusal that no live object has a part in. It is terminal, unless the
// next version of a CRD may accept the manifest.
func (s *situation) blameManifest(refusal *cluster.Refusal, err error) step {
	if !s.kind.isBuiltIn() && refusal.MayBeNewerThanSchema() {
		return failf("%w, or upgrade its CRD", err)
	}
	return failure{s.intent.Fault(err)}
}
