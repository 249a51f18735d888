package builtin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var namespaceRules = rules[*corev1.Namespace]{
	defaults: func(n *corev1.Namespace) {
		fill(&n.Status.Phase, corev1.NamespaceActive)
		if n.Name != "" {
			metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelMetadataName, n.Name)
		}
	},
	prepare: func(_ kind.Cluster, n, old *corev1.Namespace) error {
		fill(&n.Status.Phase, corev1.NamespaceActive)
		metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelMetadataName, n.Name)
		if old == nil && !slices.Contains(n.Spec.Finalizers, corev1.FinalizerKubernetes) {
			n.Spec.Finalizers = append(n.Spec.Finalizers, corev1.FinalizerKubernetes)
		}
		return nil
	},
}
