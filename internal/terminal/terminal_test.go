package terminal_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/terminal"
)

func TestIs(t *testing.T) {
	marked := terminal.Errorf("bad input")
	_, directiveErr := annotations.Config{}.Parse(map[string]string{annotations.KeyReplace: "perhaps"}, nil)
	require.Error(t, directiveErr)

	for name, tc := range map[string]struct {
		err  error
		want bool
	}{
		"nil":                        {nil, false},
		"plain":                      {io.EOF, false},
		"marked":                     {terminal.Mark(io.EOF), true},
		"wrapped":                    {fmt.Errorf("outer: %w", marked), true},
		"only quoted":                {errors.New(marked.Error()), false},
		"a malformed directive":      {directiveErr, true},
		"joined, all terminal":       {errors.Join(marked, directiveErr), true},
		"joined, one may pass":       {errors.Join(marked, io.EOF), false},
		"joined inside a wrapper":    {fmt.Errorf("outer: %w", errors.Join(io.EOF, marked)), false},
		"joined, and marked as such": {terminal.Mark(errors.Join(io.EOF, io.ErrClosedPipe)), true},
	} {
		assert.Equal(t, tc.want, terminal.Is(tc.err), name)
	}
}

func TestMarkingKeepsTheError(t *testing.T) {
	require.NoError(t, terminal.Mark(nil))
	require.ErrorIs(t, terminal.Mark(io.EOF), io.EOF)
	require.EqualError(t, terminal.Mark(io.EOF), io.EOF.Error())
	require.ErrorIs(t, terminal.Errorf("reading: %w", io.EOF), io.EOF)
}
