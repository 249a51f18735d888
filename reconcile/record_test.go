package reconcile_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

func TestServerSideApplyAloneLeavesNoRecord(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		a := c.applier(reconcile.Options{})
		web := c.manifest("Deployment", `{metadata: {labels: {a: "1"}}, spec: {replicas: 2}, container: {env: [{name: A}], readinessProbe: {httpGet: {port: 80}}}}`)
		a.must(reconcile.Created, web)
		assert.Empty(t, a.must(reconcile.Updated, c.edit(web, `{}`)).Object.GetAnnotations())
		assert.Equal(t, []string{"APPLY", "APPLY"}, a.writes())
	})
}

func TestARecordThatCannotBeReadStopsEveryWrite(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		key := merge.RecordKey(manager)
		desired := c.manifest("ConfigMap", `data: {a: "1"}`)
		c.applier(reconcile.Options{DisableSSA: true}).must(reconcile.Created, desired)
		desired = s.mark(c.edit(desired, `data: {a: "2"}`))
		a := c.applier(s.options(reconcile.Options{}))
		for record, want := range map[string]string{"2:eJw=": "version 2", "1:eJw=": "damaged", "": "damaged"} {
			c.patch(desired, "someone", fmt.Sprintf(`metadata: {annotations: {%s: %q}}`, key, record))
			assert.False(t, reconcile.IsTerminal(a.refuses(desired, words(want, key, "remove the annotation"))))
		}
		assert.Empty(t, a.writes())
		c.patch(desired, "someone", fmt.Sprintf(`metadata: {annotations: {%s: null}}`, key))
		a.must(reconcile.Updated, desired)
	})
}

func TestAdoptingAnEarlierName(t *testing.T) {
	story := func(t *testing.T, c *cluster, s strategy) {
		desired := c.manifest("ConfigMap", `data: {a: "1", old: "1"}`)
		c.applier(s.options(reconcile.Options{FieldManager: "earlier"})).must(reconcile.Created, s.mark(desired))
		c.patch(desired, "on-call", `data: {theirs: "1"}`)

		a := c.applier(reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: reconcile.Fail}})
		desired = c.edit(desired, `data: {a: "2"}`)
		live := a.must(reconcile.Updated, desired, reconcile.WithAdopt("earlier")).Object
		c.wants(desired, `data: {a: "2", old: null, theirs: "1"}`)
		assert.NotContains(t, live.GetAnnotations(), merge.RecordKey("earlier"))
		assert.NotContains(t, fmt.Sprint(live.Object), "earlier")
		c.applier(reconcile.Options{}).must(reconcile.Unchanged, desired, reconcile.WithAdopt("earlier"))
	}
	underEach(t, story)
	t.Run("without managedFields", func(t *testing.T) { story(t, onRealWithoutSSA(t), "merge") })
}

func TestOurFieldsStayOursAmongManyManagers(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		desired := c.manifest("ConfigMap", `data: {a: "1", b: "1"}`)
		c.applier(reconcile.Options{DisableSSA: true}).must(reconcile.Created, desired)
		var live *unstructured.Unstructured
		for i := range 11 {
			live = c.patch(desired, fmt.Sprint("writer-", i), fmt.Sprintf(`data: {key-%d: "1"}`, i))
		}
		require.Contains(t, fmt.Sprint(live.Object), "ancient-changes")
		policy := reconcile.ConflictPolicy{ByManager: map[string]reconcile.OnConflict{"ancient-changes": reconcile.Yield}}
		c.applier(s.options(reconcile.Options{Conflicts: policy})).must(reconcile.Updated, s.mark(c.edit(desired, `data: {a: "2"}`)))
		c.wants(desired, `data: {a: "2", b: null}`)
	})
}
