package explore

import (
	"maps"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kconverge/kconverge/fake/internal/store"
)

type field struct {
	identity
	path string
}

// fieldValues holds the values that each field has had, apart for each object of its identity.
type fieldValues map[field]map[types.UID]sets.Set[string]

func (o *outcome) collectValues() []fieldValues {
	rewrite := o.rewriter(nil)
	written := sets.New[store.Key]()
	for _, step := range o.steps {
		for _, c := range step.changes {
			written.Insert(c.Key)
		}
	}
	all := make([]fieldValues, len(o.steps))
	for i, step := range o.steps {
		all[i] = fieldValues{}
		for key, obj := range step.versions {
			if !written.Has(key) {
				continue
			}
			id := o.identify(key, obj)
			for path, value := range leaves(scrub(contentOf(obj), rewrite)) {
				f := field{id, path}
				// Concurrent writes make resourceVersions differ between runs, though nobody generates them.
				mayBeResourceVersion := len(value) <= 3 && countDigits(value) == len(value)
				if mayBeResourceVersion && !f.isSecretData() {
					continue
				}
				if all[i][f] == nil {
					all[i][f] = map[types.UID]sets.Set[string]{}
				}
				if all[i][f][obj.GetUID()] == nil {
					all[i][f][obj.GetUID()] = sets.New[string]()
				}
				all[i][f][obj.GetUID()].Insert(value)
			}
		}
	}
	return all
}

// generatedValues counts the generated values that one object has had in a field during a step. A value
// is generated if the twin never has it there, which leaves out placeholders and error messages.
func generatedValues(run, twin *outcome, step int, f field) (most int) {
	for _, values := range run.values()[step][f] {
		for _, others := range twin.values() {
			for _, constants := range others[f] {
				values = values.Difference(constants)
			}
		}
		most = max(most, values.Len())
	}
	return most
}

// regenerated finds a generated value that has changed, and that stayed fixed undisturbed.
func (ref reference) regenerated(run, twin *outcome, step int) (problems []problem) {
	for _, f := range ref.fixed[step] {
		if generatedValues(run, twin, step, f) > 1 {
			problems = append(problems, problemWith(regenerated, f.identity, f.path, "%s: %s is generated again; undisturbed, it stays fixed", f.identity, f.path))
		}
	}
	return problems
}

// fixedFields lists, for each step, the fields that hold one generated value throughout.
func fixedFields(a, b *outcome) [][]field {
	most := func(step int, f field) int {
		return max(generatedValues(a, b, step, f), generatedValues(b, a, step, f))
	}
	fixed := make([][]field, len(a.steps))
	for step, values := range a.values() {
		for f := range values {
			// A Lease names its holder, and each new process is another.
			if most(step, f) != 1 || f.Resource == coordinationv1.Resource("leases") {
				continue
			}
			// A value that changes in another step may be a checksum or a nonce, which goes with each write.
			// A Secret's value matters even if some step rotates it.
			changesElsewhere := false
			for other := range a.steps {
				changesElsewhere = changesElsewhere || most(other, f) > 1
			}
			if f.isSecretData() || !changesElsewhere {
				fixed[step] = append(fixed[step], f)
			}
		}
	}
	return fixed
}

func (f field) isSecretData() bool { return f.isSecret() && strings.HasPrefix(f.path, "data.") }

// renewals lists what a step has changed of the Secrets' values, and of the annotations that restart pods.
func (o *outcome) renewals(step int) sets.Set[field] {
	renewed := sets.New[field]()
	for key, after := range o.steps[step].end {
		before := o.steps[step].begin[key]
		if before == nil || before == after {
			continue
		}
		old := maps.Collect(leaves(contentOf(before)))
		for path, value := range leaves(contentOf(after)) {
			f := field{o.identify(key, after), path}
			if value != old[path] && (f.isSecretData() || strings.HasPrefix(path, "spec.template.metadata.annotations.")) {
				renewed.Insert(f)
			}
		}
	}
	return renewed
}

// notRenewed finds a rotation or a restart that was left out. The old value looks like any other random value or time.
func (ref reference) notRenewed(run *outcome, step int) (problems []problem) {
	for f := range onlyUndisturbed(ref, run, func(o *outcome) sets.Set[field] { return o.renewals(step) }) {
		problems = append(problems, problemWith(otherField, f.identity, f.path, "%s: %s keeps its old value; undisturbed, it gets a new one", f.identity, f.path))
	}
	return problems
}
