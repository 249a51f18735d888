package server

import (
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

var budgets = policyv1.Resource("poddisruptionbudgets")

// evict deletes a pod if its disruption budget allows that.
func (c *call) evict(eviction *policyv1.Eviction) error {
	if eviction.Name != c.Name {
		return apierrors.NewBadRequest("name in URL does not match name in Eviction object")
	}
	options := ptr.Deref(eviction.DeleteOptions, metav1.DeleteOptions{})
	c.DryRun = c.DryRun || len(options.DryRun) > 0
	// Webhooks have seen the eviction, and do not see the deletion that follows from it.
	c.internal = true
	pod, err := c.pod()
	if err != nil {
		return err
	}
	if err := c.checkPreconditions(options.Preconditions, pod); err != nil {
		return err
	}
	if err := c.spendBudget(pod); err != nil {
		return err
	}
	setPodCondition(pod, corev1.PodCondition{Type: corev1.DisruptionTarget, Reason: "EvictionByEvictionAPI", Message: "Eviction API: evicting"})
	if _, err := c.save(pod); err != nil {
		return err
	}
	options.Preconditions = nil
	_, _, err = c.delete(options)
	return err
}

// spendBudget counts the eviction against the budget that covers the pod, or refuses it.
func (c *call) spendBudget(pod *corev1.Pod) error {
	if hasEnded(pod) || pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil {
		return nil
	}
	covering := slices.DeleteFunc(c.store.All(budgets), func(obj kind.Object) bool {
		selector, err := metav1.LabelSelectorAsSelector(obj.(*policyv1.PodDisruptionBudget).Spec.Selector)
		return err != nil || obj.GetNamespace() != pod.Namespace || !selector.Matches(labels.Set(pod.Labels))
	})
	if len(covering) == 0 {
		return nil
	}
	if len(covering) > 1 {
		return statusError(http.StatusInternalServerError, "",
			"This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.")
	}
	budget := covering[0].(*policyv1.PodDisruptionBudget).DeepCopy()
	status := &budget.Status
	switch {
	case evictsForFree(budget, pod):
		return nil
	case status.ObservedGeneration < budget.Generation:
		return overBudget(10, fmt.Sprintf("The disruption budget %s is still being processed by the server.", budget.Name))
	case status.DisruptionsAllowed <= 0:
		return overBudget(0, fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently",
			budget.Name, status.DesiredHealthy, status.CurrentHealthy))
	case c.DryRun:
		return nil
	}
	status.DisruptionsAllowed--
	if status.DisruptionsAllowed == 0 {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason,
			ObservedGeneration: status.ObservedGeneration, LastTransitionTime: metav1.Now().Rfc3339Copy(),
		})
	}
	if status.DisruptedPods == nil {
		status.DisruptedPods = map[string]metav1.Time{}
	}
	status.DisruptedPods[pod.Name] = metav1.Now().Rfc3339Copy()
	return c.commit(store.KeyOf(budgets, budget), budget)
}

// evictsForFree reports whether the pod is not ready, and the budget lets such a pod go without counting it.
func evictsForFree(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	always := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	healthy := budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy
	return !ready && (always || healthy)
}

func overBudget(retryAfterSeconds int, cause string) error {
	err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", retryAfterSeconds)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: cause}}
	return err
}
