package columns

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// Builtin returns the columns of a built-in kind. Those of a less common kind are only its age.
func Builtin(kindName string) []kind.Column {
	if columns, ok := byKind[kindName]; ok {
		return columns
	}
	return []kind.Column{age}
}

var createdAt = column("Created At", "date", func(obj kind.Object) string { return obj.GetCreationTimestamp().UTC().Format(time.RFC3339) })

var byKind = map[string][]kind.Column{
	"Pod": pod, "Deployment": deployment, "StatefulSet": statefulSet, "DaemonSet": daemonSet, "ReplicaSet": replicaSet,
	"Job": job, "CronJob": cronJob,
	"Role": {createdAt}, "ClusterRole": {createdAt}, "CustomResourceDefinition": {createdAt},
	"RoleBinding":        binding(func(b *rbacv1.RoleBinding) (rbacv1.RoleRef, []rbacv1.Subject) { return b.RoleRef, b.Subjects }),
	"ClusterRoleBinding": binding(func(b *rbacv1.ClusterRoleBinding) (rbacv1.RoleRef, []rbacv1.Subject) { return b.RoleRef, b.Subjects }),
	"Namespace":          {text("Status", func(n *corev1.Namespace) string { return string(n.Status.Phase) }), age},
	"ConfigMap":          {number("Data", func(m *corev1.ConfigMap) int { return len(m.Data) + len(m.BinaryData) }), age},
	"ServiceAccount":     {number("Secrets", func(a *corev1.ServiceAccount) int { return len(a.Secrets) }), age},
	"NetworkPolicy": {
		text("Pod-Selector", func(p *networkingv1.NetworkPolicy) string { return metav1.FormatLabelSelector(&p.Spec.PodSelector) }), age,
	},
	"Secret": {
		text("Type", func(s *corev1.Secret) string { return string(s.Type) }),
		number("Data", func(s *corev1.Secret) int { return len(s.Data) }), age,
	},
	"Service": {
		text("Type", func(s *corev1.Service) string { return string(s.Spec.Type) }),
		text("Cluster-IP", func(s *corev1.Service) string { return orNone(s.Spec.ClusterIP) }),
		text("External-IP", externalAddresses), text("Port(s)", servicePorts), age,
		wide(text("Selector", func(s *corev1.Service) string { return labels.FormatLabels(s.Spec.Selector) })),
	},
	"PersistentVolumeClaim": {
		text("Status", func(c *claim) string { return unlessTerminating(c, string(c.Status.Phase)) }),
		text("Volume", func(c *claim) string { return c.Spec.VolumeName }),
		text("Capacity", func(c *claim) string { return ifBound(c, c.Status.Capacity.Storage().String()) }),
		text("Access Modes", func(c *claim) string { return ifBound(c, accessModes(c.Status.AccessModes)) }),
		text("StorageClass", func(c *claim) string { return ptr.Deref(c.Spec.StorageClassName, "") }),
		text("VolumeAttributesClass", func(c *claim) string { return ptr.Deref(c.Spec.VolumeAttributesClassName, "<unset>") }), age,
		wide(text("VolumeMode", func(c *claim) string { return string(*c.Spec.VolumeMode) })),
	},
}

type claim = corev1.PersistentVolumeClaim

func unlessTerminating(obj kind.Object, status string) string {
	if obj.GetDeletionTimestamp() != nil {
		return "Terminating"
	}
	return status
}

func ifBound(c *claim, value string) string {
	if c.Spec.VolumeName == "" {
		return ""
	}
	return value
}

func accessModes(modes []corev1.PersistentVolumeAccessMode) string {
	var short []string
	for _, known := range []struct {
		mode  corev1.PersistentVolumeAccessMode
		short string
	}{{corev1.ReadWriteOnce, "RWO"}, {corev1.ReadOnlyMany, "ROX"}, {corev1.ReadWriteMany, "RWX"}, {corev1.ReadWriteOncePod, "RWOP"}} {
		if slices.Contains(modes, known.mode) {
			short = append(short, known.short)
		}
	}
	return strings.Join(short, ",")
}

func externalAddresses(s *corev1.Service) string {
	switch s.Spec.Type {
	case corev1.ServiceTypeExternalName:
		return s.Spec.ExternalName
	case corev1.ServiceTypeLoadBalancer:
		var addresses []string
		for _, ingress := range s.Status.LoadBalancer.Ingress {
			addresses = append(addresses, cmp.Or(ingress.IP, ingress.Hostname))
		}
		return cmp.Or(strings.Join(append(addresses, s.Spec.ExternalIPs...), ","), "<pending>")
	default:
		return orNone(s.Spec.ExternalIPs...)
	}
}

func servicePorts(s *corev1.Service) string {
	var ports []string
	for _, port := range s.Spec.Ports {
		numbers := fmt.Sprint(port.Port)
		if port.NodePort != 0 {
			numbers += fmt.Sprint(":", port.NodePort)
		}
		ports = append(ports, numbers+"/"+string(port.Protocol))
	}
	return orNone(ports...)
}

func binding[T kind.Object](parts func(T) (rbacv1.RoleRef, []rbacv1.Subject)) []kind.Column {
	columns := []kind.Column{text("Role", func(b T) string {
		role, _ := parts(b)
		return role.Kind + "/" + role.Name
	}), age}
	for _, subjectKind := range []string{rbacv1.UserKind, rbacv1.GroupKind, rbacv1.ServiceAccountKind} {
		columns = append(columns, wide(text(subjectKind+"s", func(b T) string {
			var names []string
			_, subjects := parts(b)
			for _, subject := range subjects {
				if subject.Kind == subjectKind {
					names = append(names, path.Join(subject.Namespace, subject.Name))
				}
			}
			return strings.Join(names, ", ")
		})))
	}
	return columns
}
