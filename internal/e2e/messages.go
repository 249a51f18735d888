package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/reconcile"
)

// Exposed returns all that a caller could print of a call's outcome.
func Exposed(t Tester, result reconcile.Result, err error) string {
	asJSON, jsonErr := json.Marshal(result)
	require.NoError(t, jsonErr)
	return fmt.Sprintf("%s %v %#v %v", asJSON, result, result, result.Changes) + everyLayer(err)
}

func everyLayer(err error) string {
	text := fmt.Sprintf(" %+v %#v", err, err)
	switch err := err.(type) { //nolint:errorlint // This is the unwrapping.
	case interface{ Unwrap() error }:
		text += everyLayer(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			text += everyLayer(inner)
		}
	}
	return text
}

// RequireSteady calls often enough to see each order of a small map.
func RequireSteady(t *testing.T, call func() error) {
	t.Helper()
	first := call()
	require.Error(t, first)
	for range 15 {
		require.EqualError(t, call(), first.Error())
	}
}
