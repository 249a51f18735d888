package explore

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// reference is what the scenario does undisturbed.
type reference struct {
	runs []*outcome
	// fixed lists, for each step, the fields whose generated value must not change.
	fixed [][]field
}

// judge returns the problems of the first step since the fault that has any, the gravest first. twin is another run
// in which the generated values are different.
func (ref reference) judge(run, twin *outcome) (step int, problems []problem) {
	hide := secretsOf(run.record, ref.runs[0].record).Replace
	for step := run.faultStep; step < len(run.steps); step++ {
		var stop *problem
		switch hasRested := run.steps[step].end != nil; {
		case !hasRested && step == len(run.steps)-1 && errors.As(run.stop, &stop):
			problems = []problem{{class: stop.class, symptom: stop.symptom, text: run.rewriter(nil)(hide(stop.text))}}
		case !hasRested:
		case run.fault == earlyStep:
			problems = ref.leftovers(run, step)
		default:
			problems = slices.Concat(ref.deletions(run, step), ref.regenerated(run, twin, step), ref.otherState(run, step, hide))
			if len(problems) == 0 {
				problems = slices.Concat(ref.lostCopies(run, step), ref.notRenewed(run, step))
			}
		}
		if len(problems) > 0 {
			slices.SortFunc(problems, func(a, b problem) int { return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.text, b.text)) })
			return step, slices.Compact(problems)
		}
	}
	return 0, nil
}

// onlyUndisturbed returns the traits that each undisturbed run has, and that a run lacks.
func onlyUndisturbed[T comparable](ref reference, run *outcome, traitsOf func(*outcome) sets.Set[T]) sets.Set[T] {
	lacking := traitsOf(ref.runs[0])
	if lacking.Len() > 0 {
		lacking = lacking.Difference(traitsOf(run))
	}
	for _, o := range ref.runs[1:] {
		if lacking.Len() > 0 {
			lacking = lacking.Intersection(traitsOf(o))
		}
	}
	return lacking
}

func (ref reference) deletions(run *outcome, step int) (problems []problem) {
	for id, got := range run.deletions(step) {
		want := 0
		for _, o := range ref.runs {
			want = max(want, o.deletions(step)[id])
		}
		if got > want && !ref.runs[0].isScratch(id, step) {
			problems = append(problems, problemWith(deleted, id, "", "%s is deleted %s; undisturbed, %s", id, times(got), times(want)))
		}
	}
	return problems
}

func times(n int) string {
	if n < 3 {
		return [...]string{"never", "once", "twice"}[n]
	}
	return fmt.Sprintf("%d times", n)
}

// counts gives the least and the most objects of an identity that an undisturbed run has after a step.
func (ref reference) counts(id identity, step int) (least, most int) {
	least = len(ref.runs[0].states[step].contents[id])
	for _, o := range ref.runs {
		least = min(least, len(o.states[step].contents[id]))
		most = max(most, len(o.states[step].contents[id]))
	}
	return least, most
}

func (ref reference) otherState(run *outcome, step int, hide func(string) string) (problems []problem) {
	got := run.states[step].contents
	ids := maps.Clone(got)
	maps.Copy(ids, ref.runs[0].states[step].contents)
	for id := range ids {
		switch least, most := ref.counts(id, step); {
		case len(got[id]) < least:
			problems = append(problems, countProblem(id, len(got[id]), least))
		case len(got[id]) > most:
			problems = append(problems, countProblem(id, len(got[id]), most))
		case least == most:
			for _, d := range ref.fieldDifferences(run, step, id) {
				p := problemWith(otherField, id, d.path, "%s: %s", id, d.describe(id.isSecret(), hide))
				p.path = hide(d.path)
				problems = append(problems, p)
			}
		}
	}
	return problems
}

func countProblem(id identity, got, want int) problem {
	symptom := "too many"
	if got < want {
		symptom = "too few"
	}
	switch {
	case got == 0:
		return problemWith(otherObjects, id, symptom, "%s is missing", id)
	case want == 0:
		return problemWith(otherObjects, id, symptom, "%s is left over", id)
	}
	return problemWith(otherObjects, id, symptom, "there are %d of %s; undisturbed, %d", got, id, want)
}

func (ref reference) fieldDifferences(run *outcome, step int, id identity) (found []difference) {
	var wants [][]any
	for _, o := range ref.runs {
		wants = append(wants, o.states[step].contents[id])
	}
	rows := align(wants)
	partners, _ := pair(rows, run.states[step].contents[id])
	for i, row := range rows {
		found = append(found, differences("", row, partners[i])...)
	}
	return slices.DeleteFunc(found, func(d difference) bool { return followsGeneration(d, ref.runs[0].states[step], run.states[step]) })
}

// followsGeneration reports whether a field such as observedGeneration differs only because the
// generation of some object does.
func followsGeneration(d difference, want, got state) bool {
	if !strings.Contains(strings.ToLower(d.path), "generation") {
		return false
	}
	for id, generation := range want.generations {
		if fmt.Sprint(d.want) == fmt.Sprint(generation) && fmt.Sprint(d.got) == fmt.Sprint(got.generations[id]) {
			return true
		}
	}
	return false
}

// leftovers finds the objects that only a run with an early step has.
func (ref reference) leftovers(run *outcome, step int) (problems []problem) {
	cutShort := slices.IndexFunc(run.steps, func(s *stepRecord) bool { return s.end == nil })
	for i := range step + 1 {
		// A step that finds fewer objects than in its turn does less, so the runs cannot be compared.
		if run.steps[i].userWrites != ref.runs[0].steps[i].userWrites {
			return nil
		}
	}
	got := run.states[step].contents
	var absent []identity
	for _, id := range sortedIdentities(ref.runs[0].states[step]) {
		if len(got[id]) == 0 {
			absent = append(absent, id)
		}
	}
	for _, id := range sortedIdentities(run.states[step]) {
		_, most := ref.counts(id, step)
		if len(got[id]) <= most {
			continue
		}
		// A controller that keeps a history has not seen one state. So it rightly holds an older
		// revision in the place of that one, or gives a later one a lower number.
		replaced := slices.IndexFunc(absent, func(other identity) bool {
			isUnseen := len(ref.runs[0].states[cutShort].contents[other]) > 0
			return other.Resource == id.Resource && (isUnseen || withoutNumbers(other.Name) == withoutNumbers(id.Name))
		})
		if replaced >= 0 {
			absent = slices.Delete(absent, replaced, replaced+1)
		} else {
			problems = append(problems, countProblem(id, len(got[id]), most))
		}
	}
	return problems
}

func sortedIdentities(s state) []identity {
	return slices.SortedFunc(maps.Keys(s.contents), func(a, b identity) int { return cmp.Compare(a.String(), b.String()) })
}

var number = regexp.MustCompile(`\d+`)

func withoutNumbers(text string) string { return number.ReplaceAllString(text, "") }
