package apply

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

func TestServerSideApplyAloneLeavesNoRecord(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		a := c.Applier(reconcile.Options{})
		web := c.Manifest("Deployment", `{metadata: {labels: {a: "1"}}, spec: {replicas: 2}, container: {env: [{name: A}], readinessProbe: {httpGet: {port: 80}}}}`)
		a.Must(reconcile.Created, web)
		assert.Empty(t, a.Must(reconcile.Updated, c.Edit(web, `{}`)).Object.GetAnnotations())
		assert.Equal(t, []string{"APPLY", "APPLY"}, a.Writes())
	})
}

func TestARecordThatCannotBeReadStopsEveryWrite(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		key := merge.RecordKey(e2e.Manager)
		desired := c.Manifest("ConfigMap", `data: {a: "1"}`)
		c.Applier(reconcile.Options{DisableSSA: true}).Must(reconcile.Created, desired)
		desired = s.Mark(c.Edit(desired, `data: {a: "2"}`))
		a := c.Applier(s.Options(reconcile.Options{}))
		for record, want := range map[string]string{"2:eJw=": "version 2", "1:eJw=": "damaged", "": "damaged"} {
			c.Patch(desired, "someone", fmt.Sprintf(`metadata: {annotations: {%s: %q}}`, key, record))
			assert.False(t, reconcile.IsTerminal(a.Refuses(desired, e2e.Words(want, key, "remove the annotation"))))
		}
		assert.Empty(t, a.Writes())
		c.Patch(desired, "someone", fmt.Sprintf(`metadata: {annotations: {%s: null}}`, key))
		a.Must(reconcile.Updated, desired)
	})
}

func TestAdoptingAnEarlierName(t *testing.T) {
	story := func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		desired := c.Manifest("ConfigMap", `data: {a: "1", old: "1"}`)
		c.Applier(s.Options(reconcile.Options{FieldManager: "earlier"})).Must(reconcile.Created, s.Mark(desired))
		c.Patch(desired, "on-call", `data: {theirs: "1"}`)

		a := c.Applier(reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: reconcile.Fail}})
		desired = c.Edit(desired, `data: {a: "2"}`)
		live := a.Must(reconcile.Updated, desired, reconcile.WithAdopt("earlier")).Object
		c.Wants(desired, `data: {a: "2", old: null, theirs: "1"}`)
		assert.NotContains(t, live.GetAnnotations(), merge.RecordKey("earlier"))
		assert.NotContains(t, fmt.Sprint(live.Object), "earlier")
		c.Applier(reconcile.Options{}).Must(reconcile.Unchanged, desired, reconcile.WithAdopt("earlier"))
	}
	e2e.UnderEach(t, story)
	t.Run("without managedFields", func(t *testing.T) { story(t, e2e.OnRealWithoutSSA(t), "merge") })
}

func TestOurFieldsStayOursAmongManyManagers(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		desired := c.Manifest("ConfigMap", `data: {a: "1", b: "1"}`)
		c.Applier(reconcile.Options{DisableSSA: true}).Must(reconcile.Created, desired)
		var live *unstructured.Unstructured
		for i := range 11 {
			live = c.Patch(desired, fmt.Sprint("writer-", i), fmt.Sprintf(`data: {key-%d: "1"}`, i))
		}
		require.Contains(t, fmt.Sprint(live.Object), "ancient-changes")
		policy := reconcile.ConflictPolicy{ByManager: map[string]reconcile.OnConflict{"ancient-changes": reconcile.Yield}}
		c.Applier(s.Options(reconcile.Options{Conflicts: policy})).Must(reconcile.Updated, s.Mark(c.Edit(desired, `data: {a: "2"}`)))
		c.Wants(desired, `data: {a: "2", b: null}`)
	})
}
