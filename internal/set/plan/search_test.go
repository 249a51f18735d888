package plan_test

import (
	"flag"
	"fmt"
	"hash/maphash"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/set/plan"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
)

var bound = flag.Int("disturbances", 2, "the most disturbances in one history of the search")

func TestTheInvariantsHoldInEveryState(t *testing.T) {
	testsize.SkipUnderRace(t)
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			found := newModel(s, "").search(*bound + s.moreDisturbances)
			t.Logf("%d states with at most %d disturbances", found.states, *bound+s.moreDisturbances)
			if found.broken != nil {
				t.Fatal(found.story)
			}
		})
	}
}

func TestTheInvariantsHoldForAnInventoryThatIsCreatedUnread(t *testing.T) {
	testsize.SkipUnderRace(t)
	s := scenario{
		members: []plan.Key{oldSecret, claim}, owned: true, finalizers: []string{""}, looksNew: true,
		releases: []release{{{key: oldSecret}, {key: claim}}, {{key: claim}}},
	}
	if found := newModel(s, "").search(*bound); found.broken != nil {
		t.Fatal(found.story)
	}
}

// counterExamples has, for each guard, a scenario in which it is needed, the disturbances that it takes
// to show that, and the invariant that then breaks.
var counterExamples = map[string]struct {
	scenario                string
	disturbances, invariant int
}{
	"the server's inventory lists a member before it is marked": {"neither an owner nor a finalizer", 3, 1},
	"only a marked object is deleted":                           {"neither an owner nor a finalizer", 2, 2},
	"a former member is judged as the server has it":            {"neither an owner nor a finalizer", 1, 2},
	"no inventory is made for a parent that has gone":           {"neither an owner nor a finalizer", 2, 10},
	"an outdated parent deletes nothing":                        {"neither an owner nor a finalizer", 3, 3},
	"a pass ends if another writes its inventory":               {"neither an owner nor a finalizer", 3, 1},
	"what is kept gets no reference":                            {"an owner and no finalizer", 0, 4},
	"an orphan loses its reference before its turn":             {"a member gains and loses orphan", 2, 4},
	"the owner is read after the object that gains a reference": {"an owner and no finalizer", 1, 5},
	"ApplySet tears down only for a terminating parent":         {"a fake client gives no uids", 4, 6},
	"a teardown reads the inventory after the parent":           {"the finalizer changes", 2, 7},
	"an inventory's lost reference means orphan propagation":    {"a workload is never updated", 1, 7},
	"an existing object is claimed only on evidence":            {"neither an owner nor a finalizer", 2, 7},
	"an object that is taken without evidence says so":          {"a member gains and loses orphan", 2, 4},
	"a Namespace stays for the members that remain in it":       {"a Namespace may be deleted", 1, 7},
	"a list shows that a Namespace or a CRD holds no data":      {"a CRD may be deleted", 2, 7},
	"a former member stays while a member uses it":              {"a workload is never updated", 1, 8},
	"a pass that prunes judges its workloads by the server":     {"a workload drops its Secret", 3, 8},
	"the inventory names a finalizer before the parent gets it": {"the finalizer changes", 1, 9},
	"the given members stand in for a lost inventory":           {"an earlier manager has the set", 2, 10},
}

// With -v, this prints each story.
func TestEachGuardIsNeeded(t *testing.T) {
	testsize.SkipUnderRace(t)
	for _, guard := range plan.Guards {
		t.Run(guard, func(t *testing.T) {
			t.Parallel()
			example, isListed := counterExamples[guard]
			require.True(t, isListed, "a guard with no counter-example is dead, or shows a hole in the model")
			i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == example.scenario })
			found := newModel(scenarios[i], guard).search(example.disturbances)
			require.NotNil(t, found.broken, "%d states", found.states)
			t.Logf("after %d states:\n%s", found.states, found.story)
			require.Equal(t, example.invariant, found.broken.invariant)
		})
	}
}

// node is a history, by its last move.
type node struct {
	before *node
	move   move
}

func (n *node) moves() (moves []move) {
	for ; n != nil; n = n.before {
		moves = append(moves, n.move)
	}
	slices.Reverse(moves)
	return moves
}

type finding struct {
	states int
	// broken is nil if every invariant holds. story is then empty.
	broken *violation
	story  string
}

func (m *model) firstState() *state {
	s := &state{cluster: m.firstCluster()}
	if m.adopts {
		s.finalizer = cleanUp
		m.wholePass(&s.cluster, earlierManager)
		m.changeCluster(s, move{kind: userEditsParent, arg: 1})
		s.finalizer = m.finalizers[0]
	}
	return s
}

// search goes breadth-first through all histories with no disturbance, then all with one, and so on. So
// it meets each state first with the fewest, and the story of a violation is a short one.
func (m *model) search(bound int) finding {
	type visit struct {
		*state
		history *node
	}
	seen := map[uint64]bool{}
	queue := []visit{{state: m.firstState()}}
	for disturbances := 0; disturbances <= bound; disturbances++ {
		var disturbed []visit
		queued := map[uint64]bool{}
		for len(queue) > 0 {
			v := queue[0]
			queue[0], queue = visit{}, queue[1:]
			hash := m.hash(v.state)
			if seen[hash] {
				continue
			}
			seen[hash] = true
			var step plan.Step
			if v.want != nil {
				step = plan.Next(v.want, v.view)
			} else if broken := m.checkComesToRest(v.cluster); broken != nil {
				return finding{len(seen), broken, m.tell(v.history.moves(), "From here on, nothing disturbs the set.", broken)}
			}
			moves := m.freeMoves(v.state)
			for i := 0; i < len(moves); i++ {
				next := visit{v.cloneFor(moves[i]), &node{v.history, moves[i]}}
				requests, broken := m.make(next.state, moves[i], step)
				if broken != nil {
					return finding{len(seen), broken, m.tell(next.history.moves(), "", broken)}
				}
				if isLastFreeMove := !moves[i].isDisturbance() && i == len(moves)-1; isLastFreeMove && disturbances < bound {
					moves = append(moves, m.disturbances(v.state, requests)...)
				}
				switch hash := m.hash(next.state); {
				case seen[hash]:
				case !moves[i].isDisturbance():
					queue = append(queue, next)
				case !queued[hash]:
					queued[hash], disturbed = true, append(disturbed, next)
				}
			}
			if len(moves) == 0 && disturbances < bound {
				// Nothing happens any more, until the user creates the parent again.
				next := visit{v.cloneFor(move{}), &node{v.history, move{kind: userCreatesParent}}}
				m.changeCluster(next.state, next.history.move)
				disturbed = append(disturbed, next)
			}
		}
		queue = disturbed
	}
	return finding{states: len(seen)}
}

// cloneFor shares the View unless the move changes it.
func (s *state) cloneFor(mv move) *state {
	clone := *s
	if mv.kind == passSteps || mv.kind == stepGoesWrong {
		clone.view = s.view.Clone()
	}
	return &clone
}

var seed = maphash.MakeSeed()

// hash covers all that can bear on what happens next. Two states with one hash count as one, which
// happens by chance in fewer than one of a million searches of a million states.
func (m *model) hash(s *state) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	maphash.WriteComparable(&h, s.cluster)
	if s.want == nil {
		return h.Sum64()
	}
	type known struct {
		source                   plan.Source
		reading, earlierFacts    int
		attempt                  plan.Verb
		hasFailed, isFinal, lent bool
		forgotten                plan.State
	}
	// Of the order in which facts were learnt, only their place beside the parent's matters.
	parentSeq := s.view.Objects[m.keys[parentSlot]].Seq
	order := func(seq int) int { return min(1, max(-1, seq-parentSeq)) }
	for _, key := range m.keys {
		fact, attempt := s.view.Objects[key], s.view.Attempts[key]
		maphash.WriteComparable(&h, known{
			fact.Source, fact.Value.Reading, order(fact.Seq), attempt.Verb, attempt.Err != nil, attempt.Why != "", attempt.To.Borrowed, s.view.Forgotten[key].State,
		})
	}
	for _, progress := range s.view.Members {
		k := known{source: progress.Source, attempt: plan.Verb(progress.Phase), hasFailed: progress.Err != nil, forgotten: progress.State}
		if progress.Phase == plan.Open {
			k.reading, k.earlierFacts = progress.Live.Reading, order(progress.Seq)
		}
		maphash.WriteComparable(&h, k)
	}
	var lists uint64
	for query, fact := range s.view.Lists {
		lists += maphash.String(seed, query.Resource) * uint64(1+int(fact.Source)+8*len(fact.Value))
	}
	maphash.WriteComparable(&h, struct {
		want        *plan.Want
		isOvertaken bool
		seen        [slots]*thing
		wanted      slotSet
		rewritten   slotSet
		lists       uint64
	}{s.want, s.view.IsOvertaken(), s.seen, s.wanted, s.rewritten, lists})
	return h.Sum64()
}

// play makes the moves of a history again, and calls each before it makes one.
func (m *model) play(moves []move, each func(*state, move, plan.Step)) *state {
	s := m.firstState()
	for _, mv := range moves {
		var step plan.Step
		if s.want != nil {
			step = plan.Next(s.want, s.view)
		}
		each(s, mv, step)
		m.make(s, mv, step)
	}
	return s
}

// tell returns a history as a story. A pass that nothing comes into takes one line.
func (m *model) tell(moves []move, ending string, broken *violation) string {
	lines := []string{"Scenario: " + m.name + "."}
	passStart := 0
	m.play(moves, func(s *state, mv move, step plan.Step) {
		line := m.describe(s, mv, step)
		_, ends := step.(plan.Finish)
		switch {
		case mv.kind == passStarts:
			passStart = len(lines)
		case mv.kind != passSteps:
			passStart = 0
		case ends && passStart > 0:
			lines, line = lines[:passStart], lines[passStart]+line[1:]
		}
		lines = append(lines, line)
	})
	if ending != "" {
		lines = append(lines, ending)
	}
	if broken != nil {
		lines = append(lines, fmt.Sprintf("That breaks invariant %d: %s.", broken.invariant, broken.what))
	}
	return strings.Join(lines, "\n")
}

func TestEveryGuardIsListed(t *testing.T) {
	source, err := os.ReadFile("guards.go")
	require.NoError(t, err)
	var declared []string
	for _, match := range regexp.MustCompile(`guard = "(.*)"`).FindAllStringSubmatch(string(source), -1) {
		declared = append(declared, match[1])
	}
	require.ElementsMatch(t, declared, plan.Guards)
}
