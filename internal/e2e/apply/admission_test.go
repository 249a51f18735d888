package apply

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

// serveOnLoopback serves until the test ends, and returns a webhook's clientConfig.
func serveOnLoopback(t *testing.T, handler http.HandlerFunc) e2e.Object {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return e2e.Object{"url": server.URL, "caBundle": e2e.Encode(string(authority))}
}

// mutation is the work of a mutating webhook. It edits the object, or refuses it with an error.
type mutation func(obj *unstructured.Unstructured) error

func (m mutation) answer(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	obj := &unstructured.Unstructured{}
	if err := errors.Join(utiljson.Unmarshal(request.Object.Raw, &obj.Object), m(obj)); err != nil {
		return &admissionv1.AdmissionResponse{UID: request.UID, Result: &metav1.Status{Message: err.Error()}}
	}
	var operations []e2e.Object
	for key, value := range obj.Object {
		operations = append(operations, e2e.Object{"op": "add", "path": "/" + key, "value": value})
	}
	patch, _ := json.Marshal(operations)
	return &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true, Patch: patch, PatchType: ptr.To(admissionv1.PatchTypeJSONPatch)}
}

// mutates registers a webhook for a resource in the namespace, and waits until the server calls it.
func mutates(t *testing.T, c *e2e.Cluster, operations, resource string, mutate mutation) {
	var isCalled atomic.Bool
	clientConfig := serveOnLoopback(t, func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&review))
		if review.Request.Kind.Kind == "ServiceAccount" {
			isCalled.Store(true)
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		} else {
			review.Response = mutate.answer(review.Request)
		}
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	})
	registration := &unstructured.Unstructured{Object: e2e.Parse(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: `+e2e.FreshName()+`}
webhooks:
  - name: hook.scenarios.example
    sideEffects: None
    admissionReviewVersions: [v1]
    timeoutSeconds: 30
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+c.Namespace+`}}
    rules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [`+operations+`], resources: [`+resource+`]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts]}`)}
	require.NoError(t, e2e.PathOf("webhooks[0].clientConfig").Set(registration.Object, clientConfig))
	c.Create(registration, "admin")
	probe := c.TryCreate(c.Manifest("ServiceAccount", `{}`))
	require.Eventually(t, func() bool { return probe() == nil && isCalled.Load() }, e2e.Patience, e2e.Tick)
}

var (
	firstEnvValue = e2e.PathOf("spec.template.spec.containers[0].env[0].value")
	firstImage    = e2e.PathOf("spec.template.spec.containers[0].image")
)

func settingEnv(value func(name string) string) mutation {
	return func(obj *unstructured.Unstructured) error { return firstEnvValue.Set(obj.Object, value(obj.GetName())) }
}

func TestWhatAWebhookSetsOnCreateIsNoReasonToRecreate(t *testing.T) {
	for name, mutate := range map[string]mutation{
		"a constant":         settingEnv(func(string) string { return "fixed" }),
		"the name":           settingEnv(func(name string) string { return "job/" + name }),
		"a hash of the name": settingEnv(func(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(name))) }),
		"the name's length":  settingEnv(func(name string) string { return fmt.Sprint(len(name)) }),
		"the name's end":     settingEnv(func(name string) string { return name[len(name)-1:] }),
		"a serial number":    settingEnv(func(string) string { return e2e.FreshName() }),
		"it needs a name": func(obj *unstructured.Unstructured) error {
			if obj.GetName() == "" {
				return errors.New("it has no name")
			}
			return firstEnvValue.Set(obj.Object, "fixed")
		},
		"an item of an atomic list": func(obj *unstructured.Unstructured) error {
			return e2e.PathOf("spec.template.spec.containers[0].args").Set(obj.Object, []any{"run", "--job=" + obj.GetName(), "--id=" + e2e.FreshName()})
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := e2e.OnRealWithWebhooks(t)
			mutates(t, c, "CREATE", "jobs", mutate)
			for _, s := range e2e.Strategies {
				restarted := func() *e2e.Applier { return c.Applier(s.Options(reconcile.Options{})) }
				const container = `args: [run], env: [{name: ID, value: unset}]`
				job := s.Mark(e2e.Recreatable(c.Manifest("Job", `container: {`+container+`}`)))
				old := restarted().Must(reconcile.Created, job).Object

				a := restarted()
				a.Must(reconcile.Unchanged, job)
				a.Requests()
				a.Must(reconcile.Unchanged, job)
				assert.Equal(t, []string{"GET"}, a.Requests(), "the dry runs are not repeated")
				labelled := restarted().Must(reconcile.Updated, e2e.With(job, "1", "metadata", "labels", "a")).Object
				assert.Equal(t, old.GetUID(), labelled.GetUID())
				restarted().Must(reconcile.Recreated, s.Mark(e2e.Recreatable(c.Edit(job, `container: {image: "task:2", `+container+`}`))))
			}
		})
	}
}

func TestWhatAWebhookTakesFromTheClockIsNoReasonToRecreate(t *testing.T) {
	var day atomic.Int64
	today := func(string) string { return fmt.Sprint("day-", day.Load()) }
	adding := func(path string, value func() any) mutation {
		return func(obj *unstructured.Unstructured) error {
			if len(e2e.PathOf(path).Get(obj.Object)) > 0 {
				return nil
			}
			return e2e.PathOf(path).Set(obj.Object, value())
		}
	}
	for name, mutate := range map[string]mutation{
		"overwrites ours":    settingEnv(today),
		"adds an annotation": adding("spec.template.metadata.annotations.born", func() any { return today("") }),
		"adds a random key":  adding("spec.template.metadata.annotations", func() any { return e2e.Object{e2e.FreshName(): "a"} }),
		"adds a volume":      adding("spec.template.spec.volumes", func() any { return []any{e2e.Object{"name": e2e.FreshName()}} }),
		"adds a container": adding("spec.template.spec.initContainers", func() any {
			return []any{e2e.Object{"name": "init", "image": "init:1", "args": []any{today("")}}}
		}),
	} {
		t.Run(name, func(t *testing.T) {
			c := e2e.OnRealWithWebhooks(t)
			mutates(t, c, "CREATE", "jobs", func(obj *unstructured.Unstructured) error {
				image := strings.TrimPrefix(firstImage.Get(obj.Object)[0].(string), "mirror/")
				return errors.Join(firstImage.Set(obj.Object, "mirror/"+image), mutate(obj))
			})
			for _, s := range e2e.Strategies {
				const env = `env: [{name: ID, value: unset}]`
				job := c.Manifest("Job", `container: {`+env+`}`)
				nextDay := func(action reconcile.Action, desired *unstructured.Unstructured) {
					t.Helper()
					day.Add(1)
					c.Applier(s.Options(reconcile.Options{})).Must(action, s.Mark(e2e.Recreatable(desired)))
				}
				nextDay(reconcile.Created, job)
				nextDay(reconcile.Unchanged, job)
				nextDay(reconcile.Recreated, c.Edit(job, `container: {image: "task:2", `+env+`}`))
			}
		})
	}
}

func TestAChangeThatAnUnsteadyWebhookHidesIsReported(t *testing.T) {
	c := e2e.OnRealWithWebhooks(t)
	mutates(t, c, "CREATE", "jobs", func(obj *unstructured.Unstructured) error {
		return firstEnvValue.Set(obj.Object, fmt.Sprint(firstEnvValue.Get(obj.Object)[0], e2e.FreshName()))
	})
	for _, s := range e2e.Strategies {
		a, job := c.Applier(s.Options(reconcile.Options{})), c.Manifest("Job", `container: {env: [{name: ID, value: a}]}`)
		a.Must(reconcile.Created, s.Mark(e2e.Recreatable(job)))
		result := a.Must(reconcile.Unchanged, s.Mark(e2e.Recreatable(c.Edit(job, `container: {env: [{name: ID, value: b}]}`))))
		assert.Contains(t, fmt.Sprint(result.Warnings), `env[name="ID"].value`)
	}
}

func TestRecreateSparesAnObjectWhoseCopyIsRefused(t *testing.T) {
	c := e2e.OnRealWithWebhooks(t)
	mutates(t, c, "CREATE", "jobs", func(obj *unstructured.Unstructured) error {
		if !strings.HasSuffix(obj.GetName(), "-job") {
			return errors.New("the name must end in -job")
		}
		return firstEnvValue.Set(obj.Object, "fixed")
	})
	for _, s := range e2e.Strategies {
		job := c.Named(e2e.FreshName()+"-job", "Job", e2e.Parse(t, `container: {env: [{name: ID, value: unset}]}`))
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Created, s.Mark(job))
		err := survives(c, s, job, e2e.Words("must end in -job", "ignore the field"))
		require.ErrorAs(t, err, new(*reconcile.ImmutableError))
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, s.Mark(e2e.Recreatable(job)), reconcile.WithIgnore(firstEnvValue.String()))
	}
}

func TestASecretKeyThatTheCacheLacksIsMasked(t *testing.T) {
	c := e2e.OnRealWithWebhooks(t)
	mutates(t, c, "UPDATE", "secrets", func(obj *unstructured.Unstructured) error {
		if obj.GetLabels()["refused"] == "" {
			return nil
		}
		return fmt.Errorf("no good: %v", jsonval.Map(obj.Object, "data"))
	})
	for _, s := range e2e.Strategies {
		secret := s.Mark(c.Manifest("Secret", `stringData: {password: `+planted[0]+`}`))
		cache := c.Snapshot(secret)
		a := c.Applier(s.Options(reconcile.Options{Cache: cache.As(&corev1.Secret{})}))
		a.Must(reconcile.Created, secret)
		cache.Sync()
		a.Must(reconcile.Unchanged, secret)
		c.Patch(secret, "rotator", `stringData: {newest: `+planted[2]+`}`)

		refused := e2e.With(secret, "yes", "metadata", "labels", "refused")
		_ = a.Refuses(refused, e2e.Words("no good", "***"))
		leaksNothing(a, c, refused, true)

		// The key may also come between our read from the server and our write.
		racing := c.Applier(s.Options(reconcile.Options{}))
		racing.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method != http.MethodGet {
				c.Patch(secret, "rotator", `stringData: {later: `+planted[1]+`}`)
			}
			return server.RoundTrip(r)
		}
		leaksNothing(racing, c, refused, true)
	}
}
