package ready

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kconverge/kconverge/internal/testenv/testfiles"
)

// healthFile has real custom resources, with the health that Argo CD's contributors gave them.
const healthFile = "readiness/health.jsonl"

type labelled struct {
	Source string         `json:"source"`
	Want   string         `json:"want"`
	Object map[string]any `json:"object"`
}

func (l labelled) group() string {
	return (&unstructured.Unstructured{Object: l.Object}).GroupVersionKind().Group
}

// verdict has no schema to go by, which is the harder case.
func (l labelled) verdict() Verdict {
	return OfKind((&unstructured.Unstructured{Object: l.Object}).GroupVersionKind().GroupKind(), l.Object, false)
}

func readLabelled(t *testing.T) []labelled {
	data, err := os.ReadFile(testfiles.Outside(t, healthFile)[0])
	require.NoError(t, err)
	var all []labelled
	for line := range bytes.Lines(data) {
		var l labelled
		require.NoError(t, json.Unmarshal(line, &l))
		all = append(all, l)
	}
	return all
}

type tally struct{ healthy, heldBack, calledFailed, unhealthy, calledReady int }

func (c *tally) add(l labelled) {
	state := l.verdict().State
	if l.Want != "ready" {
		c.unhealthy++
		if state == Ready {
			c.calledReady++
		}
		return
	}
	c.healthy++
	if state != Ready {
		c.heldBack++
	}
	if state == Failed {
		c.calledFailed++
	}
}

func (c tally) check(t *testing.T, name string) {
	t.Logf("%s: %+v", name, c)
	assert.LessOrEqual(t, 100*c.calledReady, 30*c.unhealthy, "%s: unhealthy objects that count as ready", name)
	assert.LessOrEqual(t, 100*c.heldBack, 8*c.healthy, "%s: healthy objects that are held back", name)
	assert.LessOrEqual(t, 100*c.calledFailed, 2*c.healthy, "%s: healthy objects that are called failed", name)
}

// TestRatesOnRealResources also leaves out each fifth of the API groups in turn, so that no few of them carry the rates.
func TestRatesOnRealResources(t *testing.T) {
	const folds = 5
	all := readLabelled(t)
	groups := sets.New[string]()
	var total tally
	for _, l := range all {
		groups.Insert(l.group())
		total.add(l)
		if verdict := l.verdict(); verdict.State != Ready {
			assert.Contains(t, verdict.Message, "directive readiness", l.Source)
			assert.Equal(t, verdict, l.verdict(), l.Source)
			if l.Want == "ready" {
				t.Logf("held back: %s: %s", l.Source, verdict.Message)
			}
		}
	}
	total.check(t, fmt.Sprintf("all %d groups", groups.Len()))
	sorted := sets.List(groups)
	for fold := range folds {
		var inside, outside tally
		for _, l := range all {
			if slices.Index(sorted, l.group())%folds == fold {
				inside.add(l)
			} else {
				outside.add(l)
			}
		}
		t.Logf("fold %d: %+v", fold, inside)
		outside.check(t, fmt.Sprintf("without fold %d", fold))
	}
}
