package reconcile_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

func TestWordsInAManifestDoNotClassifyARefusal(t *testing.T) {
	const args = `args: ['admission webhook "a" denied the request', "provided port is already allocated", "is forbidden: exceeded quota: a",
		"failed to create typed patch object", "strict decoding error", "ValidatingAdmissionPolicy", "resourceVersion", "range is full"]`
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a, job := c.applier(s.options(reconcile.Options{})), c.manifest("Job", `container: {`+args+`}`)
		a.must(reconcile.Created, s.mark(job))
		changed := s.mark(c.edit(job, `container: {image: "task:2", `+args+`}`))
		require.ErrorAs(t, a.refuses(changed, nil), new(*reconcile.ImmutableError))
		a.must(reconcile.Recreated, recreatable(changed))

		for _, text := range []string{"provided port is already allocated", `admission webhook \"a\"`, "resourceVersion"} {
			invalid := c.manifest("Service", `{metadata: {labels: {a: "`+text+`!"}}, spec: {ports: [{port: 80}]}}`)
			assert.True(t, reconcile.IsTerminal(a.refuses(s.mark(invalid), words("correct the manifest"))), text)
		}
	})
}

func TestWhatAnUpgradeOfTheClusterMendsIsNotTerminal(t *testing.T) {
	c := onReal(t)
	widget := c.installKind(specWith(`mode: {type: string, enum: [old]}, items: `+keyedList), "v1")
	for _, s := range strategies {
		for _, a := range []*applier{c.applier(s.options(reconcile.Options{})), c.withMapper(s.options(reconcile.Options{}))} {
			existing := freshName()
			a.createsSoon(s.mark(c.withSpec(widget, existing, `{mode: old}`)))
			for _, spec := range []string{`{newer: a}`, `{items: [{name: a, newer: a}]}`, `{mode: newer}`} {
				for _, name := range []string{freshName(), existing} {
					err := a.refuses(s.mark(c.withSpec(widget, name, spec)), words("newer", "upgrade"))
					assert.False(t, reconcile.IsTerminal(err), "%v", err)
				}
			}
		}
		a, service := c.applier(s.options(reconcile.Options{})), c.manifest("Service", `spec: {ports: [{port: 80}]}`)
		for _, spec := range []string{`clusterIP: 192.0.2.1`, `type: NodePort, ports: [{port: 80, nodePort: 1}]`, `ipFamilies: [IPv6]`, `ipFamilyPolicy: RequireDualStack`} {
			err := a.refuses(s.mark(with(service, overlay(service.Object["spec"].(object), parse(t, `{`+spec+`}`)), "spec")), nil)
			assert.False(t, reconcile.IsTerminal(err), "%v", err)
		}
	}
}

func TestRecreateSparesAServiceWhoseNewAddressIsOutOfRange(t *testing.T) {
	c := onReal(t)
	service := c.manifest("Service", `spec: {ports: [{port: 80}]}`)
	c.create(service, "someone")
	for _, s := range strategies {
		assert.False(t, reconcile.IsTerminal(c.survives(s, with(service, "192.0.2.1", "spec", "clusterIP"), words("192.0.2.1"))))
	}
}

func TestImmutableAnnotations(t *testing.T) {
	c := onReal(t)
	const appArmor, storageClass = "container.apparmor.security.beta.kubernetes.io/web", "volume.beta.kubernetes.io/storage-class"
	for _, s := range strategies {
		a := c.applier(s.options(reconcile.Options{}))
		bare := s.mark(c.manifest("Pod", `{}`))
		a.must(reconcile.Created, bare)
		for _, profile := range []any{"runtime/default", "unconfined", nil} {
			pod := bare
			if profile != nil {
				pod = with(bare, profile, "metadata", "annotations", appArmor)
			}
			require.ErrorAs(t, a.refuses(pod, words(appArmor)), new(*reconcile.ImmutableError), "%s to %v", s, profile)
			a.must(reconcile.Recreated, recreatable(pod))
			c.applier(s.options(reconcile.Options{})).must(reconcile.Unchanged, recreatable(pod))
		}

		claim := c.manifest("PersistentVolumeClaim", `{}`)
		a.must(reconcile.Created, s.mark(with(claim, "slow", "metadata", "annotations", storageClass)))
		err := c.survives(s, with(claim, "fast", "metadata", "annotations", storageClass), words(storageClass, "never deletes"))
		require.ErrorAs(t, err, new(*reconcile.ImmutableError))
	}
}

func TestRecreateAtQuotaNamesTheWayOut(t *testing.T) {
	c := onReal(t)
	job := c.manifest("Job", `{}`)
	c.create(job, "someone")
	quota := c.inNamespace(`{apiVersion: v1, kind: ResourceQuota, spec: {hard: {count/jobs.batch: "1"}}}`)
	c.create(quota, "admin")
	c.patch(quota, "controller", `status: {hard: {count/jobs.batch: "1"}, used: {count/jobs.batch: "1"}}`, "status")
	probe := c.tryCreate(c.manifest("Job", `{}`))
	require.EventuallyWithT(t, func(collect *assert.CollectT) { require.ErrorContains(collect, probe(), "exceeded quota") }, patience, tick)

	for _, s := range strategies {
		err := c.survives(s, c.edit(job, `container: {image: "task:2"}`), words("raise the quota"))
		require.ErrorAs(t, err, new(*reconcile.ImmutableError))
		assert.True(t, apierrors.IsForbidden(c.applier(s.options(reconcile.Options{})).refuses(s.mark(c.manifest("Job", `{}`)), words("exceeded quota"))))
	}
}

func TestARecordThatIsTooLargeNamesAWayOutThatWorks(t *testing.T) {
	c := onReal(t)
	keys := func(n int) object {
		data := object{}
		for i := range n {
			data[fmt.Sprintf("%x%x", sha256.Sum256(fmt.Append(nil, i)), sha256.Sum256(fmt.Append(nil, -i-1)))] = ""
		}
		return data
	}
	small := c.manifest("ConfigMap", `data: {a: ""}`)
	large := with(small, keys(3500), "data")
	ssa, merging := c.applier(reconcile.Options{}), c.applier(reconcile.Options{DisableSSA: true})
	for range 2 {
		_ = merging.refuses(large, words("record", "split the object", "DisableSSA"))
		_ = ssa.refuses(annotated(large, "replace", "true"), words("record", "split the object", "eno.azure.io/replace"))
		_, err := merging.Apply(t.Context(), small)
		require.NoError(t, err)
	}

	record := merge.RecordKey(manager)
	err := ssa.refuses(large, words("remove the annotation", record))
	assert.NotContains(t, err.Error(), "use server-side apply")
	assert.False(t, errors.As(err, new(*reconcile.ImmutableError)) || reconcile.IsTerminal(err))
	c.patch(small, "admin", `metadata: {annotations: {`+record+`: null}}`)
	ssa.must(reconcile.Updated, large)

	c.patch(small, "helm", `data: {old: "1"}`)
	_ = ssa.refuses(large, words("takes over", "smaller manifest"), reconcile.WithAdopt("helm"))
}
