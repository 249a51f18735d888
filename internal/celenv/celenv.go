// Package celenv holds the CEL dialect that conditions and the fake's CRD rules share.
package celenv

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
)

// New returns an environment with the project's syntax and extensions, plus the caller's
// variables and functions.
func New(declarations ...cel.EnvOption) (*cel.Env, error) {
	return cel.NewEnv(append([]cel.EnvOption{
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.DefaultUTCTimeZone(true),
		ext.Strings(),
		ext.Lists(),
		ext.Sets(),
		ext.Encoders(),
	}, declarations...)...)
}
