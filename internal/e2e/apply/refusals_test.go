package apply

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

func TestWordsInAManifestDoNotClassifyARefusal(t *testing.T) {
	const args = `args: ['admission webhook "a" denied the request', "provided port is already allocated", "is forbidden: exceeded quota: a",
		"failed to create typed patch object", "strict decoding error", "ValidatingAdmissionPolicy", "resourceVersion", "range is full"]`
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, job := c.Applier(s.Options(reconcile.Options{})), c.Manifest("Job", `container: {`+args+`}`)
		a.Must(reconcile.Created, s.Mark(job))
		changed := s.Mark(c.Edit(job, `container: {image: "task:2", `+args+`}`))
		require.ErrorAs(t, a.Refuses(changed, nil), new(*reconcile.ImmutableError))
		a.Must(reconcile.Recreated, e2e.Recreatable(changed))

		for _, text := range []string{"provided port is already allocated", `admission webhook \"a\"`, "resourceVersion"} {
			invalid := c.Manifest("Service", `{metadata: {labels: {a: "`+text+`!"}}, spec: {ports: [{port: 80}]}}`)
			assert.True(t, reconcile.IsTerminal(a.Refuses(s.Mark(invalid), e2e.Words("correct the manifest"))), text)
		}
	})
}

func TestWhatAnUpgradeOfTheClusterMendsIsNotTerminal(t *testing.T) {
	c := e2e.OnReal(t)
	widget := c.InstallKind(specWith(`mode: {type: string, enum: [old]}, items: `+keyedList), "v1")
	for _, s := range e2e.Strategies {
		for _, a := range []*e2e.Applier{c.Applier(s.Options(reconcile.Options{})), c.WithMapper(s.Options(reconcile.Options{}))} {
			existing := e2e.FreshName()
			createsSoon(a, s.Mark(c.WithSpec(widget, existing, `{mode: old}`)))
			for _, spec := range []string{`{newer: a}`, `{items: [{name: a, newer: a}]}`, `{mode: newer}`} {
				for _, name := range []string{e2e.FreshName(), existing} {
					err := a.Refuses(s.Mark(c.WithSpec(widget, name, spec)), e2e.Words("newer", "upgrade"))
					assert.False(t, reconcile.IsTerminal(err), "%v", err)
				}
			}
		}
		a, service := c.Applier(s.Options(reconcile.Options{})), c.Manifest("Service", `spec: {ports: [{port: 80}]}`)
		for _, spec := range []string{`clusterIP: 192.0.2.1`, `type: NodePort, ports: [{port: 80, nodePort: 1}]`, `ipFamilies: [IPv6]`, `ipFamilyPolicy: RequireDualStack`} {
			err := a.Refuses(s.Mark(e2e.With(service, e2e.Overlay(service.Object["spec"].(e2e.Object), e2e.Parse(t, `{`+spec+`}`)), "spec")), nil)
			assert.False(t, reconcile.IsTerminal(err), "%v", err)
		}
	}
}

func TestRecreateSparesAServiceWhoseNewAddressIsOutOfRange(t *testing.T) {
	c := e2e.OnReal(t)
	service := c.Manifest("Service", `spec: {ports: [{port: 80}]}`)
	c.Create(service, "someone")
	for _, s := range e2e.Strategies {
		assert.False(t, reconcile.IsTerminal(survives(c, s, e2e.With(service, "192.0.2.1", "spec", "clusterIP"), e2e.Words("192.0.2.1"))))
	}
}

func TestImmutableAnnotations(t *testing.T) {
	c := e2e.OnReal(t)
	const appArmor, storageClass = "container.apparmor.security.beta.kubernetes.io/web", "volume.beta.kubernetes.io/storage-class"
	for _, s := range e2e.Strategies {
		a := c.Applier(s.Options(reconcile.Options{}))
		bare := s.Mark(c.Manifest("Pod", `{}`))
		a.Must(reconcile.Created, bare)
		for _, profile := range []any{"runtime/default", "unconfined", nil} {
			pod := bare
			if profile != nil {
				pod = e2e.With(bare, profile, "metadata", "annotations", appArmor)
			}
			require.ErrorAs(t, a.Refuses(pod, e2e.Words(appArmor)), new(*reconcile.ImmutableError), "%s to %v", s, profile)
			a.Must(reconcile.Recreated, e2e.Recreatable(pod))
			c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, e2e.Recreatable(pod))
		}

		claim := c.Manifest("PersistentVolumeClaim", `{}`)
		a.Must(reconcile.Created, s.Mark(e2e.With(claim, "slow", "metadata", "annotations", storageClass)))
		err := survives(c, s, e2e.With(claim, "fast", "metadata", "annotations", storageClass), e2e.Words(storageClass, "never deletes"))
		require.ErrorAs(t, err, new(*reconcile.ImmutableError))
	}
}

func TestRecreateAtQuotaNamesTheWayOut(t *testing.T) {
	c := e2e.OnReal(t)
	job := c.Manifest("Job", `{}`)
	c.Create(job, "someone")
	quota := c.InNamespace(`{apiVersion: v1, kind: ResourceQuota, spec: {hard: {count/jobs.batch: "1"}}}`)
	c.Create(quota, "admin")
	c.Patch(quota, "controller", `status: {hard: {count/jobs.batch: "1"}, used: {count/jobs.batch: "1"}}`, "status")
	probe := c.TryCreate(c.Manifest("Job", `{}`))
	require.EventuallyWithT(t, func(collect *assert.CollectT) { require.ErrorContains(collect, probe(), "exceeded quota") }, e2e.Patience, e2e.Tick)

	for _, s := range e2e.Strategies {
		err := survives(c, s, c.Edit(job, `container: {image: "task:2"}`), e2e.Words("raise the quota"))
		require.ErrorAs(t, err, new(*reconcile.ImmutableError))
		assert.True(t, apierrors.IsForbidden(c.Applier(s.Options(reconcile.Options{})).Refuses(s.Mark(c.Manifest("Job", `{}`)), e2e.Words("exceeded quota"))))
	}
}

func TestARecordThatIsTooLargeNamesAWayOutThatWorks(t *testing.T) {
	c := e2e.OnReal(t)
	keys := func(n int) e2e.Object {
		data := e2e.Object{}
		for i := range n {
			data[fmt.Sprintf("%x%x", sha256.Sum256(fmt.Append(nil, i)), sha256.Sum256(fmt.Append(nil, -i-1)))] = ""
		}
		return data
	}
	small := c.Manifest("ConfigMap", `data: {a: ""}`)
	large := e2e.With(small, keys(3500), "data")
	ssa, merging := c.Applier(reconcile.Options{}), c.Applier(reconcile.Options{DisableSSA: true})
	for range 2 {
		_ = merging.Refuses(large, e2e.Words("record", "split the object", "DisableSSA"))
		_ = ssa.Refuses(e2e.Annotated(large, "replace", "true"), e2e.Words("record", "split the object", "eno.azure.io/replace"))
		_, err := merging.Apply(t.Context(), small)
		require.NoError(t, err)
	}

	record := merge.RecordKey(e2e.Manager)
	err := ssa.Refuses(large, e2e.Words("remove the annotation", record))
	assert.NotContains(t, err.Error(), "use server-side apply")
	assert.False(t, errors.As(err, new(*reconcile.ImmutableError)) || reconcile.IsTerminal(err))
	c.Patch(small, "admin", `metadata: {annotations: {`+record+`: null}}`)
	ssa.Must(reconcile.Updated, large)

	c.Patch(small, "helm", `data: {old: "1"}`)
	_ = ssa.Refuses(large, e2e.Words("takes over", "smaller manifest"), reconcile.WithAdopt("helm"))
}
