package builtin

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (f *faults) env(path *field.Path, env corev1.EnvVar) {
	f.required(path.Child("name"), env.Name, validation.IsRelaxedEnvVarName)
	from, at := env.ValueFrom, path.Child("valueFrom")
	if from == nil {
		return
	}
	f.fieldRef(at.Child("fieldRef"), from.FieldRef, podFieldsForEnv)
	f.resourceFieldRef(at.Child("resourceFieldRef"), from.ResourceFieldRef)
	if ref := from.ConfigMapKeyRef; ref != nil {
		f.keyRef(at.Child("configMapKeyRef"), ref.Name, ref.Key)
	}
	if ref := from.SecretKeyRef; ref != nil {
		f.keyRef(at.Child("secretKeyRef"), ref.Name, ref.Key)
	}
	switch sources := len(setFields(*from)); {
	case sources == 0:
		f.invalid(at, "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`")
	case env.Value != "":
		f.invalid(at, "", "may not be specified when `value` is not empty")
	case sources > 1:
		f.invalid(at, "", "may not have more than one field specified at a time")
	}
}

func (f *faults) keyRef(path *field.Path, name, key string) {
	f.matches(path.Child("name"), name, validation.IsDNS1123Subdomain)
	f.required(path.Child("key"), key, validation.IsConfigMapKey)
}

func (f *faults) envFrom(path *field.Path, sources []corev1.EnvFromSource) {
	// A server lets this name end in a dash, as it does a generateName.
	isName := func(name string) []string { return apivalidation.NameIsDNSSubdomain(name, true) }
	for i, from := range sources {
		at := path.Index(i)
		f.optional(at.Child("prefix"), from.Prefix, validation.IsRelaxedEnvVarName)
		if from.ConfigMapRef != nil {
			f.required(at.Child("configMapRef", "name"), from.ConfigMapRef.Name, isName)
		}
		if from.SecretRef != nil {
			f.required(at.Child("secretRef", "name"), from.SecretRef.Name, isName)
		}
		f.check(from.ConfigMapRef != nil || from.SecretRef != nil, path, "", "must specify one of: `configMapRef` or `secretRef`")
		f.check(from.ConfigMapRef == nil || from.SecretRef == nil, path, "", "may not have more than one field specified at a time")
	}
}

// The fields of a pod that the downward API offers, and those that it knows and offers nowhere.
var (
	podFieldsForEnv = strings.Fields(`metadata.name metadata.namespace metadata.uid spec.nodeName spec.serviceAccountName
		status.hostIP status.hostIPs status.podIP status.podIPs`)
	podFieldsForFiles = strings.Fields("metadata.annotations metadata.labels metadata.name metadata.namespace metadata.uid")
	otherPodFields    = strings.Fields("spec.restartPolicy spec.schedulerName status.phase")

	oneLabelOrAnnotation = regexp.MustCompile(`^metadata\.(labels|annotations)\['(.*)'\]$`)
)

func (f *faults) fieldRef(path *field.Path, ref *corev1.ObjectFieldSelector, offered []string) {
	at := path.Child("fieldPath")
	if ref == nil || !f.require(ref.FieldPath != "", at, "") {
		return
	}
	isKnown := slices.Contains(slices.Concat(podFieldsForEnv, podFieldsForFiles, otherPodFields), ref.FieldPath)
	switch match := oneLabelOrAnnotation.FindStringSubmatch(ref.FieldPath); {
	case ref.APIVersion != "v1":
		f.invalid(at, ref.FieldPath, "error converting fieldPath: unsupported pod version: "+ref.APIVersion)
	case match != nil && match[1] == "annotations":
		f.matches(path, strings.ToLower(match[2]), validation.IsQualifiedName)
	case match != nil:
		f.matches(path, match[2], validation.IsQualifiedName)
	case ref.FieldPath == "spec.host":
		// That is the old name of the field.
		oneOf(f, at, "spec.nodeName", offered...)
	case isKnown:
		oneOf(f, at, ref.FieldPath, offered...)
	default:
		f.invalid(at, ref.FieldPath, "error converting fieldPath: field label not supported: "+ref.FieldPath)
	}
}

var (
	resourceFields = strings.Fields("limits.cpu limits.ephemeral-storage limits.memory requests.cpu requests.ephemeral-storage requests.memory")
	cpuDivisors    = strings.Fields("1m 1")
	byteDivisors   = strings.Fields("1 1k 1M 1G 1T 1P 1E 1Ki 1Mi 1Gi 1Ti 1Pi 1Ei")
)

func (f *faults) resourceFieldRef(path *field.Path, ref *corev1.ResourceFieldSelector) {
	if ref == nil {
		return
	}
	isOfHugePages := strings.HasPrefix(ref.Resource, "limits.hugepages-") || strings.HasPrefix(ref.Resource, "requests.hugepages-")
	if !isOfHugePages && !slices.Contains(resourceFields, ref.Resource) {
		requireOneOf(f, path.Child("resource"), ref.Resource, resourceFields...)
		return
	}
	divisors := byteDivisors
	if strings.HasSuffix(ref.Resource, ".cpu") {
		divisors = cpuDivisors
	}
	f.check(ref.Divisor.IsZero() || slices.Contains(divisors, ref.Divisor.String()),
		path.Child("divisor"), ref.Resource, "the divisor must be one of "+strings.Join(divisors, ", "))
}
