package builtin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var nodeRules = rules[*corev1.Node]{
	defaults: func(n *corev1.Node) {
		// podCIDR is the first of podCIDRs, and prevails if they differ.
		if spec := &n.Spec; spec.PodCIDR == "" && len(spec.PodCIDRs) > 0 {
			spec.PodCIDR = spec.PodCIDRs[0]
		} else if spec.PodCIDR != "" && slices.Index(spec.PodCIDRs, spec.PodCIDR) != 0 {
			spec.PodCIDRs = []string{spec.PodCIDR}
		}
		if n.Status.Allocatable == nil {
			n.Status.Allocatable = n.Status.Capacity.DeepCopy()
		}
	},
	// Admission taints a new Node. In a whole cluster a controller lifts the taint, and under envtest none does.
	prepare: func(c kind.Cluster, n, old *corev1.Node) error {
		notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
		tainted := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&notReady) })
		if c.Envtest && old == nil && !tainted {
			n.Spec.Taints = append(n.Spec.Taints, notReady)
		}
		return nil
	},
}
