package intent

import (
	"iter"
	"slices"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/terminal"
)

// Shared is what one call passes for all members of a set.
type Shared struct {
	Ignore, SetIfAbsent []string
	Members             iter.Seq[Object]
}

// IsForAnotherMember reports whether a path was passed for a whole set, and names a field in one of its
// manifests. It converts them all, so it is only for a path that would otherwise be refused.
func (in *Intent) IsForAnotherMember(path objpath.Path) bool {
	if in.shared == nil {
		return false
	}
	// The Intent has parsed these before.
	passed, _ := parsePathOption("", slices.Concat(in.shared.Ignore, in.shared.SetIfAbsent))
	isThePath := func(other objpath.Path) bool { return other.String() == path.String() }
	if !slices.ContainsFunc(engine.StoredPaths(in.Kind.GroupKind(), passed, in.values), isThePath) {
		return false
	}
	for member := range in.shared.Members {
		id, err := Identify(member, "", in.config.Scheme)
		if err != nil {
			continue
		}
		manifest, err := jsonval.FromBuilt(Content(member))
		if err == nil && engine.Normalize(id.Kind.GroupKind(), manifest) == nil && len(path.Get(manifest)) > 0 {
			return true
		}
	}
	return false
}

// values returns the caller's object as it was passed. One that has no JSON form fails the call elsewhere.
func (in *Intent) values() map[string]any {
	values, _ := jsonval.FromBuilt(Content(in.object))
	return values
}

// CheckShared finds the fault in the options of a set that has no member to parse them with. An option
// that is wrong may have been meant to keep something, so nothing is deleted in spite of it.
func (c *Config) CheckShared(opts Options) error {
	if opts.Directives == nil {
		opts.Directives = new(map[string]string)
	}
	anyMember := Intent{Purpose: Delete, Adopt: opts.Adopt, Member: &Member{}, config: c}
	return terminal.Mark(anyMember.parseOptions(opts))
}
