package main

import (
	"io"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// refusingSSA makes any cluster answer a server-side apply with 415, as one without the feature does.
// A test would set fake.Options.DisableSSA instead.
func refusingSSA(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return oldServer{next} })
	return cfg
}

type oldServer struct{ next http.RoundTripper }

func (s oldServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("Content-Type") != string(types.ApplyPatchType) {
		return s.next.RoundTrip(r)
	}
	r.Body.Close()
	return &http.Response{
		StatusCode: http.StatusUnsupportedMediaType,
		Body:       io.NopCloser(strings.NewReader("server-side apply is switched off")),
		Request:    r,
	}, nil
}
