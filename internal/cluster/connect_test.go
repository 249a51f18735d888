package cluster

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/kconverge/kconverge/internal/engine"
)

func TestOnlyTheCallerLimitsRequests(t *testing.T) {
	// client-go's limiter refuses a request at once if its turn would come after the deadline.
	passes := func(change func(*rest.Config), requests int, deadline time.Duration) int {
		server := notFound()
		cfg := server.config()
		change(cfg)
		qps := cfg.QPS
		c, err := ForConfig(cfg)
		require.NoError(t, err)
		require.Equal(t, qps, cfg.QPS, "the caller's config is not changed")
		ctx, cancel := context.WithTimeout(t.Context(), deadline)
		defer cancel()
		for range requests {
			_, _ = c.Get(ctx, service)
		}
		return len(server.requests)
	}
	assert.Equal(t, 1000, passes(func(*rest.Config) {}, 1000, time.Minute), "5 a second would let some 300 pass")
	assert.Equal(t, 2, passes(func(cfg *rest.Config) { cfg.QPS, cfg.Burst = 0.001, 2 }, 10, time.Minute))
	assert.Equal(t, 3, passes(func(cfg *rest.Config) { cfg.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(0.001, 3) }, 10, time.Minute))
}

func TestDiscoveryHasATimeOut(t *testing.T) {
	for configured, want := range map[time.Duration]time.Duration{0: 32 * time.Second, time.Hour: time.Hour} {
		server := notFound()
		cfg := server.config()
		cfg.Timeout = configured
		c, err := ForConfig(cfg)
		require.NoError(t, err)
		_, _ = c.Resources.Get(t.Context(), service.Kind)
		_, _ = c.Schemas.Refresh(t.Context(), service.Kind)
		require.Len(t, server.requests, 3, "discovery, and both versions of OpenAPI")
		for _, r := range server.requests {
			_, hasDeadline := r.Context().Deadline()
			assert.True(t, hasDeadline, r.URL)
			assert.Equal(t, want.String(), r.URL.Query().Get("timeout"))
		}
	}
}

func TestHowEachWriteIsSent(t *testing.T) {
	for method, want := range map[engine.Method]struct{ verb, contentType, query string }{
		engine.Apply:  {http.MethodPatch, "application/apply-patch+yaml", "dryRun=All&fieldManager=shop&force=true"},
		engine.Patch:  {http.MethodPatch, "application/merge-patch+json", "dryRun=All&fieldManager=shop&fieldValidation=Strict"},
		engine.Create: {http.MethodPost, "application/json", "dryRun=All&fieldManager=shop&fieldValidation=Strict"},
		engine.Update: {http.MethodPut, "application/json", "dryRun=All&fieldManager=shop&fieldValidation=Strict"},
	} {
		server := &stub{code: http.StatusOK, body: `{"apiVersion": "v1", "kind": "Service"}`, warning: `299 - "deprecated"`}
		c, err := ForConfig(server.config())
		require.NoError(t, err)
		body := map[string]any{"metadata": map[string]any{"name": "web"}, "text": "a\u0085b"}
		reply, refusal := c.Write(t.Context(), service, Write{Request: engine.Request{Method: method, Body: body}, Manager: "shop", DryRun: true})
		require.Nil(t, refusal)
		assert.Equal(t, []string{"deprecated"}, reply.Warnings)

		sent := server.requests[0]
		assert.Equal(t, []string{want.verb, want.contentType, want.query}, []string{sent.Method, sent.Header.Get("Content-Type"), sent.URL.RawQuery})
		if method == engine.Apply {
			text, err := io.ReadAll(sent.Body)
			require.NoError(t, err)
			assert.Contains(t, string(text), `a\u0085b`, "YAML would read the raw character as a line break")
		}
	}
}

func TestAReplyThatIsNoObjectIsRefusedAndNotQuoted(t *testing.T) {
	for _, body := range []string{
		``, `null`, `hunter2`, `["hunter2"]`, `{"data": "hunter2"}`, `{"apiVersion": "v1", "data": "hunter2"}`, `{"kind": "Secret", "data": "hunter2`,
		`{"apiVersion": "v1", "kind": "Status", "status": "Success"}`,
	} {
		c, err := ForConfig((&stub{code: http.StatusOK, body: body}).config())
		require.NoError(t, err)
		_, refusal := c.Get(t.Context(), service)
		require.NotNil(t, refusal, body)
		assert.Equal(t, Other, refusal.Reason, body)
		assert.NotContains(t, refusal.Error(), "hunter2", body)
	}
}
