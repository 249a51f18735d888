package explore

import (
	"encoding/base64"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// copied says that a field holds another's value, as a connection string holds a password.
type copied struct{ from, to field }

// lostCopies finds two generated values that should be one. Each alone looks like any other random value.
func (ref reference) lostCopies(run *outcome, step int) (problems []problem) {
	mayHaveOriginal := func(id identity) bool { return id.isSecret() || id.isService() }
	if len(ref.fixed[step]) == 0 && !slices.ContainsFunc(sortedIdentities(run.states[step]), mayHaveOriginal) {
		return nil
	}
	for c := range onlyUndisturbed(ref, run, func(o *outcome) sets.Set[copied] { return o.states[step].copies(ref.fixed[step]) }) {
		problems = append(problems, problemWith(otherField, c.to.identity, c.to.path,
			"%s: %s does not hold %s of %s; undisturbed, it does", c.to.identity, c.to.path, c.from.path, c.from.identity))
	}
	return problems
}

func (id identity) isService() bool { return id.Resource == corev1.Resource("services") }

// copies finds those of the Secrets' values, the Services' addresses and the generated values that stay fixed.
func (s state) copies(fixed []field) sets.Set[copied] {
	const tooLongForChance = 8
	type leaf struct {
		field
		value string
	}
	var all []leaf
	for id, contents := range s.contents {
		for _, content := range contents {
			for path, value := range leaves(content) {
				if len(value) >= tooLongForChance {
					all = append(all, leaf{field{id, path}, value})
				}
			}
		}
	}
	// A label or an annotation may name the pass or the process that wrote it.
	isMetadata := func(l leaf) bool { return strings.Contains(l.path, "metadata.") }
	copies := sets.New[copied]()
	for _, from := range all {
		isShared := from.isSecretData() || (from.isService() && from.path == "spec.clusterIP")
		if !isShared && (isMetadata(from) || !slices.Contains(fixed, from.field)) {
			continue
		}
		encoded := base64.StdEncoding.EncodeToString([]byte(from.value))
		for _, to := range all {
			holdsIt := strings.Contains(to.value, from.value) || strings.Contains(to.value, encoded)
			if holdsIt && to.field != from.field && (isShared || !isMetadata(to)) {
				copies.Insert(copied{from.field, to.field})
			}
		}
	}
	return copies
}
