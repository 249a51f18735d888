package kinds

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/objpath"
)

// Kinds that are named in more than one place.
var (
	ConfigMap             = schema.GroupKind{Kind: "ConfigMap"}
	Secret                = schema.GroupKind{Kind: "Secret"}
	CRD                   = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	Namespace             = schema.GroupKind{Kind: "Namespace"}
	PersistentVolumeClaim = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	APIService            = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	Job                   = schema.GroupKind{Group: "batch", Kind: "Job"}
	CronJob               = schema.GroupKind{Group: "batch", Kind: "CronJob"}

	daemonSet             = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	replicaSet            = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	replicationController = schema.GroupKind{Kind: "ReplicationController"}
	persistentVolume      = schema.GroupKind{Kind: "PersistentVolume"}
	node                  = schema.GroupKind{Kind: "Node"}
	service               = schema.GroupKind{Kind: "Service"}
	ServiceAccount        = schema.GroupKind{Kind: "ServiceAccount"}
	deployment            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	statefulSet           = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
)

func paths(texts ...string) []objpath.Path {
	parsed := make([]objpath.Path, len(texts))
	for i, text := range texts {
		parsed[i] = objpath.MustParse(text)
	}
	return parsed
}

// under returns the paths of keys in one map.
func under(parent string, keys ...string) []objpath.Path {
	texts := make([]string, len(keys))
	for i, key := range keys {
		texts[i] = parent + `["` + key + `"]`
	}
	return paths(texts...)
}
