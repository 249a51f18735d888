package conformance

import (
	"maps"
	"net/http"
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
	t.Parallel()
	for _, s := range stories(t) {
		if s.Controllers {
			continue
		}
		// The real server has no controllers, so it judges the fake with and without Envtest.
		server, modes := testenv.Real, []fake.Options{{Envtest: true}, {}}
		switch {
		case s.Webhooks:
			// The fake calls the same webhooks over loopback, as the real server does, and in process.
			server, modes = testenv.WithWebhooks, []fake.Options{{Envtest: true}, {Webhooks: hooks()}}
		case s.Envtest:
			modes = []fake.Options{{Envtest: true}}
		}
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			play(t, s.steps(), server, modes...)
		})
	}
}

func TestStoriesWithControllers(t *testing.T) {
	t.Parallel()
	// Without the binaries, this skips only the real part of each story.
	server := testenv.Real
	if hasRealServer() {
		own := testenv.Start(t)
		own.RunControllers(t, "garbagecollector", "namespace", "pvc-protection")
		server = func(testing.TB) *rest.Config { return own.Config() }
	}
	for _, s := range stories(t) {
		if s.Controllers {
			t.Run(s.Name, func(t *testing.T) { play(t, s.steps(), server, fake.Options{}) })
		}
	}
}

// play runs steps on a fake for each of the options, and then expects the same of a real server.
func play(t *testing.T, steps []step, server func(testing.TB) *rest.Config, modes ...fake.Options) {
	namespace := "story-" + rand.String(8)
	var fakes []*side
	for _, opts := range modes {
		fakes = append(fakes, fakeSide(t, opts, namespace))
	}
	// The fakes take each step together, so that they share its pause.
	transcript := make([]string, len(steps))
	for i, st := range steps {
		st.pause()
		transcript[i] = fakes[0].record(i, st)
		for _, other := range fakes[1:] {
			if diff := difference(transcript[i], other.record(i, st)); diff != "" {
				t.Errorf("step %d, %s, differs between the fake's options:\n%s", i, st.Do, diff)
			}
		}
	}
	t.Run("real", func(t *testing.T) {
		theirs := newSide(t, server(t), namespace)
		theirs.resources = fakes[0].resources
		for i, st := range steps {
			if diff := theirs.compare(st, transcript[i]); diff != "" {
				t.Errorf("step %d, %s (-real +fake):\n%s", i, st.Do, diff)
			}
		}
	})
}

func fakeSide(t *testing.T, opts fake.Options, namespace string) *side {
	cluster := fake.New(t, opts)
	s := newSide(t, cluster.Config(), namespace)
	s.account = func(name string) *rest.Config { return cluster.ConfigForServiceAccount(namespace, name) }
	s.isFake = true
	if opts.Webhooks != nil {
		s.hook = hookAtService
	}
	return s
}

// record runs a step on the fake, checks its status code, and returns the reply.
func (s *side) record(i int, st step) string {
	r := s.run(st)
	text, succeeded := s.symbols.text(st, r), r.Code < 300
	// A step that names no code takes any success.
	expected := r.Code == st.Code || (st.Code == 0 && succeeded)
	if !expected {
		s.t.Errorf("step %d, %s: the fake's status code is not %d:\n%s", i, st.Do, st.Code, text)
	}
	if succeeded && strings.Contains(st.Do, "customresourcedefinitions") {
		require.NoError(s.t, s.resources.discover(s.cfg))
	}
	return text
}

func (s *side) run(st step) reply {
	r := s.send(st)
	if st.As != "" {
		meta, ok := at(r.Body, "metadata").(object)
		require.True(s.t, ok, "%s gave %v", st.Do, r.Body)
		s.kept[st.As] = meta
	}
	return r
}

func (s *side) compare(st step, want string) string {
	st.pause()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		attempt, r := maps.Clone(s.symbols), s.run(st)
		if st.callsWebhooks {
			s.awaitWatchCache(st, r)
		}
		got := attempt.text(st, r)
		if got == want || !st.Eventually || s.t.Failed() || time.Now().After(deadline) {
			s.symbols = attempt
			return difference(got, want)
		}
	}
}

// awaitWatchCache returns once the real server's watch cache has what a step wrote. The next write starts
// from that cache, and if it is behind, the server calls the webhooks twice: on the old object first.
// A read that names a resourceVersion waits for the cache to reach it.
func (s *side) awaitWatchCache(st step, r reply) {
	words := strings.Fields(st.Do)
	version, _ := at(r.Body, "metadata.resourceVersion").(string)
	if isWrite := verbs[words[0]].method != http.MethodGet; isWrite && version != "" {
		s.send(step{Do: "get " + words[1] + " resourceVersion=" + version})
	}
}

func difference(theirs, ours string) string {
	diff, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: difflib.SplitLines(theirs), B: difflib.SplitLines(ours), Context: 1})
	return diff
}
