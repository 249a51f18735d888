package kinds

import (
	"regexp"
	"strings"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// The server's defaults for built-in kinds are in no package that a client can import. A default that
// this file lacks costs a dry run. One that is wrong would hide a difference, so a test compares
// each with a real server's.

type (
	object = map[string]any
	// fieldDefaults are the defaults of one struct, by field. Each is a JSON value, or a function
	// from the struct to one.
	fieldDefaults map[string]any
)

// atomicDefaults are constants inside atomic values, which the compiled schema lacks.
var atomicDefaults = map[string]fieldDefaults{
	"ObjectFieldSelector":     {"apiVersion": "v1"},
	"ResourceFieldSelector":   {"divisor": "0"},
	"NetworkPolicyPort":       {"protocol": "TCP"},
	"RuleWithOperations":      {"scope": "*"},
	"NamedRuleWithOperations": {"scope": "*"},
}

// Default returns the constant that the server gives a field inside an atomic value, or nil.
func Default(goType, field string) any { return atomicDefaults[goType][field] }

// IsStable reports whether an API version is neither alpha nor beta. Those have other defaults.
func IsStable(apiVersion string) bool {
	version := apiVersion[strings.LastIndex(apiVersion, "/")+1:]
	return !strings.Contains(version, "alpha") && !strings.Contains(version, "beta")
}

// DefaultOnReplace returns the value that a field gets when a full update leaves it out of a
// struct, or nil if that is not known. It is valid for stable API versions only.
func DefaultOnReplace(goType, field string, parent map[string]any) any {
	value := replaceDefaults[goType][field]
	if derive, isDerived := value.(func(object) any); isDerived {
		return derive(parent)
	}
	return value
}

var (
	fileMode       = fieldDefaults{"defaultMode": int64(0o644)}
	quarterAtATime = object{"maxSurge": "25%", "maxUnavailable": "25%"}
	oneAtATime     = object{"maxSurge": int64(0), "maxUnavailable": int64(1)}
)

// replaceDefaults are the defaults of built-in structs, by Go type.
// Most come from https://github.com/kubernetes/kubernetes/blob/033115ef8f35/pkg/apis/core/v1/defaults.go
// and https://github.com/kubernetes/kubernetes/blob/04791b490660/pkg/apis/apps/v1/defaults.go
var replaceDefaults = map[string]fieldDefaults{
	"DeploymentSpec": {
		"progressDeadlineSeconds": int64(600), "revisionHistoryLimit": int64(10),
		"strategy": object{"type": "RollingUpdate", "rollingUpdate": quarterAtATime},
	},
	"DeploymentStrategy":      {"type": "RollingUpdate", "rollingUpdate": whileRolling(quarterAtATime)},
	"RollingUpdateDeployment": quarterAtATime,
	"DaemonSetSpec": {
		"revisionHistoryLimit": int64(10),
		"updateStrategy":       object{"type": "RollingUpdate", "rollingUpdate": oneAtATime},
	},
	"DaemonSetUpdateStrategy": {"type": "RollingUpdate", "rollingUpdate": whileRolling(oneAtATime)},
	"RollingUpdateDaemonSet":  oneAtATime,
	"StatefulSetSpec": {
		"podManagementPolicy": "OrderedReady", "revisionHistoryLimit": int64(10),
		"updateStrategy":                       object{"type": "RollingUpdate", "rollingUpdate": object{"partition": int64(0)}},
		"persistentVolumeClaimRetentionPolicy": object{"whenDeleted": "Retain", "whenScaled": "Retain"},
	},
	"CronJobSpec": {"concurrencyPolicy": "Allow", "suspend": false, "successfulJobsHistoryLimit": int64(3), "failedJobsHistoryLimit": int64(1)},

	"PodSpec": {
		"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
		"securityContext": object{}, "terminationGracePeriodSeconds": int64(30),
		"serviceAccount": sameAs("serviceAccountName"), "serviceAccountName": sameAs("serviceAccount"),
	},
	"Container": {"imagePullPolicy": imagePullPolicy, "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"},
	"Probe":     {"timeoutSeconds": int64(1), "periodSeconds": int64(10), "successThreshold": int64(1), "failureThreshold": int64(3)},

	"HTTPGetAction":           {"path": "/", "scheme": "HTTP"},
	"HostPathVolumeSource":    {"type": ""},
	"SecretVolumeSource":      fileMode,
	"ConfigMapVolumeSource":   fileMode,
	"DownwardAPIVolumeSource": fileMode,
	"ProjectedVolumeSource":   fileMode,

	"ServiceSpec": {"type": "ClusterIP", "sessionAffinity": "None", "internalTrafficPolicy": internalTrafficPolicy},
	"ServicePort": {"targetPort": sameAs("port")},

	"NetworkPolicySpec": {"policyTypes": func(spec object) any { return policyTypes(object{"spec": spec}) }},

	"MutatingWebhook": {
		"failurePolicy": "Fail", "matchPolicy": "Equivalent", "timeoutSeconds": int64(10),
		"namespaceSelector": object{}, "objectSelector": object{}, "reinvocationPolicy": "Never",
	},
	"ValidatingWebhook": {
		"failurePolicy": "Fail", "matchPolicy": "Equivalent", "timeoutSeconds": int64(10),
		"namespaceSelector": object{}, "objectSelector": object{},
	},
	"CustomResourceDefinitionSpec": {"conversion": object{"strategy": "None"}},
	"CustomResourceDefinitionNames": {
		"singular": func(names object) any { return strings.ToLower(jsonval.String(names, "kind")) },
		"listKind": func(names object) any { return jsonval.String(names, "kind") + "List" },
	},
	"ServiceReference": {"port": int64(443)},
}

func sameAs(field string) func(object) any { return func(parent object) any { return parent[field] } }

func whileRolling(value object) func(object) any {
	return func(strategy object) any {
		if kind := jsonval.String(strategy, "type"); kind != "" && kind != "RollingUpdate" {
			return nil
		}
		return value
	}
}

func internalTrafficPolicy(spec object) any {
	if spec["type"] == "ExternalName" {
		return nil
	}
	return "Cluster"
}

// plainImage matches the image references that the server is sure to parse as we do: a repository, a
// tag if there is one, and a digest if there is one.
var plainImage = regexp.MustCompile(`^(?:[a-z0-9.-]+:\d+/)?[a-z0-9]+(?:[./_-][a-z0-9]+)*(?::(\w[\w.-]{0,127}))?(@sha256:[0-9a-f]{64})?$`)

func imagePullPolicy(container object) any {
	parts := plainImage.FindStringSubmatch(jsonval.String(container, "image"))
	if parts == nil {
		return nil
	}
	tag, digest := parts[1], parts[2]
	if tag == "latest" || (tag == "" && digest == "") {
		return "Always"
	}
	return "IfNotPresent"
}

// defaulted matches the optional built-in structs that the server adds fields to.
var defaulted = regexp.MustCompile(`(Probe|Handler|Action|VolumeSource|Strategy|Behavior|ScalingRules|Selector|ServiceReference|AffinityConfig|Conversion)$|^RollingUpdate`)

// HasDefaults reports whether the server adds defaults to a struct of that Go type. A field in it that
// nobody is known to have set is then most likely a default.
func HasDefaults(goType string) bool { return defaulted.MatchString(goType) }

// MayBeDefault reports whether a field of a struct has a value that the server may have filled in.
func MayBeDefault(goType, field string, parent map[string]any) bool {
	switch {
	case goType == "Container" && field == "imagePullPolicy":
		// The default depends on the image that the container was created with, which we do not know.
		return parent[field] != "Never"
	case replaceDefaults[goType] == nil:
		return HasDefaults(goType)
	default:
		return jsonval.Equal(parent[field], DefaultOnReplace(goType, field, parent))
	}
}
