package plan_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/set/plan"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
)

// These tests hold the model against the library. They replay its histories through the public API, and
// compare the two clusters after each pass. The test plays the garbage collector, as the history says.

func TestMain(m *testing.M) { testenv.Main(m) }

func TestHistoriesReplayOnTheFake(t *testing.T) {
	t.Parallel()
	replayHistories(t, fake.New(t, fake.Options{Envtest: true}).Config(), testsize.Of(4, 20))
}

func TestHistoriesReplayOnARealServer(t *testing.T) {
	t.Parallel()
	replayHistories(t, testenv.Real(t), 4)
}

func replayHistories(t *testing.T, cfg *rest.Config, perScenario int) {
	installParentKind(t, cfg)
	for i, s := range scenarios {
		// A server gives uids, and deletes a CRD's objects when it sees fit.
		if s.givesNoUIDs || slices.Contains(s.members, crd) {
			continue
		}
		for seed := range perScenario {
			t.Run(fmt.Sprint(s.name, "/seed ", seed), func(t *testing.T) {
				m := newModel(s, "")
				history := m.sample(rand.New(rand.NewPCG(uint64(i), uint64(seed))))
				t.Log(m.tell(history, "", nil))
				newSite(t, cfg, m).replay(history)
			})
		}
	}
}

// sample returns a history of several passes, with more disturbances than the search allows.
func (m *model) sample(random *rand.Rand) (history []move) {
	const passes, disturbances = 8, 6
	s := m.firstState()
	for started, disturbed := 0, 0; started < passes || s.want != nil; {
		moves := m.freeMoves(s)
		var step plan.Step
		var requests []request
		odds := 2
		if s.want != nil {
			step, odds = plan.Next(s.want, s.view), 10
			requests, _ = m.make(s.cloneFor(move{kind: passSteps}), move{kind: passSteps}, step)
		}
		if disturbed < disturbances && (random.IntN(odds) == 0 || len(moves) == 0) {
			moves = append(m.disturbances(s, requests), moves[max(0, len(moves)-1):]...)
		}
		if s.want != nil && (len(requests) == 0 || readsCache(step)) {
			// A replay can come between two requests, but not between two reads of the cache.
			moves = slices.DeleteFunc(moves, func(mv move) bool { return mv.kind != passSteps && mv.kind != stepGoesWrong })
		}
		if len(moves) == 0 {
			break
		}
		// Each kind of move is as likely as any other.
		var kinds []moveKind
		for _, mv := range moves {
			kinds = append(kinds, mv.kind)
		}
		slices.Sort(kinds)
		kinds = slices.Compact(kinds)
		kind := kinds[random.IntN(len(kinds))]
		moves = slices.DeleteFunc(moves, func(mv move) bool { return mv.kind != kind })
		mv := moves[random.IntN(len(moves))]
		m.make(s, mv, step)
		if history = append(history, mv); mv.isDisturbance() {
			disturbed++
		} else if mv.kind == passStarts {
			started++
		}
	}
	return history
}

func readsCache(step plan.Step) bool {
	read, isRead := step.(plan.Read)
	decide, isDecide := step.(plan.Decide)
	return (isRead && read.Freshness != plan.FromServer) || (isDecide && decide.Freshness != plan.FromServer)
}

// occurrence names a request of a pass by its count, since those of one step may come in any order.
type occurrence struct {
	request
	count int
}

// script is what comes into one pass.
type script struct {
	site *site

	mu     sync.Mutex
	counts map[request]int
	// interludes happen just before the first of their requests.
	interludes []interlude
	mishaps    map[occurrence]mishap
	hasCrashed bool
	// previewed has the objects whose dry run has stood for the write that follows it.
	previewed map[int]mishap
}

type interlude struct {
	before []occurrence
	moves  []move
}

// replay goes through a history in the model, and does the same to the site.
func (c *site) replay(history []move) {
	m, s := c.model, c.model.firstState()
	var pass *script
	var waiting []move
	for _, mv := range history {
		var step plan.Step
		if s.want != nil {
			step = plan.Next(s.want, s.view)
		}
		// A crash comes before the requests of the step that it prevents.
		var requests []request
		if step != nil {
			requests, _ = m.make(s.cloneFor(move{kind: passSteps}), move{kind: passSteps}, step)
		}
		if made, _ := m.make(s, mv, step); mv.kind == stepGoesWrong {
			requests = made
		}
		switch {
		case mv.kind == passStarts:
			pass = &script{site: c, counts: map[request]int{}, mishaps: map[occurrence]mishap{}, previewed: map[int]mishap{}}
			continue
		case pass == nil:
			c.make(mv)
			continue
		case mv.kind != passSteps && mv.kind != stepGoesWrong:
			if waiting = append(waiting, mv); s.want != nil {
				continue
			}
		}
		var occurrences []occurrence
		for _, r := range requests {
			pass.counts[r]++
			occurrences = append(occurrences, occurrence{r, pass.counts[r]})
		}
		if mv.kind == stepGoesWrong {
			pass.mishaps[occurrences[mv.slot]] = mishap(mv.arg)
		}
		if len(waiting) > 0 {
			pass.interludes, waiting = append(pass.interludes, interlude{occurrences, waiting}), nil
		}
		if s.want == nil {
			finish, _ := step.(plan.Finish)
			pass.run(finish.Done)
			require.Equal(c.t, m.summary(&s.cluster), c.summary())
			pass = nil
		}
	}
}

func (p *script) run(isDone bool) {
	t := p.site.t
	clear(p.counts)
	result := p.site.pass(manager, p)
	require.Empty(t, p.interludes, "the library has not made a request that the model has")
	require.Empty(t, p.mishaps, "the library has not made a request that the model has")
	require.Equal(t, isDone, result.Done, result.Message)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// around stands between the library and the server.
func (p *script) around(server http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		slot, isModelled := p.site.slotOf(r)
		what, isDryRun := noMishap, r.URL.Query().Has("dryRun")
		if earlier, wasPreviewed := p.previewed[slot]; isModelled && wasPreviewed && r.Method != http.MethodGet {
			what = earlier
		} else if isModelled {
			what = p.reach(request{isWrite: r.Method != http.MethodGet, slot: slot})
		}
		if delete(p.previewed, slot); isDryRun && isModelled {
			p.previewed[slot] = what
		}
		switch {
		case p.hasCrashed, what == requestFails:
			return nil, errInjected
		case what == requestIsForbidden:
			return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
		}
		reply, err := server.RoundTrip(r)
		if err == nil && what == replyIsLost && (!isDryRun || reply.StatusCode >= http.StatusBadRequest) {
			return nil, errors.Join(errInjected, reply.Body.Close())
		}
		return reply, err
	})
}

// reach plays what comes just before a request, and returns its mishap.
func (p *script) reach(r request) mishap {
	p.counts[r]++
	this := occurrence{r, p.counts[r]}
	if len(p.interludes) > 0 && slices.Contains(p.interludes[0].before, this) {
		for _, mv := range p.interludes[0].moves {
			p.hasCrashed = p.hasCrashed || mv.kind == processCrashes || mv.kind == userChangesFinalizer
			p.site.make(mv)
		}
		p.interludes = p.interludes[1:]
	}
	defer delete(p.mishaps, this)
	return p.mishaps[this]
}

// outline is what the model and a real cluster are compared by.
type outline struct {
	terminating, marked, borrowed bool
	references                    int
	finalizers, listed            []string
}

func (o outline) String() string {
	return fmt.Sprintf("terminating %t, marked %t, borrowed %t, %d references, finalizers [%s], lists [%s]", o.terminating, o.marked, o.borrowed,
		o.references, strings.Join(slices.Sorted(slices.Values(o.finalizers)), " "), strings.Join(slices.Sorted(slices.Values(o.listed)), " "))
}

func (m *model) summary(c *cluster) map[string]string {
	summary := map[string]string{}
	for slot, t := range c.things[:len(m.keys)] {
		o := outline{terminating: t.Terminating, marked: m.isMarked(t), borrowed: t.Borrowed, references: len(t.Owners), finalizers: t.Finalizers}
		for key := range t.Inventory.Entries {
			o.listed = append(o.listed, m.nameOfSlot(m.slotOf(key)))
		}
		if t.Exists {
			summary[m.nameOfSlot(slot)] = o.String()
		}
	}
	return summary
}
