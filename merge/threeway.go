package merge

import (
	"errors"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// Options configures [ThreeWay].
type Options struct {
	// FieldManager names whose earlier fields to prune. It is required.
	FieldManager string
	Schema       Schema
	// Ignore names fields that keep their live value.
	Ignore []Path
}

// ThreeWay returns the object that live becomes when desired is merged into it, ready for an
// update. With a nil live it returns the object to create. The result shares nothing with either.
//
// The third side is what the manager applied before, which live itself tells: by the record that
// ThreeWay leaves in its result, and by the manager's server-side apply entry. Of those fields, one
// that desired lacks goes unless another manager owns it, by its entry or its record. All other live
// fields stay, and keyed lists merge by their keys. Of a kind that the Schema lacks, the managedFields
// of live show which lists have keys.
func ThreeWay(desired, live map[string]any, opts Options) (map[string]any, error) {
	if opts.FieldManager == "" {
		return nil, errors.New("there is no field manager; set Options.FieldManager")
	}
	kind, t, err := opts.Schema.typeOf(desired, live)
	if err != nil {
		return nil, err
	}
	if t.Guessed {
		// Compute reports entries that cannot be read.
		entries, _ := fields.Entries(live)
		t = fields.LearnType(entries)
	}
	if desired, err = jsonval.FromBuilt(desired); err != nil {
		return nil, err
	}
	if err := engine.Normalize(kind, desired); err != nil {
		return nil, err
	}
	desired, _, fault := t.Clean(desired, shape.RefuseDuplicates)
	if fault != nil {
		return nil, fault
	}
	in := engine.Input{Type: t, Kind: kind, Desired: desired, Live: live, Strategy: engine.Merge, Manager: opts.FieldManager}
	for _, path := range opts.Ignore {
		in.Ignore = append(in.Ignore, objpath.Path(path))
	}
	in.Ignore = engine.StoredPaths(kind, in.Ignore)
	plan, err := engine.Compute(in)
	if err != nil {
		return nil, err
	}
	return jsonval.Copy(plan.Target()), nil
}
