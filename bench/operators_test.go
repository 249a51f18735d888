//go:build linux

package bench

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/bench/internal/process"
)

var (
	parentCount = flag.Int("parents", 1000, "parents per operator, each with three members")
	otherCount  = flag.Int("others", 2000, "ConfigMaps and Secrets of 50 KiB that belong to no operator")
	programs    = flag.String("operators", "controller,createorupdate,ssa,flux", "the operators to run, by their directories")
	profileDir  = flag.String("profiles", "", "an absolute directory for a CPU and a heap profile of each operator in each phase")
)

// operator is a program in ./operators.
type operator struct{ name, program string }

var (
	onController     = operator{"Controller", "controller"}
	onCreateOrUpdate = operator{"CreateOrUpdate", "createorupdate"}
	onBareSSA        = operator{"bare SSA", "ssa"}
	onFlux           = operator{"Flux ssa", "flux"}
	allOperators     = []operator{onController, onCreateOrUpdate, onBareSSA, onFlux}
)

// bill is what one phase has cost one operator.
type bill struct {
	process.Usage
	time time.Duration
}

// operatorRound has each operator's bills, in the order of lifePhases.
type operatorRound map[operator][]bill

func BenchmarkOperators(b *testing.B) {
	require.Positive(b, min(*parentCount, *roundCount), "-parents and -rounds must be at least 1")
	operators := slices.DeleteFunc(slices.Clone(allOperators), func(o operator) bool { return !slices.Contains(strings.Split(*programs, ","), o.program) })
	require.Len(b, operators, strings.Count(*programs, ",")+1, "-operators names one that does not exist")
	site := newSite(b, operators)
	// What the server does only once stays out of the first round.
	site.live(operators[0], min(*parentCount, 10))
	site.addOthers(*otherCount)

	var rs []operatorRound
	for i := range *roundCount {
		r := operatorRound{}
		for _, j := range rand.Perm(len(operators)) {
			o := operators[j]
			r[o] = site.live(o, *parentCount)
			for p, spent := range r[o] {
				fmt.Fprintf(os.Stderr, "round %d, %s, %s: %.2f s, CPU %.2f s, %d MiB, %d passes, %v\n",
					i+1, o.name, lifePhases[p].name, spent.time.Seconds(), spent.CPU.Seconds(), spent.PeakMemory>>20, spent.Passes, spent.Requests)
			}
		}
		rs = append(rs, r)
	}
	fmt.Printf("\n%d parents, %d objects of others, %d workers, %s\n", *parentCount, *otherCount, process.Workers, conditionsOf(b, site.cfg))
	printBills(os.Stdout, rs, operators, *parentCount)
	fmt.Println()
}

// classOf says under which name a request is counted apart, or "" if it is not.
func classOf(request string) string {
	verb, resource, _ := strings.Cut(request, " ")
	switch {
	case request == process.Discovery:
		return "discovery"
	case verb == "LIST":
		return "lists"
	case verb == "WATCH":
		return "watches"
	case resource == "events":
		return "Events"
	case resource == "shops" && verb != "GET":
		// An operator has no other reason to write its parent outside the status.
		return "finalizer writes"
	default:
		return ""
	}
}

func (b bill) requestsOf(class string) (total float64) {
	for request, count := range b.Requests {
		if classOf(request) == class {
			total += float64(count)
		}
	}
	return total
}

func printBills(out io.Writer, rs []operatorRound, operators []operator, parents int) {
	median := func(o operator, p int, figure func(bill) float64) float64 {
		return sampleOf(rs, func(r operatorRound) float64 { return figure(r[o][p]) }).median()
	}
	// table ends each row with a ratio of the figure, unless that is nil.
	table := func(title string, cell func(o operator, p int) string, figure func(bill) float64) {
		hasRatio := figure != nil && slices.Contains(operators, onController) && slices.Contains(operators, onCreateOrUpdate)
		header := []string{title}
		for _, o := range operators {
			header = append(header, o.name)
		}
		if hasRatio {
			header = append(header, "Controller / CreateOrUpdate (range)")
		}
		printHeader(out, header...)
		for p, phase := range lifePhases {
			row := []string{phase.name}
			for _, o := range operators {
				row = append(row, cell(o, p))
			}
			if hasRatio {
				row = append(row, sampleOf(rs, func(r operatorRound) float64 { return figure(r[onController][p]) / figure(r[onCreateOrUpdate][p]) }).ratios())
			}
			printRow(out, row...)
		}
	}
	compare := func(title string, figure func(bill) float64, format func(float64) string) {
		table(title, func(o operator, p int) string { return format(median(o, p, figure)) }, figure)
	}

	table("requests per parent (others, in all)", func(o operator, p int) string {
		var apart []string
		for _, class := range []string{"lists", "watches", "discovery", "Events", "finalizer writes"} {
			if count := median(o, p, func(b bill) float64 { return b.requestsOf(class) }); count > 0 {
				apart = append(apart, fmt.Sprintf("%s: %.0f", class, count))
			}
		}
		cell := fmt.Sprintf("%.3g", median(o, p, func(b bill) float64 { return b.requestsOf("") / float64(parents) }))
		if len(apart) > 0 {
			cell += " (" + strings.Join(apart, ", ") + ")"
		}
		return cell
	}, nil)
	compare("time", func(b bill) float64 { return b.time.Seconds() * 1000 }, duration)
	compare("CPU", func(b bill) float64 { return b.CPU.Seconds() * 1000 }, duration)
	compare("peak memory", func(b bill) float64 { return float64(b.PeakMemory) / (1 << 20) }, func(m float64) string { return fmt.Sprintf("%.0f MiB", m) })
}

// Each phase checks the objects itself. A rival that made more requests than it needs would flatter
// the library, and at rest no lagging cache can add any.
func TestEveryOperatorLivesThroughEveryPhase(t *testing.T) {
	const parents = 4
	site := newSite(t, allOperators)
	site.addOthers(2)
	for o, atRest := range map[operator]float64{onController: 0, onCreateOrUpdate: 0, onBareSSA: 3, onFlux: 3} {
		for p, spent := range site.live(o, parents) {
			where := fmt.Sprintf("%s, %s: %v", o.name, lifePhases[p].name, spent.Requests)
			switch lifePhases[p].name {
			case "bring-up":
				assert.GreaterOrEqual(t, spent.requestsOf(""), 4.0*parents, where)
			case "restart", "resync":
				assert.Equal(t, atRest*parents, spent.requestsOf(""), where)
				assert.GreaterOrEqual(t, spent.Passes, parents, where)
			}
			assert.Positive(t, spent.CPU, where)
			assert.Positive(t, spent.PeakMemory, where)
		}
	}
}

func TestTheReportOfOperators(t *testing.T) {
	every := func(b bill) []bill { return slices.Repeat([]bill{b}, len(lifePhases)) }
	requests := map[string]int{"GET shops": 2, "PATCH shops/status": 3}
	theirs := bill{process.Usage{CPU: time.Second, PeakMemory: 300 << 20, Requests: maps.Clone(requests)}, 2 * time.Second}
	maps.Copy(requests, map[string]int{"PATCH shops": 1, "POST events": 2, "WATCH shops": 3, "LIST secrets": 4, process.Discovery: 5})
	var rs []operatorRound
	for _, seconds := range []time.Duration{8, 1, 3} {
		ours := bill{process.Usage{CPU: time.Second, PeakMemory: 75 << 20, Requests: requests}, seconds * time.Second}
		rs = append(rs, operatorRound{onController: every(ours), onCreateOrUpdate: every(theirs)})
	}
	var out strings.Builder
	printBills(&out, rs, allOperators[:2], 2)
	assert.Contains(t, out.String(), "| restart | 2.5 (lists: 4, watches: 3, discovery: 5, Events: 2, finalizer writes: 1) | 2.5 |")
	assert.Contains(t, out.String(), "| restart | 3 s | 2 s | 1.50 (0.50 to 4.00) |")
	assert.Contains(t, out.String(), "| restart | 75 MiB | 300 MiB | 0.25 (0.25 to 0.25) |")
}
