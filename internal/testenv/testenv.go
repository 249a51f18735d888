// Package testenv gives tests a real etcd and kube-apiserver on loopback.
// hack/test.sh installs the binaries; without them a test that asks for a server is skipped.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	assetsVar      = "KUBEBUILDER_ASSETS"
	noSSAAssetsVar = "KCONVERGE_NO_SSA_ASSETS"
)

var (
	current = shared{assetsVar: assetsVar}
	noSSA   = shared{assetsVar: noSSAAssetsVar, flags: map[string]string{"feature-gates": "ServerSideApply=false"}}
	// As in envtest, a pod needs no ServiceAccount.
	withWebhooks  = shared{assetsVar: assetsVar, flags: map[string]string{"disable-admission-plugins": "ServiceAccount"}}
	withCollector = shared{assetsVar: assetsVar}
)

// shared is a server that the tests of one package use together, started on first need.
type shared struct {
	assetsVar string
	flags     map[string]string

	once      sync.Once
	server    *Server
	err       error
	collector *controllers
}

func (s *shared) get(t testing.TB) *Server {
	t.Helper()
	dir := assets(t, s.assetsVar)
	s.once.Do(func() { s.server, s.err = start(dir, s.flags) })
	require.NoError(t, s.err)
	return s.server
}

func (s *shared) stop() (err error) {
	if s.collector != nil {
		err = s.collector.stop()
	}
	if s.server != nil {
		err = errors.Join(err, s.server.stop())
	}
	return err
}

// Real returns an administrator's config for the package's shared server.
// The package's TestMain must call Main.
func Real(t testing.TB) *rest.Config {
	t.Helper()
	return current.get(t).Config()
}

// WithoutSSA is like Real, for a server that has server-side apply switched off.
func WithoutSSA(t testing.TB) *rest.Config {
	t.Helper()
	return noSSA.get(t).Config()
}

// WithWebhooks is like Real, for a server that calls admission webhooks. Give it only webhooks that
// the test itself serves on loopback.
func WithWebhooks(t testing.TB) *rest.Config {
	t.Helper()
	return withWebhooks.get(t).Config()
}

var collectorMu sync.Mutex

// WithCollector returns the package's shared server on which the garbage collector runs. That looks for
// new kinds only every 30 seconds, so installCRDs is called once, before it starts.
func WithCollector(t testing.TB, installCRDs func(*rest.Config)) *Server {
	t.Helper()
	program := controllerManager(t)
	server := withCollector.get(t)
	collectorMu.Lock()
	defer collectorMu.Unlock()
	if withCollector.collector == nil {
		installCRDs(server.Config())
		var err error
		withCollector.collector, err = server.startControllers(program, "garbagecollector")
		require.NoError(t, err)
	}
	return server
}

// Main runs a package's tests, stops the shared servers and says what was skipped.
func Main(m *testing.M) {
	// Without a logger, controller-runtime prints a stack trace when envtest first logs.
	log.SetLogger(logr.Discard())
	code := m.Run()
	for _, s := range []*shared{&current, &noSSA, &withWebhooks, &withCollector} {
		if err := s.stop(); err != nil {
			fmt.Fprintln(os.Stderr, "stopping the API server:", err)
			code = 1
		}
	}
	reportSkipped()
	os.Exit(code)
}
