package converge

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/shape"
	"github.com/kconverge/kconverge/merge"
)

// decide settles a call whose object is known to match, as most do. It leaves the others open.
func (c *Call) decide(ctx context.Context) step {
	in := c.intent
	c.decision = intent.Decision{}
	c.outcome = c.decided()
	switch in.Purpose {
	case intent.Revise:
		return awaitPermit
	case intent.Delete:
		return cmp.Or[step](c.evaluateDirectives(ctx), awaitPermit)
	default:
	}
	if c.isMadeFromCopy() && observe.LagsBehind(in.ResourceVersion, c.live) {
		return readFromServer
	}
	if known := c.subject.RecallDecided(in, c.live); known != nil {
		c.outcome = Outcome{
			Identity: in.Identity, Strategy: known.Strategy, Reason: known.Reason,
			RequeueAfter: known.ReconcileInterval, DeletionStrategy: known.DeletionStrategy,
		}
		c.outcome.Warn(known.Warnings...)
		return knownToMatch
	}
	if next := c.requireObject(); next != nil {
		return next
	}
	if next := c.evaluateDirectives(ctx); next != nil {
		return next
	}
	if c.decision.Skip == 0 && c.subject.Recall(in, &c.decision, c.live) {
		return knownToMatch
	}
	return awaitPermit
}

// requireObject ends a call that never creates, if its object does not exist.
func (c *Call) requireObject() step {
	in := c.intent
	switch {
	case in.Purpose == intent.Apply, c.live.Exists() && !c.isAnotherObject():
		return nil
	case in.Purpose != intent.ReleaseFields:
		notFound := apierrors.NewNotFound(c.kind.resource.GroupResource(), in.Name)
		if c.live.Exists() {
			return failf("%w; the live object has another uid than the one that was passed, so read it again", notFound)
		}
		return failf("%w; this call never creates an object, so wait for it or use Apply", notFound)
	case !c.subject.TrustsAbsence(c.live), c.live.Exists() && c.live.Cached():
		return readFromServer
	default:
		return settled{action: Unchanged, reason: "there is no such object"}
	}
}

// evaluateDirectives sets the call's decision.
func (c *Call) evaluateDirectives(ctx context.Context) step {
	noSSA, err := c.whyNoSSA(ctx)
	if err != nil {
		return failure{err}
	}
	state := annotations.State{Exists: c.live.Exists(), Terminating: c.live.Terminating(), NoSSA: noSSA}
	var owners *ownership
	if c.intent.Directives.HasExpressions() {
		if !c.subject.TrustsForExpressions(c.live) {
			return readFromServer
		}
		if state.Vars, err = c.intent.Variables(c.live.Object()); err != nil {
			return failure{err}
		}
		owners = &ownership{}
		state.Managed = func(path merge.Path) bool { return owners.includes(ctx, c, objpath.Path(path)) }
	}
	c.decision, err = c.intent.Decide(ctx, state)
	if owners != nil && owners.err != nil {
		return failure{owners.err}
	}
	if c.outcome = c.decided(); err != nil {
		return failure{err}
	}
	return nil
}

// whyNoSSA says why server-side apply is not available, or is "".
func (c *Call) whyNoSSA(ctx context.Context) (string, error) {
	can := c.server.Capabilities()
	keepsManagedFields := can.Revisions && c.live.UID() != "" && c.live.HasManagedFields()
	switch {
	case c.policy.DisablesSSA(c.kind.GroupKind()):
		return "server-side apply is disabled", nil
	case c.server.Has(cluster.RefusesApply, c.kind.GroupKind()):
		return "the server refused server-side apply for this kind", nil
	case can.ServerSideApply, keepsManagedFields, c.intent.Purpose == intent.Delete:
		return "", nil
	}
	switch can, refusal := c.server.Probe(ctx, c.server.at); {
	case refusal != nil:
		return "", refusal
	case can.ServerSideApply:
		return "", nil
	default:
		return "the client is a fake that keeps no managedFields", nil
	}
}

// ownership tells overrides which paths our manager owns. Few ask, and the answer needs the schema,
// so it is worked out on first need.
type ownership struct {
	owns func(objpath.Path) bool
	err  error
}

func (o *ownership) includes(ctx context.Context, c *Call, path objpath.Path) bool {
	if o.owns == nil && o.err == nil && c.live.Exists() {
		var published *shape.Type
		if published, o.err = c.kind.publishedType(ctx); o.err == nil {
			o.owns, o.err = engine.Owns(cmp.Or(published, learnedType(c.live)), c.live.Object(), c.intent.Manager)
		}
	}
	return o.owns != nil && o.owns(path)
}
