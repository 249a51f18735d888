package cluster

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	indexPath    = "/openapi/v3"
	documentPath = "/openapi/v3/apis/a.example/v1"
	v2Path       = "/openapi/v2"
)

func definitions(field string) string {
	return `{"Widget": {"type": "object", "properties": {"` + field + `": {"type": "string"}},
		"x-kubernetes-group-version-kind": [{"group": "a.example", "version": "v1", "kind": "Widget"}]}}`
}

// publish gives the Widget a schema with one field.
func (s *server) publish(field string) *server {
	s.documents = map[string]string{
		indexPath:    `{"paths": {"apis/a.example/v1": {"serverRelativeURL": "` + documentPath + `?hash=` + field + `"}}}`,
		documentPath: `{"components": {"schemas": ` + definitions(field) + `}}`,
	}
	return s
}

func fromEachSource(t *testing.T, test func(*testing.T, *server, *Schemas)) {
	t.Run("REST", func(t *testing.T) {
		s := (&server{}).publish("first")
		test(t, s, SchemasFromREST(s.client().RESTClient()))
	})
	t.Run("client", func(t *testing.T) {
		s := (&server{}).publish("first")
		test(t, s, SchemasFromClient(s.client().OpenAPIV3()))
	})
}

func requireField(t *testing.T, schemas *Schemas, field string) {
	t.Helper()
	published, err := schemas.Get(t.Context(), widget)
	require.NoError(t, err)
	require.NotNil(t, published.Type)
	require.Contains(t, published.Type.Fields, field)
	require.True(t, published.Strict)
}

func (s *Schemas) grow(older time.Duration) {
	stored, _ := s.groups.Load(widget.GroupVersion())
	stored.(*group).fetched = stored.(*group).fetched.Add(-older)
}

func TestADocumentIsDownloadedOnlyWhenItHasChanged(t *testing.T) {
	fromEachSource(t, func(t *testing.T, s *server, schemas *Schemas) {
		requireField(t, schemas, "first")
		requireField(t, schemas, "first")
		_, err := schemas.Refresh(t.Context(), widget)
		require.NoError(t, err)
		assert.Equal(t, []string{indexPath, documentPath, indexPath}, s.requests)

		s.publish("second")
		requireField(t, schemas, "first")
		schemas.grow(maxAge)
		requireField(t, schemas, "second")

		s.publish("third")
		_, err = schemas.Refresh(t.Context(), widget)
		require.NoError(t, err)
		requireField(t, schemas, "third")
	})
}

func TestAServerThatPublishesNothingIsAskedOnce(t *testing.T) {
	for _, code := range []int{http.StatusNotFound, http.StatusForbidden} {
		fromEachSource(t, func(t *testing.T, s *server, schemas *Schemas) {
			s.failures = map[string]int{indexPath: code, v2Path: code}
			for _, asks := range []bool{true, false} {
				s.requests = nil
				published, err := schemas.Get(t.Context(), widget)
				require.NoError(t, err)
				assert.Equal(t, Schema{IsWithheld: true}, published)
				assert.Equal(t, asks, len(s.requests) > 0)
			}
			assert.Contains(t, schemas.Advice(), "/openapi")

			s.failures = nil
			schemas.grow(maxAge)
			requireField(t, schemas, "first")
		})
	}
}

func TestAFailureIsNotTakenForAnAbsentSchema(t *testing.T) {
	for _, path := range []string{indexPath, documentPath} {
		fromEachSource(t, func(t *testing.T, s *server, schemas *Schemas) {
			s.failures = map[string]int{path: http.StatusServiceUnavailable}
			_, err := schemas.Get(t.Context(), widget)
			require.ErrorContains(t, err, "OpenAPI schema of a.example/v1")

			s.failures = nil
			requireField(t, schemas, "first")

			s.publish("second").failures = map[string]int{path: http.StatusServiceUnavailable}
			schemas.grow(maxAge)
			requireField(t, schemas, "first")
			_, err = schemas.Refresh(t.Context(), widget)
			require.Error(t, err, "whoever refreshes must not get the old schema")
		})
	}
}

func TestALateSchemaIsWaitedFor(t *testing.T) {
	fromEachSource(t, func(t *testing.T, s *server, schemas *Schemas) {
		s.documents = map[string]string{indexPath: `{"paths": {}}`}
		s.before = func(*http.Request) {
			if len(s.requests) == 2 {
				s.publish("late")
			}
		}
		requireField(t, schemas, "late")
	})
}

func TestAnOldServerHasOnlyVersion2(t *testing.T) {
	s := &server{documents: map[string]string{v2Path: `{"definitions": ` + definitions("old") + `}`}}
	published, err := SchemasFromREST(s.client().RESTClient()).Get(t.Context(), widget)
	require.NoError(t, err)
	assert.Contains(t, published.Type.Fields, "old")
	assert.False(t, published.Strict)
}

func TestTheContextEndsEveryWait(t *testing.T) {
	fromEachSource(t, func(t *testing.T, s *server, schemas *Schemas) {
		hangs := make(chan struct{})
		s.before = func(r *http.Request) {
			close(hangs)
			select {
			case <-r.Context().Done():
			case <-t.Context().Done():
			}
		}
		fetching, cancelFetch := context.WithCancel(t.Context())
		fetched := make(chan error)
		go func() {
			_, err := schemas.Get(fetching, widget)
			fetched <- err
		}()
		<-hangs

		queueing, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := schemas.Get(queueing, widget)
		require.ErrorIs(t, err, context.Canceled, "it waits for its turn")
		cancelFetch()
		require.ErrorIs(t, <-fetched, context.Canceled, "it waits for the server")
	})
}

func TestNoSourceKnowsNoSchema(t *testing.T) {
	var none *Schemas
	published, err := none.Get(t.Context(), widget)
	require.NoError(t, err)
	assert.Zero(t, published)
	assert.Contains(t, none.Advice(), "Options.OpenAPI")
}
