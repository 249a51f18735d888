package conformance

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"
	kjson "sigs.k8s.io/json"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

// topic is one part of one kind, with values for it that a server refuses, and near misses that it accepts.
type topic struct {
	Name     string `json:"name"`
	Resource string `json:"resource"`
	// Body has "$case" where each value goes.
	Body     any   `json:"body"`
	Refused  []any `json:"refused"`
	Accepted []any `json:"accepted"`
}

func topics(t *testing.T) (all []topic) {
	readAll(t, "mistakes", func(_ string, next topic) { all = append(all, next) })
	return all
}

// try sends a dry run with the value in its place, and returns the status code and what is compared:
// the field and the reason of each fault, or the object with its defaults.
func (tp topic) try(s *side, value any) (code int, text string) {
	body := strings.Replace(asJSON(s.t, tp.Body), `"$case"`, asJSON(s.t, value), 1)
	st := step{Do: "create " + tp.Resource + "/tried dryRun=All", Loose: true}
	require.NoError(s.t, kjson.UnmarshalCaseSensitivePreserveInts([]byte(body), &st.Body))
	r := s.send(st)
	// The fake sends fewer warnings.
	r.Warnings = nil
	if r.Code == http.StatusCreated {
		st.Only = []string{"spec", "rules", "subjects", "roleRef"}
	}
	return r.Code, symbols{}.text(st, r)
}

func asJSON(t *testing.T, value any) string {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

func withNamespace(s *side) *side {
	require.Equal(s.t, http.StatusCreated, s.send(step{Do: "create namespaces/$ns"}).Code)
	return s
}

// agree expects the same of both servers for each value.
func (tp topic) agree(t *testing.T, values []any) {
	namespace := "mistakes-" + rand.String(8)
	theirs := withNamespace(newSide(t, testenv.Real(t), namespace))
	ours := withNamespace(fakeSide(t, fake.Options{Envtest: true}, namespace))
	for _, value := range values {
		_, want := tp.try(theirs, value)
		_, got := tp.try(ours, value)
		if diff := difference(want, got); diff != "" {
			t.Errorf("%s (-real +fake):\n%s", asJSON(t, value), diff)
		}
	}
	t.Logf("compared %d objects", len(values))
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	for _, tp := range topics(t) {
		t.Run(tp.Name, func(t *testing.T) {
			t.Parallel()
			ours := withNamespace(fakeSide(t, fake.Options{}, "mistakes"))
			for want, values := range map[int][]any{http.StatusUnprocessableEntity: tp.Refused, http.StatusCreated: tp.Accepted} {
				for _, value := range values {
					code, text := tp.try(ours, value)
					assert.Equal(t, want, code, "%s\n%s", asJSON(t, value), text)
				}
			}
			t.Run("real", func(t *testing.T) { tp.agree(t, slices.Concat(tp.Refused, tp.Accepted)) })
		})
	}
}

// TestSpoiltObjects finds the mistakes that nobody listed: it spoils each accepted value in one place at a time.
func TestSpoiltObjects(t *testing.T) {
	t.Parallel()
	for _, tp := range topics(t) {
		t.Run(tp.Name, func(t *testing.T) {
			t.Parallel()
			var values []any
			for _, value := range tp.Accepted {
				values = append(values, spoilt(value)...)
			}
			tp.agree(t, values)
		})
	}
}

// spoilt returns copies of a JSON value, each with one field missing, one item repeated or one scalar changed.
func spoilt(value any) (copies []any) {
	switch value := value.(type) {
	case object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			without := maps.Clone(value)
			delete(without, key)
			copies = append(copies, without)
			for _, child := range spoilt(value[key]) {
				changed := maps.Clone(value)
				changed[key] = child
				copies = append(copies, changed)
			}
		}
	case []any:
		for i, item := range value {
			copies = append(copies, append(slices.Clone(value), item))
			for _, child := range spoilt(item) {
				changed := slices.Clone(value)
				changed[i] = child
				copies = append(copies, changed)
			}
		}
	case string:
		return []any{"", "Not valid!"}
	case int64:
		return []any{int64(-1), int64(0), int64(70000)}
	case bool:
		return []any{!value}
	}
	return copies
}
