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
	// FieldManager is your manager's name. Only fields that it applied before are pruned. It is required.
	FieldManager string
	// Schema gives the keys of lists. The zero value is enough for a built-in kind.
	Schema Schema
	// Ignore names fields that keep their live value.
	Ignore []Path
}

// ThreeWay merges desired into live, and returns the object to send in an update. If live is nil, it
// returns the object to create. The result shares nothing with the arguments.
//
// The third side of the merge is the set of fields that the manager applied before. ThreeWay reads it
// from live: from the manager's server-side apply entry, and from the record (see [RecordKey]) that
// ThreeWay adds to each result. For each field, the first rule that matches decides:
//
//  1. It is in [Options.Ignore], and it is not part of a new object or list item: it keeps its live
//     value, or stays absent.
//  2. desired has it: it gets the desired value. Maps merge by key, and so do lists that have keys.
//  3. The manager applied it before, and no other manager's entry or record names it: it is removed.
//     The replica count of a built-in workload is an exception, and stays.
//  4. Otherwise it stays, unless a desired field excludes it, as a probe's tcpSocket does httpGet.
//
// The status and the metadata that the server sets always come from live. A placeholder in desired, such
// as clusterIP: "", counts as absent. If the Schema lacks the kind, the managedFields of live show which
// lists have keys.
//
// An unknown field or a value of the wrong type in desired is an error, and so is a damaged record. So is
// an ignored path that matches nothing, and nearly spells a field that the merge would change.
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
	var ignore []objpath.Path
	for _, path := range opts.Ignore {
		ignore = append(ignore, objpath.Path(path))
	}
	ignore = engine.StoredPaths(kind, ignore, func() map[string]any { return desired })
	if err := engine.Normalize(kind, desired); err != nil {
		return nil, err
	}
	desired, _, fault := t.Clean(desired, shape.RefuseDuplicates)
	if fault != nil {
		return nil, fault
	}
	in := engine.Input{Type: t, Kind: kind, Desired: desired, Live: live, Strategy: engine.Merge, Manager: opts.FieldManager, Ignore: ignore}
	plan, err := engine.Compute(in)
	if err != nil {
		return nil, err
	}
	if err := plan.CheckPaths(func(objpath.Path) bool { return false }); err != nil {
		return nil, err
	}
	return jsonval.Copy(plan.Target()), nil
}
