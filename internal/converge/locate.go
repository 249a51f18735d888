package converge

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/shape"
)

// Place finds how a draft's kind is served, and so turns it into an intent. The intent is nil if
// the kind was not found.
func (c *Converger) Place(ctx context.Context, draft *intent.Draft) (*intent.Intent, cluster.Resource, error) {
	kind := draft.Identity().Kind
	resource, err := c.Cluster.Resources.Get(ctx, kind)
	if err != nil {
		return nil, resource, err
	}
	in, err := draft.Place(resource)
	if err == nil || shape.BuiltIn(kind) != nil {
		return in, resource, err
	}
	// The error is terminal, so it must not rest on the scope of a CRD that has since been replaced.
	if resource, err = c.Cluster.Resources.Refresh(ctx, kind); err != nil {
		return nil, resource, err
	}
	in, err = draft.Place(resource)
	return in, resource, err
}

// locate sets the call's intent, and reports every fault in it that needs no live object.
func (c *Call) locate(ctx context.Context) (err error) {
	if c.intent, c.kind.resource, err = c.converger.Place(ctx, c.draft); err != nil {
		return err
	}
	in := c.intent
	c.subject = c.converger.Observer.OfIntent(in)
	c.kind.GroupVersionKind = in.Kind
	c.kind.cluster = c.converger.Cluster
	c.server = server{
		Cluster: c.converger.Cluster, intent: in, subject: c.subject, storesNothing: c.opts.DryRun, outcome: &c.outcome,
		at: cluster.Address{Kind: in.Kind, Resource: c.kind.resource.Resource, Namespace: in.Namespace, Name: in.Name},
	}
	if err := c.converger.CheckOwnerIsStored(ctx, in.Owner, c.server.at); err != nil {
		return err
	}
	if c.sources, err = c.converger.readSources(ctx, c.intent, c.opts); err != nil {
		return err
	}
	c.intent = c.sources.intent()
	// An intent that once matched has a sound manifest, which a call with nothing to do never needs.
	// A set has checked those of its members.
	if in.Purpose != intent.Revise && in.Member == nil && !c.converger.Observer.Knows(c.intent) {
		_, err = in.Manifest()
	}
	return err
}

// rediscover locates the object anew, after a 404 that named no object.
func (c *Call) rediscover(ctx context.Context) error {
	c.kind.isRediscovered = true
	if believable := c.converger.Cluster.Resources.Forget(c.intent.Kind); !believable {
		return cluster.NoMatch(c.intent.Kind)
	}
	return c.locate(ctx)
}

// withoutReading ends a call that could not locate or read the object.
func (c *Call) withoutReading(ctx context.Context, err error) (Outcome, error) {
	outcome := Outcome{Identity: c.draft.Identity()}
	if c.intent != nil {
		outcome.Identity = c.intent.Identity
	}
	if c.draft.Purpose() == intent.Revise && errors.Is(err, intent.ErrNoNamespace) {
		outcome.Action, outcome.Reason = Unchanged, "its kind is no longer cluster-scoped"
		return outcome, nil
	}
	if !c.removes() || !meta.IsNoMatchError(err) {
		return outcome, err
	}
	if group := kinds.MovedTo(outcome.Identity.Kind.GroupKind()); group != "" {
		return outcome, fmt.Errorf("%w; the object may live on in the API group %s", err, group)
	}
	// An object may outlive its API version, but not its kind.
	_, versionsErr := c.converger.Cluster.Resources.Versions(ctx, outcome.Identity.Kind.GroupKind())
	if errors.Is(versionsErr, cluster.ErrNotInstalled) {
		outcome.Action, outcome.Reason = Unchanged, "its kind is not installed"
		return outcome, nil
	}
	return outcome, err
}

// removes reports whether the call has nothing to do for an object that does not exist.
func (c *Call) removes() bool {
	purpose := c.draft.Purpose()
	return purpose == intent.Delete || purpose == intent.ReleaseFields || purpose == intent.Revise
}
