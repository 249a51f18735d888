package conformance

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

const patience = 2 * time.Minute

func TestStories(t *testing.T) {
	for _, s := range stories(t) {
		if !s.Controllers {
			t.Run(s.Name, func(t *testing.T) {
				t.Parallel()
				play(t, s.steps(), testenv.Real)
			})
		}
	}
}

// play runs steps on a fake, and then expects the same of a real server.
func play(t *testing.T, steps []step, server func(testing.TB) *rest.Config) {
	cfg := fake.New(t, fake.Options{}).Config()
	ours := newSide(t, cfg, "story-"+rand.String(8))
	ours.learn(cfg)
	var transcript []string
	for i, st := range steps {
		r := ours.run(st)
		text := ours.symbols.text(st, r)
		if st.Code != r.Code && (st.Code != 0 || r.Code >= 300) {
			t.Errorf("step %d, %s: the fake's status code is not %d:\n%s", i, st.Do, st.Code, text)
		}
		if transcript = append(transcript, text); strings.Contains(st.Do, "customresourcedefinitions") {
			ours.learn(cfg)
		}
	}
	t.Run("real", func(t *testing.T) {
		theirs := newSide(t, server(t), ours.namespace)
		theirs.resources = ours.resources
		for i, st := range steps {
			if diff := theirs.compare(st, transcript[i]); diff != "" {
				t.Errorf("step %d, %s (-real +fake):\n%s", i, st.Do, diff)
			}
		}
	})
}

func (s *side) run(st step) reply {
	if st.Pause {
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1050 * time.Millisecond)))
	}
	r := s.send(st)
	if st.As != "" {
		meta, ok := at(r.Body, "metadata").(object)
		require.True(s.t, ok, "%s gave %v", st.Do, r.Body)
		s.kept[st.As] = meta
	}
	return r
}

func (s *side) compare(st step, want string) string {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		attempt := maps.Clone(s.symbols)
		got := attempt.text(st, s.run(st))
		if got == want || !st.Eventually || s.t.Failed() || time.Now().After(deadline) {
			s.symbols = attempt
			return difference(got, want)
		}
	}
}

func difference(theirs, ours string) string {
	return cmp.Diff(strings.Split(theirs, "\n"), strings.Split(ours, "\n"))
}
