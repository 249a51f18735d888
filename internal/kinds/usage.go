package kinds

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// Usage is what a live object uses of others.
type Usage struct {
	// Needs has the objects that it names, and without which a pod cannot start. Mentions has the others,
	// such as an optional Secret or an Ingress's Service.
	Needs, Mentions []Reference
	// KeepsOldPods is true if it may have pods of an earlier template.
	KeepsOldPods bool
	// ActiveJobs are those of a CronJob. Each keeps the template that it was made from.
	ActiveJobs []string
}

// Reference is an object that another one names. For a cluster-scoped one, Namespace is that of the other.
type Reference struct{ Kind, Namespace, Name string }

// MayUseOthers reports whether an object of the kind may name others that it needs.
func MayUseOthers(kind schema.GroupKind) bool {
	return !IsDependency(kind) || kind == ServiceAccount || IsBinding(kind)
}

// PodsMayNeed reports whether a kind is namespaced, and a pod that names one cannot start without it.
func PodsMayNeed(kind schema.GroupKind) bool {
	return kind == Secret || kind == ServiceAccount || kind == PersistentVolumeClaim || kind == schema.GroupKind{Kind: "ConfigMap"}
}

// namedKinds are told by the end of a field's name, as in secretName, configMapKeyRef or imagePullSecrets.
// Custom kinds mostly follow the same convention.
var namedKinds = []struct {
	word, kind string
	isNeeded   bool
}{
	{"secret", "Secret", true},
	{"configmap", "ConfigMap", true},
	{"serviceaccount", "ServiceAccount", true},
	{"claim", "PersistentVolumeClaim", true},
	{"priorityclass", "PriorityClass", true},
	{"runtimeclass", "RuntimeClass", true},
	{"storageclass", "StorageClass", false},
	{"ingressclass", "IngressClass", false},
	{"service", "Service", false},
}

// notReferences are the fields whose keys are the user's own words, or that describe the object itself.
var notReferences = []string{"metadata", "status", "labels", "annotations", "matchLabels", "selector", "nodeSelector"}

// UsageOf finds what an object of any kind uses.
func UsageOf(kind schema.GroupKind, obj map[string]any) Usage {
	u := Usage{KeepsOldPods: keepsOldPods(kind, obj)}
	u.collect("", obj, jsonval.String(obj, "metadata", "namespace"))
	if active, _ := jsonval.Get(obj, "status", "active").([]any); kind == CronJob {
		for _, item := range active {
			job, _ := item.(map[string]any)
			u.ActiveJobs = append(u.ActiveJobs, jsonval.String(job, "name"))
		}
	}
	return u
}

// collect walks the value of one field.
func (u *Usage) collect(field string, value any, namespace string) {
	switch value := value.(type) {
	case string:
		u.add(field, Reference{Namespace: namespace, Name: value}, false)
	case []any:
		for _, item := range value {
			u.collect(field, item, namespace)
		}
	case map[string]any:
		// A volume's secret has its name under secretName.
		name := cmp.Or(jsonval.String(value, "name"), jsonval.String(value, "secretName"))
		isOptional := value["optional"] == true
		namespace = cmp.Or(jsonval.String(value, "namespace"), namespace)
		u.add(field, Reference{Kind: jsonval.String(value, "kind"), Namespace: namespace, Name: name}, isOptional)
		for key, child := range value {
			if !slices.Contains(notReferences, key) && (key != "secretName" || !isOptional) {
				u.collect(key, child, namespace)
			}
		}
	}
}

func (u *Usage) add(field string, ref Reference, isOptional bool) {
	word, isNeeded := strings.ToLower(field), false
	for _, suffix := range []string{"names", "name", "refs", "ref", "key"} {
		word = strings.TrimSuffix(word, suffix)
	}
	for _, named := range namedKinds {
		if (strings.HasSuffix(word, named.word) || strings.HasSuffix(word, named.word+"s")) && cmp.Or(ref.Kind, named.kind) == named.kind {
			ref.Kind, isNeeded = named.kind, named.isNeeded && !isOptional
		}
	}
	switch {
	case ref.Kind == "" || ref.Name == "":
	case isNeeded:
		u.Needs = append(u.Needs, ref)
	default:
		u.Mentions = append(u.Mentions, ref)
	}
}
