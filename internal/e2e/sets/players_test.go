package sets

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// These helpers play the others in a set's story: controllers, servers behind a Service, and time.

func (s *setSite) secret() *unstructured.Unstructured {
	return s.Manifest("Secret", "data: {key: dmFsdWU=}")
}

// object returns a manifest of a kind that has no starting object, under a fresh name.
func (s *setSite) object(apiVersion, kind, text string) *unstructured.Unstructured {
	top := e2e.Parse(s.T, text)
	top["apiVersion"] = apiVersion
	top["kind"] = kind
	return s.Named(e2e.FreshName(), kind, top)
}

// reportStatus writes a status for the live generation, as a workload's controller does.
func (s *setSite) reportStatus(u *unstructured.Unstructured, text string) {
	s.T.Helper()
	live, status := s.Get(u), e2e.Parse(s.T, text)
	if u.GetAPIVersion() == "apps/v1" {
		status["observedGeneration"] = live.GetGeneration()
	}
	live.Object["status"] = status
	_, err := s.Endpoint(live).UpdateStatus(s.T.Context(), live, metav1.UpdateOptions{FieldManager: "controller"})
	require.NoError(s.T, err)
}

func (s *setSite) completeJob(job *unstructured.Unstructured) {
	s.T.Helper()
	s.reportStatus(job, `{succeeded: 1, startTime: "2020-01-01T00:00:00Z", completionTime: "2020-01-01T00:00:01Z",
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True", lastTransitionTime: "2020-01-01T00:00:01Z"}]}`)
}

// resultFor returns the result of one member or former member.
func resultFor(t e2e.Tester, results []reconcile.MemberResult, u *unstructured.Unstructured) reconcile.MemberResult {
	t.Helper()
	for _, result := range results {
		if result.Ref.Name == u.GetName() && result.Ref.Kind == u.GetKind() {
			return result
		}
	}
	require.Failf(t, "no result", "%s %s is not among %v", u.GetKind(), u.GetName(), results)
	return reconcile.MemberResult{}
}

// setOperator is a ServiceAccount that may keep a set of ConfigMaps under a Scaler, anywhere.
type setOperator struct {
	*e2e.Cluster
	// subjects is YAML for a binding.
	subjects string
}

const everyPlainVerb = "[get, create, update, patch, delete]"

// operator returns one that has further rules, which are YAML, in all namespaces.
func (s *setSite) operator(t *testing.T, rules string) setOperator {
	account := s.Create(s.Manifest("ServiceAccount", ""), "admin")
	subjects := "subjects: [{kind: ServiceAccount, namespace: " + s.Namespace + ", name: " + account.GetName() + "}]"
	role := s.Create(s.Manifest("ClusterRole",
		`rules: [{apiGroups: ["", scenarios.example], resources: [configmaps, scalers], verbs: `+everyPlainVerb+`}, `+rules+`]`), "admin")
	s.Create(s.binding("ClusterRoleBinding", role, subjects), "admin")
	restricted := *s.Cluster
	restricted.Config = testenv.AsServiceAccount(t, s.Config, s.Namespace, account.GetName())
	testenv.AwaitRule(t, restricted.Config, s.Namespace, rbacv1.PolicyRule{APIGroups: e2e.Words(""), Resources: e2e.Words("configmaps"), Verbs: e2e.Words("get")})
	return setOperator{Cluster: &restricted, subjects: subjects}
}

func (s *setSite) role(kind, resources string) *unstructured.Unstructured {
	return s.object("rbac.authorization.k8s.io/v1", kind, `rules: [{apiGroups: [""], resources: [`+resources+`], verbs: `+everyPlainVerb+`}]`)
}

func (s *setSite) binding(kind string, role *unstructured.Unstructured, subjects string) *unstructured.Unstructured {
	return s.object("rbac.authorization.k8s.io/v1", kind,
		"{roleRef: {apiGroup: rbac.authorization.k8s.io, kind: "+role.GetKind()+", name: "+role.GetName()+"}, "+subjects+"}")
}

// loopbackService is a Service that leads the API server to a handler of the test, on 127.0.0.1. It
// selects the pods of the starting workloads. While it does not exist, the server dials nothing.
type loopbackService struct {
	*unstructured.Unstructured
	// clientConfig has the fields service and caBundle.
	clientConfig e2e.Object
}

func (s *setSite) serveBehindService(t *testing.T, handler http.HandlerFunc) loopbackService {
	service := s.Manifest("Service", "spec: {type: ExternalName, externalName: 127.0.0.1, selector: {app: web}}")
	chain, key, err := cert.GenerateSelfSignedCertKey(service.GetName()+"."+s.Namespace+".svc", nil, nil)
	require.NoError(t, err)
	pair, err := tls.X509KeyPair(chain, key)
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	// An open connection would outlive the Service.
	server.Config.SetKeepAlivesEnabled(false)
	server.StartTLS()
	t.Cleanup(server.Close)
	reference := e2e.Object{"namespace": s.Namespace, "name": service.GetName(), "port": int64(server.Listener.Addr().(*net.TCPAddr).Port)}
	return loopbackService{Unstructured: service, clientConfig: e2e.Object{"service": reference, "caBundle": e2e.Encode(string(chain))}}
}
