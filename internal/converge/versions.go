package converge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/observe"
)

// probeVersions looks for entries in a custom resource's managedFields whose API version is no longer
// served. Such an entry makes every server-side apply fail with 500, and any other write wipe all
// entries, so the engine must repair it.
//
// It asks for the object in each version, since a mapper or discovery may be out of date.
func (p *pass) probeVersions(ctx context.Context) (next, error) {
	c, r := p.call, p.reading
	if c.isBuiltIn() || r.versionsProbed {
		return proceed, nil
	}
	r.versionsProbed = true
	asked := []string{c.intent.Kind.GroupVersion().String()}
	for _, item := range fields.Raw(p.live.Object()) {
		entry, _ := item.(map[string]any)
		apiVersion := jsonval.String(entry, "apiVersion")
		if slices.Contains(asked, apiVersion) || !intent.IsAPIVersion(apiVersion) {
			continue
		}
		asked = append(asked, apiVersion)
		switch _, refusal := c.cluster.Get(ctx, c.addressIn(apiVersion)); {
		case refusal == nil:
		case refusal.IsNotFound():
			r.goneVersions = append(r.goneVersions, apiVersion)
		default:
			return done, refusal
		}
	}
	if len(r.goneVersions) > 0 {
		return planAgain, nil
	}
	return proceed, nil
}

// readInEarlierVersions reads the object in the API versions in which we applied fields that have
// another path now. Only the server can convert it, and so tell the engine where they went.
func (p *pass) readInEarlierVersions(ctx context.Context, plan *engine.Plan) (next, error) {
	c, r := p.call, p.reading
	if len(plan.EarlierVersions) == 0 || r.inVersion != nil {
		return proceed, nil
	}
	if p.live.Cached() {
		// A field that the cache hides would look as if it had moved.
		return readFromServer, nil
	}
	r.inVersion = map[string]map[string]any{}
	for _, apiVersion := range plan.EarlierVersions {
		if r.inVersion[apiVersion] = nil; !intent.IsAPIVersion(apiVersion) {
			continue
		}
		switch converted, refusal := c.cluster.Get(ctx, c.addressIn(apiVersion)); {
		case refusal != nil && refusal.IsNotFound():
		case refusal != nil:
			return done, fmt.Errorf("it was last applied as %s, where its fields may have other paths: %w", apiVersion, refusal)
		case observe.OnServer(converted).Revision() != p.live.Revision():
			changed := apierrors.NewConflict(c.resource.GroupResource(), c.intent.Name, errors.New("it changed between two reads"))
			p.race = &cluster.Refusal{Verb: "read", Reason: cluster.Changed, Err: changed}
			return lostRace, nil
		default:
			r.inVersion[apiVersion] = converted
		}
	}
	return planAgain, nil
}

// addressIn is the object's address in another version of its group.
func (c *Call) addressIn(apiVersion string) cluster.Address {
	at := c.address()
	at.Kind.Version = schema.FromAPIVersionAndKind(apiVersion, at.Kind.Kind).Version
	return at
}
