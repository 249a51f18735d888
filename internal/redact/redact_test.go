package redact_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/redact"
)

func secretWith(values ...string) map[string]any {
	data := map[string]any{}
	for i, value := range values {
		data[fmt.Sprint("key", i)] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return map[string]any{"data": data}
}

func TestEverySpellingIsMasked(t *testing.T) {
	for name, tc := range map[string]struct{ value, message, want string }{
		"plain":                     {"hunter2", "got hunter2, hunter2", "got ***, ***"},
		"base64":                    {"hunter2", "got aHVudGVyMg==", "got ***"},
		"base64 without padding":    {"hunter2", "got aHVudGVyMg.", "got ***."},
		"bytes as Go prints them":   {"hunter2", fmt.Sprint(map[string][]byte{"a": []byte("hunter2")}), "map[a:***]"},
		"trimmed":                   {"hunter2\n", "got hunter2!", "got ***!"},
		"quoted by Go":              {"a\"b\x00c", `got "a\"b\x00c"`, `got "***"`},
		"quoted as JSON":            {"a<b>c", `got "a\u003cb\u003ec"`, `got "***"`},
		"one line of several":       {"first line\nsecond line\n", "bad: second line", "bad: ***"},
		"short, and alone":          {"ab", "ab: grab about (ab)", "***: grab about (***)"},
		"empty":                     {"", "nothing [] to hide", "nothing [] to hide"},
		"a quotation of the object": {"", `patch: Invalid value: "{\"data\":{\"a\":\"eA==\"}}": bad type`, "patch: bad type"},
	} {
		assert.Equal(t, tc.want, redact.New(secretWith(tc.value)).Text(tc.message), name)
	}
}

func TestValuesOfEveryVersionAreMasked(t *testing.T) {
	withCopy := jsonval.With(nil, `{"stringData": {"a": "earlier"}, "data": {"b": "ZWFybGllc3Q="}}`, "metadata", "annotations", kinds.LastApplied)
	r := redact.New(secretWith("pass"), nil, secretWith("password1"), withCopy)
	assert.Equal(t, "*** *** *** ***", r.Text("pass password1 earlier earliest"), "no rest of a longer value shows")
}

func TestAnErrorKeepsItsMeaning(t *testing.T) {
	r := redact.New(secretWith("hunter2"))

	invalid := apierrors.NewInvalid(schema.GroupKind{Kind: "Secret"}, "a", field.ErrorList{field.Invalid(field.NewPath("data"), "hunter2", "weak")})
	masked := r.Error(fmt.Errorf("sending hunter2: %w", invalid))
	assert.True(t, apierrors.IsInvalid(masked))
	var status *apierrors.StatusError
	require.ErrorAs(t, masked, &status)
	assert.NotContains(t, fmt.Sprint(masked, status.ErrStatus.Details), "hunter2")
	assert.Contains(t, invalid.ErrStatus.Details.Causes[0].Message, "hunter2", "the original is not changed")

	masked = r.Error(fmt.Errorf("sending hunter2: %w", context.Canceled))
	require.EqualError(t, masked, "sending ***: context canceled")
	require.ErrorIs(t, masked, context.Canceled)
	require.NoError(t, errors.Unwrap(masked), "the value is not to be found inside")

	for _, harmless := range []error{assert.AnError, apierrors.NewBadRequest("no")} {
		assert.Same(t, harmless, r.Error(harmless))
	}
}
