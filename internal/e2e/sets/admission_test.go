package sets

import (
	"encoding/json"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that a set's own admission does not keep it from getting further.

const admissionAPI = "admissionregistration.k8s.io/v1"

// matching is YAML for the writes of some resources in the site's namespace. It always matches a new
// Endpoints object too, by which a test can tell that it is in force.
func (s *setSite) matching(rulesKey, resources string) string {
	return "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + s.Namespace + "}}, " +
		rulesKey + `: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], scope: Namespaced, resources: [endpoints, ` + resources + `]}]`
}

func (s *setSite) webhook(kind, resources string, clientConfig e2e.Object) *unstructured.Unstructured {
	hook := s.object(admissionAPI, kind,
		"webhooks: [{name: "+e2e.FreshName()+".sets.example, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 30, "+s.matching("rules", resources)+"}]")
	require.NoError(s.T, e2e.PathOf("webhooks[0].clientConfig").Set(hook.Object, clientConfig))
	return hook
}

// deadWebhook names a Service that does not exist, so the server dials nothing.
func (s *setSite) deadWebhook(kind, resources string) *unstructured.Unstructured {
	return s.webhook(kind, resources, e2e.Object{"service": e2e.Object{"namespace": s.Namespace, "name": "absent"}})
}

// awaitAdmission waits until the site's admission refuses, or no longer does.
func (s *setSite) awaitAdmission(refuses bool) {
	s.T.Helper()
	probe := s.TryCreate(s.Manifest("Endpoints", ""))
	require.Eventually(s.T, func() bool { return (probe() != nil) == refuses }, e2e.Patience, e2e.Tick)
}

// unwantedAdmission returns, for each kind of admission, members that refuse new Secrets.
var unwantedAdmission = map[string]func(*setSite) []*unstructured.Unstructured{
	"a validating webhook": func(s *setSite) []*unstructured.Unstructured {
		return []*unstructured.Unstructured{s.deadWebhook("ValidatingWebhookConfiguration", "secrets")}
	},
	"a mutating webhook": func(s *setSite) []*unstructured.Unstructured {
		return []*unstructured.Unstructured{s.deadWebhook("MutatingWebhookConfiguration", "secrets")}
	},
	"a webhook that refuses the inventory too": func(s *setSite) []*unstructured.Unstructured {
		return []*unstructured.Unstructured{s.deadWebhook("ValidatingWebhookConfiguration", "secrets, configmaps")}
	},
	"a policy": func(s *setSite) []*unstructured.Unstructured {
		policy := s.object(admissionAPI, "ValidatingAdmissionPolicy",
			"spec: {validations: [{expression: 'false'}], matchConstraints: {"+s.matching("resourceRules", "secrets")+"}}")
		binding := s.object(admissionAPI, "ValidatingAdmissionPolicyBinding", "spec: {validationActions: [Deny], policyName: "+policy.GetName()+"}")
		return []*unstructured.Unstructured{policy, binding}
	},
	"a quota": func(s *setSite) []*unstructured.Unstructured {
		return []*unstructured.Unstructured{s.Manifest("ResourceQuota", "spec: {hard: "+noSecrets+"}")}
	},
}

const noSecrets = "{count/secrets: '0', count/endpoints: '0'}"

// installAdmission applies a set with that admission, and returns once it refuses.
func (s *setSite) installAdmission(a *e2e.Applier, set reconcile.Set, admission []*unstructured.Unstructured) {
	s.T.Helper()
	a.FinishSet(setWith(set, admission...))
	if admission[0].GetKind() == "ResourceQuota" {
		s.reportStatus(admission[0], "{hard: "+noSecrets+", used: "+noSecrets+"}")
	}
	s.awaitAdmission(true)
}

func TestSetPrunesUnwantedAdmissionThatStandsInItsWay(t *testing.T) {
	for name, render := range unwantedAdmission {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(e2e.OnRealWithWebhooks(t))
			a, admission, old := s.Applier(reconcile.Options{}), render(s), s.Manifest("ServiceAccount", "")
			s.installAdmission(a, s.set(old), admission)

			secret, web := s.secret(), s.Manifest("Deployment", "")
			_, _ = a.ApplySet(t.Context(), pruning(reconcile.PruneNever, s.set(secret, web)))
			s.requireMarked(admission...)

			require.Eventually(t, func() bool {
				_, err := a.ApplySet(t.Context(), s.set(secret, web))
				return err == nil && s.Get(web) != nil
			}, e2e.Patience, 5*e2e.Tick)
			// What does not stand in the way waits for the rollout, as ever.
			s.requireMarked(secret, old)
			s.rollOut(web)
			a.FinishSet(s.set(secret, web))
			s.requireAbsent(append(admission, old)...)
		})
	}
}

func TestSetKeepsUnwantedAdmissionThatRefusesNoMemberUntilItIsReady(t *testing.T) {
	s := newSetSite(e2e.OnRealWithWebhooks(t))
	a, hook, web := s.Applier(reconcile.Options{}), s.deadWebhook("ValidatingWebhookConfiguration", "secrets"), s.Manifest("Deployment", "")
	s.installAdmission(a, s.set(), []*unstructured.Unstructured{hook})
	a.RefusesSet(s.set(s.Edit(web, "spec: {replicas: -1}")), e2e.Words("replicas"))
	s.requireMarked(hook)
	require.False(t, a.MustApplySet(s.set(web)).Done)
	s.requireMarked(hook)
	s.rollOut(web)
	a.FinishSet(s.set(web))
	s.requireAbsent(hook)
}

// webhookBackend is a webhook that the test serves. It starts out down.
type webhookBackend struct {
	loopbackService
	isUp, denies atomic.Bool
}

func (s *setSite) serveWebhook(t *testing.T) *webhookBackend {
	backend := &webhookBackend{}
	backend.loopbackService = s.serveBehindService(t, func(w http.ResponseWriter, r *http.Request) {
		if !backend.isUp.Load() {
			panic(http.ErrAbortHandler)
		}
		var review admissionv1.AdmissionReview
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&review))
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: !backend.denies.Load(), Result: &metav1.Status{Message: "not wanted"}}
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	})
	return backend
}

func TestSetMendsTheBackendOfItsOwnWebhook(t *testing.T) {
	for _, kind := range e2e.Words("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration") {
		t.Run(kind, func(t *testing.T) {
			s := newSetSite(e2e.OnRealWithWebhooks(t))
			a, backend := s.Applier(reconcile.Options{}), s.serveWebhook(t)
			config, web, hook := s.configMap(), s.Manifest("Deployment", ""), s.webhook(kind, "configmaps", backend.clientConfig)
			late := e2e.Annotated(s.secret(), "readiness-group", "1")
			a.MustApplySet(s.set(backend.Unstructured, hook, config, web, late))
			s.awaitAdmission(true)

			mended := s.set(backend.Unstructured, hook, e2e.With(config, "new", "data", "key"), s.Edit(web, "container: {image: 'web:2'}"), late)
			result, err := a.ApplySet(t.Context(), mended)
			s.Wants(web, "spec: {template: {spec: {containers: [{image: 'web:2'}]}}}")
			require.NoError(t, err)
			require.Equal(t, reconcile.StateWaiting, resultFor(t, result.Members, config).State)
			require.Equal(t, "Progressing", result.Condition("Ready").Reason)
			s.requireAbsent(late)

			s.rollOut(web)
			backend.isUp.Store(true)
			a.SettleSet(mended)
			s.Wants(config, "data: {key: new}")
		})
	}
}

func TestSetIsProgressingWhileItsOperatorStarts(t *testing.T) {
	s := newSetSite(e2e.OnRealWithWebhooks(t))
	a, backend, crd := s.Applier(reconcile.Options{}), s.serveWebhook(t), s.newCRD("")
	widget, operator := crd.instance(), s.Manifest("Deployment", "")
	hook := s.webhook("ValidatingWebhookConfiguration", "widgets", backend.clientConfig)
	set := s.set(crd.Unstructured, backend.Unstructured, operator, hook, widget)
	a.Interleave(http.MethodPatch, hook.GetName(), nil, func() { s.awaitAdmission(true) })

	var result reconcile.SetResult
	require.Eventually(t, func() bool {
		result, _ = a.ApplySet(t.Context(), set)
		return s.Get(hook) != nil
	}, e2e.Patience, e2e.Tick)
	require.Equal(t, "Progressing", result.Condition("Ready").Reason, result.Message)
	crd.installed()
	result = a.MustApplySet(set)
	require.Equal(t, "Progressing", result.Condition("Ready").Reason, result.Message)
	require.Equal(t, reconcile.StateWaiting, resultFor(t, result.Members, widget).State)
	require.Contains(t, resultFor(t, result.Members, widget).Message, "webhook")
	require.Positive(t, result.RequeueAfter)

	// A webhook that answers with a denial is a failure.
	s.rollOut(operator)
	backend.isUp.Store(true)
	s.awaitAdmission(false)
	backend.denies.Store(true)
	a.RefusesSet(set, e2e.Words(widget.GetName(), "not wanted"))
	backend.denies.Store(false)
	a.FinishSet(set)
}

func TestSetFailsOnSomeoneElsesWebhookThatIsDown(t *testing.T) {
	s := newSetSite(e2e.OnRealWithWebhooks(t))
	a, secret, web := s.Applier(reconcile.Options{}), s.secret(), s.Manifest("Deployment", "")
	ours := s.deadWebhook("ValidatingWebhookConfiguration", "pods")
	s.Create(s.deadWebhook("ValidatingWebhookConfiguration", "secrets"), "admin")
	s.awaitAdmission(true)
	a.RefusesSet(s.set(ours, secret, web), e2e.Words(secret.GetName(), "webhook"))
	s.requireAbsent(web)
}

// A webhook that answers with a denial works, so its backend needs no mending.
func TestSetHoldsBackLaterGroupsWhenItsWebhookDenies(t *testing.T) {
	s := newSetSite(e2e.OnRealWithWebhooks(t))
	a, backend := s.Applier(reconcile.Options{}), s.serveWebhook(t)
	backend.isUp.Store(true)
	s.Create(backend.Unstructured, "admin")
	hook := s.webhook("ValidatingWebhookConfiguration", "jobs", backend.clientConfig)
	app := alwaysReady(e2e.Annotated(s.Manifest("Deployment", ""), "readiness-group", "2"))
	a.FinishSet(s.set(hook, app))
	backend.denies.Store(true)
	s.awaitAdmission(true)

	migration := e2e.Annotated(s.Manifest("Job", ""), "readiness-group", "1")
	next := alwaysReady(e2e.Annotated(s.Edit(app, "container: {image: 'web:2'}"), "readiness-group", "2"))
	a.RefusesSet(s.set(hook, migration, next), e2e.Words("not wanted"))
	s.Wants(app, "spec: {template: {spec: {containers: [{image: 'web:1'}]}}}")
}
