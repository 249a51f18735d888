package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/restart"
	"github.com/kconverge/kconverge/internal/shape"
)

// Successor returns the object to create in a recreate. It is the desired object, with the live replica
// count if the manifest lacks, ignores or yields that, and with the live values at the SetIfAbsent paths.
func (p *Plan) Successor() map[string]any {
	successor := jsonval.Copy(p.merge.withValuesSetBefore())
	for _, rule := range p.merge.keepRules() {
		for _, path := range rule.Paths {
			if values := path.Get(fieldsOf(p.merge.target)); rule.Always && len(values) == 1 {
				// A manifest that has no place for the value is left to the server to refuse.
				_ = path.Set(successor, values[0])
			}
		}
	}
	return successor
}

// Carried cuts the live object down to what [Plan.Successor] can take from it: the replica count, the
// values at the SetIfAbsent paths, and the managedFields and records, which say whether a count is yielded.
// It also has what WithRestartOn keeps, since the pods may outlive the object.
func Carried(in Input) map[string]any {
	live, desired := shape.Root(in.Type, in.Live), shape.Root(in.Type, in.Desired)
	paths := slices.Clip(in.SetIfAbsent)
	if replicas := ReplicasPath(in); replicas != nil {
		paths = append(paths, *replicas)
	}
	var roots []fieldpath.Path
	for _, path := range paths {
		for _, p := range pick(path, desired, live) {
			roots = append(roots, p.path)
		}
	}
	for key := range jsonval.Map(in.Live, "metadata", "annotations") {
		if fields.IsRecordKey(key) {
			roots = append(roots, annotationPath(key))
		}
	}
	for _, path := range restart.Paths(in.Kind) {
		roots = append(roots, fieldPath(path...))
	}
	kept := fields.Within(fields.Everything(live), fields.FromPaths(roots))
	return withIdentity(extract(live, nil, fields.Top(kept)), in.Live, "managedFields")
}

// ReplicasPath returns the field that holds the replica count, or nil if none is known.
func ReplicasPath(in Input) *objpath.Path {
	for _, rule := range kinds.Keeps(in.Kind, in.Replicas, in.Desired, in.Live) {
		if rule.Always {
			return &rule.Paths[0]
		}
	}
	return nil
}

// withValuesSetBefore returns the desired object with the live values at the SetIfAbsent paths.
func (m *objectMerge) withValuesSetBefore() map[string]any {
	desired := shape.Root(m.in.Type, m.in.Desired)
	for _, path := range m.in.SetIfAbsent {
		for _, p := range pick(path, desired, m.live) {
			if !isPresent(p.have) {
				continue
			}
			value := p.have.Value
			if p.isInsideAtomic() {
				// copyInto edits the desired value, and makes it share parts with the live one.
				want, have := jsonval.CopyValue(valueOf(p.want)), jsonval.CopyValue(value)
				part := atomicPart{steps: p.rest, onlyIfPresent: true}
				part.keptNames = keptNamesOf(part)
				value = part.copyInto(want, have)
				if p.want == nil && jsonval.IsZero(value) {
					continue
				}
			}
			desired = desired.With(withValueAt(desired, m.live, p.path, value))
		}
	}
	return fieldsOf(desired)
}

// withValueAt returns want with a value at a path. The path must exist in have, which gives the maps and
// lists on the way where want lacks them.
func withValueAt(want, have *shape.Node, path fieldpath.Path, value any) any {
	if len(path) == 0 {
		return value
	}
	wants, _ := want.Open()
	haves, _ := have.Open()
	onPath, out := have.At(path[:1]), haves.Builder()
	for wantChild, haveChild := range interleave(wants, haves) {
		switch {
		case haveChild == onPath:
			out.Add(haveChild, withValueAt(wantChild, haveChild, path[1:], value))
		case wantChild != nil:
			out.Add(wantChild, wantChild.Value)
		}
	}
	return out.Value()
}
