package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/openapi"
	"k8s.io/client-go/rest"
)

// offer is a server's OpenAPI document for one group and version, not yet downloaded.
type offer struct {
	// download is nil if the server has none.
	download func() ([]byte, error)
	// revision, unless empty, changes whenever the document does.
	revision string
	// v3 is true for a server with OpenAPI v3. Such a server also refuses unknown fields.
	v3 bool
}

type source func(context.Context, schema.GroupVersion) (offer, error)

func revisionOf(url string) string {
	_, hash, _ := strings.Cut(url, "hash=")
	return hash
}

// isAbsent tells a server that has no such document from one that failed. After a failure we
// must not go on as if there were no schema: a merge would overwrite others' list items.
func isAbsent(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) }

// cachedClientAdvice is the way out wherever the caller's OpenAPI client fails or lacks a kind.
// client-go's memory-cached client keeps its first answer for good, even if that was an error.
// See Paths in https://github.com/kubernetes/client-go/blob/v0.34.3/openapi/cached/client.go
const cachedClientAdvice = "if Options.OpenAPI comes from a cached discovery client, pass an uncached discovery client's OpenAPIV3() instead"

func clientSource(client openapi.Client) source {
	return func(ctx context.Context, gv schema.GroupVersion) (offer, error) {
		paths, err := within(ctx, client.Paths)
		if isAbsent(err) {
			return offer{}, nil
		}
		found := offer{v3: true}
		if doc := paths[pathOf(gv)]; doc != nil {
			found.revision = revisionOf(doc.ServerRelativeURL())
			found.download = func() ([]byte, error) {
				return within(ctx, func() ([]byte, error) { return doc.Schema("application/json") })
			}
		}
		return found, err
	}
}

// within stops waiting for client-go's OpenAPI client, which takes no context, when ours ends.
// The abandoned request then runs on until that client's own time-out.
func within[T any](ctx context.Context, fetch func() (T, error)) (T, error) {
	var fetched T
	done := make(chan error, 1)
	go func() {
		var err error
		fetched, err = fetch()
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			err = fmt.Errorf("%w (%s)", err, cachedClientAdvice)
		}
		return fetched, err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// restSource, unlike client-go's OpenAPI client, obeys a context and falls back to version 2.
func restSource(client rest.Interface) source {
	return func(ctx context.Context, gv schema.GroupVersion) (offer, error) {
		body, err := getDocument(ctx, client, "openapi/v3")
		if isAbsent(err) {
			return offer{download: func() ([]byte, error) { return getDocument(ctx, client, "openapi/v2") }}, nil
		}
		var index struct {
			Paths map[string]struct{ ServerRelativeURL string }
		}
		if err == nil {
			err = json.Unmarshal(body, &index)
		}
		found := offer{v3: true}
		if doc, listed := index.Paths[pathOf(gv)]; listed {
			found.revision = revisionOf(doc.ServerRelativeURL)
			found.download = func() ([]byte, error) { return getDocument(ctx, client, "openapi/v3/"+pathOf(gv)) }
		}
		return found, err
	}
}
