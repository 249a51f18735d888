// Package celenv holds the CEL dialect in which conditions are written.
package celenv

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
)

// New returns an environment with the project's syntax and extensions, plus the caller's
// variables and functions.
//
// Each extension is pinned to a version. A program that imports this library may build with a newer
// cel-go, and that must neither change what an expression means nor add a function whose cost we
// do not meter.
func New(declarations ...cel.EnvOption) (*cel.Env, error) {
	return cel.NewEnv(append([]cel.EnvOption{
		cel.OptionalTypes(cel.OptionalTypesVersion(2)),
		cel.CrossTypeNumericComparisons(true),
		cel.DefaultUTCTimeZone(true),
		ext.Strings(ext.StringsVersion(5)),
		ext.Lists(ext.ListsVersion(4)),
		ext.Sets(ext.SetsVersion(0)),
		ext.Encoders(ext.EncodersVersion(1)),
	}, declarations...)...)
}
