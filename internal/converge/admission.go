package converge

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// findAdmitted returns the differing fields to which admission would give their live values again.
// A webhook may change a field on create alone, and recreating the object for that would never end.
//
// The server returns what admission made of a new object only if its name is free, so this takes
// dry-run copies under other names. It takes two, because a webhook may derive a value from the name,
// the time or chance. Such a value differs between the copies, and the live one is as good as any.
func (u refusedUpdate) findAdmitted(ctx context.Context) ([]fieldpath.Path, *cluster.Refusal, error) {
	var copies [2]map[string]any
	for i := range copies {
		var refusal *cluster.Refusal
		var err error
		if copies[i], refusal, err = u.dryRunCopy(ctx, i); refusal != nil || err != nil {
			return nil, refusal, err
		}
	}
	admitted, _ := liveWhereUnsteady(copies[0], copies[1], u.input.Live).(map[string]any)
	return u.plan.AlreadyAs(admitted), nil, nil
}

// dryRunCopy returns the successor as admission leaves it under another name, with the real name put back.
func (u refusedUpdate) dryRunCopy(ctx context.Context, number int) (map[string]any, *cluster.Refusal, error) {
	name := u.pass.call.intent.Name
	otherName := nameForCopy(name, fmt.Sprint(u.pass.live.UID(), number))
	input := u.successor()
	input.Desired = jsonval.With(input.Desired, otherName, "metadata", "name")
	reply, refusal, err := u.dryRun(ctx, input)
	renamed, _ := replaceInStrings(reply, otherName, name).(map[string]any)
	return renamed, refusal, err
}

// nameForCopy returns a free name that is valid wherever the given one is. It starts with that name,
// which policies often check, unless it would then be longer than some kinds allow.
//
// It is not random, because a refusal may quote it, and an error that differs on each call would keep
// changing the status of the caller's resource.
func nameForCopy(name, seed string) string {
	const suffixLength, shortestLimit = 6, 52 // The limit is a CronJob's.
	kept := min(len(name), max(len(name), shortestLimit)-suffixLength)
	sum := sha256.Sum256([]byte(seed))
	return strings.ToValidUTF8(name[:kept], "") + hex.EncodeToString(sum[:])[:suffixLength]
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
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[strings.ReplaceAll(key, old, replacement)] = replaceInStrings(field, old, replacement)
		}
		return fields
	default:
		return value
	}
}

// liveWhereUnsteady returns the first copy, with the live value wherever the second copy differs.
func liveWhereUnsteady(first, second, live any) any {
	if jsonval.Equal(first, second) || live == nil {
		return first
	}
	switch first := first.(type) {
	case map[string]any:
		secondFields, _ := second.(map[string]any)
		liveFields, _ := live.(map[string]any)
		fields := make(map[string]any, len(first))
		for key, field := range first {
			fields[key] = liveWhereUnsteady(field, secondFields[key], liveFields[key])
		}
		return fields
	case []any:
		secondItems, _ := second.([]any)
		liveItems, _ := live.([]any)
		items := make([]any, len(first))
		for i, item := range first {
			items[i] = liveWhereUnsteady(item, counterpart(secondItems, item, i), counterpart(liveItems, item, i))
		}
		return items
	default:
		return live
	}
}

// counterpart finds an item in another version of its list: by its name, or else by its position.
func counterpart(items []any, item any, position int) any {
	fields, _ := item.(map[string]any)
	for _, other := range items {
		if otherFields, _ := other.(map[string]any); fields["name"] != nil && jsonval.Equal(otherFields["name"], fields["name"]) {
			return other
		}
	}
	if position < len(items) {
		return items[position]
	}
	return nil
}
