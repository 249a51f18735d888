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
)

var (
	appCount   = flag.Int("apps", 100, "apps per contender, each a Deployment, a Service and a ConfigMap")
	roundCount = flag.Int("rounds", 5, "rounds to take the median of")
)

func BenchmarkCompare(b *testing.B) {
	if *appCount < 1 || *roundCount < 1 {
		b.Fatal("-apps and -rounds must be at least 1")
	}
	c := startCluster(b)
	server, err := discovery.NewDiscoveryClientForConfigOrDie(c.cfg).ServerVersion()
	require.NoError(b, err)
	// What the server and this process do only once stays out of the first round.
	runRound(c, min(*appCount, appsPerBatch))
	var rs rounds
	for i := range *roundCount {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", i+1, *roundCount)
		rs = append(rs, runRound(c, *appCount))
	}
	fmt.Printf("\n%d objects, median of %d rounds, kube-apiserver %s.%s, %s, %d cores\n",
		rs[0][cell{underSSA, create}].objects, len(rs), server.Major, server.Minor, runtime.Version(), runtime.NumCPU())
	rs.printCosts(os.Stdout)
	rs.printTargets(os.Stdout)
	fmt.Println()
}

// A rival that made more requests than it needs would flatter the library.
func TestRequestsPerObject(t *testing.T) {
	r := runRound(startCluster(t), 2)
	for who, want := range map[*contender][]float64{
		underSSA: {1, 0, 0, 0, 1},
		// To write a whole list or object, these read past a typed cache, which may lack fields.
		underMerge:   {1, 0, 0, 0, 2},
		underReplace: {1, 0, 0, 1, 2},
		bareSSA:      {1, 1, 1, 1, 1},
		flux:         {3, 2, 2, 2, 3},
		cachedFlux:   {2, 1, 1, 1, 2},
		handTuned:    {1, 0, 0, 0, 1},
	} {
		for i, p := range phases {
			assert.LessOrEqual(t, r[cell{who, p}].requestsPerObject(), want[i], "%s, %s", who.name, p.name)
		}
	}
	assert.Equal(t, 1.0, r[cell{bareSSA, noOp}].requestsPerObject(), "requests are counted")
}

func TestTheReportGivesMedians(t *testing.T) {
	var rs rounds
	for _, ours := range []time.Duration{900, 10, 20} {
		r := round{}
		for _, p := range phases {
			for _, who := range contenders {
				r[cell{who, p}] = &cost{objects: 2, time: 4 * time.Millisecond, requests: 3}
			}
		}
		r[cell{underSSA, noOp}] = &cost{objects: 1, time: ours * time.Microsecond}
		rs = append(rs, r)
	}
	var out strings.Builder
	rs.printCosts(&out)
	rs.printTargets(&out)
	assert.Contains(t, out.String(), "| kconverge, ssa | 2 ms (1.5) | 0.02 ms (0) |")
	assert.Contains(t, out.String(), "| no-op | Flux ssa with a cache | 1/100 | 1/200 to 0.45 | at most 1/50 | yes |")
	assert.Contains(t, out.String(), "| no-op after a status write | Flux ssa with a cache | 1.00 | 1.00 to 1.00 | at most 1/50 | no |")
}
