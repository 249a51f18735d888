package kinds

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// podCounters are the fields of a workload's status that count all of its pods, and those of the
// current template. A ReplicaSet never updates its pods, and does not count the second.
var podCounters = map[schema.GroupKind]struct{ all, updated string }{
	deployment:            {"replicas", "updatedReplicas"},
	statefulSet:           {"replicas", "updatedReplicas"},
	daemonSet:             {"currentNumberScheduled", "updatedNumberScheduled"},
	replicaSet:            {all: "replicas"},
	replicationController: {all: "replicas"},
	Job:                   {all: "active"},
	CronJob:               {all: "active"},
}

// Pods is what a workload says of its pods.
type Pods struct {
	// Exist is true if its status shows any.
	Exist bool
	// Grace is how long one may take to stop.
	Grace time.Duration
}

// PodsOf is false for an object that is no built-in workload.
func PodsOf(kind schema.GroupKind, obj map[string]any) (_ Pods, isWorkload bool) {
	counters, isWorkload := podCounters[kind]
	spec := jsonval.Map(obj, "spec")
	if kind == CronJob {
		spec = jsonval.Map(spec, "jobTemplate", "spec")
	}
	seconds, isStated := jsonval.Get(spec, "template", "spec", "terminationGracePeriodSeconds").(int64)
	if !isStated {
		seconds = corev1.DefaultTerminationGracePeriodSeconds
	}
	return Pods{Exist: isWorkload && !jsonval.IsZero(jsonval.Get(obj, "status", counters.all)), Grace: time.Duration(seconds) * time.Second}, isWorkload
}

// keepsOldPods is true during a rollout, and for as long as a partition or OnDelete holds that back.
func keepsOldPods(kind schema.GroupKind, obj map[string]any) bool {
	number := func(keys ...string) int64 {
		n, _ := jsonval.Get(obj, keys...).(int64)
		return n
	}
	counters, generation := podCounters[kind], number("metadata", "generation")
	switch pods := number("status", counters.all); {
	case pods == 0 || !IsLongRunning(kind):
		return false
	case counters.updated == "":
		return generation > 1
	default:
		return number("status", counters.updated) < pods || number("status", "observedGeneration") < generation
	}
}

// IsLongRunning reports whether a kind is a workload whose pods run until they are stopped.
func IsLongRunning(kind schema.GroupKind) bool {
	_, isWorkload := podCounters[kind]
	return isWorkload && kind != Job && kind != CronJob
}

// NeverUpdatesPods reports whether a kind is a workload that leaves its pods as they are when its template changes.
// See https://kubernetes.io/docs/concepts/workloads/controllers/replicaset/#deleting-just-a-replicaset
func NeverUpdatesPods(kind schema.GroupKind) bool {
	return IsLongRunning(kind) && podCounters[kind].updated == ""
}

// Selects reports whether a Service selects a workload's pods.
func Selects(service, workload map[string]any) bool {
	selector, labels := jsonval.Map(service, "spec", "selector"), jsonval.Map(workload, "spec", "template", "metadata", "labels")
	for key, value := range selector {
		if !jsonval.Equal(labels[key], value) {
			return false
		}
	}
	return len(selector) > 0 && jsonval.String(service, "metadata", "namespace") == jsonval.String(workload, "metadata", "namespace")
}

// JobHasFinished reports whether a Job has completed or failed.
func JobHasFinished(job map[string]any) bool {
	conditions, _ := jsonval.Get(job, "status", "conditions").([]any)
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		return condition["status"] == "True" && (condition["type"] == "Complete" || condition["type"] == "Failed")
	})
}
