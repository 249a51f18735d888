package reconcile_test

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

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

func onRealWithWebhooks(t *testing.T) *cluster { return connect(t, testenv.WithWebhooks(t)) }

// serveOnLoopback serves until the test ends, and returns a webhook's clientConfig.
func serveOnLoopback(t *testing.T, handler http.HandlerFunc) object {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return object{"url": server.URL, "caBundle": encode(string(authority))}
}

// mutation is the work of a mutating webhook. It edits the object, or refuses it with an error.
type mutation func(obj *unstructured.Unstructured) error

func (m mutation) answer(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	obj := &unstructured.Unstructured{}
	if err := errors.Join(utiljson.Unmarshal(request.Object.Raw, &obj.Object), m(obj)); err != nil {
		return &admissionv1.AdmissionResponse{UID: request.UID, Result: &metav1.Status{Message: err.Error()}}
	}
	var operations []object
	for key, value := range obj.Object {
		operations = append(operations, object{"op": "add", "path": "/" + key, "value": value})
	}
	patch, _ := json.Marshal(operations)
	return &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true, Patch: patch, PatchType: ptr.To(admissionv1.PatchTypeJSONPatch)}
}

// mutates registers a webhook for a resource in the namespace, and waits until the server calls it.
func (c *cluster) mutates(t *testing.T, operations, resource string, mutate mutation) {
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
	registration := &unstructured.Unstructured{Object: parse(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: `+freshName()+`}
webhooks:
  - name: hook.scenarios.example
    sideEffects: None
    admissionReviewVersions: [v1]
    timeoutSeconds: 30
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+c.ns+`}}
    rules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [`+operations+`], resources: [`+resource+`]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts]}`)}
	require.NoError(t, pathOf("webhooks[0].clientConfig").Set(registration.Object, clientConfig))
	c.create(registration, "admin")
	probe := c.tryCreate(c.manifest("ServiceAccount", `{}`))
	require.Eventually(t, func() bool { return probe() == nil && isCalled.Load() }, patience, tick)
}

var (
	firstEnvValue = pathOf("spec.template.spec.containers[0].env[0].value")
	firstImage    = pathOf("spec.template.spec.containers[0].image")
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
		"a serial number":    settingEnv(func(string) string { return freshName() }),
		"it needs a name": func(obj *unstructured.Unstructured) error {
			if obj.GetName() == "" {
				return errors.New("it has no name")
			}
			return firstEnvValue.Set(obj.Object, "fixed")
		},
		"an item of an atomic list": func(obj *unstructured.Unstructured) error {
			return pathOf("spec.template.spec.containers[0].args").Set(obj.Object, []any{"run", "--job=" + obj.GetName(), "--id=" + freshName()})
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := onRealWithWebhooks(t)
			c.mutates(t, "CREATE", "jobs", mutate)
			for _, s := range strategies {
				restarted := func() *applier { return c.applier(s.options(reconcile.Options{})) }
				const container = `args: [run], env: [{name: ID, value: unset}]`
				job := s.mark(recreatable(c.manifest("Job", `container: {`+container+`}`)))
				old := restarted().must(reconcile.Created, job).Object

				a := restarted()
				a.must(reconcile.Unchanged, job)
				a.requests()
				a.must(reconcile.Unchanged, job)
				assert.Equal(t, []string{"GET"}, a.requests(), "the dry runs are not repeated")
				labelled := restarted().must(reconcile.Updated, with(job, "1", "metadata", "labels", "a")).Object
				assert.Equal(t, old.GetUID(), labelled.GetUID())
				restarted().must(reconcile.Recreated, s.mark(recreatable(c.edit(job, `container: {image: "task:2", `+container+`}`))))
			}
		})
	}
}

func TestWhatAWebhookTakesFromTheClockIsNoReasonToRecreate(t *testing.T) {
	var day atomic.Int64
	today := func(string) string { return fmt.Sprint("day-", day.Load()) }
	adding := func(path string, value func() any) mutation {
		return func(obj *unstructured.Unstructured) error {
			if len(pathOf(path).Get(obj.Object)) > 0 {
				return nil
			}
			return pathOf(path).Set(obj.Object, value())
		}
	}
	for name, mutate := range map[string]mutation{
		"overwrites ours":    settingEnv(today),
		"adds an annotation": adding("spec.template.metadata.annotations.born", func() any { return today("") }),
		"adds a random key":  adding("spec.template.metadata.annotations", func() any { return object{freshName(): "a"} }),
		"adds a volume":      adding("spec.template.spec.volumes", func() any { return []any{object{"name": freshName()}} }),
		"adds a container": adding("spec.template.spec.initContainers", func() any {
			return []any{object{"name": "init", "image": "init:1", "args": []any{today("")}}}
		}),
	} {
		t.Run(name, func(t *testing.T) {
			c := onRealWithWebhooks(t)
			c.mutates(t, "CREATE", "jobs", func(obj *unstructured.Unstructured) error {
				image := strings.TrimPrefix(firstImage.Get(obj.Object)[0].(string), "mirror/")
				return errors.Join(firstImage.Set(obj.Object, "mirror/"+image), mutate(obj))
			})
			for _, s := range strategies {
				const env = `env: [{name: ID, value: unset}]`
				job := c.manifest("Job", `container: {`+env+`}`)
				nextDay := func(action reconcile.Action, desired *unstructured.Unstructured) {
					t.Helper()
					day.Add(1)
					c.applier(s.options(reconcile.Options{})).must(action, s.mark(recreatable(desired)))
				}
				nextDay(reconcile.Created, job)
				nextDay(reconcile.Unchanged, job)
				nextDay(reconcile.Recreated, c.edit(job, `container: {image: "task:2", `+env+`}`))
			}
		})
	}
}

func TestAChangeThatAnUnsteadyWebhookHidesIsReported(t *testing.T) {
	c := onRealWithWebhooks(t)
	c.mutates(t, "CREATE", "jobs", func(obj *unstructured.Unstructured) error {
		return firstEnvValue.Set(obj.Object, fmt.Sprint(firstEnvValue.Get(obj.Object)[0], freshName()))
	})
	for _, s := range strategies {
		a, job := c.applier(s.options(reconcile.Options{})), c.manifest("Job", `container: {env: [{name: ID, value: a}]}`)
		a.must(reconcile.Created, s.mark(recreatable(job)))
		result := a.must(reconcile.Unchanged, s.mark(recreatable(c.edit(job, `container: {env: [{name: ID, value: b}]}`))))
		assert.Contains(t, fmt.Sprint(result.Warnings), `env[name="ID"].value`)
	}
}

func TestRecreateSparesAnObjectWhoseCopyIsRefused(t *testing.T) {
	c := onRealWithWebhooks(t)
	c.mutates(t, "CREATE", "jobs", func(obj *unstructured.Unstructured) error {
		if !strings.HasSuffix(obj.GetName(), "-job") {
			return errors.New("the name must end in -job")
		}
		return firstEnvValue.Set(obj.Object, "fixed")
	})
	for _, s := range strategies {
		job := c.named(freshName()+"-job", "Job", parse(t, `container: {env: [{name: ID, value: unset}]}`))
		c.applier(s.options(reconcile.Options{})).must(reconcile.Created, s.mark(job))
		err := c.survives(s, job, words("must end in -job", "ignore the field"))
		require.ErrorAs(t, err, new(*reconcile.ImmutableError))
		c.applier(s.options(reconcile.Options{})).must(reconcile.Unchanged, s.mark(recreatable(job)), reconcile.WithIgnore(firstEnvValue.String()))
	}
}

func TestASecretKeyThatTheCacheLacksIsMasked(t *testing.T) {
	c := onRealWithWebhooks(t)
	c.mutates(t, "UPDATE", "secrets", func(obj *unstructured.Unstructured) error {
		if obj.GetLabels()["refused"] == "" {
			return nil
		}
		return fmt.Errorf("no good: %v", jsonval.Map(obj.Object, "data"))
	})
	for _, s := range strategies {
		secret := s.mark(c.manifest("Secret", `stringData: {password: `+planted[0]+`}`))
		cache := c.snapshot(secret)
		a := c.applier(s.options(reconcile.Options{Cache: cache.as(&corev1.Secret{})}))
		a.must(reconcile.Created, secret)
		cache.sync()
		a.must(reconcile.Unchanged, secret)
		c.patch(secret, "rotator", `stringData: {newest: `+planted[2]+`}`)

		refused := with(secret, "yes", "metadata", "labels", "refused")
		_ = a.refuses(refused, words("no good", "***"))
		a.leaksNothing(c, refused, true)

		// The key may also come between our read from the server and our write.
		racing := c.applier(s.options(reconcile.Options{}))
		racing.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method != http.MethodGet {
				c.patch(secret, "rotator", `stringData: {later: `+planted[1]+`}`)
			}
			return server.RoundTrip(r)
		}
		racing.leaksNothing(c, refused, true)
	}
}
