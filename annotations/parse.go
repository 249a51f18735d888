package annotations

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/merge"
)

// Directives are one object's directives, parsed. The zero value is an object that has none.
type Directives struct {
	// Recreate allows deleting and creating the object when an immutable field must change.
	Recreate bool
	// KeepDependents is true for "recreate: keep-dependents": the old object is deleted with orphan
	// propagation, so its pods stay. Recreate is then true too.
	KeepDependents bool
	// DisableReconciliation forbids every write and every deletion.
	DisableReconciliation bool
	// IgnoreFields are the fields that are set when the object is created, and then left alone.
	IgnoreFields []merge.Path
	// ReconcileInterval is when to reconcile again. Zero means only when something changes.
	ReconcileInterval time.Duration
	// DeletionStrategy is empty for deletion in the background.
	DeletionStrategy DeletionStrategy
	// Warnings names keys that have no effect, and overrides that were skipped.
	Warnings []string

	replace        bool
	replaceWhen    *cel.Program
	disableUpdates bool
	overrides      []override

	config      Config
	own, parent map[string]string
}

// HasExpressions reports whether [Directives.Override] or [Directives.Decide] needs [State.Vars].
func (d Directives) HasExpressions() bool { return d.replaceWhen != nil || d.HasOverrides() }

// Uses reports whether one of the expressions may read a variable, as [cel.Program.Uses] does.
func (d Directives) Uses(variable string) bool {
	uses := func(program *cel.Program) bool { return program != nil && program.Uses(variable) }
	return uses(d.replaceWhen) || slices.ContainsFunc(d.overrides, func(o override) bool {
		// What it sets replace-when to is known only once it has run.
		return uses(o.condition) || uses(o.expression) || o.sets(KeyReplaceWhen)
	})
}

// HasOverrides reports whether [Directives.Override] has anything to apply.
func (d Directives) HasOverrides() bool { return len(d.overrides) > 0 }

// Parse checks an object's own directives, and fills in from its parent's. Both maps are as [Config.Read]
// returns them. They may be nil, and must not change while the result is in use.
//
// A parent lends some of its directives, which means that they apply to the object too:
//
//   - disable-updates, disable-reconciliation, deletion-strategy and reconcile-interval, each if the
//     object does not have that key.
//   - replace and replace-when together, if the object has neither key.
//
// A blank value counts as not set, but it still hides the parent's value. A boolean is true or false, in
// upper or lower case.
//
// An unknown key, a malformed value or an expression that does not compile gives a terminal [*Error].
func (c Config) Parse(own, parent map[string]string) (Directives, error) {
	d := Directives{config: c, own: own, parent: parent}
	if len(own) == 0 && len(parent) == 0 {
		return d, nil
	}
	if err := d.parse(); err != nil {
		return Directives{}, err
	}
	return d, nil
}

func (d *Directives) parse() (err *Error) {
	if d.Warnings, err = d.config.checkKeys(d.own); err != nil {
		return err
	}
	d.Warnings = append(d.Warnings, d.config.misspeltOnParent(d.parent)...)
	for _, key := range keys {
		if err := d.set(key, d.value(key)); err != nil {
			return d.inputError(key, err)
		}
	}
	hasBoth := d.replaceWhen != nil && d.value(KeyReplace) != ""
	if hasBoth && d.config.OnBothReplace != Precedence {
		return d.inputError(KeyReplaceWhen, fmt.Errorf("%w; remove it or %s", ErrBothReplace, d.config.fullKey(KeyReplace)))
	}
	return nil
}

func (d *Directives) value(key string) string {
	if d.borrows(key) {
		return strings.TrimSpace(d.parent[key])
	}
	return strings.TrimSpace(d.own[key])
}

// borrows reports whether the parent's value counts for key.
func (d *Directives) borrows(key string) bool {
	if len(d.parent) == 0 {
		return false
	}
	if key == KeyReplace || key == KeyReplaceWhen {
		// They are lent together. Otherwise the parent's replace would clash with the object's replace-when.
		return !d.has(KeyReplace) && !d.has(KeyReplaceWhen)
	}
	return !d.has(key) && slices.Contains(lendable, key)
}

func (d *Directives) has(key string) bool {
	_, ok := d.own[key]
	return ok
}

// set parses the value of one directive into its field.
func (d *Directives) set(key, value string) (err error) {
	if value == "" {
		return nil
	}
	if len(value) > limits.DirectiveBytes {
		return fmt.Errorf("the value is longer than the limit of %d bytes; shorten it", limits.DirectiveBytes)
	}
	switch key {
	case KeyReplace:
		if d.replace, err = parseBool(value); err != nil {
			err = fmt.Errorf("%w, or put a condition in %s", err, d.config.fullKey(KeyReplaceWhen))
		}
	case KeyReplaceWhen:
		d.replaceWhen, err = parseCondition(value)
	case KeyDisableUpdates:
		d.disableUpdates, err = parseBool(value)
	case KeyDisableReconciliation:
		d.DisableReconciliation, err = parseBool(value)
	case KeyDeletionStrategy:
		d.DeletionStrategy, err = parseDeletionStrategy(value)
	case KeyReconcileInterval:
		d.ReconcileInterval, err = parseInterval(value)
	case KeyRecreate:
		d.Recreate, d.KeepDependents, err = parseRecreate(value)
	case KeyIgnoreFields:
		d.IgnoreFields, err = parsePaths(value)
	case KeyOverrides:
		d.overrides, err = d.config.parseOverrides(value)
	}
	return err
}

func parseBool(value string) (bool, error) {
	isTrue := strings.EqualFold(value, "true")
	if !isTrue && !strings.EqualFold(value, "false") {
		return false, errors.New(`the value is not a boolean; write "true" or "false"`)
	}
	return isTrue, nil
}

func parseRecreate(value string) (recreate, keepDependents bool, err error) {
	if strings.EqualFold(value, "keep-dependents") {
		return true, true, nil
	}
	if recreate, err = parseBool(value); err != nil {
		return false, false, fmt.Errorf(`%w, or "keep-dependents"`, err)
	}
	return recreate, false, nil
}

func parseCondition(value string) (*cel.Program, error) {
	program, err := cel.Compile(value)
	if err == nil && program.Uses(cel.PathManagedVariable) {
		return nil, errors.New(cel.PathManagedVariable + " is available only in an override, which has a path; remove it")
	}
	return program, err
}

func parseDeletionStrategy(value string) (DeletionStrategy, error) {
	strategy := DeletionStrategy(strings.ToLower(value))
	if strategy != Orphan && strategy != Foreground {
		return "", errors.New("unknown strategy; write orphan or foreground, or nothing for background deletion")
	}
	return strategy, nil
}

func parseInterval(value string) (time.Duration, error) {
	interval, err := time.ParseDuration(value)
	if err != nil || interval < 0 {
		return 0, errors.New("the value is not a duration, or is negative; write one with a unit, such as 30s, 15m or 24h")
	}
	return interval, nil
}

var pathLists memory.Parsed[string, []merge.Path]

func parsePaths(value string) ([]merge.Path, error) {
	paths, err := pathLists.Get(value, len(value), merge.ParsePaths)
	// Callers may append to IgnoreFields, and must not change the cached list.
	return slices.Clone(paths), err
}
