package intent

import (
	"slices"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
)

// outsideStatus is what changes in a reconciler's own resource without changing the status that it wants.
var outsideStatus = [][]string{{"metadata"}, {"spec"}}

// digest hashes the caller's object as it was passed, which is several times faster than building
// the manifest, and all that shapes the manifest besides. It is false if the object has no JSON form.
func (in *Intent) digest() (uint64, bool) {
	h := hashStrings(uint64(in.Purpose), in.Kind.Version)
	if in.Owner != nil {
		h = hashStrings(h, in.Owner.Kind.Group, in.Owner.Kind.Version, in.Owner.Kind.Kind, in.Owner.Name, string(in.Owner.UID))
	}
	if in.Member != nil {
		h = hashStrings(h, in.Member.Set)
	}
	h = hashStrings(hashStrings(h, in.Adopt...), in.AdoptFinalizers...)
	h = hashPaths(hashPaths(h, in.Ignore), in.SetIfAbsent)
	h = jsonval.Mix(h, uint64(len(in.Sources)))
	if in.Purpose == ReleaseFields || in.Purpose == Delete || in.Purpose == Revise {
		return h, true
	}
	fingerprint, ok := jsonval.Fingerprint(Content(in.object), in.unsteadyFields())
	return jsonval.Mix(h, fingerprint), ok
}

// unsteadyFields lists the fields whose values do not count, such as a password that is drawn anew
// for each call. A path into a list is not among them, since it may reach an item's key.
func (in *Intent) unsteadyFields() [][]string {
	var fields [][]string
	if in.Purpose == ApplyStatus {
		fields = slices.Clip(outsideStatus)
	}
	for _, path := range slices.Concat(in.Ignore, in.SetIfAbsent) {
		names, isPlain := path.Fields()
		if !isPlain {
			continue
		}
		fields = append(fields, names)
		if in.Kind.GroupKind() == kinds.Secret && names[0] == "data" {
			fields = append(fields, append([]string{"stringData"}, names[1:]...))
		}
	}
	return fields
}

// variables are those, beside self, that some expressions may read.
type variables struct{ desired, parent, now bool }

func variablesOf(uses func(variable string) bool) variables {
	return variables{desired: uses("desired"), parent: uses("parent") || uses("composition"), now: uses("now")}
}

// digestExpressions is 0 if a result can change while the live object and the manifest do not.
func digestExpressions(own, lent map[string]string, read variables) (sum uint64) {
	if read.parent || read.now {
		return 0
	}
	for side, directives := range [...]map[string]string{own, lent} {
		for key, value := range directives {
			sum += hashStrings(uint64(side), key, value)
		}
	}
	return sum
}

func hashStrings(h uint64, texts ...string) uint64 {
	h = jsonval.Mix(h, uint64(len(texts)))
	for _, text := range texts {
		h = jsonval.Mix(h, jsonval.HashString(text))
	}
	return h
}

func hashPaths(h uint64, paths []objpath.Path) uint64 {
	h = jsonval.Mix(h, uint64(len(paths)))
	for _, path := range paths {
		h = jsonval.Mix(h, jsonval.HashString(path.String()))
	}
	return h
}
