package ready

import "github.com/kconverge/kconverge/internal/jsonval"

var (
	podsNotUpdated   = waiting("not all of its pods are updated")
	podsNotAvailable = waiting("not all of its pods are available")
	podsNotRemoved   = waiting("its old or surplus pods are not removed yet")
)

// deploymentRule is modelled on `kubectl rollout status`, as are the rules of a StatefulSet and a DaemonSet.
// See https://github.com/kubernetes/kubernetes/blob/04791b490660/staging/src/k8s.io/kubectl/pkg/polymorphichelpers/rollout_status.go
func deploymentRule(live map[string]any) Verdict {
	status, replicas := jsonval.Map(live, "status"), wantedReplicas(live)
	isUpdated := integer(status, "updatedReplicas") >= replicas
	switch {
	case conditionOf(live, "Progressing")["reason"] == "ProgressDeadlineExceeded":
		return failed("its rollout exceeded the progress deadline")
	case !isUpdated && jsonval.Get(live, "spec", "paused") == true:
		return waiting("its rollout is paused")
	case !isUpdated:
		return podsNotUpdated
	case integer(status, "replicas") > replicas:
		// Until the old pods are gone, they may be the ones that count as available.
		return podsNotRemoved
	case integer(status, "availableReplicas") < replicas:
		return podsNotAvailable
	default:
		return isReady
	}
}

func statefulSetRule(live map[string]any) Verdict {
	status, replicas := jsonval.Map(live, "status"), wantedReplicas(live)
	available := integer(status, "availableReplicas")
	if available == 0 && integer(live, "spec", "minReadySeconds") == 0 {
		// Servers before 1.22 do not report availableReplicas. With no delay, a ready pod is available.
		available = integer(status, "readyReplicas")
	}
	switch {
	case !updatesOnDelete(live) && !statefulSetIsUpdated(live):
		return podsNotUpdated
	case integer(status, "replicas") > replicas:
		return podsNotRemoved
	case available < replicas:
		return podsNotAvailable
	default:
		return isReady
	}
}

// statefulSetIsUpdated allows for a partition, below which the pods keep the old revision on purpose.
// See RollingUpdateStatefulSetStrategy in https://github.com/kubernetes/api/blob/v0.34.3/apps/v1/types.go
func statefulSetIsUpdated(live map[string]any) bool {
	status := jsonval.Map(live, "status")
	partition := integer(live, "spec", "updateStrategy", "rollingUpdate", "partition")
	hasOneRevision := jsonval.String(status, "currentRevision") == jsonval.String(status, "updateRevision")
	enoughAreUpdated := integer(status, "updatedReplicas") >= wantedReplicas(live)-partition
	return enoughAreUpdated && (partition > 0 || hasOneRevision)
}

func daemonSetRule(live map[string]any) Verdict {
	status := jsonval.Map(live, "status")
	nodes := integer(status, "desiredNumberScheduled")
	switch {
	case !updatesOnDelete(live) && integer(status, "updatedNumberScheduled") < nodes:
		return podsNotUpdated
	case integer(status, "numberAvailable") < nodes:
		return podsNotAvailable
	default:
		return isReady
	}
}

// replicaSetRule is also that of a ReplicationController. Neither updates the pods that it has.
func replicaSetRule(live map[string]any) Verdict {
	switch replicas := wantedReplicas(live); {
	case integer(live, "status", "replicas") > replicas:
		return podsNotRemoved
	case integer(live, "status", "availableReplicas") < replicas:
		return podsNotAvailable
	default:
		return isReady
	}
}

// wantedReplicas supplies the server's default, which a fake client does not fill in.
func wantedReplicas(live map[string]any) int64 {
	if replicas, isGiven := asInteger(jsonval.Get(live, "spec", "replicas")); isGiven {
		return replicas
	}
	return 1
}

// updatesOnDelete reports whether pods are updated only when someone deletes them, which is not
// worth waiting for.
func updatesOnDelete(live map[string]any) bool {
	return jsonval.String(live, "spec", "updateStrategy", "type") == "OnDelete"
}

func jobRule(live map[string]any) Verdict {
	switch failure := conditionOf(live, "Failed"); {
	case failure.isTrue():
		return failed(withReason("it has failed", failure))
	case conditionOf(live, "Complete").isTrue():
		return isReady
	case jsonval.Get(live, "spec", "suspend") == true:
		return waiting("it is suspended")
	default:
		return waiting("it has not completed")
	}
}

func podRule(live map[string]any) Verdict {
	switch status := jsonval.Map(live, "status"); {
	case status["phase"] == "Failed":
		return failed(withReason("it has failed", status))
	case status["phase"] == "Succeeded", conditionOf(live, "Ready").isTrue():
		return isReady
	default:
		return waiting("it is not ready")
	}
}

// persistentVolumeClaimRule does not wait for a volume. Under WaitForFirstConsumer, binding needs the
// very pod that would be held back.
// See VolumeBindingWaitForFirstConsumer in https://github.com/kubernetes/api/blob/v0.34.3/storage/v1/types.go
func persistentVolumeClaimRule(live map[string]any) Verdict {
	if jsonval.String(live, "status", "phase") == "Lost" {
		return failed("it has lost its volume")
	}
	return isReady
}

func crdRule(live map[string]any) Verdict {
	switch names := conditionOf(live, "NamesAccepted"); {
	case names.isFalse():
		return failed(withReason("its names are not accepted", names))
	case conditionOf(live, "Established").isTrue():
		return isReady
	default:
		return waiting("it is not established")
	}
}

func apiServiceRule(live map[string]any) Verdict {
	if available := conditionOf(live, "Available"); !available.isTrue() {
		return waiting(withReason("it is not available", available))
	}
	return isReady
}
