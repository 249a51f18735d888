package engine

import (
	"fmt"
	"slices"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
)

// CheckPaths refuses an ignored or set-if-absent path that matches nothing, and nearly spells a field
// that the request would change. That field would lose the very value that the path was to keep.
//
// A path that only matches nothing is no fault: it may name an optional key. Nor is one for which
// isForAnother is true.
func (p *Plan) CheckPaths(isForAnother func(objpath.Path) bool) error {
	m := p.merge
	if p.Verdict == Same {
		return nil
	}
	for i, path := range slices.Concat(m.in.Ignore, m.in.SetIfAbsent) {
		if len(path.Get(m.in.Desired)) > 0 || len(path.Get(m.in.Live)) > 0 {
			continue
		}
		role, objects := "set-if-absent", []map[string]any{m.in.Live}
		if i < len(m.in.Ignore) {
			// An ignored field also stays absent.
			role = "ignored"
			objects = append(objects, m.in.Desired)
		}
		meant := m.respellings(path, objects)
		if at := slices.IndexFunc(meant, m.changesAt); at >= 0 && !isForAnother(path) {
			return fmt.Errorf("the %s path `%s` matches nothing, and this write would change `%s`; spell the path like that, or leave it out",
				role, path, meant[at])
		}
	}
	return nil
}

// WarnOfPaths names the paths that may be misspelt, before a write that they would fail to stop is refused.
func (in Input) WarnOfPaths() (warnings []string) {
	const wayOut = `check its spelling, and write a key that has a dot as in data["tls.key"]`
	warn := func(role string, path objpath.Path, where string) {
		warnings = append(warnings, fmt.Sprintf("the %s path `%s` matches nothing %s; %s", role, path, where, wayOut))
	}
	inKind := "that a " + in.Kind.Kind + " can have"
	for _, path := range in.Ignore {
		if in.Type.RulesOut(path.Steps()) {
			warn("ignored", path, inKind)
		}
	}
	for _, path := range in.SetIfAbsent {
		switch {
		case in.Type.RulesOut(path.Steps()):
			warn("set-if-absent", path, inKind)
		case len(path.Get(in.Desired)) == 0 && len(path.Get(in.Live)) == 0:
			// No schema knows the keys of a Secret.
			warn("set-if-absent", path, "in the desired or the live object")
		}
	}
	return warnings
}

// respellings returns what a path may have meant in any of the objects.
func (m *objectMerge) respellings(path objpath.Path, objects []map[string]any) (found []objpath.Path) {
	for _, obj := range objects {
		if m.in.Kind == kinds.Secret {
			obj = jsonval.With(obj, obj["data"], "stringData")
		}
		for _, meant := range path.Respellings(obj) {
			// A field that the schema declares is spelt right, however like another it is.
			if !m.in.Type.Declares(throughFirstDifference(path.Steps(), meant.Steps())) {
				found = append(found, meant)
			}
		}
	}
	return StoredPaths(m.in.Kind, found, func() map[string]any { return nil })
}

func throughFirstDifference(steps, others []objpath.Step) []objpath.Step {
	for i := range min(len(steps), len(others)) {
		if steps[i].String() != others[i].String() {
			return steps[:i+1]
		}
	}
	return steps
}

// changesAt reports whether the request is sure to change a value at the path.
func (m *objectMerge) changesAt(path objpath.Path) bool {
	// A change of an atomic value has the path of the whole, so the values are compared too.
	isThere := func(c change) bool { return path.Overlaps(objpath.Of(c.path)) && m.isCertain(c) }
	return slices.ContainsFunc(m.changes, isThere) && !jsonval.Equal(path.Get(fieldsOf(m.live)), path.Get(fieldsOf(m.target)))
}
