package apply

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// survives applies a manifest with recreate, and requires an error and an untouched object.
func survives(c *e2e.Cluster, s e2e.Strategy, desired *unstructured.Unstructured, want []string, opts ...reconcile.Option) error {
	c.T.Helper()
	before := c.Get(desired)
	a := c.Applier(s.Options(reconcile.Options{}))
	err := a.Refuses(s.Mark(e2e.Recreatable(desired)), want, opts...)
	require.NotContains(c.T, a.Requests(), "DELETE")
	require.Equal(c.T, before, c.Get(desired))
	return err
}

func TestImmutableFields(t *testing.T) {
	for _, tc := range []struct{ kind, from, to, field string }{
		{"Job", `{}`, `container: {image: "task:2"}`, "spec.template"},
		{"RoleBinding", `{}`, `roleRef: {name: writer}`, "roleRef"},
		{"StatefulSet", `spec: {serviceName: a}`, `spec: {serviceName: b}`, "spec"},
		{"Service", `spec: {ports: [{port: 80}]}`, `spec: {clusterIP: None, ports: [{port: 80}]}`, "spec.clusterIPs[0]"},
		{"ConfigMap", `{immutable: true, data: {a: "1"}}`, `{immutable: true, data: {a: "2"}}`, "data"},
		{"Scaler", `spec: {target: a}`, `spec: {target: b}`, "spec.target"},
	} {
		t.Run(tc.kind, func(t *testing.T) {
			e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
				a := c.Applier(s.Options(reconcile.Options{}))
				first := c.Manifest(tc.kind, tc.from)
				old := a.Must(reconcile.Created, s.Mark(first)).Object
				desired := s.Mark(c.Edit(first, tc.to))

				err := a.Refuses(desired, e2e.Words("eno.azure.io/recreate"))
				var immutable *reconcile.ImmutableError
				require.ErrorAs(t, err, &immutable)
				assert.Equal(t, []string{tc.field}, immutable.Fields)
				assert.True(t, apierrors.IsInvalid(err))
				assert.False(t, reconcile.IsTerminal(err), "deleting the object by hand lets it pass")

				planned, err := a.Plan(t.Context(), e2e.Recreatable(desired))
				require.NoError(t, err)
				require.Equal(t, reconcile.Recreated, planned.Action)
				require.Equal(t, old, c.Get(desired))

				result := a.Must(reconcile.Recreated, e2e.Recreatable(desired))
				assert.NotEqual(t, old.GetUID(), result.Object.GetUID())
				assert.NotEmpty(t, result.Changes)
				assert.Equal(t, planned.Changes, result.Changes)
				c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, e2e.Recreatable(desired))
			})
		})
	}
}

func TestRecreateSparesAnInvalidManifest(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		job := c.Manifest("Job", `{}`)
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Created, s.Mark(job))
		err := survives(c, s, c.Edit(job, `{container: {image: "task:2"}, spec: {parallelism: -1}}`), e2e.Words("parallelism", "correct the manifest"))
		assert.True(t, reconcile.IsTerminal(err))
	})
}

func TestRecreateSparesDataAndNamespaces(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		volume := c.Manifest("PersistentVolume", `{}`)
		c.Create(volume, "someone")
		err := survives(c, s, c.Edit(volume, `spec: {hostPath: {path: /other}}`), e2e.Words("never deletes a PersistentVolume"))
		require.ErrorAs(t, err, new(*reconcile.ImmutableError))

		crd := &unstructured.Unstructured{Object: e2e.CustomKind(e2e.FreshName()+".example", "v1")}
		c.Install(crd.Object)
		require.Eventually(t, func() bool { return isEstablished(c.Get(crd)) }, e2e.Patience, e2e.Tick)
		_ = survives(c, s, e2e.With(crd, "Cluster", "spec", "scope"), e2e.Words("never deletes a CustomResourceDefinition"))
	})
}

func TestRecreateSparesAServiceThatHoldsItsOwnPort(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		service := c.Manifest("Service", `spec: {type: LoadBalancer, loadBalancerClass: a.example/a, ports: [{port: 80}]}`)
		port := e2e.PathOf("spec.ports[0].nodePort").Get(c.Create(service, "someone").Object)[0]
		_ = survives(c, s, c.Edit(service, fmt.Sprintf(`spec: {type: LoadBalancer, loadBalancerClass: a.example/b, ports: [{port: 80, nodePort: %d}]}`, port)),
			e2e.Words("holds its own nodePort"))
	})
}

// ranged is a kind whose fields constrain each other.
const ranged = `
type: object
properties:
  spec:
    type: object
    x-kubernetes-validations:
      - {rule: "!has(self.min) || !has(self.max) || self.min <= self.max", message: min exceeds max}
      - {rule: "!(has(self.a) && has(self.b))", message: a and b exclude each other}
    properties:
      min: {type: integer}
      max: {type: integer}
      a: {type: string}
      b: {type: string}
      zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}`

func TestRecreateSparesWhatALiveValueMakesInvalid(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		sample := c.InstallKind(ranged, "v1")
		c.Create(e2e.With(sample, e2e.Object{"min": int64(5), "max": int64(9), "zone": "east", "a": "x"}, "spec"), "someone")
		ignore := reconcile.WithIgnore("spec.min", "spec.zone")

		_ = survives(c, s, e2e.With(sample, e2e.Object{"min": int64(1), "max": int64(2), "zone": "east"}, "spec"), e2e.Words("min exceeds max", "ignored"), ignore)
		// The full update fails too, but for the ignored zone, which nobody asked to change.
		_ = survives(c, s, e2e.With(sample, e2e.Object{"min": int64(1), "max": int64(2), "zone": "west"}, "spec"), e2e.Words("min exceeds max"), ignore)

		if s != "replace" {
			rival := e2e.With(sample, e2e.Object{"zone": "east", "b": "x"}, "spec")
			_ = survives(c, s, rival, e2e.Words("exclude each other", "eno.azure.io/replace-when"), ignore)
			c.Applier(reconcile.Options{}).Must(reconcile.Updated, e2e.Annotated(rival, "replace-when", "has(self.spec.a)"))
		}
	})
}

// deny installs a policy that refuses an operation on the namespace's objects of a resource, and
// waits until probe meets it.
func deny(c *e2e.Cluster, operation, resource, message string, probe func() error) {
	name := e2e.FreshName()
	for _, text := range []string{`
kind: ValidatingAdmissionPolicy
spec:
  matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [` + operation + `], resources: [` + resource + `]}]}
  validations: [{expression: "false", messageExpression: '` + message + `'}]`, `
kind: ValidatingAdmissionPolicyBinding
spec:
  policyName: ` + name + `
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + c.Namespace + `}}}`,
	} {
		u := &unstructured.Unstructured{Object: e2e.Parse(c.T, text)}
		u.SetAPIVersion("admissionregistration.k8s.io/v1")
		u.SetName(name)
		c.Create(u, "admin")
	}
	require.Eventually(c.T, func() bool { return apierrors.IsInvalid(probe()) }, e2e.Patience, e2e.Tick)
}

func TestRecreateSparesWhatAPolicyProtects(t *testing.T) {
	c := e2e.OnReal(t)
	configMap, job := c.Manifest("ConfigMap", `data: {a: "1"}`), c.Manifest("Job", `{}`)
	live := c.Create(configMap, "someone")
	c.Create(job, "someone")
	deny(c, "UPDATE", "configmaps", `"frozen"`, func() error {
		_, err := c.Endpoint(live).Update(t.Context(), live, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	deny(c, "CREATE", "jobs", `"no new jobs"`, c.TryCreate(job))

	for _, s := range e2e.Strategies {
		for _, err := range []error{
			survives(c, s, c.Edit(configMap, `data: {a: "2"}`), e2e.Words("frozen")),
			survives(c, s, c.Edit(job, `container: {image: "task:2"}`), e2e.Words("no new jobs")),
			c.Applier(s.Options(reconcile.Options{})).Refuses(s.Mark(c.Manifest("Job", `{}`)), e2e.Words("no new jobs")),
		} {
			assert.False(t, reconcile.IsTerminal(err), "%v", err)
			assert.False(t, errors.As(err, new(*reconcile.ImmutableError)), "%v", err)
		}
	}
}

func TestRecreateSparesWhatAWebhookProtects(t *testing.T) {
	c := e2e.OnFake(t)
	// Hiding this value changes the words by which a webhook's refusal is known.
	desired := c.Manifest("Secret", `stringData: {user: webhook}`)
	c.Create(desired, "someone")
	denial := apierrors.NewInvalid(desired.GroupVersionKind().GroupKind(), desired.GetName(), nil)
	denial.ErrStatus.Message = `admission webhook "guard.example" denied the request: data: field is immutable`
	denial.ErrStatus.Details.Causes = []metav1.StatusCause{{Field: "data"}}
	for _, s := range e2e.Strategies {
		a := c.Applier(s.Options(reconcile.Options{}))
		a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method == http.MethodPut || r.Method == http.MethodPatch {
				return e2e.Refusal(r, denial), nil
			}
			return server.RoundTrip(r)
		}
		_ = a.Refuses(s.Mark(e2e.Recreatable(c.Edit(desired, `stringData: {user: other}`))), e2e.Words("guard.example"))
		assert.NotContains(t, a.Requests(), "DELETE")
	}
}

func TestRecreateSparesAnObjectThatChangedMeanwhile(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		job := c.Manifest("Job", `{}`)
		c.Create(job, "someone")
		desired := c.Edit(job, `container: {image: "task:2"}`)
		var theirs *unstructured.Unstructured
		a := c.Applier(s.Options(reconcile.Options{}))
		a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method == http.MethodDelete && theirs == nil {
				c.Delete(job)
				theirs = c.Create(desired, "someone")
			}
			return server.RoundTrip(r)
		}
		result := a.Must(reconcile.Updated, s.Mark(e2e.Recreatable(desired)))
		assert.Equal(t, theirs.GetUID(), result.Object.GetUID())
	})
}

func TestRecreateWaitsForFinalizers(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		job := c.Manifest("Job", `metadata: {finalizers: [scenarios.example/theirs]}`)
		c.Create(job, "someone")
		desired := s.Mark(e2e.Recreatable(c.Edit(job, `container: {image: "task:2"}`)))
		a := c.Applier(s.Options(reconcile.Options{}))

		planned, err := a.Plan(t.Context(), desired)
		require.NoError(t, err)
		assert.Positive(t, a.Must(reconcile.Deleted, desired).RequeueAfter)
		assert.Equal(t, reconcile.Deleted, planned.Action)
		c.Wants(job, `metadata: {finalizers: [scenarios.example/theirs]}`)
		a.Requests()
		assert.Positive(t, a.Must(reconcile.Skipped, desired).RequeueAfter)
		assert.Empty(t, a.Writes())

		c.Patch(job, "someone", `metadata: {finalizers: null}`)
		a.Must(reconcile.Created, desired)
	})
}

func TestRecreateSparesAnObjectWhoseMetadataIsInTheWay(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		controlledBy := func(uid string) string {
			return `metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: a, uid: ` + uid + `, controller: true}]}`
		}
		desired := c.Manifest("ConfigMap", controlledBy("ours"))
		c.Create(c.Edit(desired, controlledBy("theirs")), "someone")
		_ = survives(c, s, desired, e2e.Words("ownerReferences"))
	})
}

func TestRecreateSparesWhatADryRunCannotCheck(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		ours, theirs := c.Manifest("Service", `spec: {ports: [{port: 80}]}`), c.Manifest("Service", `spec: {ports: [{port: 80}]}`)
		c.Create(ours, "someone")
		address := e2e.PathOf("spec.clusterIP").Get(c.Create(theirs, "someone").Object)[0]
		ours = e2e.With(ours, address, "spec", "clusterIP")
		_ = survives(c, s, ours, e2e.Words("is taken"))
		c.Delete(theirs)
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Recreated, s.Mark(e2e.Recreatable(ours)))

		job := c.Manifest("Job", `{}`)
		c.Create(job, "someone")
		_ = survives(c, s, c.Edit(job, `container: {args: [`+strings.Repeat("x", 1700<<10)+`]}`), e2e.Words("too large"))
	})
}

func TestRecreateSparesWhatAdmissionWouldChangeAgain(t *testing.T) {
	c := e2e.OnReal(t)
	class := &unstructured.Unstructured{Object: e2e.Parse(t, `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: a, scheduling: {nodeSelector: {sandbox: a}}}`)}
	class.SetName(e2e.FreshName())
	c.Create(class, "admin")
	for _, s := range e2e.Strategies {
		pod := s.Mark(e2e.Recreatable(c.Manifest("Pod", `spec: {nodeSelector: {zone: a}, runtimeClassName: `+class.GetName()+`}`)))
		fresh := func() *e2e.Applier { return c.Applier(s.Options(reconcile.Options{})) }
		fresh().Must(reconcile.Created, pod)
		c.Wants(pod, `spec: {nodeSelector: {zone: a, sandbox: a}}`)
		fresh().Must(reconcile.Unchanged, pod)
		fresh().Must(reconcile.Updated, e2e.With(pod, "1", "metadata", "labels", "a"))
		fresh().Must(reconcile.Recreated, e2e.With(pod, "b", "spec", "nodeSelector", "zone"))
	}
}

func TestRecreateLearnsOfTheFallbackInTime(t *testing.T) {
	c := e2e.OnRealWithoutSSA(t)
	job := c.Manifest("Job", `container: {env: [{name: A}]}`)
	c.Applier(reconcile.Options{}).Must(reconcile.Created, job)
	c.Applier(reconcile.Options{}).Must(reconcile.Recreated, e2e.Recreatable(c.Edit(job, `{}`)))
}

func TestDroppingHeadlessTakesARecreate(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		headless := c.Manifest("Service", `spec: {clusterIP: None, ports: [{port: 80}]}`)
		cache := c.Snapshot(headless)
		a := c.Applier(s.Options(reconcile.Options{Cache: cache.As(headless)}))
		old := a.Must(reconcile.Created, s.Mark(headless)).Object
		cache.Sync()
		desired := s.Mark(c.Edit(headless, `spec: {ports: [{port: 81}]}`))
		var immutable *reconcile.ImmutableError
		require.ErrorAs(t, a.Refuses(desired, e2e.Words("eno.azure.io/recreate")), &immutable)
		assert.Equal(t, []string{"spec.clusterIP"}, immutable.Fields)
		_ = survives(c, s, c.Edit(headless, `spec: {ports: [{port: -1}]}`), e2e.Words("correct the manifest"))
		require.Equal(t, old, c.Get(headless))

		live := a.Must(reconcile.Recreated, e2e.Recreatable(desired)).Object
		assert.NotEqual(t, []any{"None"}, e2e.PathOf("spec.clusterIP").Get(live.Object))
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, e2e.Recreatable(desired))
	})
}

func TestAnInvalidManifestWithoutReplicasIsBlamedItself(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, web := c.Applier(s.Options(reconcile.Options{})), c.Manifest("Deployment", `{}`)
		a.Must(reconcile.Created, s.Mark(web))
		c.Patch(web, "autoscaler", `spec: {replicas: 3}`)
		err := a.Refuses(s.Mark(c.Edit(web, `container: {image: ""}`)), e2e.Words("correct the manifest"))
		assert.True(t, reconcile.IsTerminal(err))
	})
}
