package restart

import (
	"crypto/sha256"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// Source is a ConfigMap or a Secret as one pass has found it.
type Source struct {
	kinds.Reference
	// Digest is empty if there is no such object.
	Digest string
	Write  Write
}

// Write is what we ourselves have done to a source's data since the workload was last applied.
type Write int

// Each write outweighs those before it.
const (
	Untouched Write = iota
	Created
	Edited
)

// Workload is an object of any kind that is about to be written.
type Workload struct {
	Kind schema.GroupKind
	// Live is nil if there is none.
	Desired, Live map[string]any
}

var digestsPath = []string{"metadata", "annotations", kinds.RestartOnKey}

func templatePath(kind schema.GroupKind) []string {
	if kind == kinds.CronJob {
		return []string{"spec", "jobTemplate", "spec", "template"}
	}
	return []string{"spec", "template"}
}

func stampPath(kind schema.GroupKind) []string {
	return append(templatePath(kind), "metadata", "annotations", kinds.RestartStampKey)
}

// Stamp returns the desired object with the digests of its sources and with its stamp, and the names of
// the sources for which the pods restart. If there are none, the stamp is the live one, because removing
// that would restart the pods too. So every write of a whole object must come through here.
func (w Workload) Stamp(sources []Source) (desired map[string]any, causes []string) {
	stored := ReadDigests(jsonval.String(w.Live, digestsPath...))
	digests := Digests{}
	for _, source := range sources {
		name := Name(source.Reference, jsonval.String(w.Desired, "metadata", "namespace"))
		if w.restartsFor(source, stored[name]) {
			causes = append(causes, name)
		}
		switch {
		case source.Digest != "":
			digests[name] = source.Digest
		case stored[name] != "":
			// The pods still run with the data that it had.
			digests[name] = stored[name]
		}
	}

	stamp := w.LiveStamp()
	var annotation string
	if len(digests) > 0 {
		annotation = digests.annotation()
	}
	if len(causes) > 0 {
		// With the live stamp in it, the new one differs even if these digests have been stored before.
		sum := sha256.Sum256([]byte(stamp + annotation))
		stamp = version + shorten(sum[:])
	}
	desired = withAnnotation(w.Desired, digestsPath, annotation)
	return withAnnotation(desired, stampPath(w.Kind), stamp), causes
}

// LiveStamp is empty until the first restart.
func (w Workload) LiveStamp() string { return jsonval.String(w.Live, stampPath(w.Kind)...) }

// restartsFor reports whether the pods may have started with other data than a source has now.
func (w Workload) restartsFor(source Source, storedDigest string) bool {
	switch {
	case w.Live == nil, source.Digest == "":
		return false
	case storedDigest != "":
		return storedDigest != source.Digest
	case source.Write == Created:
		// Only a pod that names it can have started without it.
		usage := kinds.UsageOf(w.Kind, w.Live)
		return slices.Contains(usage.Needs, source.Reference) || slices.Contains(usage.Mentions, source.Reference)
	default:
		return source.Write == Edited
	}
}

// withAnnotation sets the annotation at the end of a path. An empty value removes one that the manifest
// has, as an exported one may. A manifest that has no place for it is left for the schema to refuse.
func withAnnotation(obj map[string]any, path []string, value string) map[string]any {
	if value == jsonval.String(obj, path...) {
		return obj
	}
	last := len(path) - 1
	holder, metadata, annotations := path[:last-2], path[:last-1], path[:last]
	isMapOrAbsent := func(keys []string) bool { return jsonval.Get(obj, keys...) == nil || jsonval.Map(obj, keys...) != nil }
	switch {
	case len(holder) > 0 && jsonval.Map(obj, holder...) == nil, !isMapOrAbsent(metadata), !isMapOrAbsent(annotations):
		return obj
	case value != "":
		return jsonval.With(obj, value, path...)
	case len(jsonval.Map(obj, annotations...)) > 1:
		return jsonval.With(obj, jsonval.Without(jsonval.Map(obj, annotations...), path[last]), annotations...)
	default:
		return jsonval.With(obj, jsonval.Without(jsonval.Map(obj, metadata...), "annotations"), metadata...)
	}
}

// Paths returns where a kind has the digests and the stamp.
func Paths(kind schema.GroupKind) [][]string { return [][]string{digestsPath, stampPath(kind)} }

// TrialStamp returns a merge patch that sets a stamp, for a dry run that shows whether the kind stores one.
func TrialStamp(kind schema.GroupKind) map[string]any {
	return jsonval.With(nil, version, stampPath(kind)...)
}
