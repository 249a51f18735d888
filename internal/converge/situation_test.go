package converge

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/shape"
)

// given describes a situation. The objects are YAML, and are named for us. An empty live one is absent.
type given struct {
	kind, desired, live string
	purpose             intent.Purpose
	directives          map[string]string
	hasOwner            bool
}

var apiVersions = map[string]string{"ConfigMap": "v1", "Service": "v1", "Namespace": "v1", "Job": "batch/v1", "Widget": "a.example/v1"}

const (
	ourReference   = `{apiVersion: v1, kind: ConfigMap, name: parent, uid: parent, controller: true}`
	otherReference = `{apiVersion: v1, kind: ConfigMap, name: other, uid: other, controller: true}`
	deleting       = `deletionTimestamp: "2025-01-01T00:00:00Z"`
)

// situation has no client, so a request would panic.
func (g given) situation(t *testing.T) *situation {
	t.Helper()
	object := func(kind, name, text string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{Object: fromYAML(t, cmp.Or(text, `{}`))}
		obj.SetAPIVersion(apiVersions[kind])
		obj.SetKind(kind)
		obj.SetNamespace("shop")
		obj.SetName(name)
		return obj
	}
	var opts intent.Options
	if g.directives != nil {
		opts.Directives = &g.directives
	}
	if g.hasOwner {
		var owner intent.Object = object("ConfigMap", "parent", `metadata: {uid: parent}`)
		opts.Owner = &owner
	}
	config := &intent.Config{Scheme: scheme.Scheme, Manager: "shop"}
	draft, err := config.Parse(object(g.kind, "web", g.desired), g.purpose, opts)
	require.NoError(t, err)
	s := &situation{policy: &Policy{}, reading: reading{live: observe.OnServer(nil)}}
	s.kind = kind{GroupVersionKind: draft.Identity().Kind, cluster: &cluster.Cluster{}, resource: cluster.Resource{Namespaced: true}}
	s.intent, err = draft.Place(s.kind.resource)
	require.NoError(t, err)
	if g.live != "" {
		live := object(g.kind, "web", g.live)
		live.SetUID("live")
		live.SetResourceVersion("7")
		s.live = observe.OnServer(live.Object)
	}
	s.decision, err = s.intent.Decide(t.Context(), annotations.State{Exists: s.live.Exists(), Terminating: s.live.Terminating(), NoSSA: "a test"})
	require.NoError(t, err)
	s.ties = s.decision.Ties()
	return s
}

// update plans as prepareUpdate does for a reading from the server.
func (s *situation) update(t *testing.T) *update {
	t.Helper()
	input, err := s.input()
	require.NoError(t, err)
	if input.Type = shape.BuiltIn(s.kind.GroupVersionKind); input.Type == nil {
		input.Type = shape.Schemaless()
	}
	plan, err := s.plan(input)
	require.NoError(t, err)
	return &update{input: input, plan: plan, trustsVerdict: true, trustsRequest: true, intentChanged: true}
}

// describe spells a step for a table. A constant stands for itself.
func describe(next step) any {
	switch next := next.(type) {
	case *update:
		return "send"
	case handOver:
		return "hand over"
	case plainWrite:
		return fmt.Sprint(next.action, " by ", jsonval.Without(jsonval.Map(next.request.Body, "metadata"), "uid", "resourceVersion"))
	case settled:
		return next.action
	case failure:
		return next.err
	default:
		return next
	}
}

// fails stands in a table for a failure whose message has the text.
type fails string

func assertStep(t *testing.T, want any, got step, name string) {
	t.Helper()
	if text, isFailure := want.(fails); isFailure {
		err, _ := describe(got).(error)
		assert.ErrorContains(t, err, string(text), "%s: got %v", name, describe(got))
		return
	}
	assert.Equal(t, want, describe(got), name)
}

func TestAnUpdateIsGuardedByTheRevisionThatWasJudged(t *testing.T) {
	s := given{kind: "ConfigMap", desired: `data: {a: new}`, live: `data: {a: old, theirs: stays}`}.situation(t)
	planned, isUpdate := s.judge(s.update(t), onServer).(*update)
	require.True(t, isUpdate)
	request := planned.write().request
	assert.Equal(t, engine.Patch, request.Method)
	assert.Equal(t, map[string]any{"a": "new"}, request.Body["data"])
	assert.Equal(t, "live", jsonval.String(request.Body, "metadata", "uid"))
	assert.Equal(t, "7", jsonval.String(request.Body, "metadata", "resourceVersion"))
}

func TestWhatADeleteComesTo(t *testing.T) {
	strategy := func(name string) map[string]string { return map[string]string{annotations.KeyDeletionStrategy: name} }
	owned := `metadata: {ownerReferences: [` + ourReference + `]}`
	for name, tc := range map[string]struct {
		given
		want any
	}{
		"plain":               {given{live: `{}`}, deletion{metav1.DeletePropagationBackground}},
		"foreground":          {given{live: `{}`, directives: strategy("foreground")}, deletion{metav1.DeletePropagationForeground}},
		"absent":              {given{}, Unchanged},
		"paused":              {given{live: `{}`, directives: map[string]string{annotations.KeyDisableReconciliation: "true"}}, Skipped},
		"a later object":      {given{desired: `metadata: {uid: earlier}`, live: `{}`}, Skipped},
		"terminating":         {given{live: `metadata: {` + deleting + `}`}, Skipped},
		"our child":           {given{live: owned, hasOwner: true}, deletion{metav1.DeletePropagationBackground}},
		"nobody's child":      {given{live: `{}`, hasOwner: true}, fails("does not control it")},
		"another's child":     {given{live: `metadata: {ownerReferences: [` + otherReference + `]}`, hasOwner: true}, fails(`controlled by ConfigMap "other"`)},
		"orphan":              {given{live: owned, hasOwner: true, directives: strategy("orphan")}, "updated by map[ownerReferences:<nil>]"},
		"orphan of no parent": {given{live: `{}`, hasOwner: true, directives: strategy("orphan")}, Unchanged},
	} {
		tc.kind = "ConfigMap"
		tc.purpose = intent.Delete
		assertStep(t, tc.want, tc.situation(t).prepareDelete(), name)
	}
}

func TestAnObjectWithoutUpdatesStillGetsItsTies(t *testing.T) {
	const disabled, paused = annotations.KeyDisableUpdates, annotations.KeyDisableReconciliation
	for name, tc := range map[string]struct {
		directive, strategy, marker string
		want                        any
	}{
		"nothing to mend": {directive: disabled, want: Skipped},
		"an orphan":       {directive: disabled, strategy: "orphan", want: "skipped by map[ownerReferences:<nil>]"},
		"a member":        {directive: disabled, marker: "m", want: "skipped by map[annotations:map[" + fields.MarkerKey + ":m]]"},
		"paused":          {directive: paused, strategy: "orphan", marker: "m", want: Skipped},
	} {
		s := given{
			kind: "ConfigMap", desired: `data: {a: new}`, live: `metadata: {ownerReferences: [` + ourReference + `]}`, hasOwner: true,
			directives: map[string]string{tc.directive: "true", annotations.KeyDeletionStrategy: tc.strategy},
		}.situation(t)
		s.ties.Marker = tc.marker
		assertStep(t, tc.want, s.prepareSkip(), name)
	}
}

func TestWhatStopsARecreate(t *testing.T) {
	allowed := map[string]string{annotations.KeyRecreate: "true"}
	const withPort = `spec: {ports: [{port: 80, nodePort: 30080}]}`
	for name, tc := range map[string]struct {
		given
		unverified *cluster.Refusal
		want       string
	}{
		"nothing":        {given: given{kind: "Job", directives: allowed}},
		"no directive":   {given: given{kind: "Job"}, want: `recreate: "true"`},
		"data":           {given: given{kind: "Namespace", directives: allowed}, want: "never deletes a Namespace"},
		"its own port":   {given: given{kind: "Service", desired: withPort, directives: allowed}, want: "holds its own nodePort"},
		"a quota":        {given{kind: "Job", directives: allowed}, &cluster.Refusal{Reason: cluster.OverQuota}, "raise the quota"},
		"a refused copy": {given{kind: "Job", directives: allowed}, &cluster.Refusal{Reason: cluster.Denied, Err: assert.AnError}, "dry-run copy"},
	} {
		tc.live = withPort
		wayOut := tc.situation(t).whyNotRecreate(fromYAML(t, tc.desired), tc.unverified)
		assert.Contains(t, wayOut, tc.want, name)
		assert.Equal(t, tc.want == "", wayOut == "", name)
	}
}
