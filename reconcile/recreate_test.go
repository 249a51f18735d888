package reconcile_test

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

	"github.com/kconverge/kconverge/reconcile"
)

func recreatable(u *unstructured.Unstructured) *unstructured.Unstructured {
	return annotated(u, "recreate", "true")
}

// survives applies a manifest with recreate, and requires an error and an untouched object.
func (c *cluster) survives(s strategy, desired *unstructured.Unstructured, want []string, opts ...reconcile.Option) error {
	c.t.Helper()
	before := c.get(desired)
	a := c.applier(s.options(reconcile.Options{}))
	err := a.refuses(s.mark(recreatable(desired)), want, opts...)
	require.NotContains(c.t, a.requests(), "DELETE")
	require.Equal(c.t, before, c.get(desired))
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
			underEach(t, func(t *testing.T, c *cluster, s strategy) {
				a := c.applier(s.options(reconcile.Options{}))
				first := c.manifest(tc.kind, tc.from)
				old := a.must(reconcile.Created, s.mark(first)).Object
				desired := s.mark(c.edit(first, tc.to))

				err := a.refuses(desired, words("eno.azure.io/recreate"))
				var immutable *reconcile.ImmutableError
				require.ErrorAs(t, err, &immutable)
				assert.Equal(t, []string{tc.field}, immutable.Fields)
				assert.True(t, apierrors.IsInvalid(err))
				assert.False(t, reconcile.IsTerminal(err), "deleting the object by hand lets it pass")

				planned, err := a.Plan(t.Context(), recreatable(desired))
				require.NoError(t, err)
				require.Equal(t, reconcile.Recreated, planned.Action)
				require.Equal(t, old, c.get(desired))

				result := a.must(reconcile.Recreated, recreatable(desired))
				assert.NotEqual(t, old.GetUID(), result.Object.GetUID())
				assert.NotEmpty(t, result.Changes)
				assert.Equal(t, planned.Changes, result.Changes)
				c.applier(s.options(reconcile.Options{})).must(reconcile.Unchanged, recreatable(desired))
			})
		})
	}
}

func TestRecreateSparesAnInvalidManifest(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		job := c.manifest("Job", `{}`)
		c.applier(s.options(reconcile.Options{})).must(reconcile.Created, s.mark(job))
		err := c.survives(s, c.edit(job, `{container: {image: "task:2"}, spec: {parallelism: -1}}`), words("parallelism", "correct the manifest"))
		assert.True(t, reconcile.IsTerminal(err))
	})
}

func TestRecreateSparesDataAndNamespaces(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		volume := c.manifest("PersistentVolume", `{}`)
		c.create(volume, "someone")
		err := c.survives(s, c.edit(volume, `spec: {hostPath: {path: /other}}`), words("never deletes a PersistentVolume"))
		require.ErrorAs(t, err, new(*reconcile.ImmutableError))

		crd := &unstructured.Unstructured{Object: customKind(freshName()+".example", "v1")}
		c.install(crd.Object)
		require.Eventually(t, func() bool { return isEstablished(c.get(crd)) }, patience, tick)
		_ = c.survives(s, with(crd, "Cluster", "spec", "scope"), words("never deletes a CustomResourceDefinition"))
	})
}

func TestRecreateSparesAServiceThatHoldsItsOwnPort(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		service := c.manifest("Service", `spec: {type: LoadBalancer, loadBalancerClass: a.example/a, ports: [{port: 80}]}`)
		port := pathOf("spec.ports[0].nodePort").Get(c.create(service, "someone").Object)[0]
		_ = c.survives(s, c.edit(service, fmt.Sprintf(`spec: {type: LoadBalancer, loadBalancerClass: a.example/b, ports: [{port: 80, nodePort: %d}]}`, port)),
			words("holds its own nodePort"))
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
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		sample := c.installKind(ranged, "v1")
		c.create(with(sample, object{"min": int64(5), "max": int64(9), "zone": "east", "a": "x"}, "spec"), "someone")
		ignore := reconcile.WithIgnore("spec.min", "spec.zone")

		_ = c.survives(s, with(sample, object{"min": int64(1), "max": int64(2), "zone": "east"}, "spec"), words("min exceeds max", "ignored"), ignore)
		// The full update fails too, but for the ignored zone, which nobody asked to change.
		_ = c.survives(s, with(sample, object{"min": int64(1), "max": int64(2), "zone": "west"}, "spec"), words("min exceeds max"), ignore)

		if s != "replace" {
			rival := with(sample, object{"zone": "east", "b": "x"}, "spec")
			_ = c.survives(s, rival, words("exclude each other", "eno.azure.io/replace-when"), ignore)
			c.applier(reconcile.Options{}).must(reconcile.Updated, annotated(rival, "replace-when", "has(self.spec.a)"))
		}
	})
}

// deny installs a policy that refuses an operation on the namespace's objects of a resource, and
// waits until probe meets it.
func (c *cluster) deny(operation, resource, message string, probe func() error) {
	name := freshName()
	for _, text := range []string{`
kind: ValidatingAdmissionPolicy
spec:
  matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [` + operation + `], resources: [` + resource + `]}]}
  validations: [{expression: "false", messageExpression: '` + message + `'}]`, `
kind: ValidatingAdmissionPolicyBinding
spec:
  policyName: ` + name + `
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + c.ns + `}}}`,
	} {
		u := &unstructured.Unstructured{Object: parse(c.t, text)}
		u.SetAPIVersion("admissionregistration.k8s.io/v1")
		u.SetName(name)
		c.create(u, "admin")
	}
	require.Eventually(c.t, func() bool { return apierrors.IsInvalid(probe()) }, patience, tick)
}

func (c *cluster) tryCreate(u *unstructured.Unstructured) func() error {
	return func() error {
		_, err := c.endpoint(u).Create(c.t.Context(), u, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
}

func TestRecreateSparesWhatAPolicyProtects(t *testing.T) {
	c := onReal(t)
	configMap, job := c.manifest("ConfigMap", `data: {a: "1"}`), c.manifest("Job", `{}`)
	live := c.create(configMap, "someone")
	c.create(job, "someone")
	c.deny("UPDATE", "configmaps", `"frozen"`, func() error {
		_, err := c.endpoint(live).Update(t.Context(), live, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	c.deny("CREATE", "jobs", `"no new jobs"`, c.tryCreate(job))

	for _, s := range strategies {
		for _, err := range []error{
			c.survives(s, c.edit(configMap, `data: {a: "2"}`), words("frozen")),
			c.survives(s, c.edit(job, `container: {image: "task:2"}`), words("no new jobs")),
			c.applier(s.options(reconcile.Options{})).refuses(s.mark(c.manifest("Job", `{}`)), words("no new jobs")),
		} {
			assert.False(t, reconcile.IsTerminal(err), "%v", err)
			assert.False(t, errors.As(err, new(*reconcile.ImmutableError)), "%v", err)
		}
	}
}

func TestRecreateSparesWhatAWebhookProtects(t *testing.T) {
	c := onFake(t)
	// Hiding this value changes the words by which a webhook's refusal is known.
	desired := c.manifest("Secret", `stringData: {user: webhook}`)
	c.create(desired, "someone")
	denial := apierrors.NewInvalid(desired.GroupVersionKind().GroupKind(), desired.GetName(), nil)
	denial.ErrStatus.Message = `admission webhook "guard.example" denied the request: data: field is immutable`
	denial.ErrStatus.Details.Causes = []metav1.StatusCause{{Field: "data"}}
	for _, s := range strategies {
		a := c.applier(s.options(reconcile.Options{}))
		a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method == http.MethodPut || r.Method == http.MethodPatch {
				return refusal(r, denial), nil
			}
			return server.RoundTrip(r)
		}
		_ = a.refuses(s.mark(recreatable(c.edit(desired, `stringData: {user: other}`))), words("guard.example"))
		assert.NotContains(t, a.requests(), "DELETE")
	}
}

func TestRecreateSparesAnObjectThatChangedMeanwhile(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		job := c.manifest("Job", `{}`)
		c.create(job, "someone")
		desired := c.edit(job, `container: {image: "task:2"}`)
		var theirs *unstructured.Unstructured
		a := c.applier(s.options(reconcile.Options{}))
		a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method == http.MethodDelete && theirs == nil {
				c.delete(job)
				theirs = c.create(desired, "someone")
			}
			return server.RoundTrip(r)
		}
		result := a.must(reconcile.Updated, s.mark(recreatable(desired)))
		assert.Equal(t, theirs.GetUID(), result.Object.GetUID())
	})
}

func TestRecreateWaitsForFinalizers(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		job := c.manifest("Job", `metadata: {finalizers: [scenarios.example/theirs]}`)
		c.create(job, "someone")
		desired := s.mark(recreatable(c.edit(job, `container: {image: "task:2"}`)))
		a := c.applier(s.options(reconcile.Options{}))

		planned, err := a.Plan(t.Context(), desired)
		require.NoError(t, err)
		assert.Positive(t, a.must(reconcile.Deleted, desired).RequeueAfter)
		assert.Equal(t, reconcile.Deleted, planned.Action)
		c.wants(job, `metadata: {finalizers: [scenarios.example/theirs]}`)
		a.requests()
		assert.Positive(t, a.must(reconcile.Skipped, desired).RequeueAfter)
		assert.Empty(t, a.writes())

		c.patch(job, "someone", `metadata: {finalizers: null}`)
		a.must(reconcile.Created, desired)
	})
}

func TestRecreateSparesAnObjectWhoseMetadataIsInTheWay(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		controlledBy := func(uid string) string {
			return `metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: a, uid: ` + uid + `, controller: true}]}`
		}
		desired := c.manifest("ConfigMap", controlledBy("ours"))
		c.create(c.edit(desired, controlledBy("theirs")), "someone")
		_ = c.survives(s, desired, words("ownerReferences"))
	})
}

func TestRecreateSparesWhatADryRunCannotCheck(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		ours, theirs := c.manifest("Service", `spec: {ports: [{port: 80}]}`), c.manifest("Service", `spec: {ports: [{port: 80}]}`)
		c.create(ours, "someone")
		address := pathOf("spec.clusterIP").Get(c.create(theirs, "someone").Object)[0]
		ours = with(ours, address, "spec", "clusterIP")
		_ = c.survives(s, ours, words("is taken"))
		c.delete(theirs)
		c.applier(s.options(reconcile.Options{})).must(reconcile.Recreated, s.mark(recreatable(ours)))

		job := c.manifest("Job", `{}`)
		c.create(job, "someone")
		_ = c.survives(s, c.edit(job, `container: {args: [`+strings.Repeat("x", 1700<<10)+`]}`), words("too large"))
	})
}

func TestRecreateSparesWhatAdmissionWouldChangeAgain(t *testing.T) {
	c := onReal(t)
	class := &unstructured.Unstructured{Object: parse(t, `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: a, scheduling: {nodeSelector: {sandbox: a}}}`)}
	class.SetName(freshName())
	c.create(class, "admin")
	for _, s := range strategies {
		pod := s.mark(recreatable(c.manifest("Pod", `spec: {nodeSelector: {zone: a}, runtimeClassName: `+class.GetName()+`}`)))
		fresh := func() *applier { return c.applier(s.options(reconcile.Options{})) }
		fresh().must(reconcile.Created, pod)
		c.wants(pod, `spec: {nodeSelector: {zone: a, sandbox: a}}`)
		fresh().must(reconcile.Unchanged, pod)
		fresh().must(reconcile.Updated, with(pod, "1", "metadata", "labels", "a"))
		fresh().must(reconcile.Recreated, with(pod, "b", "spec", "nodeSelector", "zone"))
	}
}

func TestRecreateLearnsOfTheFallbackInTime(t *testing.T) {
	c := onRealWithoutSSA(t)
	job := c.manifest("Job", `container: {env: [{name: A}]}`)
	c.applier(reconcile.Options{}).must(reconcile.Created, job)
	c.applier(reconcile.Options{}).must(reconcile.Recreated, recreatable(c.edit(job, `{}`)))
}

func TestDroppingHeadlessTakesARecreate(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		headless := c.manifest("Service", `spec: {clusterIP: None, ports: [{port: 80}]}`)
		cache := c.snapshot(headless)
		a := c.applier(s.options(reconcile.Options{Cache: cache.as(headless)}))
		old := a.must(reconcile.Created, s.mark(headless)).Object
		cache.sync()
		desired := s.mark(c.edit(headless, `spec: {ports: [{port: 81}]}`))
		var immutable *reconcile.ImmutableError
		require.ErrorAs(t, a.refuses(desired, words("eno.azure.io/recreate")), &immutable)
		assert.Equal(t, []string{"spec.clusterIP"}, immutable.Fields)
		_ = c.survives(s, c.edit(headless, `spec: {ports: [{port: -1}]}`), words("correct the manifest"))
		require.Equal(t, old, c.get(headless))

		live := a.must(reconcile.Recreated, recreatable(desired)).Object
		assert.NotEqual(t, []any{"None"}, pathOf("spec.clusterIP").Get(live.Object))
		c.applier(s.options(reconcile.Options{})).must(reconcile.Unchanged, recreatable(desired))
	})
}

func TestAnInvalidManifestWithoutReplicasIsBlamedItself(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a, web := c.applier(s.options(reconcile.Options{})), c.manifest("Deployment", `{}`)
		a.must(reconcile.Created, s.mark(web))
		c.patch(web, "autoscaler", `spec: {replicas: 3}`)
		err := a.refuses(s.mark(c.edit(web, `container: {image: ""}`)), words("correct the manifest"))
		assert.True(t, reconcile.IsTerminal(err))
	})
}
