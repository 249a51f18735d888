// Package webhook calls admission and conversion webhooks as an API server does.
package webhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// Target says where a webhook is served.
type Target = admissionregistrationv1.WebhookClientConfig

// Caller reaches webhooks.
type Caller struct {
	// Services answers for every webhook that names a Service. It may be nil.
	Services http.Handler
	// Loopback allows calls to URLs on this machine.
	Loopback bool
	// Unlocked runs a call with the server's lock released, since a webhook may use the API itself.
	Unlocked func(call func())
}

// Reaches reports whether the options ask for the webhook to be called. With Loopback that holds for
// all of them: one that cannot be reached then fails, as it does under envtest.
func (c Caller) Reaches(target Target) bool {
	return c.Loopback || (target.Service != nil && c.Services != nil)
}

// post sends review to the webhook, and reads its answer into response.
func (c Caller) post(ctx context.Context, target Target, timeout time.Duration, review, response any) error {
	url, transport, err := c.route(target)
	if err != nil {
		return err
	}
	// client-go words the failures as it does inside a server.
	client, err := rest.UnversionedRESTClientForConfigAndClient(&rest.Config{
		Host: url, QPS: -1, ContentConfig: rest.ContentConfig{NegotiatedSerializer: scheme.Codecs.WithoutConversion()},
	}, &http.Client{Transport: transport})
	if err != nil {
		return err
	}
	body, err := json.Marshal(review)
	if err != nil {
		return err
	}
	c.Unlocked(func() {
		result := client.Post().Timeout(timeout).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx)
		body, _ = result.Raw()
		err = result.Error()
	})
	if err != nil {
		return err
	}
	return json.Unmarshal(body, response)
}

func (c Caller) route(target Target) (url string, transport http.RoundTripper, err error) {
	if service := target.Service; service != nil {
		if c.Services == nil {
			return "", nil, fmt.Errorf("nothing serves the Service %s/%s: set Options.Webhooks of the fake cluster", service.Namespace, service.Name)
		}
		url = fmt.Sprintf("https://%s.%s.svc:%d%s", service.Name, service.Namespace, ptr.Deref(service.Port, 443), ptr.Deref(service.Path, ""))
		return url, inProcess{c.Services}, nil
	}
	var roots *x509.CertPool
	if len(target.CABundle) > 0 {
		roots = x509.NewCertPool()
		if !roots.AppendCertsFromPEM(target.CABundle) {
			return "", nil, errors.New("unable to load root certificates: unable to parse bytes as PEM block")
		}
	}
	// With no connection kept, nothing is left running when the cluster closes.
	return *target.URL, &http.Transport{DialContext: dialLoopback, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}, nil
}

// dialLoopback is the only place where the fake opens a connection.
func dialLoopback(ctx context.Context, network, address string) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addresses, err := loopbackAddresses(host)
	for _, ip := range addresses {
		if conn, err = new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(ip, port)); err == nil {
			break
		}
	}
	return conn, err
}

// loopbackAddresses returns the addresses of a host on this machine. It never resolves a name.
func loopbackAddresses(host string) ([]string, error) {
	if host == "localhost" {
		return []string{"127.0.0.1", "::1"}, nil
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return nil, fmt.Errorf("the fake cluster calls only loopback addresses, not %s: name a Service, and set Options.Webhooks", host)
	}
	return []string{host}, nil
}

// inProcess hands a request to a handler with no connection.
type inProcess struct{ handler http.Handler }

func (t inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	served := request.Clone(request.Context())
	served.RequestURI, served.URL.Path = request.URL.RequestURI(), cmp.Or(request.URL.Path, "/")
	recorder, done := httptest.NewRecorder(), make(chan error, 1)
	// On a goroutine of its own, a handler that hangs meets the webhook's timeout.
	go func() {
		defer func() {
			if fault := recover(); fault != nil {
				done <- fmt.Errorf("Options.Webhooks panicked: %v", fault)
			}
			close(done)
		}()
		t.handler.ServeHTTP(recorder, served)
	}()
	select {
	case err := <-done:
		if err != nil {
			return nil, err
		}
		return recorder.Result(), nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}
