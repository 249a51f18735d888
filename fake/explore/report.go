package explore

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

// These say why a run is skipped.
var (
	errTooEarly = errors.New("the next step cannot happen this early")
	errNotSent  = fmt.Errorf("the controller's requests vary, and it did not send this one in %d tries", maxTries)
)

func isSkip(err error) bool { return errors.Is(err, errTooEarly) || errors.Is(err, errNotSent) }

// verdict is the result of one planned run.
type verdict struct {
	ran bool
	// err says why the run was not made to its end.
	err error
	// step is that in which the problems show.
	step     int
	problems []problem

	// conclude sets one of these if there are problems.
	finding     *Finding
	sameCauseAs string
}

// gravest returns the problems of the gravest class, since the others tend to follow from them.
func (v verdict) gravest() []problem {
	return slices.DeleteFunc(slices.Clone(v.problems), func(p problem) bool { return p.class != v.problems[0].class })
}

// signs are what runs with one cause have in common: a symptom, or the object that ends in another state.
func (v verdict) signs() (signs []string) {
	for _, p := range v.gravest() {
		signs = append(signs, fmt.Sprint(p.class, " ", p.symptom))
		if p.class == otherObjects || p.class == otherField {
			signs = append(signs, p.object)
		}
	}
	return signs
}

// conclude makes a finding of the first run of each cause.
func (e *exploration) conclude(verdicts []verdict) (report Report, err error) {
	firstWith := map[string]int{}
	alsoAffected := map[int]sets.Set[string]{}
	notSent := 0
	for i, v := range verdicts {
		switch {
		case v.ran:
			report.Runs++
		case errors.Is(v.err, errNotSent):
			notSent++
		case err == nil && !isSkip(v.err):
			err = v.err
		}
		first := i
		for _, sign := range v.signs() {
			if earlier, ok := firstWith[sign]; ok {
				first = min(first, earlier)
			}
		}
		for _, sign := range v.signs() {
			firstWith[sign] = first
		}
		for _, p := range v.gravest() {
			// Another field of an object that the story tells of may well have another cause.
			place := p.object
			if slices.ContainsFunc(verdicts[first].problems, func(told problem) bool { return told.object == p.object && told.path != "" }) {
				place = p.place()
			}
			alsoAffected[first] = sets.New(place).Union(alsoAffected[first])
		}
		if first != i {
			verdicts[i].sameCauseAs = e.plan[first].testName()
		}
	}
	for i, v := range verdicts {
		if len(v.problems) > 0 && v.sameCauseAs == "" {
			d := e.plan[i]
			verdicts[i].finding = &Finding{Step: d.stepName, Request: d.requestName(), Fault: d.fault.String(), Problem: e.story(v, alsoAffected[i])}
			report.Findings = append(report.Findings, *verdicts[i].finding)
		}
	}
	if err == nil && notSent > len(verdicts)/2 {
		err = fmt.Errorf("%d of %d runs did not send the request that the undisturbed runs did; keep no state outside the cluster and what Start makes",
			notSent, len(verdicts))
	}
	return report, err
}

func (e *exploration) story(v verdict, alsoAffected sets.Set[string]) string {
	const mostLines = 8
	var lines []string
	for _, p := range v.problems {
		lines = append(lines, p.text)
		alsoAffected.Delete(p.object, p.place())
	}
	lines = slices.Compact(lines)
	if len(lines) > mostLines {
		lines = append(lines[:mostLines], fmt.Sprintf("and %d more", len(lines)-mostLines))
	}
	if alsoAffected.Len() > 0 {
		lines = append(lines, "other runs also affect "+strings.Join(sets.List(alsoAffected), ", "))
	}
	return fmt.Sprintf("after %q, %s", e.stepName(v.step), strings.Join(lines, "\n"))
}

// String tells the story of the finding, in several lines.
func (f Finding) String() string {
	return fmt.Sprintf("step:    %s\nrequest: %s\nfault:   %s\nproblem: %s",
		f.Step, f.Request, f.Fault, strings.ReplaceAll(f.Problem, "\n", "\n         "))
}

func (v verdict) tell(t *testing.T) {
	switch {
	case v.finding != nil:
		t.Errorf("\n%s", v.finding)
	case v.sameCauseAs != "":
		t.Skipf("this run fails too, with the same cause as %s", v.sameCauseAs)
	case v.err != nil:
		t.Skip(v.err)
	}
}
