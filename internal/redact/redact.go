// Package redact removes a Secret's values, and quotations of whole objects, from a server's messages.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// Mask stands for a Secret's value.
const Mask = "***"

// The server answers a patch that it cannot decode with a quotation of the whole object.
// See jsonPatcher.applyPatchToCurrentObject in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/endpoints/handlers/patch.go
var quotedObject = regexp.MustCompile(`Invalid value: "(?:\{|map\[)(?:[^"\\]|\\.)*": `)

const (
	// minMaskedAnywhere is the length from which a value is masked even inside another word.
	minMaskedAnywhere = 4
	// minMaskedLine is the length from which one line of a longer value is masked on its own.
	minMaskedLine = 8
)

// Redactor hides the values of some Secrets. With none, it only cuts quoted objects.
type Redactor struct {
	// spellings are longest first, since one may contain another.
	spellings []string
}

// New returns a Redactor for versions of a Secret, any of which may be nil.
func New(secrets ...map[string]any) Redactor {
	var spellings []string
	for _, secret := range secrets {
		for _, v := range jsonval.Map(secret, "data") {
			encoded, _ := v.(string)
			spellings = append(spellings, spell(encoded)...)
		}
		// kubectl's copy holds values that the Secret no longer has.
		var applied map[string]any
		text := jsonval.String(secret, "metadata", "annotations", kinds.LastApplied)
		if json.Unmarshal([]byte(text), &applied) == nil {
			for _, v := range jsonval.Map(applied, "stringData") {
				plain, _ := v.(string)
				spellings = append(spellings, spell(base64.StdEncoding.EncodeToString([]byte(plain)))...)
			}
			spellings = append(spellings, New(jsonval.Without(applied, "metadata")).spellings...)
		}
	}
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return Redactor{slices.DeleteFunc(slices.Compact(spellings), func(s string) bool { return s == "" })}
}

// spell lists the ways in which a message may give a value.
func spell(encoded string) []string {
	decoded, _ := base64.StdEncoding.DecodeString(encoded)
	plain := string(decoded)
	quoted := strconv.Quote(plain)
	asJSON, _ := json.Marshal(plain)
	spellings := []string{
		encoded, strings.TrimRight(encoded, "="), plain, strings.TrimSpace(plain),
		quoted[1 : len(quoted)-1], string(asJSON[1 : len(asJSON)-1]),
	}
	if len(decoded) > 0 {
		// A webhook in Go that prints a Secret's data with %v gives the bytes as numbers.
		spellings = append(spellings, fmt.Sprintf("%d", decoded))
	}
	for line := range strings.Lines(plain) {
		if line = strings.TrimSpace(line); len(line) >= minMaskedLine {
			spellings = append(spellings, line)
		}
	}
	return spellings
}

// Text returns a message without the values.
func (r Redactor) Text(message string) string {
	message = quotedObject.ReplaceAllString(message, "")
	for _, s := range r.spellings {
		switch {
		case !strings.Contains(message, s):
		case len(s) >= minMaskedAnywhere:
			message = strings.ReplaceAll(message, s, Mask)
		default:
			message = maskWord(message, s)
		}
	}
	return message
}

// maskWord masks a very short value only where it stands alone. Masking it inside other words
// would garble them, and give it away.
func maskWord(message, word string) string {
	var out strings.Builder
	for i := 0; i < len(message); {
		end := i + len(word)
		standsAlone := !isAlphanumeric(message, i-1) && !isAlphanumeric(message, end)
		if standsAlone && strings.HasPrefix(message[i:], word) {
			out.WriteString(Mask)
			i = end
		} else {
			out.WriteByte(message[i])
			i++
		}
	}
	return out.String()
}

// isAlphanumeric reports whether s has an ASCII letter or digit at i, which may lie outside s.
func isAlphanumeric(s string, i int) bool {
	if i < 0 || i >= len(s) || s[i] > unicode.MaxASCII {
		return false
	}
	return unicode.IsLetter(rune(s[i])) || unicode.IsDigit(rune(s[i]))
}

// Error returns err without the values. If it held any, the result does not unwrap to it, but
// apierrors.Is… and errors.Is answer as before.
func (r Redactor) Error(err error) error {
	var refusal apierrors.APIStatus
	if !errors.As(err, &refusal) {
		if text := r.Text(err.Error()); text != err.Error() {
			return &opaque{text: text, is: func(target error) bool { return errors.Is(err, target) }}
		}
		return err
	}
	original := refusal.Status()
	status := original.DeepCopy()
	status.Message = r.Text(status.Message)
	changed := status.Message != original.Message
	if status.Details != nil {
		for i, cause := range status.Details.Causes {
			status.Details.Causes[i].Message = r.Text(cause.Message)
			changed = changed || status.Details.Causes[i].Message != cause.Message
		}
	}
	if !changed && r.Text(err.Error()) == err.Error() {
		return err
	}
	return &apierrors.StatusError{ErrStatus: *status}
}

// opaque is a redacted error. It has no Unwrap, which would give the values back.
type opaque struct {
	text string
	is   func(error) bool
}

func (e *opaque) Error() string        { return e.text }
func (e *opaque) Is(target error) bool { return e.is(target) }
