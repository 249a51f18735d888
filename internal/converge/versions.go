package converge

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/cluster"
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
// See https://github.com/kubernetes/kubernetes/issues/111937
func (c *Call) probeVersions(ctx context.Context) step {
	if c.kind.isBuiltIn() || c.versionsProbed {
		return nil
	}
	c.versionsProbed = true
	asked := []string{c.intent.Kind.GroupVersion().String()}
	for _, item := range fields.Raw(c.live.Object()) {
		entry, _ := item.(map[string]any)
		apiVersion := jsonval.String(entry, "apiVersion")
		if slices.Contains(asked, apiVersion) || !intent.IsAPIVersion(apiVersion) {
			continue
		}
		asked = append(asked, apiVersion)
		switch _, refusal := c.server.getIn(ctx, apiVersion); {
		case refusal == nil:
		case refusal.IsNotFound():
			c.goneVersions = append(c.goneVersions, apiVersion)
		default:
			return failure{refusal}
		}
	}
	if len(c.goneVersions) > 0 {
		return prepare
	}
	return nil
}

// readInEarlierVersions reads the object in the API versions in which we applied fields that have
// another path now. Only the server can convert it, and so tell the engine where they went.
func (c *Call) readInEarlierVersions(ctx context.Context, apiVersions []string) step {
	c.inVersion = map[string]map[string]any{}
	for _, apiVersion := range apiVersions {
		if c.inVersion[apiVersion] = nil; !intent.IsAPIVersion(apiVersion) {
			continue
		}
		switch converted, refusal := c.server.getIn(ctx, apiVersion); {
		case refusal != nil && refusal.IsNotFound():
		case refusal != nil:
			return failf("it was last applied as %s, where its fields may have other paths: %w", apiVersion, refusal)
		case observe.OnServer(converted).Revision() != c.live.Revision():
			changed := apierrors.NewConflict(c.kind.resource.GroupResource(), c.intent.Name, errors.New("it changed between two reads"))
			return lostRace{&cluster.Refusal{Verb: "read", Reason: cluster.Changed, Err: changed}}
		default:
			c.inVersion[apiVersion] = converted
		}
	}
	return prepare
}

// getIn reads the object in another version of its group.
func (s *server) getIn(ctx context.Context, apiVersion string) (map[string]any, *cluster.Refusal) {
	at := s.at
	at.Kind.Version = schema.FromAPIVersionAndKind(apiVersion, at.Kind.Kind).Version
	return s.Get(ctx, at)
}
