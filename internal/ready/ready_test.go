package ready_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/ready"
	"github.com/kconverge/kconverge/internal/shape"
)

const (
	deployment  = "Deployment.apps"
	statefulSet = "StatefulSet.apps"
	daemonSet   = "DaemonSet.apps"
	job         = "Job.batch"
	crd         = "CustomResourceDefinition.apiextensions.k8s.io"
	apiService  = "APIService.apiregistration.k8s.io"
	widget      = "Widget.example.com"
)

// live parses the fields of an object, which is at generation 2 unless they say otherwise.
func live(t *testing.T, fields string) map[string]any {
	t.Helper()
	obj := map[string]any{}
	require.NoError(t, yaml.Unmarshal([]byte("{"+fields+"}"), &obj))
	if obj["metadata"] == nil {
		obj["metadata"] = map[string]any{"generation": int64(2)}
	}
	return obj
}

func assertVerdict(t *testing.T, got ready.Verdict, state ready.State, message string) {
	t.Helper()
	assert.Equal(t, state, got.State, got.Message)
	assert.Contains(t, got.Message, message)
	assert.Equal(t, state == ready.Ready, got.Message == "", "only a ready object has no message")
}

func TestOfKind(t *testing.T) {
	const three, seen = "spec: {replicas: 3}, ", "status: {observedGeneration: 2, "
	const partition = "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, "
	const deadline = `conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`
	for _, tc := range []struct {
		kind, name, fields string
		state              ready.State
		message            string
	}{
		{deployment, "rolled out", three + seen + "replicas: 3, updatedReplicas: 3, availableReplicas: 3}", ready.Ready, ""},
		{deployment, "just created", three + "status: {}", ready.Waiting, "not observed"},
		{deployment, "just updated", three + "status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, availableReplicas: 3}", ready.Waiting, "not observed"},
		{deployment, "rolling", three + seen + "replicas: 4, updatedReplicas: 1, availableReplicas: 3}", ready.Waiting, "updated"},
		{deployment, "an old pod is left", three + seen + "replicas: 4, updatedReplicas: 3, availableReplicas: 3}", ready.Waiting, "old"},
		{deployment, "starting", three + seen + "replicas: 3, updatedReplicas: 3, availableReplicas: 2}", ready.Waiting, "available"},
		{deployment, "paused", "spec: {paused: true}, " + seen + "replicas: 1, availableReplicas: 1}", ready.Waiting, "paused"},
		{deployment, "scaled to zero", "spec: {replicas: 0}, " + seen + "}", ready.Ready, ""},
		{deployment, "one replica by default", seen + "}", ready.Waiting, "updated"},
		{deployment, "stuck", three + seen + deadline, ready.Failed, "deadline"},
		{deployment, "stuck before the fix", three + "status: {observedGeneration: 1, " + deadline, ready.Waiting, "not observed"},

		{statefulSet, "rolled out", three + seen + "updatedReplicas: 3, availableReplicas: 3, currentRevision: b, updateRevision: b}", ready.Ready, ""},
		{statefulSet, "two revisions", three + seen + "updatedReplicas: 3, availableReplicas: 3, currentRevision: a, updateRevision: b}", ready.Waiting, "updated"},
		{statefulSet, "partition done", partition + seen + "updatedReplicas: 1, availableReplicas: 3, currentRevision: a, updateRevision: b}", ready.Ready, ""},
		{statefulSet, "partition not done", partition + seen + "availableReplicas: 3}", ready.Waiting, "updated"},
		{statefulSet, "OnDelete", "spec: {updateStrategy: {type: OnDelete}}, " + seen + "availableReplicas: 1, currentRevision: a, updateRevision: b}", ready.Ready, ""},
		{statefulSet, "OnDelete and down", "spec: {updateStrategy: {type: OnDelete}}, " + seen + "}", ready.Waiting, "available"},
		{statefulSet, "scaling down", seen + "replicas: 2, updatedReplicas: 2, availableReplicas: 2}", ready.Waiting, "surplus"},
		{statefulSet, "an old server", seen + "updatedReplicas: 1, readyReplicas: 1}", ready.Ready, ""},
		{statefulSet, "within minReadySeconds", "spec: {minReadySeconds: 9}, " + seen + "updatedReplicas: 1, readyReplicas: 1}", ready.Waiting, "available"},

		{daemonSet, "rolled out", seen + "desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2}", ready.Ready, ""},
		{daemonSet, "no node matches", seen + "desiredNumberScheduled: 0}", ready.Ready, ""},
		{daemonSet, "on a fake with no generations", "metadata: {}, status: {desiredNumberScheduled: 0}", ready.Waiting, "not observed"},
		{daemonSet, "rolling", seen + "desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 2}", ready.Waiting, "updated"},
		{daemonSet, "starting", seen + "desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1}", ready.Waiting, "available"},
		{daemonSet, "OnDelete", "spec: {updateStrategy: {type: OnDelete}}, " + seen + "desiredNumberScheduled: 2, numberAvailable: 2}", ready.Ready, ""},

		{"ReplicaSet.apps", "available", three + seen + "replicas: 3, availableReplicas: 3}", ready.Ready, ""},
		{"ReplicaSet.apps", "scaling down", three + seen + "replicas: 4, availableReplicas: 4}", ready.Waiting, "surplus"},
		{"ReplicationController", "starting", three + seen + "replicas: 3}", ready.Waiting, "available"},
		{"ReplicationController", "just updated", "status: {observedGeneration: 1, availableReplicas: 1}", ready.Waiting, "not observed"},

		{job, "running", "status: {active: 1}", ready.Waiting, "not completed"},
		{job, "retrying", "status: {active: 1, failed: 2}", ready.Waiting, "not completed"},
		{job, "suspended", "spec: {suspend: true}", ready.Waiting, "suspended"},
		{job, "complete", `status: {conditions: [{type: Complete, status: "True"}]}`, ready.Ready, ""},
		{job, "failed", `status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]}`, ready.Failed, "(BackoffLimitExceeded)"},

		{"Pod", "running", `status: {phase: Running, conditions: [{type: Ready, status: "False"}]}`, ready.Waiting, "not ready"},
		{"Pod", "ready", `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`, ready.Ready, ""},
		{"Pod", "a new image", `status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`, ready.Waiting, "not observed"},
		{"Pod", "succeeded", "status: {observedGeneration: 1, phase: Succeeded}", ready.Ready, ""},
		{"Pod", "failed", "status: {phase: Failed, reason: Evicted}", ready.Failed, "(Evicted)"},

		{crd, "just created", "status: {conditions: null}", ready.Waiting, "not established"},
		{crd, "established", `status: {conditions: [{type: Established, status: "True"}]}`, ready.Ready, ""},
		{crd, "names taken", `status: {conditions: [{type: NamesAccepted, status: "False", reason: KindConflict}]}`, ready.Failed, "KindConflict"},
		{apiService, "available", `status: {conditions: [{type: Available, status: "True"}]}`, ready.Ready, ""},
		{apiService, "no backend", `status: {conditions: [{type: Available, status: "False", reason: MissingEndpoints}]}`, ready.Waiting, "MissingEndpoints"},

		{"PersistentVolumeClaim", "pending", "status: {phase: Pending}", ready.Ready, ""},
		{"PersistentVolumeClaim", "lost", "status: {phase: Lost}", ready.Failed, "lost"},
		{"PodDisruptionBudget.policy", "never observed", "status: {observedGeneration: 1}", ready.Ready, ""},
		{"Service", "no load balancer yet", "spec: {type: LoadBalancer}", ready.Ready, ""},
		{"ConfigMap", "terminating", `metadata: {deletionTimestamp: "2025-01-01T00:00:00Z"}`, ready.Waiting, "terminating"},

		{widget, "no status", "", ready.Waiting, `readiness: "true"`},
		{widget, "the zero status of a Go type", "status: {conditions: [], sync: {count: 0}}", ready.Waiting, "no status"},
		{widget, "no conditions", "status: {url: a}", ready.Ready, ""},
		{widget, "ready", seen + `conditions: [{type: Ready, status: "True", observedGeneration: 2}]}`, ready.Ready, ""},
		{widget, "an old status", `status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`, ready.Waiting, `readiness: "true"`},
		{widget, "an old status, as a string", `status: {observedGeneration: "1"}`, ready.Waiting, "not observed"},
		{widget, "an old condition", `status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`, ready.Waiting, "earlier generation"},
		{widget, "unknown", `status: {conditions: [{type: Ready, status: Unknown, reason: Probing}]}`, ready.Waiting, "(Probing)"},
		{widget, "reconciling", `status: {conditions: [{type: Ready, status: "True"}, {type: Reconciling, status: "True"}]}`, ready.Waiting, "Reconciling"},
		{widget, "stalled", `status: {conditions: [{type: Stalled, status: "True", reason: BadURL}]}`, ready.Failed, "(BadURL)"},
		{widget, "stalled before the fix", `status: {conditions: [{type: Stalled, status: "True", observedGeneration: 1}]}`, ready.Waiting, "earlier generation"},
		{widget, "odd conditions", `status: {conditions: [1, {type: [a]}, {type: Ready, status: {}}]}`, ready.Waiting, "not true"},
		{"Gateway.gateway.networking.k8s.io", "a CRD under k8s.io", "", ready.Waiting, "no status"},
		{"Deployment.example.com", "a built-in kind's name", "status: {url: a}", ready.Ready, ""},
	} {
		t.Run(tc.kind+"/"+tc.name, func(t *testing.T) {
			assertVerdict(t, ready.OfKind(schema.ParseGroupKind(tc.kind), live(t, tc.fields), true), tc.state, tc.message)
		})
	}
}

func TestACustomResourceThatDeclaresNoStatusIsReadyWithoutOne(t *testing.T) {
	assertVerdict(t, ready.OfKind(schema.ParseGroupKind(widget), live(t, ""), false), ready.Ready, "")
}

func TestAMessageChangesOnlyWithItsCause(t *testing.T) {
	for kind, template := range map[string]string{
		deployment: "spec: {replicas: 9}, status: {observedGeneration: 2, updatedReplicas: COUNT}",
		widget:     `status: {conditions: [{type: Ready, status: "False", reason: Retrying, message: attempt COUNT}]}`,
	} {
		after := func(count string) ready.Verdict {
			return ready.OfKind(schema.ParseGroupKind(kind), live(t, strings.ReplaceAll(template, "COUNT", count)), true)
		}
		assert.Equal(t, ready.Waiting, after("1").State)
		assert.Equal(t, after("1"), after("2"))
	}
}

func TestAReasonIsBoundedAndPrintable(t *testing.T) {
	stalled := live(t, `status: {conditions: [{type: Stalled, status: "True", reason: "\e`+strings.Repeat("x", 5000)+`"}]}`)
	message := ready.OfKind(schema.ParseGroupKind(widget), stalled, true).Message
	assert.Less(t, len(message), 350)
	assert.Contains(t, message, `\x1b`)
}

func TestByExistence(t *testing.T) {
	for kind, want := range map[string]bool{
		"Secret": true, "CronJob.batch": true, "Role.rbac.authorization.k8s.io": true,
		deployment: false, "PersistentVolumeClaim": false, crd: false, widget: false,
	} {
		assert.Equal(t, want, ready.ByExistence(schema.ParseGroupKind(kind)), kind)
	}
}

func TestWhatDeclaresAStatus(t *testing.T) {
	assert.True(t, ready.SchemaDeclaresStatus(shape.BuiltIn(appsv1.SchemeGroupVersion.WithKind("Deployment"))))
	assert.False(t, ready.SchemaDeclaresStatus(shape.BuiltIn(corev1.SchemeGroupVersion.WithKind("ResourceQuota"))))
	assert.True(t, ready.SchemaDeclaresStatus(&shape.Type{Fields: map[string]*shape.Type{"status": {Fields: map[string]*shape.Type{"state": {}}}}}))
	assert.False(t, ready.SchemaDeclaresStatus(shape.Schemaless()))
	assert.False(t, ready.SchemaDeclaresStatus(nil))

	type Progress struct {
		ObservedGeneration int64 `json:"observedGeneration"`
	}
	type embedding struct {
		Status *struct{ Progress } `json:"status"`
	}
	assert.True(t, ready.GoTypeDeclaresStatus(&appsv1.Deployment{}))
	assert.True(t, ready.GoTypeDeclaresStatus(&embedding{}))
	assert.True(t, ready.GoTypeDeclaresStatus(&corev1.PersistentVolume{}), "it has only a phase")
	for _, obj := range []any{&corev1.ResourceQuota{}, &corev1.Secret{}, &unstructured.Unstructured{}, nil} {
		assert.False(t, ready.GoTypeDeclaresStatus(obj), "%T", obj)
	}
}

func TestStagesAndDefaultGroups(t *testing.T) {
	for stage, tc := range []struct {
		group int
		kinds []string
	}{
		{-100, []string{"Namespace", crd}},
		{-100, []string{"PriorityClass.scheduling.k8s.io", "StorageClass.storage.k8s.io", "ResourceQuota"}},
		{-100, []string{"ServiceAccount", "Role.rbac.authorization.k8s.io"}},
		{-100, []string{"ClusterRoleBinding.rbac.authorization.k8s.io"}},
		{-100, []string{"Secret", "Service", "PersistentVolumeClaim", "NetworkPolicy.networking.k8s.io", "PodDisruptionBudget.policy"}},
		{0, []string{deployment, job, widget, "Service.serving.knative.dev"}},
		{0, []string{apiService, "ValidatingWebhookConfiguration.admissionregistration.k8s.io"}},
	} {
		for _, name := range tc.kinds {
			kind := schema.ParseGroupKind(name)
			assert.EqualValues(t, stage, kinds.StageOf(kind), name)
			assert.Less(t, kinds.StageOf(kind), kinds.StageInstances)
			rules, _, err := ready.Parse(prefixed(annotations.DefaultPrefix), kind, nil)
			require.NoError(t, err)
			assert.Equal(t, ready.Rules{ReadinessGroup: tc.group, DeletionGroup: -tc.group}, rules, name)
		}
	}
}
