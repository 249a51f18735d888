package converge

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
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
		at := c.address()
		at.Kind.Version = schema.FromAPIVersionAndKind(apiVersion, at.Kind.Kind).Version
		switch _, refusal := c.cluster.Get(ctx, at); {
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
