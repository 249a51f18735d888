package ready_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/ready"
)

// conditions expands "Ready=True/Reason@2 Synced=False" into a field. After ~ comes the hour of the last transition.
func conditions(short string) string {
	var items []string
	for item := range strings.FieldsSeq(short) {
		item, hour, hasHour := strings.Cut(item, "~")
		item, generation, hasGeneration := strings.Cut(item, "@")
		item, reason, _ := strings.Cut(item, "/")
		name, status, _ := strings.Cut(item, "=")
		fields := "type: " + name + `, status: "` + status + `", reason: "` + reason + `"`
		if hasGeneration {
			fields += ", observedGeneration: " + generation
		}
		if hasHour {
			fields += `, lastTransitionTime: "2025-01-01T` + hour + `:00:00Z"`
		}
		items = append(items, "{"+fields+"}")
	}
	return "conditions: [" + strings.Join(items, ", ") + "]"
}

func judgeWidget(t *testing.T, spec, status string) ready.Verdict {
	t.Helper()
	return ready.OfKind(schema.ParseGroupKind(widget), live(t, "spec: {"+spec+"}, status: {"+status+"}"), false)
}

func TestACustomResourceIsJudgedByTheSenseOfItsStatus(t *testing.T) {
	parents := func(first, second string) string {
		return "parents: [{" + conditions(first) + "}, {" + conditions(second) + "}]"
	}
	for _, tc := range []struct {
		spec, status string
		state        ready.State
		message      string
	}{
		{"", "conditions: []", ready.Waiting, "no status yet"},
		{"", "observedGeneration: 1, phase: Failed", ready.Waiting, "status.observedGeneration"},
		{"", conditions("Accepted=True@1 Programmed=True@1"), ready.Waiting, "observedGeneration"},
		{"", "phase: Failed, " + conditions("Failed=True@1"), ready.Waiting, "earlier generation"},
		{"", conditions("Ready=True@2 Released=True@1"), ready.Ready, ""},
		{"", conditions("Accepted=True@2 Degraded=True@1"), ready.Ready, ""},
		{"", conditions("Accepted=True@2 Ready=True@1"), ready.Ready, ""},
		{"", conditions("Accepted=True@2 Ready=False@1"), ready.Waiting, "Ready condition"},
		{"", conditions("Accepted=True@2 Ready=True@1 PodsReady=False@2"), ready.Waiting, "PodsReady"},

		{"", conditions("Accepted=Unknown/Pending Programmed=Unknown/Pending"), ready.Waiting, "its Accepted condition in status.conditions is not true (Pending)"},
		{"", conditions("Frobbed=Unknown"), ready.Waiting, "Frobbed"},
		{"", conditions("Frobbed=Unknown Accepted=True"), ready.Ready, ""},
		{"", conditions("Frobbed=False Active=False Paused=True"), ready.Ready, ""},
		{"", conditions("Ready=True Synced=False/ReconcileError"), ready.Waiting, "Synced"},
		{"", conditions("DNSReady=False"), ready.Waiting, "DNSReady"},
		{"", conditions("NotReady=True"), ready.Waiting, "NotReady"},
		{"", conditions("Available=True Degraded=True"), ready.Waiting, "Degraded"},
		{"", conditions("Available=True Degraded=False Progressing=False"), ready.Ready, ""},
		{"", conditions("Available=True Progressing=True/NewReplicaSetAvailable"), ready.Ready, ""},
		{"", conditions("Available=True Progressing=True/ReplicaSetUpdated"), ready.Waiting, "Progressing"},
		{"", conditions("InvalidSpec=True/BadPort"), ready.Failed, "InvalidSpec condition in status.conditions is true (BadPort)"},
		{"", conditions("FetchFailed=True Reconciling=True"), ready.Waiting, "Reconciling"},
		{"", conditions("Stalled=True Reconciling=True"), ready.Failed, "Stalled"},
		{"", conditions("NoErrors=True UpgradeAvailable=False ContinuousArchiving=True"), ready.Ready, ""},
		{"", conditions("Ready=True BackupFailed=True MetricsReady=False"), ready.Ready, ""},
		{"", conditions("initializing=True~01 error=True~02 ready=True~03"), ready.Ready, ""},
		{"", conditions("ready=True~03 error=True~04"), ready.Failed, "error"},
		{"", conditions("Synced=False~01 Ready=True~02"), ready.Waiting, "Synced"},
		{"", "conditions: [{type: Ready, status: true}]", ready.Ready, ""},
		{"", "conditions: [{type: Ready}]", ready.Waiting, "Ready"},

		{"", "phase: Pending", ready.Waiting, "its status.phase is Pending"},
		{"", "phase: Pending, " + conditions("Ready=True"), ready.Waiting, "status.phase"},
		{"", "state: Failed", ready.Failed, "its status.state is Failed"},
		{"", "state: CREATE_FAILED, " + conditions("Ready=False"), ready.Failed, "CREATE_FAILED"},
		{"", "status: in progress", ready.Waiting, "status.status"},
		{"", "phase: Rebalancing", ready.Waiting, "Rebalancing"},
		{"", "phase: NotRunning", ready.Waiting, "NotRunning"},
		{"", "phase: Waiting for the pods to be ready", ready.Waiting, "status.phase"},
		{"", "phase: Unknown", ready.Waiting, "Unknown"},
		{"", "phase: Ready, health: red", ready.Waiting, "status.health"},
		{"", "phase: Running, state: Streaming, health: yellow", ready.Ready, ""},
		{"", "phase: BindingComplete", ready.Ready, ""},
		{"", "phase: ProvisioningSucceeded", ready.Ready, ""},
		{"", "phase: ProvisioningFailed", ready.Failed, "ProvisioningFailed"},
		{"", "phase: Completed without errors", ready.Ready, ""},
		{"", "phase: Paused, state: 3", ready.Ready, ""},

		{"", "readyToUse: false", ready.Waiting, "status.readyToUse"},
		{"", "ready: true", ready.Ready, ""},

		{"replicas: 3", "readyReplicas: 2", ready.Waiting, "status.readyReplicas"},
		{"replicas: 3", "replicas: 4, readyReplicas: 4, updatedReplicas: 3", ready.Waiting, "status.updatedReplicas"},
		{"replicas: 3", "replicas: 3, readyReplicas: 3, updatedReplicas: 3", ready.Ready, ""},
		{"replicas: 3", "replicas: 3", ready.Ready, ""},
		{"replicas: 3", "readyReplicas: 2, " + conditions("Ready=True"), ready.Ready, ""},
		{"replicas: 3, updateStrategy: {partition: 2}", "readyReplicas: 3, updatedReplicas: 1", ready.Ready, ""},
		{"", "desiredNumberScheduled: 2, numberReady: 1", ready.Waiting, "status.numberReady"},

		{"", parents("Accepted=True@2", "Accepted=True@2 ResolvedRefs=False@2"), ready.Waiting, "ResolvedRefs condition in status.parents[*].conditions"},
		{"", parents("Accepted=True@1", "Accepted=True@1"), ready.Waiting, "earlier generation"},
		{"", parents("Accepted=True@2", "Accepted=False@1"), ready.Ready, ""},
		{"", parents("Ready=True", "Failed=True"), ready.Waiting, "Failed"},
		{"", "observedGeneration: 2, " + parents("Ready=True@1", "Ready=True@1"), ready.Ready, ""},
		{"", conditions("Ready=True") + ", " + parents("Ready=True", "Ready=False"), ready.Ready, ""},

		{"", "synced: OutOfSync", ready.Waiting, "status.synced"},
		{"", "syncStatus: Failed", ready.Waiting, "status.syncStatus"},
		{"", "jobStatus: {state: RESTARTING}", ready.Waiting, "status.jobStatus.state"},
		{"", "statuses: {east: {state: Accepted}, west: {state: Rejected}}", ready.Waiting, "status.statuses.west.state"},
		{"", "phase: Running, backupStatus: Failed", ready.Ready, ""},
		{"", "history: [{phase: Failed}], message: failed once", ready.Ready, ""},
	} {
		t.Run(tc.status, func(t *testing.T) {
			verdict := judgeWidget(t, tc.spec, tc.status)
			assertVerdict(t, verdict, tc.state, tc.message)
			assert.Equal(t, tc.state != ready.Ready, strings.Contains(verdict.Message, "directive readiness"), verdict.Message)
		})
	}
}

func TestTheMessageOfACustomResourceIsSteady(t *testing.T) {
	for first, second := range map[string]string{
		"phase: Waiting for 3 pods":                             "phase: Waiting for 2 pods",
		"replicas: 9, readyReplicas: 1":                         "replicas: 9, readyReplicas: 2",
		conditions("Synced=False Healthy=False"):                conditions("Healthy=False Synced=False"),
		"aState: Pending, bState: Pending, cState: Pending":     "cState: Pending, bState: Pending, aState: Pending",
		"nodeStatuses: [{state: Ready}, {state: Starting}]":     "nodeStatuses: [{state: Starting}, {state: Ready}]",
		"parents: [{}, {" + conditions("Accepted=False") + "}]": "parents: [{" + conditions("Accepted=False") + "}]",
	} {
		want := judgeWidget(t, "", first)
		assert.Equal(t, ready.Waiting, want.State, first)
		for range 20 {
			assert.Equal(t, want, judgeWidget(t, "", second))
		}
	}
}
