package server

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// pod turns the call into one for the pod itself, and returns a copy of it.
func (c *call) pod() (*corev1.Pod, error) {
	c.kind, c.Subresource = c.kinds.byKind(corev1.SchemeGroupVersion.WithKind("Pod")), ""
	live, err := c.live()
	if err != nil {
		return nil, err
	}
	return live.(*corev1.Pod), nil
}

// bind assigns a pod to a node, as a scheduler asks.
func (c *call) bind(binding *corev1.Binding) error {
	if binding.Name != c.Name {
		return apierrors.NewBadRequest("name in URL does not match name in Binding object")
	}
	if binding.Target.Name == "" {
		return field.Required(field.NewPath("target", "name"), "")
	}
	pod, err := c.pod()
	if err != nil {
		return err
	}
	var refusal error
	switch {
	case pod.DeletionTimestamp != nil:
		refusal = fmt.Errorf("pod %s is being deleted, cannot be assigned to a host", pod.Name)
	case pod.Spec.NodeName != "":
		refusal = fmt.Errorf("pod %v is already assigned to node %q", pod.Name, pod.Spec.NodeName)
	case len(pod.Spec.SchedulingGates) > 0:
		refusal = fmt.Errorf("pod %v has non-empty .spec.schedulingGates", pod.Name)
	}
	if refusal != nil {
		return apierrors.NewConflict(corev1.Resource("pods/binding"), pod.Name, refusal)
	}
	if err := c.checkUID(binding.UID, pod); err != nil {
		return err
	}
	pod.Spec.NodeName = binding.Target.Name
	for key, value := range binding.Annotations {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
	}
	setPodCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled})
	_, err = c.save(pod)
	return err
}

// setPodCondition makes a condition true.
func setPodCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	condition.Status, condition.LastTransitionTime = corev1.ConditionTrue, metav1.Now()
	pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(other corev1.PodCondition) bool { return other.Type == condition.Type })
	pod.Status.Conditions = append(pod.Status.Conditions, condition)
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// grantGracePeriod gives a pod that was just marked for deletion the time that its kubelet gets to stop it.
// A later deletion can only shorten that time.
func grantGracePeriod(marked kind.Object, pod *corev1.Pod, asked *int64) {
	seconds := ptr.Deref(asked, *pod.Spec.TerminationGracePeriodSeconds)
	if seconds < 0 {
		seconds = 1
	}
	start := marked.GetDeletionTimestamp().Time
	if pod.DeletionTimestamp != nil {
		granted := ptr.Deref(pod.DeletionGracePeriodSeconds, 0)
		if asked == nil || seconds >= granted {
			return
		}
		start = start.Add(-time.Duration(granted) * time.Second)
	} else if pod.Spec.NodeName == "" || hasEnded(pod) {
		seconds = 0
	}
	marked.SetDeletionTimestamp(&metav1.Time{Time: start.Add(time.Duration(seconds) * time.Second)})
	marked.SetDeletionGracePeriodSeconds(&seconds)
}

// removePod removes a pod that has no grace period left. A server marks even such a pod in a write
// of its own, and controllers act on seeing it terminate.
func (c *call) removePod(marked kind.Object) kind.Object {
	c.store.Put(c.key(), marked)
	c.unlocked(func() { time.Sleep(writeLatency) })
	if live := c.store.Get(c.key()); live != nil && live.GetUID() == marked.GetUID() {
		c.store.Remove(c.key())
	}
	last := kind.Copy(marked)
	last.SetResourceVersion(revisionText(c.store.Revision()))
	return last
}
