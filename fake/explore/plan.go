package explore

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/fake/internal/server"
	"github.com/kconverge/kconverge/fake/internal/store"
)

type fault int

// Of the runs with one cause, that with the first of these faults is reported.
const (
	none fault = iota
	failure
	lostReply
	crash
	race
	staleCache
	earlyStep
)

func (f fault) String() string {
	return [...]string{"none", "failure", "lost reply", "crash", "race", "stale cache", "early step"}[f]
}

// request is one that the controller sent.
type request struct {
	fake.Request
	key store.Key
	// existed says whether the object was there when the request came.
	existed bool
}

func describe(r *server.Request) request {
	name := r.Name
	if name == "" && r.GenerateName != "" {
		name = r.GenerateName + "*"
	}
	return request{
		Request: fake.Request{Verb: r.Verb, Resource: r.Resource.Resource, Subresource: r.Subresource, DryRun: r.DryRun},
		key:     store.Key{Resource: r.Resource.GroupResource(), Namespace: r.Namespace, Name: name},
	}
}

// name is the same in each run.
func (r request) name(names vocabulary) string {
	key := names.generalize(r.key)
	r.Namespace = key.Namespace
	r.Name = key.Name
	return r.String()
}

func (r request) faults(isLastStep bool) []fault {
	faults := []fault{failure}
	if r.IsWrite() {
		faults = append(faults, lostReply, crash, staleCache)
	}
	if r.IsWrite() && r.existed && r.Verb != "create" {
		faults = append(faults, race)
	}
	if !isLastStep {
		faults = append(faults, earlyStep)
	}
	return faults
}

// disturbance is a fault at a request. Requests may be concurrent, so it does not go by their order,
// but counts those of one name in one step.
type disturbance struct {
	fault    fault
	step     int
	stepName string
	request  string
	count    int
}

// plan lists a run for each request that an undisturbed run made, and each fault that fits it.
func plan(s Scenario, names vocabulary, undisturbed []*record) []disturbance {
	planned := map[disturbance]bool{}
	for _, rec := range undisturbed {
		for i, step := range rec.steps {
			counts := map[string]int{}
			for _, r := range step.requests {
				name := r.name(names)
				counts[name]++
				for _, f := range r.faults(i == len(s.Steps)) {
					planned[disturbance{fault: f, step: i, stepName: s.stepName(i), request: name, count: counts[name]}] = true
				}
			}
		}
	}
	return slices.SortedFunc(maps.Keys(planned), func(a, b disturbance) int {
		return cmp.Or(cmp.Compare(a.fault, b.fault), cmp.Compare(a.step, b.step), cmp.Compare(a.request, b.request), cmp.Compare(a.count, b.count))
	})
}

func (d disturbance) requestName() string {
	if d.count == 1 {
		return d.request
	}
	return fmt.Sprintf("%s #%d", d.request, d.count)
}

var specialToRun = regexp.MustCompile(`[^\pL\pN.-]+`)

// testName can be passed to -run as it is.
func (d disturbance) testName() string {
	return specialToRun.ReplaceAllString(fmt.Sprint(d.step, " ", d.stepName), "_") + "/" +
		specialToRun.ReplaceAllString(fmt.Sprint(d.request, " ", d.count, " ", d.fault), "_")
}
