package explore

import (
	"slices"
	"strings"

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
			for path, value := range leaves("", scrub(contentOf(obj), rewrite)) {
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
			if most(step, f) != 1 {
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

// copied says that a field holds a Secret's value, as a connection string holds a password.
type copied struct{ from, to field }

func (s state) copies() sets.Set[copied] {
	const tooLongForChance = 8
	type leaf struct {
		field
		value string
	}
	var all []leaf
	for id, contents := range s.contents {
		for _, content := range contents {
			for path, value := range leaves("", content) {
				if len(value) >= tooLongForChance {
					all = append(all, leaf{field{id, path}, value})
				}
			}
		}
	}
	copies := sets.New[copied]()
	for _, from := range all {
		if !from.isSecretData() {
			continue
		}
		for _, to := range all {
			if to.field != from.field && strings.Contains(to.value, from.value) {
				copies.Insert(copied{from.field, to.field})
			}
		}
	}
	return copies
}

// lostCopies finds two generated values that should be one. Each alone looks like any other random value.
func (ref reference) lostCopies(run *outcome, step int) (problems []problem) {
	if !slices.ContainsFunc(sortedIdentities(run.states[step]), identity.isSecret) {
		return nil
	}
	lost := ref.runs[0].states[step].copies().Difference(run.states[step].copies())
	for _, o := range ref.runs[1:] {
		if lost.Len() > 0 {
			lost = lost.Intersection(o.states[step].copies())
		}
	}
	for c := range lost {
		problems = append(problems, problemWith(otherField, c.to.identity, c.to.path,
			"%s: %s does not hold %s of %s; undisturbed, it does", c.to.identity, c.to.path, c.from.path, c.from.identity))
	}
	return problems
}
