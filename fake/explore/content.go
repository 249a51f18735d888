package explore

import (
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// identity names an object in the same way in each run. Objects with generated names may share one.
type identity struct {
	store.Key
	kind string
}

func identify(key store.Key, obj kind.Object) identity {
	return identity{key, obj.GetObjectKind().GroupVersionKind().Kind}
}

func (id identity) String() string { return id.kind + " " + path.Join(id.Namespace, id.Name) }

func (id identity) isSecret() bool { return id.Resource == corev1.Resource("secrets") }

// contentOf gives an object as JSON values, without the server's own metadata, and with a Secret's data decoded.
func contentOf(obj kind.Object) map[string]any {
	if obj == nil {
		return nil
	}
	obj = kind.Copy(obj)
	obj.SetManagedFields(nil)
	obj.SetUID("")
	obj.SetResourceVersion("")
	obj.SetGeneration(0)
	obj.SetCreationTimestamp(metav1.Time{})
	obj.SetDeletionGracePeriodSeconds(nil)
	// These count or hash a pod template, and would tell of what the comparison leaves out of that.
	switch workload := obj.(type) {
	case *appsv1.DaemonSet:
		delete(workload.Annotations, appsv1.DeprecatedTemplateGeneration)
	case *appsv1.Deployment:
		for i := range workload.Status.Conditions {
			workload.Status.Conditions[i].Message = ""
		}
	case *appsv1.StatefulSet:
		workload.Status.CurrentRevision, workload.Status.UpdateRevision = "", ""
	}
	if obj.GetDeletionTimestamp() != nil {
		obj.SetDeletionTimestamp(&metav1.Time{Time: time.Unix(0, 0)})
	}
	content, err := kind.Content(obj)
	utilruntime.Must(err) // It was stored, so it is JSON.
	if secret, ok := obj.(*corev1.Secret); ok {
		data := map[string]any{}
		for key, value := range secret.Data {
			data[key] = string(value)
		}
		content["data"] = data
	}
	return content
}

// scrub returns a copy of a JSON value with each text rewritten. It drops what is empty, and any
// copy of the racer's annotation.
func scrub(value any, rewrite func(string) string) any {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			if field = scrub(field, rewrite); field == nil || key == racersAnnotation {
				continue
			}
			if newKey := rewrite(key); newKey != key {
				// Several generated keys may become one.
				others, _ := fields[newKey].([]any)
				fields[newKey] = append(others, field)
			} else {
				fields[key] = field
			}
		}
		if len(fields) > 0 {
			return fields
		}
		return nil
	case []any:
		if len(value) == 0 {
			return nil
		}
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = scrub(item, rewrite)
		}
		return items
	case string:
		return rewrite(value)
	case int64:
		if text := fmt.Sprint(value); maskTimes(text) != text {
			return maskTimes(text)
		}
	}
	return value
}

// leaves yields the path and the text of each scalar. The items of a list share a path unless they have names.
func leaves(value any) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) { walk("", value, yield) }
}

func walk(path string, value any, yield func(string, string) bool) bool {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, field := range value {
			if !walk(fieldPath(path, key), field, yield) {
				return false
			}
		}
	case []any:
		for _, item := range value {
			if !walk(itemPath(path, item), item, yield) {
				return false
			}
		}
	default:
		return yield(path, fmt.Sprint(value))
	}
	return true
}

func fieldPath(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func itemPath(path string, item any) string {
	fields, _ := item.(map[string]any)
	for _, key := range []string{"name", "type"} {
		if name, ok := fields[key].(string); ok {
			return path + "[" + name + "]"
		}
	}
	return path + "[]"
}

// lastChange names the object that the controller changed last, and the fields.
func (s *stepRecord) lastChange() string {
	for _, c := range slices.Backward(s.changes) {
		switch {
		case !c.byController:
		case c.New == nil:
			return identify(c.Key, c.Old).String() + ", which it deletes"
		case c.Old == nil:
			return identify(c.Key, c.New).String() + ", which it creates"
		default:
			paths := sets.New[string]()
			for _, d := range differences("", []any{contentOf(c.Old)}, contentOf(c.New)) {
				paths.Insert(d.path)
			}
			if paths.Len() == 0 {
				return "the order of a list, or the field managers, of " + identify(c.Key, c.New).String()
			}
			return strings.Join(slices.Sorted(maps.Keys(paths)), ", ") + " of " + identify(c.Key, c.New).String()
		}
	}
	return "nothing"
}
