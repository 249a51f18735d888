package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

// TestRemovingEachField finds out, for every field of a live object, whether it is required,
// immutable, defaulted again or free to go.
func TestRemovingEachField(t *testing.T) {
	t.Parallel()
	for _, resource := range []string{
		"deployments", "statefulsets", "daemonsets", "replicasets", "pods", "jobs", "cronjobs",
		"services", "persistentvolumeclaims", "rolebindings", "horizontalpodautoscalers",
	} {
		t.Run(resource, func(t *testing.T) {
			steps := story{Steps: []step{{Do: "create " + resource + "/a"}}}.steps()
			probe := fakeSide(t, fake.Options{}, "probe")
			probe.send(steps[0])
			live := probe.send(steps[1]).Body.(object)
			delete(live, "metadata")
			delete(live, "kind")
			delete(live, "apiVersion")
			for _, pointer := range pointers("", live) {
				st := step{
					// The last word only labels the step.
					Do:   fmt.Sprintf("json %s/a dryRun=All %s", resource, pointer),
					Body: []object{{"op": "remove", "path": pointer}},
				}
				st.Code = probe.send(st).Code
				require.Contains(t, []int{200, 422}, st.Code, pointer)
				if st.Code == 422 {
					// The fake names the first faults, and a real server also those that follow from them.
					st.Only = []string{"reason"}
				}
				steps = append(steps, st)
			}
			play(t, steps, testenv.Real, fake.Options{})
		})
	}
}

// pointers returns a JSON pointer to every value inside value.
func pointers(prefix string, value any) (found []string) {
	children, _ := value.(object)
	if items, ok := value.([]any); ok {
		children = object{}
		for i, item := range items {
			children[fmt.Sprint(i)] = item
		}
	}
	for _, name := range slices.Sorted(maps.Keys(children)) {
		pointer := prefix + "/" + strings.ReplaceAll(name, "/", "~1")
		found = append(append(found, pointer), pointers(pointer, children[name])...)
	}
	return found
}
