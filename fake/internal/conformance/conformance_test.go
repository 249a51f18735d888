package conformance

import (
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pmezard/go-difflib/difflib"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

const patience = 2 * time.Minute

func TestStories(t *testing.T) {
	for _, s := range stories(t) {
		if s.Controllers || s.Webhooks {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			// The real server has no controllers, so it judges both modes.
			modes := []fake.Options{{Envtest: true}}
			if !s.Envtest {
				modes = append(modes, fake.Options{})
			}
			play(t, s.steps(), testenv.Real, modes...)
		})
	}
}

// playOnOwnServer plays the chosen stories against one server that start sets up for them.
func playOnOwnServer(t *testing.T, chosen func(story) bool, start func() *rest.Config, modes ...fake.Options) {
	// Without the binaries, this skips only the real part of each story.
	server := testenv.Real
	if os.Getenv("KUBEBUILDER_ASSETS") != "" {
		cfg := start()
		server = func(testing.TB) *rest.Config { return cfg }
	}
	for _, s := range stories(t) {
		if chosen(s) {
			t.Run(s.Name, func(t *testing.T) { play(t, s.steps(), server, modes...) })
		}
	}
}

// play runs steps on a fake for each of the options, and then expects the same of a real server.
func play(t *testing.T, steps []step, server func(testing.TB) *rest.Config, modes ...fake.Options) {
	namespace := "story-" + rand.String(8)
	var ours *side
	var first []string
	for _, opts := range modes {
		ours = fakeSide(t, opts, namespace)
		transcript := ours.record(steps)
		if first == nil {
			first = transcript
		}
		for i, st := range steps {
			if diff := difference(first[i], transcript[i]); diff != "" {
				t.Errorf("step %d, %s, differs between the fake's options:\n%s", i, st.Do, diff)
			}
		}
	}
	t.Run("real", func(t *testing.T) {
		theirs := newSide(t, server(t), namespace)
		theirs.resources, theirs.hook = ours.resources, hookAtURL(t)
		for i, st := range steps {
			if diff := theirs.compare(st, first[i]); diff != "" {
				t.Errorf("step %d, %s (-real +fake):\n%s", i, st.Do, diff)
			}
		}
	})
}

func fakeSide(t *testing.T, opts fake.Options, namespace string) *side {
	cluster := fake.New(t, opts)
	s := newSide(t, cluster.Config(), namespace)
	s.account = func(name string) *rest.Config { return cluster.ConfigForServiceAccount(namespace, name) }
	if s.hook = hookAtURL(t); opts.Webhooks != nil {
		s.hook = hookAtService
	}
	s.learn(s.cfg)
	return s
}

// record runs steps on the fake, checks their status codes, and returns the replies.
func (s *side) record(steps []step) (transcript []string) {
	for i, st := range steps {
		r := s.run(st)
		text := s.symbols.text(st, r)
		if succeeds := st.Code == 0 && r.Code < 300; st.Code != r.Code && !succeeds {
			s.t.Errorf("step %d, %s: the fake's status code is not %d:\n%s", i, st.Do, st.Code, text)
		}
		if transcript = append(transcript, text); strings.Contains(st.Do, "customresourcedefinitions") {
			s.learn(s.cfg)
		}
	}
	return transcript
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
	diff, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: difflib.SplitLines(theirs), B: difflib.SplitLines(ours), Context: 1})
	return diff
}
