package explore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake"
)

// Scenario is a controller and what users do to it. Runs are concurrent and each has its own
// cluster, so the functions must keep their state in that cluster, or in what Start makes.
type Scenario struct {
	// Cluster is what each run starts with.
	Cluster fake.Options

	// Start makes the code under test, as the start of a process does. It is called again after each
	// crash. Reads through cached may be out of date, as an informer's are. Those through live never are.
	// Read through cached directly: an informer works in the background, so a watch is an error.
	Start func(live, cached *rest.Config) (reconcile func(context.Context) error, err error)

	// Steps are what users do. The controller runs until it rests, at the start and after each.
	Steps []Step

	// Invariant is optional. It is checked after each of the controller's writes that changes something.
	Invariant func(ctx context.Context, admin *rest.Config) error
}

// Step is something that a user, or another controller, does to the cluster.
type Step struct {
	Name string
	// Do must return its error and not fail the test, since it may be called before the controller
	// has made what it needs.
	Do func(ctx context.Context, user *rest.Config) error
}

// Report is the result of [Run].
type Report struct {
	// Runs counts the runs with a fault.
	Runs int
	// Findings has one finding for each cause.
	Findings []Finding
}

// Finding is a run that went wrong. It quotes no Secret's value.
type Finding struct {
	// Step is the name of the step in which the fault came, or "start" before the first.
	Step string
	// Request is such as "update deployments default/web", and ends in " #2" for the second of that
	// step. A "*" stands for the generated part of a name.
	Request string
	// Fault is "failure", "lost reply", "crash", "race", "stale cache" or "early step".
	Fault string
	// Problem says what went wrong, in one or more lines.
	Problem string
}

// Run explores a scenario. A scenario that fails undisturbed is an error, and not a finding.
// If the error comes later, the report has what was found until then.
func Run(ctx context.Context, s Scenario) (Report, error) { return runWithin(ctx, s, defaultLimits) }

func runWithin(ctx context.Context, s Scenario, limits limits) (Report, error) {
	e, err := prepare(ctx, s, limits)
	if err != nil {
		return Report{}, err
	}
	verdicts := make([]verdict, len(e.plan))
	var running sync.WaitGroup
	for i, d := range e.plan {
		running.Add(1)
		e.cores <- struct{}{}
		go func() {
			defer running.Done()
			verdicts[i] = e.try(ctx, d)
			<-e.cores
		}()
	}
	running.Wait()
	return e.conclude(verdicts)
}

// Test explores a scenario, with one subtest for each run, so that -run replays one. Of the runs
// with one cause the first fails, and the others are skipped with its name.
func Test(t *testing.T, s Scenario) {
	t.Helper()
	e, err := prepare(t.Context(), s, defaultLimits)
	if err != nil {
		t.Fatal(err)
	}
	// A subtest can report only when all have run, since an earlier one may have the same cause.
	verdicts := make([]verdict, len(e.plan))
	concluded := make(chan struct{})
	var running, reporting sync.WaitGroup
	for i, d := range e.plan {
		running.Add(1)
		reporting.Add(1)
		e.cores <- struct{}{}
		ran := sync.OnceFunc(func() {
			<-e.cores
			running.Done()
		})
		go func() {
			defer reporting.Done()
			defer ran() // -run may leave the subtest out.
			t.Run(d.testName(), func(t *testing.T) {
				verdicts[i] = e.try(t.Context(), d)
				ran()
				<-concluded
				verdicts[i].tell(t)
			})
		}()
	}
	running.Wait()
	_, err = e.conclude(verdicts)
	close(concluded)
	reporting.Wait()
	if err != nil {
		t.Fatal(err)
	}
}

func (s Scenario) validate() error {
	if s.Start == nil {
		return errors.New("the scenario has no Start; set it to a function that makes the reconciler")
	}
	for i, step := range s.Steps {
		if step.Do == nil {
			return fmt.Errorf("the step %q has no Do; set it to what the user does", s.stepName(i+1))
		}
	}
	return nil
}

// stepName counts the start as step 0, as all of this package does.
func (s Scenario) stepName(step int) string {
	switch {
	case step == 0:
		return "start"
	case s.Steps[step-1].Name == "":
		return fmt.Sprintf("step %d", step)
	}
	return s.Steps[step-1].Name
}
