package testenv

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Server is a running etcd and kube-apiserver.
type Server struct {
	env *envtest.Environment
	// dir has its certificates and kubeconfigs.
	dir string
}

// Start runs a server of the test's own, for work that would disturb the shared one.
func Start(t testing.TB) *Server {
	t.Helper()
	return startOwn(t, nil)
}

// StartEnforcingOwners is like Start, for a server that checks who may set owner references.
func StartEnforcingOwners(t testing.TB) *Server {
	t.Helper()
	return startOwn(t, map[string]string{"enable-admission-plugins": "OwnerReferencesPermissionEnforcement"})
}

func startOwn(t testing.TB, flags map[string]string) *Server {
	t.Helper()
	s, err := start(assets(t, assetsVar), flags)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.stop()) })
	return s
}

func start(assets string, flags map[string]string) (*Server, error) {
	// envtest deletes a directory of its own on Stop, and a restart needs the same certificates.
	certDir, err := os.MkdirTemp("", "kconverge-certs-")
	if err != nil {
		return nil, err
	}
	api := &envtest.APIServer{Path: filepath.Join(assets, "kube-apiserver"), CertDir: certDir}
	api.Address = "127.0.0.1"
	args := api.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.0.0.0/16").
		// Real manifests register webhooks, and the server would dial services that do not exist.
		Append("disable-admission-plugins", "MutatingAdmissionWebhook", "ValidatingAdmissionWebhook")
	for name, value := range flags {
		args.Set(name, value)
	}
	etcd := &envtest.Etcd{Path: filepath.Join(assets, "etcd")}
	s := &Server{dir: certDir, env: &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{APIServer: api, Etcd: etcd},
		UseExistingCluster:       ptr.To(false),
		ControlPlaneStartTimeout: 3 * time.Minute,
		ControlPlaneStopTimeout:  2 * time.Minute,
	}}
	if _, err := s.env.Start(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(certDir))
	}
	return s, nil
}

// Config returns an administrator's config with no client-side rate limit.
func (s *Server) Config() *rest.Config {
	cfg := rest.CopyConfig(s.env.Config)
	cfg.QPS = -1
	cfg.WarningHandler = rest.NoWarnings{}
	return cfg
}

func (s *Server) stop() error {
	return errors.Join(s.env.Stop(), os.RemoveAll(s.dir))
}

// Restart stops kube-apiserver and starts it again, on the same address and the same etcd.
func (s *Server) Restart() error {
	api := s.env.ControlPlane.APIServer
	if err := api.Stop(); err != nil {
		return err
	}
	return api.Start()
}
