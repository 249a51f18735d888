package converge

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/printable"
)

// dryRunCopies is how many copies findAdmitted compares. Two would often agree by chance on a value
// that is chosen from few, such as a shard.
const dryRunCopies = 4

// findAdmitted notes the differing fields to which admission would give their live values again.
// A webhook may change a field on create alone, and recreating the object for that would never end.
//
// The server returns what admission made of a new object only if its name is free, so this takes
// dry-run copies under other names. It takes several, because a webhook may derive a value from the
// name, the time or chance. Such a value differs between the copies, and the live one is as good as any.
func (u refusedUpdate) findAdmitted(ctx context.Context) (*cluster.Refusal, error) {
	var copies []any
	for number := range dryRunCopies {
		admitted, refusal, err := u.dryRunCopy(ctx, u.plan.Successor(), number)
		if refusal != nil || err != nil {
			return refusal, err
		}
		if copies = append(copies, admitted); number > 0 {
			continue
		}
		// This comes between two copies, so that those differ if a clock ticks meanwhile.
		asLive, refusal, err := u.liveWhereAdmissionDecides(ctx, admitted)
		if refusal != nil || err != nil {
			return refusal, err
		}
		copies = append(copies, asLive)
	}
	r := u.pass.reading
	r.admitted = u.plan.AlreadyAdmitted(liveWhereUnsteady(copies, u.input.Live).(map[string]any))
	steady := fields.FromPaths(u.plan.AlreadyAdmitted(copies[0].(map[string]any)))
	for _, path := range r.admitted {
		if !steady.Has(path) {
			r.unsteady = append(r.unsteady, objpath.Of(path).String())
		}
	}
	return nil, nil
}

// liveWhereAdmissionDecides returns the first copy, with the live value in each field that the manifest
// has no say in. Copies agree on a value such as the date, though the live object has another.
func (u refusedUpdate) liveWhereAdmissionDecides(ctx context.Context, admitted map[string]any) (map[string]any, *cluster.Refusal, error) {
	differences, err := engine.Diff(u.input.Type, u.input.Kind, u.input.Live, admitted)
	if err != nil {
		return nil, nil, err
	}
	manifest := u.plan.Successor()
	var decided, rewritten []objpath.Path
	for _, difference := range differences {
		path, err := objpath.Parse(difference.Path)
		if err != nil || difference.From == nil || difference.To == nil {
			continue
		}
		switch desired := path.Get(manifest); {
		case len(desired) == 0 && difference.Manager == "" && u.plan.HasManagedFields:
			// No manager owns what admission adds.
			decided = append(decided, path)
		case len(desired) > 0 && !jsonval.Equal(desired, path.Get(admitted)):
			rewritten = append(rewritten, path)
		}
	}
	if len(rewritten) > 0 {
		// Admission may overwrite our value, or only transform it. If it makes the same of the live
		// value, ours does not matter.
		fromLive, refusal, err := u.dryRunCopy(ctx, withValuesOf(u.input.Live, rewritten, manifest), 0)
		if err != nil || (refusal != nil && refusal.Reason == cluster.Other) {
			return nil, refusal, err
		}
		for _, path := range rewritten {
			if refusal == nil && jsonval.Equal(path.Get(fromLive), path.Get(admitted)) {
				decided = append(decided, path)
			}
		}
	}
	return withValuesOf(u.input.Live, decided, admitted), nil, nil
}

// withValuesOf returns a copy of obj that has the source's values at some paths.
func withValuesOf(source map[string]any, paths []objpath.Path, obj map[string]any) map[string]any {
	obj = jsonval.Copy(obj)
	for _, path := range paths {
		if values := path.Get(source); len(values) == 1 {
			// Both objects have the path.
			_ = path.Set(obj, values[0])
		}
	}
	return obj
}

// warnOfUnsteadyAdmission names the immutable fields in which a change of the manifest cannot be seen.
func (p *pass) warnOfUnsteadyAdmission() {
	if unsteady := p.reading.unsteady; len(unsteady) > 0 {
		p.outcome.Warn(fmt.Sprintf("%s: left as it is, because admission would give a new object another value there; "+
			"if you changed it in the manifest, delete the object yourself", printable.Paths(unsteady)))
	}
}

// dryRunCopy returns a manifest as admission leaves it under another name, with the real name put back.
func (u refusedUpdate) dryRunCopy(ctx context.Context, manifest map[string]any, number int) (map[string]any, *cluster.Refusal, error) {
	name := u.pass.call.intent.Name
	otherName := nameForCopy(name, string(u.pass.live.UID()), number)
	input := u.successor()
	input.Desired = jsonval.With(manifest, otherName, "metadata", "name")
	reply, refusal, err := u.dryRun(ctx, input)
	renamed, _ := replaceInStrings(reply, otherName, name).(map[string]any)
	return renamed, refusal, err
}

// nameForCopy returns a free name that is valid wherever the given one is. It starts with that name,
// which policies often check, unless it would then be longer than some kinds allow.
//
// It is not random, because a refusal may quote it, and an error that differs on each call would keep
// changing the status of the caller's resource.
//
// The names of an object's copies differ in their lengths and in their last characters too.
func nameForCopy(name, seed string, number int) string {
	const longestSuffix, shortestLimit = 8, 52 // The limit is a CronJob's.
	kept := min(len(name), max(len(name), shortestLimit)-longestSuffix)
	sum := sha256.Sum256(fmt.Append(nil, seed, number))
	suffix := hex.EncodeToString(sum[:])[:longestSuffix-1-number] + strconv.Itoa(number)
	return strings.ToValidUTF8(name[:kept], "") + suffix
}

func replaceInStrings(value any, old, replacement string) any {
	switch value := value.(type) {
	case string:
		return strings.ReplaceAll(value, old, replacement)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = replaceInStrings(item, old, replacement)
		}
		return items
	case map[string]any:
		children := make(map[string]any, len(value))
		for key, child := range value {
			children[strings.ReplaceAll(key, old, replacement)] = replaceInStrings(child, old, replacement)
		}
		return children
	default:
		return value
	}
}

// liveWhereUnsteady returns the first copy, with the live value wherever another copy differs.
func liveWhereUnsteady(copies []any, live any) any {
	differs := func(other any) bool { return !jsonval.Equal(copies[0], other) }
	if live == nil || !slices.ContainsFunc(copies[1:], differs) {
		return copies[0]
	}
	// descend goes on with one child, which find picks from each version of the value.
	descend := func(find func(parent any) any) any {
		children := make([]any, len(copies))
		for i, parent := range copies {
			children[i] = find(parent)
		}
		return liveWhereUnsteady(children, find(live))
	}
	switch first := copies[0].(type) {
	case map[string]any:
		merged, hasUnsteadyKey := map[string]any{}, false
		for key := range first {
			child := func(parent any) any {
				children, _ := parent.(map[string]any)
				return children[key]
			}
			if first[key] != nil && slices.ContainsFunc(copies, func(other any) bool { return child(other) == nil }) {
				hasUnsteadyKey = true
			} else {
				merged[key] = descend(child)
			}
		}
		if liveChildren, _ := live.(map[string]any); hasUnsteadyKey {
			// Any live key that the copies lack may be what admission chose that time.
			withLive := jsonval.Without(liveChildren)
			maps.Copy(withLive, merged)
			return withLive
		}
		return merged
	case []any:
		merged := make([]any, len(first))
		for i, item := range first {
			merged[i] = descend(func(parent any) any {
				items, _ := parent.([]any)
				return counterpart(items, item, i)
			})
		}
		return merged
	default:
		return live
	}
}

// counterpart finds an item in another version of its list: by its name, or else by its position.
func counterpart(items []any, item any, position int) any {
	nameOf := func(item any) string {
		children, _ := item.(map[string]any)
		return jsonval.String(children, "name")
	}
	hasItsName := func(other any) bool { return nameOf(other) == nameOf(item) }
	// Names may repeat, so the item at the same position comes first.
	if position < len(items) && hasItsName(items[position]) {
		return items[position]
	}
	if i := slices.IndexFunc(items, hasItsName); i >= 0 && nameOf(item) != "" {
		return items[i]
	}
	if position < len(items) {
		return items[position]
	}
	return nil
}
