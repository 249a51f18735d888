package converge

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/jsonval"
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
// See DryRunnableStorage.Create in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/dryrun.go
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
	var unsteady []string
	if u.call.admitted, unsteady = u.plan.AdmittedIn(copies); len(unsteady) > 0 {
		// A change of the manifest cannot be seen in these fields.
		u.call.warnings = append(u.call.warnings, printable.Paths(unsteady)+": left as it is, because admission would give a new object "+
			"another value there; if you changed it in the manifest, delete the object yourself")
	}
	return nil, nil
}

// liveWhereAdmissionDecides returns the first copy, with the live value in each field that the manifest
// has no say in. Copies agree on a value such as the date, though the live object has another.
func (u refusedUpdate) liveWhereAdmissionDecides(ctx context.Context, admitted map[string]any) (map[string]any, *cluster.Refusal, error) {
	decided, rewritten, err := u.plan.SetByAdmission(admitted)
	if len(rewritten) == 0 {
		return u.plan.WithLiveValues(admitted, decided), nil, err
	}
	// Admission may overwrite our value, or only transform it. If it makes the same of the live
	// value, ours does not matter.
	fromLive, refusal, err := u.dryRunCopy(ctx, u.plan.WithLiveValues(u.plan.Successor(), rewritten), 0)
	if err != nil || (refusal != nil && refusal.Reason == cluster.Other) {
		return nil, refusal, err
	}
	for _, path := range rewritten {
		if refusal == nil && jsonval.Equal(path.Get(fromLive), path.Get(admitted)) {
			decided = append(decided, path)
		}
	}
	return u.plan.WithLiveValues(admitted, decided), nil, nil
}

// dryRunCopy returns a manifest as admission leaves it under another name, with the real name put back.
func (u refusedUpdate) dryRunCopy(ctx context.Context, manifest map[string]any, number int) (map[string]any, *cluster.Refusal, error) {
	name := u.call.intent.Name
	otherName := nameForCopy(name, string(u.call.live.UID()), number)
	input := u.successor()
	input.Desired = jsonval.With(manifest, otherName, "metadata", "name")
	reply, refusal, err := u.dryRun(ctx, input)
	renamed, _ := jsonval.ReplaceInStrings(reply, otherName, name).(map[string]any)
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
