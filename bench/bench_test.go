package bench

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

var (
	appCount    = flag.Int("apps", 100, "apps per contender, each a Deployment, a Service and a ConfigMap")
	setAppCount = flag.Int("set-apps", 334, "apps in one set")
	roundCount  = flag.Int("rounds", 5, "rounds to take the median of")
)

func BenchmarkObjects(b *testing.B) { singleObjects.compare(b, *appCount) }
func BenchmarkSets(b *testing.B)    { wholeSets.compare(b, *setAppCount) }

func (s suite) compare(b *testing.B, apps int) {
	c := startCluster(b)
	// What the server and this process do only once stays out of the first round.
	s.runRound(c, min(apps, 10))
	var rs rounds
	for i := range *roundCount {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", i+1, *roundCount)
		rs = append(rs, s.runRound(c, apps))
	}
	fmt.Printf("\n%d objects, %s\n", rs[0][cell{s.contenders[0], create}].objects, conditionsOf(b, c.cfg))
	s.printCosts(rs, os.Stdout)
	s.printRatios(rs, os.Stdout)
	fmt.Println()
}

func conditionsOf(tb testing.TB, cfg *rest.Config) string {
	server, err := discovery.NewDiscoveryClientForConfigOrDie(cfg).ServerVersion()
	require.NoError(tb, err)
	return fmt.Sprintf("median of %d rounds, kube-apiserver %s.%s, %s, %d cores", *roundCount, server.Major, server.Minor, runtime.Version(), runtime.NumCPU())
}

// A rival that made more requests than it needs would flatter the library.
func TestRequestsPerObject(t *testing.T) {
	r := singleObjects.runRound(startCluster(t), 2)
	for who, want := range map[*contender][]float64{
		underSSA:     {1, 0, 0, 1, 0},
		withObject:   {1, 0, 0, 1, 0},
		underMerge:   {1, 0, 0, 1, 0},
		underReplace: {1, 0, 0, 1, 0},
		bareSSA:      {1, 1, 1, 1, 1},
		flux:         {3, 2, 2, 3, 2},
		cachedFlux:   {2, 1, 1, 2, 1},
		handTuned:    {1, 0, 0, 1, 0},
	} {
		for i, p := range singleObjects.phases {
			assert.LessOrEqual(t, r[cell{who, p}].requestsPerObject(), want[i], "%s, %s", who.name, p.name)
		}
	}
	assert.Equal(t, 1.0, r[cell{bareSSA, noOp}].requestsPerObject(), "requests are counted")
}

func TestTheReportGivesMedians(t *testing.T) {
	var rs rounds
	for _, ours := range []time.Duration{900, 10, 20} {
		r := round{}
		for _, p := range singleObjects.phases {
			for _, who := range singleObjects.contenders {
				r[cell{who, p}] = &cost{objects: 2, time: 4 * time.Millisecond, requests: 3}
			}
		}
		r[cell{underSSA, noOp}] = &cost{objects: 1, time: ours * time.Microsecond}
		rs = append(rs, r)
	}
	var out strings.Builder
	singleObjects.printCosts(rs, &out)
	singleObjects.printRatios(rs, &out)
	assert.Contains(t, out.String(), "| kconverge, ssa | 2 ms (1.5) | 20 µs (0) |")
	assert.Contains(t, out.String(), "| no-op | hand-tuned CreateOrUpdate | 1/100 (1/200 to 0.45) |")
	assert.Contains(t, out.String(), "| no-op after a status write | hand-tuned CreateOrUpdate | 1.00 (1.00 to 1.00) |")
}
